"""Small pieces of messages that every layer needs."""

import difflib
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pydantic import ValidationError

PROGRAM = "kitaru2tracegrad"


class Private(str):
    """A line with recorded text, which only a terminal shows.

    As a string it is empty, so code that joins or stores it cannot leak the text.
    """

    text: str

    def __new__(cls, text: str) -> Self:
        line = super().__new__(cls)
        line.text = text
        return line


def command(*words: object) -> str:
    """A command of ours that is safe to paste into a shell. Give each path as a `Path`."""
    return shell_words(PROGRAM, *words)


def shell_words(*words: object) -> str:
    """Quote words for a shell. The path `-snap` becomes `./-snap`, or it would pass for a flag."""
    return shlex.join(
        f"./{word}" if hasattr(word, "__fspath__") and str(word).startswith("-") else str(word)
        for word in words
    )


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest(wanted: str, names: Iterable[str], kind: str) -> list[str]:
    """A line that offers the nearest names, or else the first few that exist."""
    known = sorted(set(names))
    near = difflib.get_close_matches(wanted, known) or [
        n for n in known if wanted.lower() in n.lower()
    ]
    if near:
        return [f"Did you mean {' or '.join(near[:3])}?"]
    more = f" and {len(known) - 8:,} more" if len(known) > 8 else ""
    return [f"Known {kind}: {', '.join(known[:8])}{more}"] if known else []


def first_problem(error: "ValidationError") -> str:
    """Where and how validation failed, without the value: that could be anyone's text."""
    problem = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}" if place else problem["msg"]
