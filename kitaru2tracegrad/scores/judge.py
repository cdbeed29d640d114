"""Which judge's scores are exported, on which scale, and what each session scores."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean, median

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.scores import identity
from kitaru2tracegrad.scores.advice import advise, either_way, rising_range
from kitaru2tracegrad.scores.direction import Evidence
from kitaru2tracegrad.scores.results import Result, Results
from kitaru2tracegrad.scores.scale import Range, Scale, Verdicts, in_digits
from kitaru2tracegrad.scores.stored import ScoreRule

# One session's evaluations: the latest of each judge, by the judge's fingerprint.
Scores = Mapping[str, Evaluation]


@dataclass(frozen=True, slots=True)
class Ruling:
    """The one judge of all the selected sessions, and how its results are read."""

    judge: str
    evaluator_name: str | None
    evaluator_version: int | None
    candidates: frozenset[str]
    scale: Scale
    rule: ScoreRule
    # The labels that may be shown.
    labels: Collection[str]

    @property
    def fingerprint(self) -> str:
        return identity.fingerprint_of(self.judge, self.scale)


@dataclass(frozen=True, slots=True)
class SessionScore:
    score: float
    rationale_hash: str
    evaluation_id: str


def latest_scores(rows: Iterable[Evaluation]) -> dict[str, dict[str, Evaluation]]:
    """Group one evaluation's rows by session and judge. Of a judge's reruns, the latest wins."""
    scores: dict[str, dict[str, Evaluation]] = {}
    for row in sorted(rows, key=lambda row: (row.created, row.id)):
        scores.setdefault(row.session_id, {})[identity.judge_of(row)] = row
    return scores


def decide(sessions: Collection[Scores], evaluator: str | None, scale: str | None = None) -> Ruling:
    """Choose the judge and its scale from the scores of all the sessions."""
    wanted, its_scale = identity.split_fingerprint(evaluator) if evaluator else (None, None)
    declared = Scale.parse(text) if (text := scale or its_scale) else None
    judge, candidates = identity.choose(sessions, wanted)
    rows = [scores[judge] for scores in sessions if judge in scores]
    evidence = Evidence(rows[0], Results(rows))
    chosen = declared or evidence.scale
    if chosen is None:
        raise _direction_unknown(rows[0].name, evidence)
    rule = _rule(rows, evidence, chosen, declared)
    name, version = rows[0].evaluator_name, rows[0].evaluator_version
    return Ruling(judge, name, version, candidates, chosen, rule, evidence.results.labels)


def score_session(session: Session, scores: Scores, ruling: Ruling) -> SessionScore | Drop:
    """The session's score, or the first reason to drop it that needs no nodes."""
    if session.status != "completed":
        return Drop(SourceReason.NOT_COMPLETED, {"status": session.status})
    judges = sorted(ruling.candidates & scores.keys())
    if not judges:
        return Drop(SourceReason.SCORE_UNAVAILABLE, {"other_judges": sorted(scores)})
    if len(judges) > 1:
        return Drop(SourceReason.AMBIGUOUS_EVALUATION, {"judges": judges})
    row = scores[judges[0]]
    score = ruling.scale.score(Result.of(row))
    if isinstance(score, SourceReason):
        return Drop(score, _off_the_scale(row, ruling))
    if not row.rationale_hash:
        return Drop(SourceReason.RATIONALE_MISSING, {"evaluation_id": row.id})
    if changed_after_judging(session, row):
        times = {"judged": _judged_at(row).isoformat(), "changed": session.updated}
        problem = "changed after its evaluation was written"
        return Drop(SourceReason.CHANGED_AFTER_JUDGING, {"problem": problem, **times})
    return SessionScore(score, row.rationale_hash, row.id)


def changed_after_judging(session: Session, row: Evaluation) -> bool:
    """Only an imported session takes nodes once it has ended, and that moves its `updated`.

    Any other session's `updated` moves for causes that leave its text alone, such as a new name.
    """
    is_imported = session.origin == "imported" or session.imported_from is not None
    return is_imported and datetime.fromisoformat(session.updated) > _judged_at(row)


def _judged_at(row: Evaluation) -> datetime:
    """Kitaru 0.22 overwrites a manual score in place, keeping its `created`."""
    return row.updated or row.created


def _rule(
    rows: Sequence[Evaluation], evidence: Evidence, chosen: Scale, declared: Scale | None
) -> ScoreRule:
    scored = [(row, s) for row in rows if isinstance(s := chosen.score(Result.of(row)), float)]
    passing, failing = ([s for row, s in scored if row.passed is v] for v in (True, False))
    # Without a verdict, the two ends of the scale stand for one.
    passes, failures = (
        {row.rationale_hash for row, s in scored if (s if row.passed is None else row.passed) == v}
        for v in (1, 0)
    )
    reason = None
    if isinstance(chosen, Verdicts):
        reason = evidence.off_scale or "the scale is declared as passed"
    advice = advise(evidence, declared) if len(scored) < len(rows) else None
    return ScoreRule(
        source=chosen.source,
        reason=reason,
        scale=str(declared) if declared else None,
        advice=str(advice) if advice else None,
        contradicts_verdicts=bool(
            declared and passing and failing and fmean(passing) < fmean(failing)
        ),
        leans_against_verdicts=bool(
            (failing and not passing and median(failing) > 0.5)
            or (passing and not failing and median(passing) < 0.5)
        ),
        range_too_wide=_is_too_wide(chosen, evidence.results.numbers()),
        lacks_verdicts=isinstance(chosen, Verdicts) and not evidence.results.has_verdicts,
        same_rationale=bool(passes & failures - {None}),
    )


def _is_too_wide(scale: Scale, numbers: Sequence[float]) -> bool:
    is_wide = isinstance(scale, Range) and abs(scale.best - scale.worst) > 2
    return is_wide and bool(numbers) and 0 <= min(numbers) <= max(numbers) <= 1


def _off_the_scale(row: Evaluation, ruling: Ruling) -> dict[str, object]:
    rule, result = ruling.rule, Result.of(row)
    score = result.number if row.score is None else row.score
    facts = {"data_type": row.data_type, "score": score, "passed": row.passed}
    shown = result.label if result.label in ruling.labels else None
    problem = rule.advice and f"not on the scale; {rule.advice}"
    more = {"label": shown, "scale": rule.scale or rule.reason, "problem": problem}
    return {**facts, **{key: value for key, value in more.items() if value}}


def _direction_unknown(name: str, evidence: Evidence) -> CommandFailed:
    scores, doubt = evidence.scores, evidence.doubt
    assert doubt
    choices = either_way(rising_range(evidence.results), evidence).choices
    is_boolean = evidence.results.data_types == {"bool"}
    lowest, highest = (
        str(bool(score)).lower() if is_boolean else in_digits(score)
        for score in (min(scores), max(scores))
    )
    return CommandFailed(
        UserError.SCORE_DIRECTION_UNKNOWN,
        f"a high {name} may be good or bad: {doubt.why}",
        f"Of {count_of(len(scores), 'score')}, the lowest is {lowest} and the highest {highest}.",
        *(f"{choice.scale.flag}  if {choice.condition}" for choice in choices),
        remedy="Add one of these flags. A scale goes from the worst score to the best.",
    )
