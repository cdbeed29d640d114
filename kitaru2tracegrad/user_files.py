"""Text files that users write: reading one, and comparing it with recorded text."""

from pathlib import Path

from kitaru2tracegrad import limits
from kitaru2tracegrad.errors import CommandFailed, ErrorName


def read_text(path: Path, name: ErrorName, remedy: str = "") -> str:
    """A user's UTF-8 file, with any BOM still in place."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.USER_FILE_BYTES + 1)
        if len(content) <= limits.USER_FILE_BYTES:
            return content.decode()
        problem = f"it is larger than {limits.USER_FILE_BYTES // limits.MEBIBYTE} MiB"
    except OSError as error:
        problem = error.strerror or str(error)
    except UnicodeDecodeError as error:
        problem = f"it is not UTF-8 text (byte {error.start})"
        remedy = "Save the file as UTF-8."
    raise CommandFailed(name, f"cannot read {str(path)!r}: {problem}", remedy=remedy)


def plain(text: str) -> str:
    """The text without what editors add: a BOM, outer whitespace and other line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
