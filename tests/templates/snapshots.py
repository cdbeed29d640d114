"""Snapshots with chosen prompts, made by the real writer without a server."""

import io
from contextlib import ExitStack

from kitaru2tracegrad.prompts.template import Template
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
    """`template` is given as text, and the prompts that match it become that text."""
    template = Template.parse(request["template"]) if "template" in request else None
    if template:
        request["template"] = template.hash
        prompts = [
            template.text if isinstance(p, str) and template.match(p) is not None else p
            for p in prompts
        ]
    asked = PROVENANCE.request.model_copy(update=request)
    outcomes = (
        Outcome(Session(f"s{n}", n, "", ""), trace(p) if isinstance(p, str) else p, True)
        for n, p in enumerate(prompts, 1)
    )
    made = PROVENANCE.model_copy(update={"request": asked})
    write_snapshot(files, made, outcomes, template=template and template.text)
