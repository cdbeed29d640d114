"""Whose the files are, where several users write to one folder: say cron by night, root by hand."""

import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, LocalError
from kitaru2tracegrad.phrases import shell_words
from kitaru2tracegrad.snapshot import format

WORK = ".kitaru2tracegrad"
UNCHANGED = -1


def copy_access(old: Path, new_descriptor: int) -> None:
    """Give a file the group, mode and owner of the one that it replaces, as far as we may."""
    was = old.stat()
    with suppress(OSError):
        os.fchown(new_descriptor, UNCHANGED, was.st_gid)
    mode = stat.S_IMODE(was.st_mode)
    if os.fstat(new_descriptor).st_gid != was.st_gid:  # Our own group gets what anyone had.
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # Not every file system has modes, and only root gives files away.
        os.fchmod(new_descriptor, mode)
        os.fchown(new_descriptor, was.st_uid, UNCHANGED)


def give_to_usual_writer(path: Path, folder: Path) -> None:
    """What root leaves behind must not stop whoever owns the snapshot, or else its folder."""
    with suppress(OSError):
        places = (folder / format.FINGERPRINT, folder)
        owners = (place.stat().st_uid for place in places if place.exists())
        if os.geteuid() == 0 and (owner := next(filter(None, owners), None)):
            os.chown(path, owner, UNCHANGED, follow_symlinks=False)


@contextmanager
def naming_the_owner() -> Iterator[None]:
    """Where a permission is denied because the place is another user's, say which and whose."""
    try:
        yield
    except PermissionError as error:
        if not error.filename:
            raise
        denied = Path(error.filename)
        place = next(filter(os.path.lexists, (denied, *denied.parents)), None)
        if not place or (uid := place.lstat().st_uid) == os.geteuid():
            raise
        owner = _user_name(uid)
        remedy = f"Have {owner} give you access to it, or choose another folder with `-o`."
        if left := _left_by_an_export(place):
            chown = shell_words("sudo", "chown", "-R", os.geteuid(), *left)
            remedy = f"If an export by {owner} left it, run `{chown}`, then the same command."
        message = f"{place} belongs to {owner}: {error.strerror}"
        raise CommandFailed(LocalError.WRITE_FAILED, message, remedy=remedy) from None


def _left_by_an_export(place: Path) -> list[Path]:
    """What to take over so that `place` is ours. Never a folder such as /var."""
    uid = os.geteuid()
    if place.name in format.ALL_FILES and place.parent.stat().st_uid == uid:
        return [path for name in format.ALL_FILES if (path := place.with_name(name)).exists()]
    # The work folder, and above it the folders that the same export made in a folder of ours.
    work = [path for path in (place, *place.parents) if path.name == WORK]
    top = work[0] if work else place
    if work and top.parent.stat().st_uid == top.lstat().st_uid:
        top = top.parent
    return [top] if top.parent.stat().st_uid == uid else work


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"
