"""The whole job: reuse the snapshot that is there, or fetch, stage, check and publish one."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO

from kitaru2tracegrad.errors import CommandFailed, LocalError, writing_to
from kitaru2tracegrad.export.gates import Gates
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.journal import Journal, journal_at
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.reuse import require_reusable
from kitaru2tracegrad.export.score_gates import check_evaluation
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.commit import Workspace, locked
from kitaru2tracegrad.snapshot.folder import holds_snapshot, is_settled, open_snapshot
from kitaru2tracegrad.snapshot.ledger import FinishedBatch
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.summary import Summary
from kitaru2tracegrad.snapshot.verify import verified
from kitaru2tracegrad.source.access import Access


@dataclass(frozen=True)
class Replaced:
    """The batch that a refresh replaced. `still_in_batch` of its traces are in the new one too."""

    in_batch: int
    still_in_batch: int


@dataclass(frozen=True)
class Exported:
    summary: Summary
    reused: bool
    replaced: Replaced | None = None
    # The new batch as a line of the ledger, which `run` records. None on reuse.
    batch: FinishedBatch | None = None


@dataclass(frozen=True)
class Export:
    inputs: Inputs
    access: Access
    gates: Gates
    progress: Progress
    use_cache: bool = True

    def to_folder(
        self, folder: Path, before_publishing: Callable[[], None], *, refresh: bool
    ) -> Exported:
        """Reuse the snapshot in the folder, unless there is none or `refresh` is set."""
        with writing_to(folder):
            # Reuse takes no lock, so it works beside other readers and where it cannot write.
            if not refresh and is_settled(folder) and holds_snapshot(folder):
                return self._reuse(folder)
            with locked(folder) as workspace:
                if not refresh and holds_snapshot(workspace.folder):
                    return self._reuse(workspace.folder)
                return self.refresh(workspace, before_publishing)

    def refresh(
        self, workspace: Workspace, before_publishing: Callable[[], None] = lambda: None
    ) -> Exported:
        """Publish a new snapshot in a folder whose lock the caller holds."""
        with ExitStack() as stack:
            previous = _open_if_sound(workspace.folder, stack)
            workspace.create()
            if not self.use_cache:
                workspace.journal_path.unlink(missing_ok=True)
            journal = stack.enter_context(journal_at(workspace.journal_path))
            files = stack.enter_context(workspace.staged_files())
            snapshot, summary = self._build(files, journal, previous)
            batch = FinishedBatch.of(snapshot)
            before_publishing()
            workspace.publish(files)
        old = set(previous.batch_ids if previous else ())
        replaced = Replaced(len(old), len(old.intersection(batch.session_ids)))
        return Exported(summary, reused=False, replaced=replaced if previous else None, batch=batch)

    def to_stream(self, stream: IO[bytes]) -> Exported:
        with ExitStack() as stack:
            # These files have no names, so not even `kill -9` leaves a conversation behind.
            with writing_to(gettempdir()):
                journal = Journal(stack.enter_context(TemporaryFile()))
                files = {name: stack.enter_context(TemporaryFile()) for name in format.ALL_FILES}
                snapshot, summary = self._build(files, journal, None)
            snapshot.copy_traces(stream)
            return Exported(summary, reused=False)

    def _reuse(self, folder: Path) -> Exported:
        with open_snapshot(folder) as snapshot:
            require_reusable(snapshot, self.inputs, self.access, folder)
            return Exported(self.gates.check(snapshot, self.inputs), reused=True)

    def _build(
        self, files: format.Files, journal: Journal, previous: Snapshot | None
    ) -> tuple[Snapshot, Summary]:
        """Fetch a snapshot into `files`, read it back, and put it through the gates."""
        check_evaluation(self.inputs)
        # These imports take longer than a reuse.
        from kitaru2tracegrad.export.fetch import fetch
        from kitaru2tracegrad.snapshot.write import write_snapshot

        with closing(self.progress):
            fetched = fetch(
                self.inputs, self.access, journal, previous, self.progress, use_cache=self.use_cache
            )
        template = self.inputs.options.template
        text = template.text if template else None
        write_snapshot(files, fetched.provenance, fetched.outcomes, text)
        snapshot = verified(files, "the staging folder")
        return snapshot, self.gates.check(snapshot, self.inputs, fetched.stall)


def _open_if_sound(folder: Path, stack: ExitStack) -> Snapshot | None:
    """The snapshot in the folder, unless there is none or it is damaged."""
    try:
        return stack.enter_context(open_snapshot(folder)) if holds_snapshot(folder) else None
    except CommandFailed as failure:
        if failure.error is LocalError.SNAPSHOT_UNSUPPORTED:  # It may own files that we don't know.
            raise
        return None
