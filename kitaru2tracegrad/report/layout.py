"""Columns, wrapped prose and quoted text."""

import textwrap
from collections.abc import Iterable, Sequence

from kitaru2tracegrad.reasons import Reason

WIDTH = 79


class Heading(str):
    """A line that is shown in bold."""


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Wrap prose, keeping each `command` on one line so that it can be copied."""
    pieces = text.split("`")
    pieces[1::2] = [piece.replace(" ", "\uffff") for piece in pieces[1::2]]
    lines = textwrap.wrap(
        "`".join(pieces),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
        expand_tabs=False,
        replace_whitespace=False,
    )
    return [line.replace("\uffff", " ") for line in lines]


def table(rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> list[str]:
    """Align cells in columns. Those numbered in `right` are aligned to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [">" if index in right else "<" for index in range(len(widths))]
    formats = "  ".join(f"{{:{align}{width}}}" for align, width in zip(aligns, widths, strict=True))
    return [formats.format(*row).rstrip() for row in cells]


def labelled(label: str, lines: Sequence[str]) -> list[str]:
    return [f"{label if index == 0 else '':9}{line}" for index, line in enumerate(lines)]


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
