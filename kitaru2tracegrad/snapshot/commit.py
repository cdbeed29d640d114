"""Replacing a snapshot so that it is whole and new, or as it was.

Files are written and flushed in a hidden `staging` folder. Renaming that to `commit` is the
point of no return: whoever next holds the lock moves whatever is still in it into place.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from kitaru2tracegrad.errors import (
    CommandFailed,
    LocalError,
)
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.folder import COMMIT, WORK, require_no_foreign_files


class Workspace:
    """The hidden folder of the one export that holds the lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._work = folder / WORK
        self._staging = self._work / "staging"
        self._previous = self._work / "previous"
        self._commit = folder / COMMIT
        self.journal_path = self._work / "journal"

    def create(self) -> None:
        self._work.mkdir(mode=0o700, exist_ok=True)

    @contextmanager
    def staged_files(self) -> Iterator[format.Files]:
        self._staging.mkdir()
        with ExitStack() as stack:
            yield {
                n: stack.enter_context((self._staging / n).open("w+b")) for n in format.ALL_FILES
            }

    def publish(self, files: format.Files) -> None:
        require_no_foreign_files(self._folder)  # Asked again: an export can take minutes.
        self._previous.mkdir()
        for name, file in files.items():
            if (old := self._folder / name).exists():
                with suppress(OSError):  # Not every file system has modes and hard links.
                    shutil.copymode(old, self._staging / name)
                    os.link(old, self._previous / name)
            file.flush()
            os.fsync(file.fileno())
        _sync(self._staging)
        present = {name for name in format.ALL_FILES if (self._folder / name).exists()}
        self._staging.rename(self._commit)
        try:
            _sync(self._work)
            self._move_into_place()
        except OSError:
            self._take_back(present)
            raise
        with suppress(OSError):  # The snapshot is in place, and the next export tidies up.
            self.settle()

    def settle(self) -> None:
        """Finish a commit that was cut off, and clear away all that is of no further use."""
        if self._commit.exists():
            self._move_into_place()
            # Conversations go before the commit does, as it alone makes a reuse come here.
            self.journal_path.unlink(missing_ok=True)
            self.tidy()
            self._commit.rmdir()
        self.tidy()

    def tidy(self) -> None:
        for leftover in (self._staging, self._previous):
            shutil.rmtree(leftover, ignore_errors=True)
        with suppress(OSError):  # It stays while it holds a journal to resume from.
            self._work.rmdir()

    def _move_into_place(self) -> None:
        for name in format.ALL_FILES:
            if (self._commit / name).exists():
                (self._commit / name).replace(self._folder / name)
        _sync(self._folder)

    def _take_back(self, present_before: set[str]) -> None:
        """Undo a commit. At each step a crash, or a failure here, still settles on the new one."""
        moved = [name for name in format.ALL_FILES if not (self._commit / name).exists()]
        for name in reversed(moved):
            if name in present_before:
                os.link(self._folder / name, self._commit / name)
                (self._previous / name).replace(self._folder / name)
            else:
                (self._folder / name).rename(self._commit / name)
        self._commit.rename(self._staging)


@contextmanager
def locked(folder: Path) -> Iterator[Workspace]:
    """Take the folder, making it if need be. Folders made here go again if they stay empty."""
    real = Path(os.path.realpath(folder))
    made = list(takewhile(lambda path: not path.exists(), [real, *real.parents]))
    if not (nearest := made[-1].parent if made else real).is_dir():
        remedy = "Give `-o` a folder, or `-` for standard output."
        raise CommandFailed(LocalError.OUTPUT_NOT_OURS, f"{nearest} is not a folder", remedy=remedy)
    real.mkdir(parents=True, exist_ok=True)
    # The lock is on the folder itself, so it leaves no file and ends with the process.
    with _descriptor(real) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the folder that was opened.
            is_locked = os.path.samestat(os.fstat(descriptor), real.stat())
        except (BlockingIOError, FileNotFoundError):
            is_locked = False
        if not is_locked:
            raise CommandFailed(
                LocalError.SNAPSHOT_LOCKED, f"another export is writing to {folder}"
            )
        workspace = Workspace(folder)
        try:
            workspace.settle()
            require_no_foreign_files(folder)
            yield workspace
        finally:
            workspace.tidy()
            with suppress(OSError):
                for path in made:
                    path.rmdir()


@contextmanager
def _descriptor(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(folder: Path) -> None:
    with _descriptor(folder) as descriptor:
        os.fsync(descriptor)
