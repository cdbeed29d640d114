"""One night: export a batch, hand it to tracegrad, and record it in the ledger.

tracegrad confirms a failure once two run ids have seen it. So no session may be read under two
ids, and the ledger may get only sessions that a finished run has read. Both must hold wherever a
night is cut off, and whatever the user does before the next one.

Before tracegrad starts, the batch is copied into the folder of its run and noted as *pending*.
From then on the snapshot plays no part, so a refresh cannot change what is retried or recorded.
The folder also keeps tracegrad from giving this id to a run that the user starts by hand.

The next night deals with a pending batch first. If its run finished, the batch is recorded.
Otherwise it is tried again, unless it has gone stale, say because the prompt was edited.

The notes also keep, by run id, every session that was handed over or that a run by hand has read.
A new batch leaves out those of all other ids, so it repeats none even if the ledger was lost.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, TracegradError, writing_to
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.job import Export, Exported
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.project.process import Tracegrad
from kitaru2tracegrad.project.runs import Notes, Pending, Runs
from kitaru2tracegrad.snapshot.commit import Workspace, locked
from kitaru2tracegrad.snapshot.format import TRACES
from kitaru2tracegrad.snapshot.ledger import record
from kitaru2tracegrad.snapshot.privacy import OWNER_ONLY
from kitaru2tracegrad.tracegrad.contract import text_hash


@dataclass(frozen=True)
class Night:
    """One `run`. `prepare` reads the user's files under the lock, so the ledger is current."""

    tracegrad: Tracegrad
    folder: Path
    ledger: Path
    prepare: Callable[[], Export]
    report: Callable[[Exported], None]
    say: Callable[[str], None]

    @property
    def runs(self) -> Runs:
        return self.tracegrad.runs

    def run(self) -> None:
        with writing_to(f"{self.folder} or {self.runs.state}"), locked(self.folder) as workspace:
            self.tracegrad.lock()
            notes = self.runs.load_notes()
            self._record_if_finished(notes)
            job, run_id = self.prepare(), self.runs.next_id()
            self._drop_stale_batch(notes, job.inputs)
            self._note_runs_by_hand(notes, job.inputs, run_id)
            if notes.pending:
                run_id, traces = notes.pending.run_id, self.runs.traces(notes.pending.run_id)
                self.say(f"{run_id} did not finish, so its batch is tried again as it is: {traces}")
            else:
                traces = self._new_batch(job, workspace, notes, run_id)
            self.tracegrad.run(traces, run_id)
            if not (self._record_if_finished(notes) or self.tracegrad.is_estimate):
                message = f"tracegrad left no proposal in {traces.parent}"
                raise CommandFailed(TracegradError.TRACEGRAD_FAILED, message)

    def _record_if_finished(self, notes: Notes) -> bool:
        """Move the pending batch to the ledger, and show the trends. A repeat adds nothing."""
        pending = notes.pending
        if not pending or self.tracegrad.is_estimate:
            return False
        if not (self.runs.holds(pending) and pending.run_id in self.runs.finished()):
            return False
        added = record(self.ledger, pending.batch)
        notes.known_runs.add(pending.run_id)
        notes.pending = None
        self.runs.save_notes(notes)
        self.runs.traces(pending.run_id).unlink()
        self.say(f"Added {count_of(added, 'session')} of {pending.run_id} to {self.ledger}.")
        if (last := max(self.runs.finished())) > self.runs.next_id():
            self.say(f"warning: the run {last} sorts last, so `trends` and `apply` go by it.")
        self.tracegrad.trends()
        return True

    def _drop_stale_batch(self, notes: Notes, inputs: Inputs) -> None:
        """Give up the pending batch if a later run has finished, or the manifest has changed.

        tracegrad would blame the traces on whichever prompt the manifest has now.
        """
        if not (pending := notes.pending):
            return
        is_current = pending.manifest_hash == _manifest_hash(inputs) and self.runs.holds(pending)
        if self.runs.newly_finished(notes) or not is_current:
            notes.pending = None
            self.say(f"A new batch takes the place of the one that {pending.run_id} had.")
            if not self.tracegrad.is_estimate:
                self.runs.save_notes(notes)
                self.runs.traces(pending.run_id).unlink(missing_ok=True)

    def _note_runs_by_hand(self, notes: Notes, inputs: Inputs, run_id: str) -> None:
        """Note what the user's own runs have read. If all failed, tonight's run may reread it."""
        finished, unknown = self.runs.newly_finished(notes), self.runs.started() - set(notes.read)
        if not (finished or unknown):
            return
        if not (stored := self.runs.sessions_stored()) and finished:
            self.say(f"warning: what {max(finished)} read is not stored, so it may be read again.")
        new = stored.difference(inputs.finished_sessions, *notes.read.values())
        notes.known_runs |= finished
        notes.read |= {each: set() for each in unknown}
        notes.read.setdefault(max(finished, default=run_id), set()).update(new)

    def _new_batch(self, job: Export, workspace: Workspace, notes: Notes, run_id: str) -> Path:
        """Refresh the snapshot, make its batch the pending one, and return where its traces are."""
        others = (ids for other, ids in notes.read.items() if other != run_id)
        result = replace(job, inputs=job.inputs.leaving_out(*others)).refresh(workspace)
        self.report(result)
        assert result.batch
        if self.tracegrad.is_estimate:
            return self.folder / TRACES
        traces = self.runs.traces(run_id)
        traces.parent.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        with (self.folder / TRACES).open("rb") as source, traces.open("wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
        manifest_hash = _manifest_hash(job.inputs)
        notes.pending = Pending(run_id=run_id, batch=result.batch, manifest_hash=manifest_hash)
        notes.read.setdefault(run_id, set()).update(result.batch.session_ids)
        self.runs.save_notes(notes)
        return traces


def _manifest_hash(inputs: Inputs) -> str:
    assert inputs.manifest, "`run` requires one"
    return text_hash(f"{inputs.manifest.judge_fingerprint}\n{inputs.manifest.template}")
