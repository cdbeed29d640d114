"""Snapshots with chosen prompts, made by the real writer without a server."""

import io
from contextlib import ExitStack
from itertools import repeat

from kitaru2tracegrad.records import Session
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.verify import verified
from kitaru2tracegrad.snapshot.write import Outcome, write_snapshot
from tests.snapshot.test_write import PROVENANCE, trace


def snapshot_of(prompts, inputs=None, **request):
    files = {name: io.BytesIO() for name in format.ALL_FILES}
    _write(files, prompts, request, inputs)
    return verified(files, "memory")


def save_snapshot(folder, prompts, **request):
    folder.mkdir()
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / name).open("w+b")) for name in format.ALL_FILES
        }
        _write(files, prompts, request)


def _write(files, prompts, request, inputs=None):
    done = request.pop("sessions_done", 0)
    asked = PROVENANCE.request.model_copy(update=request)
    made = PROVENANCE.model_copy(update={"request": asked, "sessions_done": done})
    outcomes = (
        Outcome(Session(f"s{n}", n, "", ""), trace(prompt, text=text), True)
        for n, (prompt, text) in enumerate(zip(prompts, inputs or repeat("text"), strict=False), 1)
    )
    write_snapshot(files, made, outcomes)
