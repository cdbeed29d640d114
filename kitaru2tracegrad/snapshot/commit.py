"""Replacing a snapshot's files so that the folder is whole and new, or as it was.

A snapshot is five files, and a rename moves only one. The folder itself cannot be swapped, as it
may be a mount point or hold the user's own files. So one export at a time, under a lock, does this
in a hidden work folder:

1. It writes the new files to `staging`, and syncs them. A crash here changes nothing.
2. It keeps a hard link to each old file in `previous`.
3. It renames `staging` to `commit`. From now on, a crash ends in the new snapshot.
4. It moves each file from `commit` into place, and removes `commit`.

Whoever takes the lock and finds `commit` does step 4. If step 4 fails with an error instead of a
crash, the export puts the old files back, so that a failed command has changed nothing. Readers
take no lock: they wait until `commit` is gone (`folder.py`).
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, LocalError
from kitaru2tracegrad.snapshot import format, ownership, privacy
from kitaru2tracegrad.snapshot.folder import COMMIT, require_no_foreign_files

# How file systems say that they have no such operation.
UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EBADF}


class Workspace:
    """The work folder of the export that has the lock. `folder` has no symlinks in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._work = folder / ownership.WORK
        self._staging = self._work / "staging"
        self._previous = self._work / "previous"
        self._commit = folder / COMMIT
        self.journal_path = self._work / "journal"

    def create(self) -> None:
        """Make the work folder, for the journal and the staged files."""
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
        """Open an empty file in `staging` for each file of a snapshot."""
        self._make(self._staging)
        with ExitStack() as stack:
            yield {
                n: stack.enter_context((self._staging / n).open("w+b")) for n in format.ALL_FILES
            }

    def publish(self, files: format.Files) -> None:
        """Put the staged files in the place of the old ones, with the same owner and mode."""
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
            # Only `commit` makes a reuse come here, so the copies of conversations go before it.
            self.journal_path.unlink(missing_ok=True)
            self.tidy()
            self._commit.rmdir()
        self.tidy()

    def tidy(self) -> None:
        """Remove the work folder, unless it has a journal to resume from or a commit to finish."""
        for leftover in (self._staging, self._previous):
            shutil.rmtree(leftover, ignore_errors=True)
        with suppress(OSError):
            if self.journal_path.exists():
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
    """Lock the folder, making it if need be, and finish any commit that was cut off.

    Folders that are made here go again if they stay empty. No child process inherits the lock.
    """
    real = Path(os.path.realpath(folder))
    with ownership.naming_the_owner(), ExitStack() as stack:
        is_new = privacy.make(real, stack)
        try:
            # The lock is on the folder itself, so it leaves no file and ends with the process.
            stack.enter_context(exclusively(real, os.O_DIRECTORY, wait=False))
        except (BlockingIOError, FileNotFoundError):
            message = f"another export is writing to {folder}"
            raise CommandFailed(LocalError.SNAPSHOT_LOCKED, message) from None
        except PermissionError:
            raise
        except OSError as error:  # Without the lock, two exports could publish a mix of files.
            if privacy.is_half_made(real):
                privacy.remove_if_unused(real)
            message = f"the file system of {folder} gives no locks: {error.strerror}"
            remedy = "Export to a local disk and copy the folder there, or use `-o -`."
            raise CommandFailed(LocalError.WRITE_FAILED, message, remedy=remedy) from None
        if is_new or privacy.is_half_made(real):
            stack.callback(privacy.remove_if_unused, real)
            privacy.finish(real)
        workspace = Workspace(real)
        stack.callback(workspace.tidy)
        workspace.settle()
        require_no_foreign_files(real)
        yield workspace


@contextmanager
def exclusively(path: Path, flags: int, *, wait: bool) -> Iterator[None]:
    """Hold the lock of a file or folder, opened with `flags`. Raises `BlockingIOError` or waits.

    The last holder may have replaced what was opened, and a lock on that would keep nobody out.
    """
    while True:
        with _opened(path, flags) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                yield
                return


def sync_folder(folder: Path) -> None:
    """Make the folder's list of files last through a power cut, where the file system can."""
    with _opened(folder, os.O_DIRECTORY) as descriptor:
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in UNSUPPORTED:
                raise


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
