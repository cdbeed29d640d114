"""Whose the files are, where several users write to one folder: say cron by night, root by hand."""

import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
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
    """As root, give `path` to the owner of the snapshot, or else of its folder.

    Otherwise one run by root would stop every later run of the usual user.
    """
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
        denied = Path(error.filename or "")
        path = [each for each in (denied, *denied.parents) if os.path.lexists(each)]
        if not error.filename or (uid := path[0].lstat().st_uid) == os.geteuid():
            raise
        owner = f"user {uid}"
        with suppress(KeyError):
            owner = pwd.getpwuid(uid).pw_name
        remedy = f"Have {owner} give you access to it, or choose another folder with `-o`."
        # An export leaves its work folder, or something in a folder of ours, and never /var.
        for theirs in takewhile(lambda each: each.lstat().st_uid == uid, path):
            if theirs.name == WORK or theirs.parent.stat().st_uid == os.geteuid():
                chown = shell_words("sudo", "chown", "-R", os.geteuid(), theirs)
                remedy = f"If an export by {owner} left it, run `{chown}`, then the same command."
        message = f"{path[0]} belongs to {owner}: {error.strerror}"
        raise CommandFailed(LocalError.WRITE_FAILED, message, remedy=remedy) from None
