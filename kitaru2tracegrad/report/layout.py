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
# While a line is fitted, these stand for a wide character's second column and for a space that
# must not break. The line's own control characters are escaped by then, so they cannot clash.
SECOND_CELL, FIXED_SPACE = "\0", "\1"


class Heading(str):
    """A line that is shown in bold."""


class Hanging(str):
    """A line that goes on at the column `indent` where a terminal is too narrow for it.

    Prose is wrapped in a log too. Other lines stay whole there, so that they can be searched for.
    """

    indent: int
    is_prose: bool

    def __new__(cls, text: str, indent: int, *, is_prose: bool = False) -> Self:
        line = super().__new__(cls, text)
        line.indent, line.is_prose = indent, is_prose
        return line


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Prose that starts with `first`, and is wrapped when it is shown, as far in as `rest`."""
    indent = len(first if rest is None else rest)
    return [Hanging(first + text, indent, is_prose=True)] if text else []


def fit(line: str, width: int, indent: int) -> list[str]:
    """Break a line that has no control characters into pieces of at most `width` columns.

    Commands, paths and ids stay whole, to be copied. Each piece of a quoted line keeps its bar.
    """
    cells = "".join(c + SECOND_CELL * (unicodedata.east_asian_width(c) in "WF") for c in line)
    if len(cells) <= width:
        return [line]
    if bar := QUOTE_BAR.match(cells):
        # One column is spare, as a break may fall within a wide character.
        pieces = textwrap.wrap(cells[bar.end() :], max(width - bar.end() - 1, 2))
        pieces = [bar[0] + piece for piece in pieces]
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
    """A block of lines, with the label in the margin of the first."""
    return [
        _beside(f"{label if index == 0 else '':{LABEL_WIDTH}}", line)
        for index, line in enumerate(lines)
    ]


def _beside(margin: str, line: str) -> str:
    if isinstance(line, Hanging):
        return Hanging(margin + line, len(margin) + line.indent, is_prose=line.is_prose)
    return Hanging(margin + line, len(margin))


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
