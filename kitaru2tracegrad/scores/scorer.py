"""Each session's score and rationale, from its criteria and from what people said of it.

The score is the lowest or the mean of the criteria, and a session that lacks one has no score.
People speak through a verdict, or through a manual score under a criterion's name. With `--reviews`
their word replaces the judge's. Without it, a session on which they overrule the judge is dropped,
since its score is known to be false.

Every session is weighed once, at the start, as the figures need them all. A rationale is written
only when it is asked for, so that no text stays in memory.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Evaluation, Note, Review, Session
from kitaru2tracegrad.scores import rationale
from kitaru2tracegrad.scores.judge import Criterion, Grade, are_opposite
from kitaru2tracegrad.scores.results import question_of
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.scores.stored import Combine, ScoreFacts, ScoreSource

# `uncertain` gives no score. Its place here only makes it worse than `acceptable`.
VERDICT_SCORES = {"problematic": 0.0, "uncertain": 0.5, "acceptable": 1.0}
UNREVIEWED = Drop(SourceReason.SCORE_UNAVAILABLE, {"problem": "no verdict, or an uncertain one"})


class ScoreOptions(NamedTuple):
    """The flags `--combine`, `--reviews` and `--label-rationales`."""

    combine: Combine = "lowest"
    reviews: bool = False
    label_rationales: bool = False


class _Weighed(NamedTuple):
    """A session's score, and the evaluations and verdicts that its rationale is written from."""

    score: float
    grades: Sequence[Grade]
    reviews: Sequence[Review] = ()

    @property
    def is_by_people(self) -> bool:
        return bool(self.reviews) or any(grade.is_correction for grade in self.grades)


class Scorer:
    """`of` gives a session's score or drop, and `facts` the figures of all sessions."""

    def __init__(
        self,
        sessions: Iterable[Session],
        criteria: Collection[Criterion],
        reviews: Iterable[Review],
        notes: Iterable[Note],
        texts: rationale.Texts,
        options: ScoreOptions,
    ) -> None:
        self._texts, self._options = texts, options
        self._labels_all = options.label_rationales or len(criteria) > 1
        self._notes, ranked = defaultdict(list), defaultdict(list)
        for note in notes:
            self._notes[note.session_id].append(note)
        for review in sorted(reviews, key=lambda each: (VERDICT_SCORES[each.verdict], each.id)):
            ranked[review.session_id].append(review)
        # For each session that both a person and the judge scored, whether they disagree.
        self._disagreements: list[bool] = []
        self._weighed = {s.id: self._weigh(s, criteria, ranked.get(s.id, ())) for s in sessions}
        self.facts = self._facts()

    def of(self, session: Session) -> Scored | Drop:
        if isinstance(weighed := self._weighed[session.id], Drop):
            return weighed
        sources = tuple(
            ScoreSource(kind="evaluation", id=row.id, criterion=row.name, score=score)
            for score, row, *_ in weighed.grades
        )
        if row := self._word_for_word(weighed):
            if row.rationale_hash is None:
                return Drop(SourceReason.RATIONALE_MISSING, {"evaluation_id": row.id})
            return Scored(weighed.score, self._texts.get(row.rationale_hash), sources)
        pieces = []
        for review in weighed.reviews:
            # A loose note belongs to no review, and goes with the verdict that holds.
            owners = (review.id, None) if review is weighed.reviews[0] else (review.id,)
            notes = [note for note in self._notes[session.id] if note.review_id in owners]
            score = VERDICT_SCORES[review.verdict]
            pieces += [rationale.piece_of_review(review.verdict, score, notes, self._texts)]
            about = f"{review.verdict}, in investigation {review.investigation_id}"
            sources += (ScoreSource(kind="verdict", id=review.id, score=score, about=about),)
            sources += tuple(ScoreSource(kind="note", id=note.id) for note in notes)
        pieces += [rationale.piece_of_grade(grade, self._texts) for grade in weighed.grades]
        text, characters_cut = rationale.join(pieces)
        return Scored(weighed.score, text, sources, characters_cut)

    def _facts(self) -> ScoreFacts:
        judged = [each for each in self._weighed.values() if isinstance(each, _Weighed)]
        rows = [self._word_for_word(each) for each in judged]
        explained = [
            each.score
            for each, row in zip(judged, rows, strict=True)
            if not row or row.rationale_hash not in self._texts.unusable
        ]
        return ScoreFacts(
            judged=len(judged),
            judged_mean=round(fmean(each.score for each in judged), 4) if judged else None,
            unexplained=len(judged) - len(explained),
            explained_mean=round(fmean(explained), 4) if explained else None,
            without_question=sum(bool(row and question_of(row)) for row in rows),
            reviewed=sum(each.is_by_people for each in judged),
            compared=len(self._disagreements),
            disagreed=sum(self._disagreements),
        )

    def _word_for_word(self, weighed: _Weighed) -> Evaluation | None:
        """The evaluation whose explanation is the whole rationale, unless that is labelled."""
        return None if self._labels_all or weighed.is_by_people else weighed.grades[0].row

    def _weigh(
        self, session: Session, criteria: Collection[Criterion], reviews: Sequence[Review]
    ) -> _Weighed | Drop:
        """Settle one session's score. Its `reviews` come worst first."""
        if session.status != "completed":
            return Drop(SourceReason.NOT_COMPLETED, {"status": session.status})
        grades = [criterion.grade(session) for criterion in criteria]
        corrections = [criterion.correction(session) for criterion in criteria]
        judged = self._combined(grades)
        verdict = reviews[0].verdict if reviews else None
        given = VERDICT_SCORES[verdict] if verdict and verdict != "uncertain" else None
        pairs = [
            (grade, correction)
            for grade, correction in zip(grades, corrections, strict=True)
            if isinstance(grade, Grade) and isinstance(correction, Grade)
        ]
        against = [are_opposite(grade.stance, correction.stance) for grade, correction in pairs]
        if given is not None and isinstance(judged, _Weighed):
            against.append(are_opposite(min(grade.stance for grade in judged.grades), given))
        if against:
            self._disagreements.append(any(against))
        if not self._options.reviews:
            if isinstance(judged, Drop):
                return judged
            # `acceptable` overrules nothing: a person may have missed what the judge found.
            is_overruled = verdict == "problematic" and judged.score > 0.5
            if is_overruled or any(are_opposite(one.score, other.score) for one, other in pairs):
                return Drop(SourceReason.OVERRULED, {"score": judged.score, "verdict": verdict})
            # A manual score that cannot be read may overrule the judge too.
            return next((each for each in corrections if isinstance(each, Drop)), judged)
        grades = [mended or grade for grade, mended in zip(grades, corrections, strict=True)]
        if given is None:
            return self._combined(grades)
        score = min([given, *(each.score for each in corrections if isinstance(each, Grade))])
        # A reason that argues for the opposite score would mislead tracegrad.
        agreeing = [g for g in grades if isinstance(g, Grade) and not are_opposite(g.stance, score)]
        return _Weighed(score, agreeing, reviews)

    def _combined(self, results: Sequence[Grade | Drop]) -> _Weighed | Drop:
        """The criteria's one score, or the reason why one of them has none."""
        grades = [each for each in results if isinstance(each, Grade)]
        if not grades or len(grades) < len(results):
            return next((each for each in results if isinstance(each, Drop)), UNREVIEWED)
        scores = [grade.score for grade in grades]
        is_mean = self._options.combine == "mean"
        return _Weighed(round(fmean(scores), 12) if is_mean else min(scores), grades)
