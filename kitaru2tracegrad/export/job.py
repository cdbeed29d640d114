"""The whole job: reuse the snapshot that is there, or fetch, stage, check and publish one."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO

from kitaru2tracegrad.errors import (
    CommandFailed,
    LocalError,
    writing_to,
)
from kitaru2tracegrad.export.gates import Gates
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.journal import Journal, journal_at
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.reuse import require_reusable
from kitaru2tracegrad.export.score_gates import check_evaluation
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.commit import locked
from kitaru2tracegrad.snapshot.folder import holds_snapshot, is_settled, open_snapshot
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
        with writing_to(folder), ExitStack() as stack:
            # Reuse takes no lock, so it works beside other readers and where it cannot write.
            if not refresh and is_settled(folder) and holds_snapshot(folder):
                return self._reuse(folder)
            workspace = stack.enter_context(locked(folder))
            previous = None
            if holds_snapshot(workspace.folder):
                if not refresh:
                    return self._reuse(workspace.folder)
                previous = _open_if_sound(workspace.folder, stack)
            workspace.create()
            if not self.use_cache:
                workspace.journal_path.unlink(missing_ok=True)
            journal = stack.enter_context(journal_at(workspace.journal_path))
            files = stack.enter_context(workspace.staged_files())
            snapshot = self._build(files, journal, previous)
            summary = self.gates.check(snapshot, self.inputs)
            before_publishing()
            workspace.publish(files)
        if previous is None:
            return Exported(summary, reused=False)
        old_batch = set(previous.batch_ids)
        replaced = Replaced(len(old_batch), len(old_batch.intersection(snapshot.batch_ids)))
        return Exported(summary, reused=False, replaced=replaced)

    def to_stream(self, stream: IO[bytes]) -> Exported:
        with ExitStack() as stack:
            # These files have no names, so not even `kill -9` leaves a conversation behind.
            with writing_to(gettempdir()):
                journal = Journal(stack.enter_context(TemporaryFile()))
                files = {name: stack.enter_context(TemporaryFile()) for name in format.ALL_FILES}
                snapshot = self._build(files, journal, None)
            summary = self.gates.check(snapshot, self.inputs)
            snapshot.copy_traces(stream)
            return Exported(summary, reused=False)

    def _reuse(self, folder: Path) -> Exported:
        with open_snapshot(folder) as snapshot:
            require_reusable(snapshot, self.inputs, self.access, folder)
            return Exported(self.gates.check(snapshot, self.inputs), reused=True)

    def _build(self, files: format.Files, journal: Journal, previous: Snapshot | None) -> Snapshot:
        check_evaluation(self.inputs)
        # These imports take longer than a reuse.
        from kitaru2tracegrad.export.fetch import fetch
        from kitaru2tracegrad.snapshot.write import write_snapshot

        with closing(self.progress):
            fetched = fetch(
                self.inputs, self.access, journal, previous, self.progress, use_cache=self.use_cache
            )
        write_snapshot(files, fetched.provenance, fetched.outcomes)
        return verified(files, "the staging folder")


def _open_if_sound(folder: Path, stack: ExitStack) -> Snapshot | None:
    try:
        return stack.enter_context(open_snapshot(folder))
    except CommandFailed as failure:
        if failure.error is LocalError.SNAPSHOT_UNSUPPORTED:  # It may own files that we don't know.
            raise
        return None
