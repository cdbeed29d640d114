"""A labelled rationale: each record's own facts in brackets, and then its words.

    [policy: failed, score 0 of 1] wrong refund amount
    [review: acceptable] Question: Is the tone right? Answer: Yes

No reason is ever made up. Where the record has none, the rationale says so.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kitaru2tracegrad.records import Note
from kitaru2tracegrad.scores.judge import Grade
from kitaru2tracegrad.scores.results import Result, is_crash, question_of
from kitaru2tracegrad.scores.scale import AsGiven, Range, in_digits
from kitaru2tracegrad.tracegrad.contract import RATIONALE_CHARACTERS, passes_quality_floor

# A longer result is prose. It goes with the words, where it can be cut.
LONGEST_LABEL = 80
CUT_MARK = " …"
# The start of a word that a cut would split. A longer run is a script that has no spaces.
SPLIT_WORD = re.compile(r"\s+\S{0,80}\Z")


class Texts:
    """Explanations and notes by their hashes. `put` and `get` keep the text out of memory."""

    def __init__(self, put: Callable[[str], str], get: Callable[[str], str]) -> None:
        self._put, self.get = put, get
        self.crashes: set[str | None] = set()
        # Those that tracegrad would ignore. None stands for a missing one.
        self.unusable: set[str | None] = {None}

    def keep(self, text: str) -> str:
        key = self._put(text)
        if is_crash(text):
            self.crashes.add(key)
        if not passes_quality_floor(text):
            self.unusable.add(key)
        return key


class Piece(NamedTuple):
    """One record's line of a rationale. Only `words` may be cut."""

    score: float
    is_failure: bool
    label: str
    words: str


def piece_of_grade(grade: Grade, texts: Texts) -> Piece:
    """The criterion, the result as it was given, any question that was asked, and the reason."""
    row, scale = grade.row, grade.scale
    facts = [] if row.passed is None else ["passed" if row.passed else "failed"]
    number = Result.of(row).number
    if number is not None and isinstance(scale, Range):
        facts += [f"score {in_digits(number)} of {in_digits(max(scale.worst, scale.best))}"]
        facts += ["lower is better"] * (scale.best < scale.worst)
    elif number is not None and row.value is None:
        facts += [f"score {in_digits(number)}" + " of 1" * isinstance(scale, AsGiven)]
    who = "reviewer" if grade.is_correction else "judge"
    words = texts.get(row.rationale_hash) if row.rationale_hash else f"The {who} gave no reason."
    if row.value and len(row.value) > LONGEST_LABEL:
        words = f"{row.value}\n{words}" if row.rationale_hash else row.value
    elif row.value and not (row.score is None and isinstance(scale, Range)):
        facts += [" ".join(row.value.split())]
    if question := question_of(row).get("instructions"):
        words = f"Question: {question} Answer: {words}"
    name = f"{row.name}, corrected by a reviewer" if grade.is_correction else row.name
    return Piece(grade.score, grade.stance <= 0.5, f"[{name}: {', '.join(facts)}]", words)


def piece_of_review(verdict: str, score: float, notes: Iterable[Note], texts: Texts) -> Piece:
    """The verdict, and each note after the question that it answers."""
    lines = [
        (f"Question: {texts.get(note.question_hash)} Answer: " if note.question_hash else "")
        + texts.get(note.text_hash)
        for note in notes
    ]
    words = "\n".join(lines) or "The reviewer gave no reason."
    return Piece(score, score <= 0.5, f"[review: {verdict}]", words)


def join(pieces: Iterable[Piece]) -> tuple[str, int]:
    """The rationale, worst piece first, and how many characters were cut to make it fit.

    A piece that is alone stays whole, as there is nothing to choose: tracegrad keeps its two ends.
    """
    ordered = sorted(pieces, key=lambda piece: (piece.score, not piece.is_failure))
    kept = _fitted(ordered) if len(ordered) > 1 else [ordered[0].words]
    text = "\n".join(f"{piece.label} {words}" for piece, words in zip(ordered, kept, strict=True))
    if not passes_quality_floor(text):
        text += " (no more was said)"
    return text, sum(len(piece.words) for piece in ordered) - sum(map(len, kept))


def _fitted(pieces: Sequence[Piece]) -> list[str]:
    """Each piece's words, cut to fit. Failures share the room first, and passes what is left."""
    room = RATIONALE_CHARACTERS + 1 - sum(len(f"{p.label} {CUT_MARK}\n") for p in pieces)
    kept = [piece.words for piece in pieces]
    for is_failure in (True, False):
        group = [index for index, piece in enumerate(pieces) if piece.is_failure is is_failure]
        # The shortest goes first, so that the room it doesn't need goes to the others.
        for done, index in enumerate(sorted(group, key=lambda index: len(kept[index]))):
            kept[index] = _cut(kept[index], max(room, 0) // (len(group) - done) + len(CUT_MARK))
            room -= len(kept[index]) - len(CUT_MARK)
    return kept


def _cut(text: str, length: int) -> str:
    """The text in at most `length` characters, cut at a space and marked if it is longer."""
    if len(text) <= length:
        return text
    return (SPLIT_WORD.sub("", text[: length - len(CUT_MARK)]) + CUT_MARK).lstrip()
