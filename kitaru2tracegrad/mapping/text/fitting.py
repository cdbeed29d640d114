"""Fits a trace to what tracegrad reads, which would otherwise cut out the middle of each side.

A side that is too long is split into passages. They are kept in order of worth while there is
room, and written in their own order, with a mark wherever something is missing.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kitaru2tracegrad.mapping.text.labelled import Piece, Side
from kitaru2tracegrad.mapping.text.passages import CUT, Passage, Rank, passages_of, ranked
from kitaru2tracegrad.tracegrad.contract import INPUT_CHARACTERS, OUTPUT_CHARACTERS

CAPS: dict[Side, int] = {"input": INPUT_CHARACTERS, "output": OUTPUT_CHARACTERS}
# What tracegrad masks before it cuts, where the mask may be the longer: emails, URLs, IP
# addresses and phone-like numbers. Each is searched for only in a text that has its sign.
MASKED = (
    ("@", re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]+\.[\w.-]+")),
    ("://", re.compile(r"https?://[^\s<>\"')]+")),
    ("", re.compile(r"[0-9](?<!\w.)(?:[0-9]{0,2}(?:\.[0-9]{1,3}){3}|[0-9 ()-]{8,}[0-9]\b)")),
)
MASK_CHARACTERS = len("[REDACTED:PHONE:100]")
MARK_CHARACTERS = len(f" {CUT} ")


@dataclass(frozen=True, slots=True)
class Fitted:
    pieces: Sequence[Piece]
    is_shortened: bool = False
    turns_left_out: int = 0

    def text(self, side: Side) -> str:
        """The side's pieces, each on a line of its own after its label."""
        pieces = (piece for piece in self.pieces if piece.side == side)
        return "\n".join(f"{p.label} {p.text}".rstrip() if p.label else p.text for p in pieces)


def fits(text: str, cap: int) -> bool:
    """Whether tracegrad reads all of a text, even once its masking has lengthened it."""
    # No text grows more than fourfold, so most need no search.
    return len(text) <= cap // 4 or (len(text) <= cap and _masked_size(text) <= cap)


def fitted(pieces: Sequence[Piece], rationale: str = "") -> Fitted:
    """The pieces within tracegrad's caps, cut around what the rationale quotes."""
    whole = Fitted(pieces)
    too_long = [side for side, cap in CAPS.items() if not fits(whole.text(side), cap)]
    if not too_long:
        return whole
    words = [piece for piece in pieces if piece.kind in ("question", "reply")]
    kept: list[Piece] = []
    for side, cap in CAPS.items():
        own = [piece for piece in pieces if piece.side == side]
        if side in too_long:
            other_side = next((piece.text for piece in reversed(words) if piece.side != side), "")
            own = _shortened(own, cap, rationale, other_side)
        kept += own
    shown = {piece.turn for piece in kept if piece.kind in ("question", "reply")}
    return Fitted(kept, True, len({piece.turn for piece in words} - shown))


def _shortened(pieces: Sequence[Piece], cap: int, rationale: str, other_side: str) -> list[Piece]:
    """A cut can lay bare a number that tracegrad then masks, so the result is measured again."""
    split = [passages_of(number, piece) for number, piece in enumerate(pieces)]
    passages = ranked(pieces, split, rationale, other_side)
    rooms = range(cap, -cap, -MASK_CHARACTERS)
    tries = (_written(pieces, split, _chosen(pieces, split, passages, room)) for room in rooms)
    return next(each for each in tries if fits(Fitted(each).text(pieces[0].side), cap))


def _masked_size(text: str) -> int:
    for sign, pattern in MASKED:
        if sign in text:
            text = pattern.sub(lambda found: "#" * max(len(found[0]), MASK_CHARACTERS), text)
    return len(text)


def _chosen(
    pieces: Sequence[Piece], split: Sequence[list[Passage]], passages: Sequence[Passage], cap: int
) -> dict[int, set[int]]:
    """For each piece that shows, the places of its passages that fit, labels and marks counted."""
    chosen: dict[int, set[int]] = {}
    room, is_all_kept = cap - MARK_CHARACTERS, True
    for passage in passages:
        if passage.rank is Rank.REPEAT and not is_all_kept:
            break
        number, places = passage.piece, chosen.get(passage.piece, set())
        # A passage opens a gap on each side that has none kept, and fills the one that it was in.
        beside = {passage.place - 1, passage.place + 1} - {-1, len(split[number])}
        cost = MARK_CHARACTERS * (len(beside - places) - bool(places))
        cost += 0 if places else len(pieces[number].label) + 2
        if cost + len(passage.text) > room or (cost := cost + _masked_size(passage.text)) > room:
            is_all_kept = False
            continue
        room -= cost
        chosen.setdefault(number, places).add(passage.place)
    return chosen


def _written(
    pieces: Sequence[Piece], split: Sequence[list[Passage]], chosen: Mapping[int, set[int]]
) -> list[Piece]:
    """The chosen passages in order. One mark stands for all pieces that are left out entirely."""
    written = []
    for number in sorted(chosen):
        text = ""
        for passage in split[number]:
            if passage.place in chosen[number]:
                is_joined = text.endswith(CUT) and not passage.text[0].isspace()
                text += " " * is_joined + passage.text
            elif not text.endswith(CUT):
                text += f" {CUT}"
        written.append(pieces[number]._replace(text=text.strip()))
    if gone := set(range(len(pieces))) - chosen.keys():
        written.insert(min(gone), Piece(pieces[0].side, -1, CUT, "", ()))
    return written
