"""Columns, wrapped prose and quoted text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Self

from kitaru2tracegrad.phrases import PROGRAM
from kitaru2tracegrad.reasons import Reason

LOG_WIDTH = 79
LABEL_WIDTH = 9
QUOTE_BAR = re.compile(r" *\| ")
UNBREAKABLE = re.compile(
    rf"""
      `[^`]*`                                            # A command within prose,
    | (?:^|(?<=[ :]\ ))(?:{PROGRAM}|tracegrad\ run)\ .*  # or on a line of its own.
    | ^error:\ \S+\ (?:`[^`]*`)?                         # What scripts look for.
    """,
    re.VERBOSE,
)
# Stand-ins while a line is fitted, by when its own control characters are escaped.
SECOND_CELL, FIXED_SPACE = "\0", "\1"


class Heading(str):
    """A line that is shown in bold."""


class Hanging(str):
    """A line that goes on at the column `indent` if it is too long."""

    indent: int

    def __new__(cls, text: str, indent: int) -> Self:
        line = super().__new__(cls, text)
        line.indent = indent
        return line


class Prose(Hanging):
    """A paragraph. Other lines stay whole in a log, where they are searched for."""


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Prose that starts with `first`, and is wrapped when it is shown, as far in as `rest`."""
    return [Prose(first + text, len(first if rest is None else rest))] if text else []


def hanging_indent(line: str) -> int:
    return line.indent if isinstance(line, Hanging) else len(line) - len(line.lstrip(" ")) + 2


def fit(line: str, width: int, indent: int) -> list[str]:
    """Break a line without control characters. A command, path or id stays whole, to be copied."""
    cells = "".join(c + SECOND_CELL * (unicodedata.east_asian_width(c) in "WF") for c in line)
    if len(cells) <= width:
        return [line]
    if bar := QUOTE_BAR.match(cells):
        room = max(width - bar.end(), 2)
        piece = f".{{1,{room}}}(?: |$)|.{{1,{room}}}(?!{SECOND_CELL})"
        pieces = [(bar[0] + each).rstrip(" ") for each in re.findall(piece, cells[bar.end() :])]
    else:
        cells = UNBREAKABLE.sub(lambda match: match[0].replace(" ", FIXED_SPACE), cells)
        pieces = textwrap.wrap(
            cells[:indent].replace(" ", FIXED_SPACE) + cells[indent:],
            width,
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
    return [each.replace(SECOND_CELL, "").replace(FIXED_SPACE, " ") for each in pieces]


def table(rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> list[str]:
    """Align cells in columns. Those numbered in `right` are aligned to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [">" if index in right else "<" for index in range(len(widths))]
    formats = "  ".join(f"{{:{align}{width}}}" for align, width in zip(aligns, widths, strict=True))
    return [formats.format(*row).rstrip() for row in cells]


def labelled(label: str, lines: Sequence[str]) -> list[str]:
    return [
        _beside(f"{label if index == 0 else '':{LABEL_WIDTH}}", line)
        for index, line in enumerate(lines)
    ]


def _beside(margin: str, line: str) -> str:
    kind = Prose if isinstance(line, Prose) else Hanging
    return kind(margin + line, len(margin) + (line.indent if isinstance(line, Hanging) else 0))


def quoted(text: str) -> list[str]:
    """Someone's text behind a bar, so that no line of it can pass for ours or for a CI command."""
    return [f"  | {line}".rstrip(" ") for line in text.replace("\r\n", "\n").split("\n")]


def explain(reason: Reason) -> list[str]:
    return wrap(reason.meaning, "  ") + wrap(reason.remedy, "  ")


def numbers(sessions: Sequence[int], total: int) -> str:
    more = f" and {total - len(sessions):,} more" if total > len(sessions) else ""
    return ", ".join(f"#{number}" for number in sessions) + more


def and_more(count: int) -> list[str]:
    return [f"and {count:,} more"] if count > 0 else []
