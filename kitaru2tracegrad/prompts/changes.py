"""Where one prompt differs from another, word by word."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

# A date, a time, an amount or an address is one word. So is each Chinese or Japanese character.
_LETTER = r"[^\W\u2e80-\u9fff]"
WORD = re.compile(rf"{_LETTER}+(?:[-.,:/@'’+]{_LETTER}+)*+|\S")
_PIECE = re.compile(rf"{WORD.pattern}|\s")
# A line, a sentence or a label, with the empty lines above it.
_PHRASE = re.compile(r"(?:(?<=\n)\n++)?.*?(?:\n|[.:] |\Z)")
# difflib is quadratic, so a long run of changed phrases is compared only at its two ends.
PIECES_AT_EACH_END = 400


class Change(NamedTuple):
    """The other prompt has `text` in place of `base[start:end]`."""

    start: int
    end: int
    text: str


def changes(base: str, other: str) -> Iterator[Change]:
    """Compares whole phrases first, and then the words of those that differ."""
    for span in _changes(_PHRASE.findall(base), _PHRASE.findall(other), 0):
        yield from _changes(_pieces(base[span.start : span.end]), _pieces(span.text), span.start)


def _changes(base: list[str], other: list[str], offset: int) -> Iterator[Change]:
    starts = list(accumulate(map(len, base), initial=offset))
    for tag, start, end, other_start, other_end in SequenceMatcher(None, base, other).get_opcodes():
        if tag != "equal":
            yield Change(starts[start], starts[end], "".join(other[other_start:other_end]))


def _pieces(text: str) -> list[str]:
    pieces = _PIECE.findall(text)
    middle = slice(PIECES_AT_EACH_END, -PIECES_AT_EACH_END)
    if pieces[middle]:
        pieces[middle] = ["".join(pieces[middle])]
    return pieces
