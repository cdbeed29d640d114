"""Splits one side of a trace into passages, and puts them in the order in which they are kept.

A passage is a short line or a sentence, so a cut never halves an address or a number that
tracegrad would have masked. The order is that of `Rank`. Within a rank, questions take turns, and
other passages go by the words that they share with the question, the reply and the rationale.

Applications often wrap a question in instructions and retrieved text. The record doesn't say
where the question is, so the likeliest passages stand for it: see `_question_in`. A miss costs
only some context, since whatever is kept is true.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import groupby
from math import fsum
from operator import attrgetter

from kitaru2tracegrad.mapping.text.labelled import Piece
from kitaru2tracegrad.mapping.text.quotes import UNSPACED, Quotes, words_of

CUT = "[…cut…]"
STOPS = r".!?…\u061f\u0964。\uff01\uff1f"
SENTENCE_END = r"""(?: $ | [.!?…\u061f\u0964]["'”)]?(?=\s) | [。\uff01\uff1f]」? )"""
# Compiled on first use, since its wide ranges take milliseconds.
PASSAGE = rf"""(?mx)\s*(?:
      ^.{{1,200}}+$                                               # A short line.
    | [^{STOPS}\n]{{1,300}}+ {SENTENCE_END}                       # A sentence.
    | (?=[^{STOPS}\n]{{0,300}}+[{STOPS}]) .{{1,300}}? {SENTENCE_END}  # One with a stop within.
    | .{{1,120}}(?: (?<![\d)-])(?=\s) | (?=\s[^\d(-])               # Up to a space in no number,
        | (?<=[{UNSPACED}、\uff0c])(?=[{UNSPACED}]) | [,;|](?!\d) )  # or the like in CJK or JSON.
    | .{{1,300}}(?=\s)
    | (?:.{{20,120}}[^\w.+@\n-] | .{{120}}) (?P<rest>[^\s"{UNSPACED}]*)  # An endless token's start.
    )"""
QUESTION_MARK = re.compile("[?\uff1f\u061f\u037e]|[\u0386-\u03ce];")
# A longer message is taken to hold more than a question.
QUESTION_CHARACTERS = 1000
# How far a question is looked for from the two ends of such messages, shared among them all.
END_CHARACTERS = 400
# A shorter passage, such as "Yes." or "{}", means something new each time.
REPEAT_CHARACTERS = 20
QUOTES_KEPT = 50
# A rationale that quotes a whole document must leave some room for the question.
QUOTED_CHARACTERS = 1500


class Rank(IntEnum):
    QUOTED = auto()
    NEWEST = auto()  # The newest question, and the two ends of the newest answer.
    ANSWER = auto()
    ANSWER_REPEAT = auto()
    QUESTION = auto()
    BEST_OF_PIECE = auto()  # So that each reply and each tool call shows.
    OTHER = auto()
    REPEAT = auto()


@dataclass(slots=True, eq=False)
class Passage:
    """A line or sentence of a piece, up to `end`. `text` is `words` with the space before them."""

    piece: int
    place: int
    end: int
    text: str
    words: str
    rank: Rank = Rank.OTHER
    order: float = 0


def passages_of(number: int, piece: Piece) -> list[Passage]:
    passages = []
    for place, found in enumerate(re.finditer(PASSAGE, piece.text.rstrip())):
        text = f"{found[0].removesuffix(rest)} {CUT}" if (rest := found["rest"]) else found[0]
        words = text.lstrip()
        passages.append(Passage(number, place, found.end(), text[-len(words) - 40 :], words))
    return passages or [Passage(number, 0, 0, " ", "")]


def ranked(
    pieces: Sequence[Piece], split: Sequence[list[Passage]], rationale: str, other_side: str
) -> list[Passage]:
    """All passages of `split`, which has a list for each piece, the first to be kept first.

    `other_side` is the newest answer if the pieces are the input's, and else the newest question.
    """
    passages = [passage for each in split for passage in each]
    first: dict[str, Passage] = {}
    for passage in passages:
        is_first = first.setdefault(passage.words, passage) is passage
        if not is_first and len(passage.words) >= REPEAT_CHARACTERS:
            passage.rank = Rank.REPEAT
    _rank_questions(pieces, split)
    question = [passage.words for passage in passages if passage.rank is Rank.NEWEST]
    shared = _shared_words(list(first), " ".join([rationale, other_side, *question]))
    for piece, each in zip(pieces, split, strict=True):
        rest = [passage for passage in each if passage.rank >= Rank.OTHER]
        for passage in rest:
            passage.order = -shared[passage.words]
        new = [passage for passage in rest if passage.rank is Rank.OTHER]
        if piece.kind == "reply" and piece.turn == pieces[-1].turn:
            for passage in rest:
                within = Rank.ANSWER if passage.rank is Rank.OTHER else Rank.ANSWER_REPEAT
                passage.rank = Rank.NEWEST if passage in (each[0], each[-1]) else within
        elif new and len(rest) == len(each):
            best = min(new, key=lambda passage: passage.order)
            # A result's heading and its outcome stand at its ends, whatever words they have.
            for passage in (best, new[0], new[-1]) if piece.kind == "tool data" else (best,):
                passage.rank = Rank.BEST_OF_PIECE
    _rank_quotes(pieces, split, Quotes(rationale))
    return sorted(passages, key=lambda passage: (passage.rank, passage.order, -passage.piece))


def _rank_questions(pieces: Sequence[Piece], split: Sequence[list[Passage]]) -> None:
    """Where a template was sent as the user's message, its values hold the question."""
    kind = "question" if any(piece.kind == "question" for piece in pieces) else "prompt value"
    asked = [number for number, piece in enumerate(pieces) if piece.kind == kind]
    counts = Counter(words for n in asked for words in {passage.words for passage in split[n]})
    wrapper = {words for words, count in counts.items() if count > max(1, len(asked) / 2)}
    for number in asked:
        is_newest = pieces[number].turn == pieces[asked[-1]].turn
        before = 0
        for passage in _question_in(split[number], wrapper, END_CHARACTERS // len(asked)):
            passage.rank, passage.order = Rank.NEWEST if is_newest else Rank.QUESTION, before
            before += len(passage.text)


def _question_in(message: list[Passage], wrapper: set[str], reach: int) -> list[Passage]:
    """The passages that stand for a message's question, the likeliest first.

    First come those with a question mark, unless there are many, and the two that lead up to
    each. Then come those near the wrapper's fixed text or an end of the message. A short message
    with no wrapper is all question.
    """
    own = [passage for passage in message if passage.words not in wrapper] or message
    asking = [passage.place for passage in own if QUESTION_MARK.search(passage.words)]
    depth: dict[Passage, int] = {}
    for _, group in groupby(enumerate(own), lambda each: each[1].place - each[0]):
        run = [passage for _, passage in group]
        start, end = run[0].end - len(run[0].text), run[-1].end
        depth |= {p: min(p.end - len(p.text) - start, end - p.end) for p in run}
    for passage in own if len(asking) <= 3 else ():
        ahead = [place - passage.place for place in asking if 0 <= place - passage.place <= 2]
        # Depths below zero sort first: the question itself, then the two that lead up to it.
        depth[passage] = min(ahead) - 3 if ahead else depth[passage]
    likeliest = sorted(own, key=lambda passage: (depth[passage], len(passage.text)))
    if len(own) == len(message) and own[-1].end <= QUESTION_CHARACTERS:
        return likeliest
    near = (p for p in likeliest[1:] if depth[p] <= reach and p.rank is not Rank.REPEAT)
    return [*likeliest[:1], *near]


def _shared_words(texts: Sequence[str], subject: str) -> dict[str, float]:
    """How much of `subject` each text has. A word counts for less the more texts have it."""
    wanted = set(words_of(subject))
    shared = {text: wanted.intersection(words_of(text)) for text in texts}
    counts = Counter(word for words in shared.values() for word in words)
    return {text: fsum(1 / counts[word] for word in words) for text, words in shared.items()}


def _rank_quotes(pieces: Sequence[Piece], split: Sequence[list[Passage]], quotes: Quotes) -> None:
    """The longest quote comes first. One that stands in several places is kept in the newest."""
    places = {
        " ".join(words_of(piece.text[start:end])): (each, start, end)
        for piece, each in zip(pieces, split, strict=True)
        for start, end in quotes.spans(piece.text)
    }
    taken, size = "", 0
    for quote in sorted(places, key=len, reverse=True)[:QUOTES_KEPT]:
        each, start, end = places[quote]
        if quote not in taken:
            first, last = (bisect_left(each, at, key=attrgetter("end")) for at in (start + 1, end))
            for passage in each[first : last + 1]:
                if passage.rank is not Rank.QUOTED:
                    size += len(passage.text)
                    if size <= QUOTED_CHARACTERS or pieces[0].side == "output":
                        passage.rank, passage.order = Rank.QUOTED, len(taken)
            taken += f"{quote}\n"
