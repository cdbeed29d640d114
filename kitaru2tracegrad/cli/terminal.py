"""The one way out to a terminal or a log. Text from sessions never acts on either."""

import os
import re
import sys
from typing import TextIO

import click

from kitaru2tracegrad.report.layout import Heading

CONTROLS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def show(*lines: str, err: bool = False) -> None:
    """Write lines to standard output. A line break within one is shown as an escape."""
    styled = (
        click.style(printable(line), bold=True) if isinstance(line, Heading) else printable(line)
        for line in lines
    )
    click.echo("\n".join(styled), err=err, color=False if os.environ.get("NO_COLOR") else None)


def say(*lines: str) -> None:
    """Write lines to standard error. A log that cannot be written must not fail an export."""
    try:
        show(*lines, err=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Silence a stream that has failed, or Python's last flush of it would set the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
