"""A snapshot's folder: opening its files together, and knowing which of them are ours."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path

from pydantic import ValidationError

from kitaru2tracegrad import limits
from kitaru2tracegrad.errors import CommandFailed, LocalError
from kitaru2tracegrad.phrases import shell_words
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.ownership import WORK, naming_the_owner
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.verify import verified

COMMIT = Path(WORK, "commit")
# A live commit is five renames, so this is ample.
COMMIT_WAIT_SECONDS = 1.0


@contextmanager
def open_snapshot(folder: Path) -> Iterator[Snapshot]:
    """Open and verify a snapshot. It stays readable even if an export replaces it meanwhile."""
    with ExitStack() as stack:
        try:
            snapshot = verified(_open_together(folder, stack), folder)
        except OSError as error:
            message = f"cannot read {error.filename or folder}: {error.strerror}"
            raise CommandFailed(
                LocalError.SNAPSHOT_NOT_FOUND, message, remedy="Check the path and its permissions."
            ) from None
        except CommandFailed as failure:
            failure.remedy = _remedy(folder, failure)
            raise
        yield snapshot


def _remedy(folder: Path, failure: CommandFailed) -> str:
    """The error's own remedy, except where the state of the folder would make it fail."""
    if not is_settled(folder):
        return "An export was cut off. Run it again: it needs no server to finish."
    if failure.error is LocalError.SNAPSHOT_CORRUPT and not holds_snapshot(folder):
        return f"Delete {', '.join(format.ALL_FILES)} there, and export again."
    if folder.name in format.ALL_FILES:
        return f"Give the snapshot's folder: {shell_words(folder.parent)}"
    return failure.remedy


def is_settled(folder: Path) -> bool:
    """Whether no commit is under way, and none was cut off."""
    return not os.path.lexists(folder / COMMIT)


@naming_the_owner()
def holds_snapshot(folder: Path) -> bool:
    """Whether there is a snapshot of ours, whole or not."""
    if not (folder / format.FINGERPRINT).is_file():
        return False
    fingerprint = _start_of(folder / format.FINGERPRINT)
    return format.is_ours(fingerprint) or (_is_blank(fingerprint) and _has_our_data(folder))


def _is_blank(fingerprint: bytes) -> bool:
    """Whether it is empty, zeroed, or cut off before it says whose it is."""
    return b'{"generator":"kitaru2tracegrad"'.startswith(re.sub(rb"[\s\0]+", b"", fingerprint))


def _has_our_data(folder: Path) -> bool:
    """Whether the sessions or the drops have our shape. Other tools write traces too."""
    first_session = _start_of(folder / format.SESSIONS).partition(b"\n")[0]
    drops = _start_of(folder / format.DROPS)
    for shape, raw in ((format.SessionLine, first_session), (format.Drops, drops)):
        with suppress(ValidationError):
            shape.model_validate_json(raw)
            return True
    return False


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(limits.USER_FILE_BYTES)


def require_no_foreign_files(folder: Path) -> None:
    """Refuse a folder in which an export would overwrite a file that is not ours."""
    is_ours = holds_snapshot(folder)
    present = [folder / name for name in format.ALL_FILES if os.path.lexists(folder / name)]
    if foreign := [path.name for path in present if not (is_ours and path.is_file())]:
        message = f"{folder} holds files that no fingerprint of ours names: {', '.join(foreign)}"
        raise CommandFailed(LocalError.OUTPUT_NOT_OURS, message)


def _open_together(folder: Path, stack: ExitStack) -> format.Files:
    """Open all files of one snapshot, not some from before a commit and some from after.

    The fingerprint is opened first and committed last, so a commit in between replaces it.
    """
    deadline = time.monotonic() + COMMIT_WAIT_SECONDS
    while True:
        paths = (folder / name for name in reversed(format.ALL_FILES))
        files = {p.name: stack.enter_context(p.open("rb")) for p in paths if p.is_file()}
        if _is_at_rest(folder, files.get(format.FINGERPRINT)) or time.monotonic() > deadline:
            break
        stack.close()
        time.sleep(0.02)
    if format.FINGERPRINT not in files:
        what = f"has no {format.FINGERPRINT}" if folder.is_dir() else "is not a folder"
        raise CommandFailed(LocalError.SNAPSHOT_NOT_FOUND, f"{folder} {what}")
    return files


def _is_at_rest(folder: Path, opened: BufferedIOBase | None) -> bool:
    """Whether no commit is under way, and the fingerprint that was opened is still in place."""
    if not is_settled(folder):
        return False
    with suppress(FileNotFoundError, NotADirectoryError):
        current = (folder / format.FINGERPRINT).stat()
        return opened is not None and os.path.samestat(current, os.fstat(opened.fileno()))
    return True
