"""A large snapshot for timing the offline commands, made by the real writer without a server."""

import json
import uuid
from contextlib import ExitStack

from kitaru2tracegrad.mapping.reading import Origin, Reading
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.write import Mapped, Outcome, write_snapshot
from tests.bench.cohorts import prose
from tests.harness.programs import ROOT


def write_large_snapshot(folder, count):
    fields = json.loads((ROOT / "fixtures/snapshot-format-1/fingerprint.json").read_text())
    provenance = format.Provenance(
        **{key: fields[key] for key in fields.keys() - {"files", "checksum"}}
    )
    prompt, question, answer, rationale = (prose(size, size) for size in (1500, 200, 600, 300))

    def outcome(number):
        key = str(uuid.UUID(int=number))
        origins = dict.fromkeys(("prompt", "input", "output", "model"), (Origin(key, "/inputs/0"),))
        reading = Reading(prompt, f"{number} {question}", answer, "gpt-5-mini", origins, {})
        session = Session(key, number, "completed", "2026-01-05T00:00:00Z")
        return Outcome(session, Mapped(reading, Scored(number % 10 / 10, rationale, ())), True)

    folder.mkdir()
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / name).open("w+b")) for name in format.ALL_FILES
        }
        write_snapshot(files, provenance, map(outcome, range(1, count + 1)))
