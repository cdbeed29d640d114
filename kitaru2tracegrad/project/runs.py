"""tracegrad's `.tracegrad` folder: what it says about the runs, and the notes that we keep there.

The notes lie beside the run ids that they speak of, so that both are copied or deleted together.
"""

import re
from contextlib import suppress
from pathlib import Path

import orjson
from pydantic import BaseModel, ValidationError

from kitaru2tracegrad.errors import CommandFailed, LocalError, TracegradError, writing_to
from kitaru2tracegrad.phrases import PROGRAM, first_problem
from kitaru2tracegrad.snapshot.format import TRACES
from kitaru2tracegrad.snapshot.ledger import FinishedBatch, replace_file

STATE = ".tracegrad"
NOTES = f"{PROGRAM}.json"


class Pending(BaseModel):
    """A batch that was handed to tracegrad and is not yet in the ledger."""

    run_id: str
    batch: FinishedBatch
    # Of the manifest's judge and prompt at that time.
    manifest_hash: str


class Notes(BaseModel):
    """What `run` remembers between nights, beside the ledger."""

    # The finished runs that are accounted for. The user has started any other by hand.
    known_runs: set[str] = set()
    # By run id, the sessions that the run has read or may have read.
    read: dict[str, set[str]] = {}
    pending: Pending | None = None


class Runs:
    """The runs under a project root. tracegrad also takes `.tracegrad` itself for the root."""

    def __init__(self, root: Path) -> None:
        self.state = root if root.name == STATE else root / STATE

    def finished(self) -> set[str]:
        """The ids of the runs that have a proposal."""
        return {path.parent.name for path in self.state.glob("runs/*/proposal.json")}

    def started(self) -> set[str]:
        return {path.name for path in self.state.glob("runs/*")}

    def newly_finished(self, notes: Notes) -> set[str]:
        return self.finished() - notes.known_runs

    def next_id(self) -> str:
        """One above the last finished run. tracegrad's own choice would count failed runs too."""
        numbers = (int(each[4:]) for each in self.finished() if re.fullmatch(r"run-\d+", each))
        return f"run-{max(numbers, default=0) + 1:04d}"

    def traces(self, run_id: str) -> Path:
        """Where our copy of a pending batch is."""
        return self.state / "runs" / run_id / TRACES

    def holds(self, pending: Pending) -> bool:
        """Whether the copy is still there. A user deletes it to get a new batch."""
        return self.traces(pending.run_id).exists()

    def require_no_failed_run(self) -> None:
        """Refuse `done` while tracegrad has finished nothing since a night handed it a batch."""
        with writing_to(self.state):
            notes = self.load_notes()
            if notes.pending and self.holds(notes.pending) and not self.newly_finished(notes):
                message = f"tracegrad has not finished {notes.pending.run_id}"
                remedy = f"Use `{PROGRAM} run`, which tries that batch again and records it."
                raise CommandFailed(TracegradError.TRACEGRAD_FAILED, message, remedy=remedy)

    def sessions_stored(self) -> set[str]:
        """The ids of all traces that tracegrad has stored. It does not say for which run."""
        ids = set()
        for path in self.state.glob("distilled/**/*.json"):
            with suppress(ValueError, LookupError, TypeError):
                ids.add(orjson.loads(path.read_bytes())["trace_id"])
        return ids

    def load_notes(self) -> Notes:
        path = self.state / NOTES
        try:
            return Notes.model_validate_json(path.read_bytes()) if path.exists() else Notes()
        except ValidationError as error:
            message = f"{path} is damaged: {first_problem(error)}"
            remedy = "Delete it. `run` then leaves out every session that tracegrad has read."
            raise CommandFailed(LocalError.LEDGER_CORRUPT, message, remedy=remedy) from None

    def save_notes(self, notes: Notes) -> None:
        replace_file(self.state / NOTES, notes.model_dump_json().encode())
