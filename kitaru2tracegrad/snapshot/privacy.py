"""The folders that an export makes: for their owner alone, and out of git's sight."""

import stat
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, LocalError

GITIGNORE = ".gitignore"
IGNORE_ALL = b"# Written by kitaru2tracegrad: this folder holds conversations.\n*\n"
OWNER_ONLY = stat.S_IRWXU
# The sticky bit does nothing in a private folder, so it can mark one that lacks its .gitignore.
# Otherwise, after a kill or a lost race for the lock, the folder would pass for the user's own.
HALF_MADE = OWNER_ONLY | stat.S_ISVTX


def make(folder: Path, cleanup: ExitStack) -> bool:
    """Make the folder if need be, and say whether it is new. `cleanup` removes unused parents."""
    missing = list(takewhile(lambda path: not path.exists(), [folder, *folder.parents]))
    if not (nearest := missing[-1].parent if missing else folder).is_dir():
        remedy = "Give `-o` a folder, or `-` for standard output."
        raise CommandFailed(LocalError.OUTPUT_NOT_OURS, f"{nearest} is not a folder", remedy=remedy)
    for parent in reversed(missing[1:]):
        parent.mkdir(mode=OWNER_ONLY, exist_ok=True)
        cleanup.callback(_remove_if_empty, parent)
    if missing:
        folder.mkdir(mode=HALF_MADE, exist_ok=True)
    return bool(missing)


def is_half_made(folder: Path) -> bool:
    """Whether an export made the folder, and did not get as far as `finish`."""
    is_marked = stat.S_IMODE(folder.stat().st_mode) & ~stat.S_ISGID == HALF_MADE
    return is_marked and _is_unused(folder)


def _is_unused(folder: Path) -> bool:
    """Whether it holds nothing but our own .gitignore, whole or cut short."""
    return all(
        path.name == GITIGNORE and IGNORE_ALL.startswith(path.read_bytes())
        for path in folder.iterdir()
    )


def finish(folder: Path) -> None:
    """Hide a new folder from git, and then take off its mark."""
    hide_from_git(folder)
    if is_half_made(folder):
        folder.chmod(folder.stat().st_mode & ~stat.S_ISVTX)


def hide_from_git(folder: Path) -> None:
    path = folder / GITIGNORE
    if not (path.exists() and path.stat().st_size):  # A kill or a full disk leaves an empty one.
        path.unlink(missing_ok=True)
        path.write_bytes(IGNORE_ALL)


def remove_if_unused(folder: Path) -> None:
    """Remove a new folder that got no snapshot. It is marked again first, in case of a kill."""
    with suppress(OSError):
        if _is_unused(folder):
            with suppress(OSError):  # Not every file system has modes.
                folder.chmod(HALF_MADE)
            (folder / GITIGNORE).unlink(missing_ok=True)
            folder.rmdir()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
