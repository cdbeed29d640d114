"""One criterion: which judge's results count, on which scale, and what they make of a session."""

from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.scores import identity
from kitaru2tracegrad.scores.inference import Inference
from kitaru2tracegrad.scores.ranges import choices_for
from kitaru2tracegrad.scores.results import Result, Results
from kitaru2tracegrad.scores.scale import AsGiven, Range, Scale, Verdicts, in_digits
from kitaru2tracegrad.scores.stored import ScoreRule

# One evaluation's rows by session and then by judge: of a judge's reruns, only the latest.
Scores = Mapping[str, Mapping[str, Evaluation]]


class Grade(NamedTuple):
    """An evaluation with its score, from 0 (worst) to 1 (best), and the scale that gave it."""

    score: float
    row: Evaluation
    scale: Scale
    is_correction: bool = False

    @property
    def stance(self) -> float:
        """Below 0.5 for a failure and above for a pass. It goes by the verdict, if there is one."""
        return self.score if self.row.passed is None else float(self.row.passed)


def are_opposite(one: float, other: float) -> bool:
    return min(one, other) < 0.5 < max(one, other)


def latest_scores(rows: Iterable[Evaluation]) -> dict[str, dict[str, Evaluation]]:
    """Group one evaluation's rows by session and judge. Of a judge's reruns, the latest wins."""
    scores: dict[str, dict[str, Evaluation]] = {}
    for row in sorted(rows, key=lambda row: (row.created, row.id)):
        scores.setdefault(row.session_id, {})[identity.judge_of(row)] = row
    return scores


def changed_after_judging(session: Session, row: Evaluation) -> bool:
    """Whether the session's nodes changed after the evaluation was written.

    Only an imported session takes nodes once it has ended. Any other session's `updated` moves for
    causes that leave its text alone, such as a new name.
    """
    return session.is_imported and datetime.fromisoformat(session.updated) > _judged_at(row)


class Criterion:
    """One evaluation, as one judge scored it on one scale. Both are chosen from all its rows.

    `crashes` has the hashes of explanations that are a judge's own error. `prefix` is `NAME=` where
    there are several criteria, for the flags that messages name.
    """

    def __init__(
        self,
        scores: Scores,
        wanted: str | None,
        declared: Scale | None,
        crashes: Container[str | None],
        prefix: str,
        people_correct: bool,
    ) -> None:
        self._scores, self._crashes, self._prefix = scores, crashes, prefix
        judge, self._candidates = identity.choose(scores.values(), wanted, prefix, people_correct)
        rows = [each[judge] for each in scores.values() if judge in each]
        self.first_row = rows[0]
        # A crash is stored as a failure with the score 0, which would pass for proof of direction.
        rows = [row for row in rows if row.rationale_hash not in crashes]
        inference = Inference(self.first_row, Results(rows))
        if (scale := declared or inference.scale) is None:
            raise _direction_unknown(self.first_row.name, inference, prefix)
        self._scale = scale
        self.fingerprint = identity.fingerprint_of(judge, scale)
        self.rule = _rule(rows, inference, scale, declared, prefix)

    def grade(self, session: Session) -> Grade | Drop:
        """The judge's score for the session, or the reason why it has none."""
        rows = self._scores.get(session.id, {})
        judges = sorted(self._candidates.intersection(rows))
        if not judges:
            return self._drop(SourceReason.SCORE_UNAVAILABLE, other_judges=sorted(rows))
        if len(judges) > 1:
            return self._drop(SourceReason.AMBIGUOUS_EVALUATION, judges=judges)
        return self._read(session, rows[judges[0]], self._scale)

    def correction(self, session: Session) -> Grade | Drop | None:
        """The manual score beside the judge's, unless the session has changed since.

        It is read on the judge's scale. Its own verdict counts where it does not fit that scale, or
        would mean the opposite on it, since a person may not know which way the scale goes.
        """
        row = self._scores.get(session.id, {}).get(identity.MANUAL)
        if not row or identity.MANUAL in self._candidates or changed_after_judging(session, row):
            return None
        grade = self._read(session, row, self._scale)
        if row.passed is not None and (
            isinstance(grade, Drop) or are_opposite(grade.score, row.passed)
        ):
            grade = self._read(session, row, Verdicts())
        if isinstance(grade, Drop):
            problem = "a manual score beside the judge's cannot be read on the judge's scale"
            return Drop(grade.reason, {**grade.detail, "problem": problem})
        return grade._replace(is_correction=True)

    def _read(self, session: Session, row: Evaluation, scale: Scale) -> Grade | Drop:
        if row.rationale_hash in self._crashes:
            return self._drop(SourceReason.JUDGE_FAILED, evaluation_id=row.id)
        result = Result.of(row)
        if isinstance(score := scale.score(result), SourceReason):
            # The label is left out, as it is recorded text.
            advice = result.number is not None and self.rule.advice
            more = {"scale": self.rule.scale or self.rule.reason, "problem": advice}
            facts = {"data_type": row.data_type, "score": result.number, "passed": row.passed}
            return self._drop(score, **facts, **{key: text for key, text in more.items() if text})
        if changed_after_judging(session, row):
            times = {"judged": _judged_at(row).isoformat(), "changed": session.updated}
            problem = "changed after its evaluation was written"
            return self._drop(SourceReason.CHANGED_AFTER_JUDGING, problem=problem, **times)
        return Grade(score, row, scale)

    def _drop(self, reason: SourceReason, **detail: object) -> Drop:
        return Drop(
            reason, {"criterion": self.first_row.name, **detail} if self._prefix else detail
        )


def _judged_at(row: Evaluation) -> datetime:
    """When the result was written. Kitaru 0.22 overwrites a manual score, keeping its `created`."""
    return row.updated or row.created


def _rule(
    rows: Sequence[Evaluation], found: Inference, scale: Scale, declared: Scale | None, prefix: str
) -> ScoreRule:
    """Describe how the rows were read, and what in them casts doubt on the scale."""
    read = [(row, scale.score(Result.of(row))) for row in rows]
    scored = [(row, score) for row, score in read if isinstance(score, float)]
    passing, failing = ([s for row, s in scored if row.passed is v] for v in (True, False))
    # Without a verdict, the two ends of the scale stand for one.
    passes, failures = (
        {row.rationale_hash for row, s in scored if (s if row.passed is None else row.passed) == v}
        for v in (1, 0)
    )
    numbers, by_verdicts = found.results.numbers(), isinstance(scale, Verdicts)
    is_wide = isinstance(scale, Range) and abs(scale.best - scale.worst) > 2
    # Under `--scale 0..1`, a label would not count by its verdict.
    has_labels = isinstance(scale, AsGiven) and any(row.value for row, _ in scored)
    advice = _advice(found, scale, len(scored), prefix) if len(scored) < len(rows) else None
    return ScoreRule(
        source=scale.source,
        reason=(found.off_scale or "the scale is declared as passed") if by_verdicts else None,
        scale=str(declared) if declared else None,
        inferred=str(scale) if scored and not (has_labels or advice) else None,
        advice=advice,
        results=len(rows),
        outside=sum(score is SourceReason.SCORE_OUT_OF_RANGE for _, score in read),
        contradicts_verdicts=bool(passing and failing and fmean(passing) < fmean(failing)),
        range_too_wide=is_wide and bool(numbers) and 0 <= min(numbers) <= max(numbers) <= 1,
        lacks_verdicts=by_verdicts and not found.results.has_verdicts,
        same_rationale=bool(passes & failures - {None}),
    )


def _advice(found: Inference, scale: Scale, scored: int, prefix: str) -> str | None:
    """A sentence that offers a range, if it would give a score to more than `scored` results."""
    is_rising = scale.worst < scale.best if isinstance(scale, Range) else found.higher_is_better
    choices = choices_for(found.results, is_rising)
    read = map(choices[0].scale.score, found.results) if choices else ()
    scores = [score for score in read if isinstance(score, float)]
    if len(scores) <= scored:
        return None
    mean = f", which gives a mean score of {fmean(scores):.2f}"
    offers = (
        f"`--scale {prefix}{fitting}`" + (f" if {condition}" if condition else mean)
        for fitting, condition in choices
    )
    return f"The numbers fit {', and '.join(offers)}"


def _direction_unknown(name: str, found: Inference, prefix: str) -> CommandFailed:
    low, high = in_digits(min(found.numbers)), in_digits(max(found.numbers))
    choices = choices_for(found.results, higher_is_better=None)
    return CommandFailed(
        UserError.SCORE_DIRECTION_UNKNOWN,
        f"neither verdicts nor its name show that a high {name} is good",
        f"Of {count_of(len(found.numbers), 'score')}, the lowest is {low} and the highest {high}.",
        *(f"--scale {prefix}{scale}  if {condition}" for scale, condition in choices),
        remedy="Add one of these flags. A scale goes from the worst score to the best.",
    )
