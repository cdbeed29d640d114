"""The one way out to a terminal or a log. Text from sessions never acts on either."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from typing import TextIO

import click

from kitaru2tracegrad.phrases import Private
from kitaru2tracegrad.report.layout import LOG_WIDTH, Hanging, Heading, fit

CONTROLS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
MIN_WIDTH = 20
# The marks that we draw with, for a locale that lacks them.
PLAIN_MARKS = str.maketrans({"█": "#", "…": "..."})


def prepare() -> None:
    """Make the standard streams safe to use, however the command was started."""
    # The next file to be opened would take a closed stream's number, and get what is written
    # there. Each stand-in is read-only, so that output is still known to be lost.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        name = ("stdin", "stdout", "stderr")[descriptor]
        setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))
    os.close(descriptor)
    codecs.register_error("plain", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="plain")


def _in_ascii(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return lacking.translate(PLAIN_MARKS).encode("ascii", "backslashreplace"), error.end


def printable(text: str) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def show(*lines: str, err: bool = False) -> None:
    """Write lines to standard output. A line break within one is shown as an escape."""
    stream = sys.stderr if err else sys.stdout
    if stream.isatty():
        lines = tuple(line.text if isinstance(line, Private) else line for line in lines)
    width = _width(stream)
    kept = (line for line in lines if not isinstance(line, Private))
    text = "\n".join(piece for line in kept for piece in _laid_out(line, width))
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def _width(stream: TextIO) -> int | None:
    """None for a log, whose reader's width is not known."""
    asked = os.environ.get("COLUMNS", "").strip()
    columns = int(asked) if re.fullmatch("[0-9]{1,5}", asked) else 0
    if not columns and stream.isatty():
        columns = os.get_terminal_size(stream.fileno()).columns or LOG_WIDTH
    return max(columns, MIN_WIDTH) if columns else None


def _laid_out(line: str, width: int | None) -> Iterator[str]:
    indent = len(line) - len(line.lstrip(" ")) + 2
    if isinstance(line, Hanging):
        indent, width = line.indent, width or (LOG_WIDTH if line.is_prose else None)
    text = printable(line)
    for piece in fit(text, width, indent) if width else [text]:
        yield click.style(piece, bold=True) if isinstance(line, Heading) else piece


def say(*lines: str) -> None:
    """Write lines to standard error. A log that cannot be written must not fail an export."""
    try:
        show(*lines, err=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Silence a stream that has failed, or Python's last flush of it would set the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
