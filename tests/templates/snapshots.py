"""Snapshots with chosen prompts, made by the real writer without a server."""

import io
from contextlib import ExitStack

from kitaru2tracegrad.records import Session
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.verify import verified
from kitaru2tracegrad.snapshot.write import Outcome, write_snapshot
from tests.snapshot.test_write import PROVENANCE, trace


def snapshot_of(prompts, **request):
    files = {name: io.BytesIO() for name in format.ALL_FILES}
    _write(files, prompts, request)
    return verified(files, "memory")


def save_snapshot(folder, prompts, **request):
    folder.mkdir()
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / name).open("w+b")) for name in format.ALL_FILES
        }
        _write(files, prompts, request)


def _write(files, prompts, request):
    made = PROVENANCE.model_copy(update={"request": PROVENANCE.request.model_copy(update=request)})
    sessions = enumerate(prompts, start=1)
    outcomes = (Outcome(Session(f"s{n}", n, "", ""), trace(each), True) for n, each in sessions)
    write_snapshot(files, made, outcomes)
