"""One night: export a batch, hand it to tracegrad, and record it in the ledger.

tracegrad confirms a failure once two run ids have seen it. So no session may be read under two
ids, and the ledger may get only sessions that a finished run has read. Both must hold wherever a
night is cut off, and whatever the user does before the next one.

Before tracegrad starts, the batch is copied into the folder of its run and noted as *pending*.
From then on the snapshot plays no part, so a refresh cannot change what is retried or recorded.
The folder also keeps tracegrad from giving this id to a run that the user starts by hand.

The next night deals with a pending batch first. If its run finished, the batch is recorded.
Otherwise it is tried again, unless it has gone stale, say because the prompt was edited. Then its
sessions are *set aside*: they may still be read under the same id, and never under another. The
same goes for the sessions of a run that the user started by hand.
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
    """`prepare` reads the user's files. It is called under the lock, so the ledger is current."""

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
            if not self.tracegrad.is_estimate:
                self._record_if_finished(notes)
            job = self.prepare()
            self._set_aside(notes, job.inputs)
            if notes.pending:
                run_id, traces = notes.pending.run_id, self.runs.traces(notes.pending.run_id)
                self.say(f"{run_id} did not finish, so its batch is tried again: {traces}")
            else:
                run_id = self.runs.next_id()
                traces = self._new_batch(job, workspace, notes, run_id)
            self.tracegrad.run(traces, run_id)
            if self.tracegrad.is_estimate:
                return
            if not self._record_if_finished(notes):
                message = f"tracegrad left no proposal in {traces.parent}"
                raise CommandFailed(TracegradError.TRACEGRAD_FAILED, message)
            self.tracegrad.trends()

    def _record_if_finished(self, notes: Notes) -> bool:
        """Move the pending batch to the ledger. Doing that again, after a crash, adds nothing."""
        pending = notes.pending
        if not (pending and self.runs.holds(pending) and pending.run_id in self.runs.finished()):
            return False
        added = record(self.ledger, pending.batch)
        notes.known_runs.add(pending.run_id)
        notes.pending = None
        self.runs.save_notes(notes)
        self.runs.traces(pending.run_id).unlink()
        self.say(f"Added {count_of(added, 'session')} of {pending.run_id} to {self.ledger}.")
        return True

    def _set_aside(self, notes: Notes, inputs: Inputs) -> None:
        """Set aside the sessions of runs by hand, and those of a pending batch that is stale."""
        if by_hand := self.runs.finished() - notes.known_runs:
            notes.known_runs |= by_hand
            if read := self.runs.sessions_read() - inputs.finished_sessions:
                notes.set_aside[max(by_hand)] = read
                self.say(f"Leaving out {count_of(len(read), 'session')} that tracegrad has read.")
        if (pending := notes.pending) and (by_hand or not self._can_retry(pending, inputs)):
            notes.set_aside.setdefault(pending.run_id, set()).update(pending.batch.session_ids)
            notes.pending = None
            self.say(f"The batch of {pending.run_id} is out of date, so it is not tried again.")
        if not self.tracegrad.is_estimate:
            self.runs.save_notes(notes)
            if pending and not notes.pending:
                self.runs.traces(pending.run_id).unlink(missing_ok=True)

    def _can_retry(self, pending: Pending, inputs: Inputs) -> bool:
        """tracegrad would blame the traces on whichever prompt and judge the manifest has now."""
        return (
            pending.manifest_hash == _manifest_hash(inputs)
            and inputs.finished_sessions.isdisjoint(pending.batch.session_ids)
            and self.runs.holds(pending)
        )

    def _new_batch(self, job: Export, workspace: Workspace, notes: Notes, run_id: str) -> Path:
        """Refresh the snapshot, make its batch the pending one, and return where its traces are."""
        others = (ids for other, ids in notes.set_aside.items() if other != run_id)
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
        self.runs.save_notes(notes)
        return traces


def _manifest_hash(inputs: Inputs) -> str:
    assert inputs.manifest, "`run` requires one"
    return text_hash(f"{inputs.manifest.judge_fingerprint}\n{inputs.manifest.template}")
