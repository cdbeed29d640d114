"""Replacing a snapshot so that it is whole and new, or as it was.

Files are written and flushed in a hidden `staging` folder. Renaming that to `commit` is the
point of no return: whoever next holds the lock moves whatever is still in it into place.
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kitaru2tracegrad.errors import (
    CommandFailed,
    LocalError,
)
from kitaru2tracegrad.snapshot import format, ownership, privacy
from kitaru2tracegrad.snapshot.folder import COMMIT, require_no_foreign_files

# How file systems say that they have no such operation.
UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EBADF}


class Workspace:
    """The hidden folder of the one export that holds the lock. `folder` is a real path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._work = folder / ownership.WORK
        self._staging = self._work / "staging"
        self._previous = self._work / "previous"
        self._commit = folder / COMMIT
        self.journal_path = self._work / "journal"

    def create(self) -> None:
        self._make(self._work)
        privacy.hide_from_git(self._work)
        ownership.give_to_usual_writer(self._work / privacy.GITIGNORE, self.folder)
        if not os.access(self.journal_path, os.R_OK | os.W_OK):  # Root's, if it was killed.
            self.journal_path.unlink(missing_ok=True)

    def _make(self, path: Path) -> None:
        path.mkdir(mode=privacy.OWNER_ONLY, exist_ok=path == self._work)
        ownership.give_to_usual_writer(path, self.folder)

    @contextmanager
    def staged_files(self) -> Iterator[format.Files]:
        self._make(self._staging)
        with ExitStack() as stack:
            yield {
                n: stack.enter_context((self._staging / n).open("w+b")) for n in format.ALL_FILES
            }

    def publish(self, files: format.Files) -> None:
        require_no_foreign_files(self.folder)  # Asked again: an export can take minutes.
        self._make(self._previous)
        present = [name for name in format.ALL_FILES if (self.folder / name).exists()]
        for name, file in files.items():
            if present:  # A file that was deleted comes back like the others.
                like = name if name in present else present[0]
                ownership.copy_access(self.folder / like, file.fileno())
            else:
                ownership.give_to_usual_writer(self._staging / name, self.folder)
            if name in present:
                with suppress(OSError):  # Not every file system has hard links.
                    os.link(self.folder / name, self._previous / name)
            file.flush()
            os.fsync(file.fileno())
        sync_folder(self._staging)
        self._staging.rename(self._commit)
        try:
            sync_folder(self._work)
            self._move_into_place()
        except OSError:
            self._take_back(present)
            raise
        with suppress(OSError):  # The snapshot is in place, and the next export tidies up.
            self.settle()

    def settle(self) -> None:
        """Finish a commit that was cut off, and clear away all that is of no further use."""
        with suppress(OSError):  # An empty one goes first, as another user's cannot be looked into.
            self._work.rmdir()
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
        with suppress(OSError):
            if self.journal_path.exists():  # It stays, to resume from.
                ownership.give_to_usual_writer(self.journal_path, self.folder)
            elif not any(self._commit.glob("*")):
                (self._work / privacy.GITIGNORE).unlink(missing_ok=True)
                self._work.rmdir()

    def _move_into_place(self) -> None:
        for name in format.ALL_FILES:
            if (self._commit / name).exists():
                (self._commit / name).replace(self.folder / name)
        sync_folder(self.folder)

    def _take_back(self, present_before: list[str]) -> None:
        """Undo a commit. At each step a crash, or a failure here, still settles on the new one."""
        moved = [name for name in format.ALL_FILES if not (self._commit / name).exists()]
        for name in reversed(moved):
            if name in present_before:
                os.link(self.folder / name, self._commit / name)
                (self._previous / name).replace(self.folder / name)
            else:
                (self.folder / name).rename(self._commit / name)
        self._commit.rename(self._staging)


@contextmanager
def locked(folder: Path) -> Iterator[Workspace]:
    """Take the folder, making it if need be. Folders made here go again if they stay empty."""
    real = Path(os.path.realpath(folder))
    with ownership.naming_the_owner(), ExitStack() as stack:
        is_new = privacy.make(real, stack)
        # The lock is on the folder itself, so it leaves no file and ends with the process.
        _lock(stack.enter_context(_descriptor(real)), real, folder)
        if is_new or privacy.is_half_made(real):
            stack.callback(privacy.remove_if_unused, real)
            privacy.finish(real)
        workspace = Workspace(real)
        stack.callback(workspace.tidy)
        workspace.settle()
        require_no_foreign_files(real)
        yield workspace


def _lock(descriptor: int, real: Path, folder: Path) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the folder that was opened.
        is_locked = os.path.samestat(os.fstat(descriptor), real.stat())
    except (BlockingIOError, FileNotFoundError):
        is_locked = False
    except OSError as error:
        if privacy.is_half_made(real):
            privacy.remove_if_unused(real)
        # Without the lock, two exports could publish a mix of their files.
        raise CommandFailed(
            LocalError.WRITE_FAILED,
            f"the file system of {folder} gives no locks: {error.strerror}",
            remedy="Export to a local disk and copy the folder there, or use `-o -`.",
        ) from None
    if not is_locked:
        raise CommandFailed(LocalError.SNAPSHOT_LOCKED, f"another export is writing to {folder}")


@contextmanager
def _descriptor(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync_folder(folder: Path) -> None:
    with _descriptor(folder) as descriptor:
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in UNSUPPORTED:
                raise
