"""Which judge's scores are exported, on which scale, and what each session scores."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean

from kitaru2tracegrad.errors import (
    CommandFailed,
    ErrorName,
    UserError,
)
from kitaru2tracegrad.mapping.scores.rule import ScoreRule
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Evaluation, Session

MANUAL = "manual"
PASSED_SUFFIX = "/passed"

# One session's evaluations: the latest of each judge, by the judge's fingerprint.
Scores = Mapping[str, Evaluation]


@dataclass(frozen=True, slots=True)
class Ruling:
    """The cohort version's one judge. `off_scale` says why its verdicts replace its scores."""

    judge: str
    evaluator_name: str | None
    evaluator_version: int | None
    candidates: frozenset[str]
    off_scale: str | None

    @property
    def fingerprint(self) -> str:
        return self.judge + (PASSED_SUFFIX if self.off_scale else "")

    @property
    def rule(self) -> ScoreRule:
        return ScoreRule(source="passed" if self.off_scale else "score", reason=self.off_scale)


@dataclass(frozen=True, slots=True)
class Verdict:
    score: float
    rationale_hash: str
    evaluation_id: str


def judge_of(row: Evaluation) -> str:
    if row.evaluator_name is not None:
        judge = f"{row.evaluator_name}@{row.evaluator_version}"
    elif row.evaluator_version_id is not None:
        # The id's tail is its random part. A deleted evaluator must not pass for a person.
        judge = f"deleted@{row.evaluator_version_id[-8:]}"
    else:
        return MANUAL
    if not row.evaluator_params:
        return judge
    params = json.dumps(row.evaluator_params, sort_keys=True, separators=(",", ":"))
    return f"{judge}+{hashlib.sha256(params.encode()).hexdigest()[:8]}"


def latest_scores(rows: Iterable[Evaluation]) -> dict[str, dict[str, Evaluation]]:
    """Group rows by session and judge. Of a judge's reruns, the latest wins."""
    scores: dict[str, dict[str, Evaluation]] = {}
    for row in sorted(rows, key=lambda row: (row.created, row.id)):
        scores.setdefault(row.session_id, {})[judge_of(row)] = row
    return scores


def decide(sessions: Collection[Scores], evaluator: str | None, scale: str | None = None) -> Ruling:
    """Choose the judge and its scale from the scores of a whole cohort version."""
    counts = Counter(judge for scores in sessions for judge in scores)
    candidates = _candidates(counts, evaluator)
    if not candidates:
        message = f"the judge {evaluator} scored no session; these judges did:"
        raise _choose_a_judge(UserError.EVALUATION_NOT_FOUND, message, counts)
    sole_judges = [found for scores in sessions if len(found := candidates & scores.keys()) == 1]
    judges = frozenset[str]().union(*sole_judges)
    if len(judges) != 1:
        contenders = {judge: counts[judge] for judge in candidates}
        message = f"the scores come from {len(contenders)} judges:"
        raise _choose_a_judge(UserError.AMBIGUOUS_EVALUATION, message, contenders)
    [judge] = judges
    rows = [scores[judge] for scores in sessions if judge in scores]
    name, version = rows[0].evaluator_name, rows[0].evaluator_version
    return Ruling(judge, name, version, candidates, _off_scale(rows))


def verdict(session: Session, scores: Scores, ruling: Ruling) -> Verdict | Drop:
    """The session's score, or the first reason to drop it that needs no nodes."""
    if session.status != "completed":
        return Drop(SourceReason.NOT_COMPLETED, {"status": session.status})
    judges = sorted(ruling.candidates & scores.keys())
    if not judges:
        return Drop(SourceReason.SCORE_UNAVAILABLE, {"other_judges": sorted(scores)})
    if len(judges) > 1:
        return Drop(SourceReason.AMBIGUOUS_EVALUATION, {"judges": judges})
    row = scores[judges[0]]
    facts = {"data_type": row.data_type, "score": row.score, "passed": row.passed}
    number = _number(row)
    score = row.passed if number is None or ruling.off_scale else number
    if score is None and number is None:
        return Drop(SourceReason.SCORE_UNSUPPORTED, facts)
    if score is None:
        return Drop(SourceReason.SCORE_OUT_OF_RANGE, facts | {"scale": ruling.off_scale})
    if not 0 <= score <= 1:
        return Drop(SourceReason.SCORE_OUT_OF_RANGE, facts)
    if not row.rationale_hash:
        return Drop(SourceReason.RATIONALE_MISSING, {"evaluation_id": row.id})
    return Verdict(abs(float(score)), row.rationale_hash, row.id)


def _candidates(judges: Collection[str], evaluator: str | None) -> frozenset[str]:
    if evaluator is None:
        return frozenset(judges)
    wanted = evaluator.removesuffix(PASSED_SUFFIX) if "@" in evaluator else evaluator
    if wanted in judges:  # `name@2` must be able to pick the run without parameters.
        return frozenset({wanted})
    return frozenset(judge for judge in judges if judge.startswith((f"{wanted}@", f"{wanted}+")))


def _choose_a_judge(error: ErrorName, message: str, counts: Mapping[str, int]) -> CommandFailed:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    choices = [f"--evaluator {judge}  (sessions: {count:,})" for judge, count in ranked]
    return CommandFailed(error, message, *choices, remedy="Add one of these flags.")


def _number(row: Evaluation) -> float | None:
    is_numeric = row.data_type in ("float", "bool") and row.score is not None
    return float(row.score or 0) if is_numeric else None


@dataclass(frozen=True, slots=True)
class _Scale:
    rows: Sequence[Evaluation]
    scores: Sequence[float]
    passing: Sequence[float]
    failing: Sequence[float]


OFF_SCALE_SIGNS: Mapping[str, Callable[[_Scale], object]] = {
    "a declared minimum is not 0": lambda s: any(r.min_score not in (None, 0) for r in s.rows),
    "a declared maximum is not 1": lambda s: any(r.max_score not in (None, 1) for r in s.rows),
    "most scores lie outside 0 to 1": lambda s: (
        2 * sum(not 0 <= score <= 1 for score in s.scores) > len(s.scores)
    ),
    "all scores are whole numbers and one exceeds 1": lambda s: (
        all(score.is_integer() for score in s.scores) and any(score > 1 for score in s.scores)
    ),
    "passing scores average below failing ones": lambda s: (
        s.passing and s.failing and mean(s.passing) < mean(s.failing)
    ),
    "every passing score is 0": lambda s: s.passing and not any(s.passing),
    "every failing score is 1 or more": lambda s: s.failing and min(s.failing) >= 1,
}


def _off_scale(rows: Sequence[Evaluation]) -> str | None:
    scored = [(row, number) for row in rows if (number := _number(row)) is not None]
    scale = _Scale(
        rows=[row for row, _ in scored],
        scores=[number for _, number in scored],
        passing=[number for row, number in scored if row.passed is True],
        failing=[number for row, number in scored if row.passed is False],
    )
    return next((sign for sign, shows in OFF_SCALE_SIGNS.items() if shows(scale)), None)
