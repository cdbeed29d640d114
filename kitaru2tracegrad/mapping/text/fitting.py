"""Shortening the labelled form to what tracegrad reads, which would cut out the middle turns."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kitaru2tracegrad.mapping.text.labelled import Piece, Side
from kitaru2tracegrad.tracegrad.contract import INPUT_CHARACTERS, OUTPUT_CHARACTERS

# tracegrad's redaction can lengthen a text.
MARGIN = 0.05
BUDGETS: dict[Side, int] = {
    "input": int(INPUT_CHARACTERS * (1 - MARGIN)),
    "output": int(OUTPUT_CHARACTERS * (1 - MARGIN)),
}
CUT = " […cut…] "
# Data is shortened to the first before words are, and no piece past the second.
SHORT, SHORTEST = 60, 30


@dataclass(frozen=True, slots=True)
class Fitted:
    pieces: Sequence[Piece]
    is_shortened: bool
    turns_left_out: int

    def text(self, side: Side) -> str:
        return "\n".join(f"{p.label} {p.text}".rstrip() for p in self.pieces if p.side == side)


def fitted(pieces: Sequence[Piece]) -> Fitted:
    """Where even the shortest pieces don't fit, the middle ones go: data first, then turns."""
    data = [index for index, piece in enumerate(pieces) if piece.is_data]
    kept = _without_middle(pieces, data, lambda index, _: index)
    turns = sorted({piece.turn for piece in kept if not piece.is_data})
    kept = _without_middle(kept, turns, lambda _, piece: piece.turn)
    shortened = [piece for side in BUDGETS for piece in _shortened(kept, side)]
    words = {piece.turn for piece in kept if not piece.is_data and piece.origins}
    is_shortened = sum(map(_length, shortened)) != sum(map(_length, pieces))
    return Fitted(shortened, is_shortened, len({p.turn for p in pieces if not p.is_data} - words))


def _without_middle(
    pieces: Sequence[Piece], keys: Sequence[int], key_of: Callable[[int, Piece], int]
) -> Sequence[Piece]:
    """Leave out as few of the middle `keys` as lets the rest fit, and mark the place."""

    def without(count: int) -> list[Piece]:
        start = (len(keys) - count) // 2
        gone = set(keys[start : start + count])
        rest: list[Piece] = []
        marked: set[Side] = set()
        for index, piece in enumerate(pieces):
            if key_of(index, piece) not in gone:
                rest.append(piece)
            elif piece.side not in marked:
                marked.add(piece.side)
                rest.append(Piece(piece.side, -1, CUT.strip(), "", (), is_data=True))
        return rest

    def fits(rest: Sequence[Piece]) -> bool:
        return all(_size(rest, side, SHORTEST, SHORTEST) <= BUDGETS[side] for side in BUDGETS)

    if fits(pieces):
        return pieces
    return without(bisect_left(range(len(keys)), True, key=lambda count: fits(without(count))))


def _shortened(pieces: Sequence[Piece], side: Side) -> list[Piece]:
    """The longest pieces are cut to one length, data before words."""
    budget = BUDGETS[side]

    def longest(caps: Callable[[int], tuple[int, int]], least: int) -> tuple[int, int] | None:
        lengths = range(least, budget + 1)
        over = bisect_left(lengths, True, key=lambda n: _size(pieces, side, *caps(n)) > budget)
        return caps(lengths[over - 1]) if over else None

    data, words = (
        (budget, budget)
        if _size(pieces, side, budget, budget) <= budget
        else longest(lambda n: (n, budget), SHORT)
        or longest(lambda n: (SHORT, n), SHORT)
        or longest(lambda n: (n, n), SHORTEST)
        or (SHORTEST, SHORTEST)
    )
    return [_cut(p, data if p.is_data else words) for p in pieces if p.side == side]


def _size(pieces: Sequence[Piece], side: Side, data: int, words: int) -> int:
    return sum(
        len(p.label) + 2 + min(len(p.text), data if p.is_data else words)
        for p in pieces
        if p.side == side
    )


def _length(piece: Piece) -> int:
    return len(piece.label) + len(piece.text)


def _cut(piece: Piece, length: int) -> Piece:
    if len(piece.text) <= length:
        return piece
    tail = (length - len(CUT)) // 2
    head = length - len(CUT) - tail
    return piece._replace(text=piece.text[:head] + CUT + piece.text[-tail:])
