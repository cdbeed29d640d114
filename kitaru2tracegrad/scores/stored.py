"""How a snapshot's scores came about, as it stores that. None of it is recorded text."""

from typing import Literal

from pydantic import Field

from kitaru2tracegrad.scores.scale import Source
from kitaru2tracegrad.tracegrad.contract import Strict

# The evaluation's name and the judge's fingerprint, where people's verdicts alone give the scores.
REVIEWS = "reviews"
Combine = Literal["lowest", "mean"]


class ScoreRule(Strict):
    """How one judge's results were read. For several criteria, `criteria` has a rule for each."""

    source: Source | Literal["reviews"] | Combine
    # Why verdicts replace the numbers.
    reason: str | None
    # The declared scale, if any.
    scale: str | None = None
    # The `--scale` that gives these scores, declared or not. None where no flag gives them all.
    inferred: str | None = None
    # The range that would fit, where some numbers have no place on the scale.
    advice: str | None = None
    # The judge's results in the cohort or window, and the numbers among them that have no place.
    results: int = 0
    outside: int = 0
    # The declared scale ranks the judge's failures above its passes.
    contradicts_verdicts: bool = False
    # Only an older snapshot sets this. A direction that is in doubt is now refused.
    leans_against_verdicts: bool = False
    # The declared range is wide, and every number lies within 0 to 1.
    range_too_wide: bool = False
    # Only verdicts could count, and the judge gives none.
    lacks_verdicts: bool = False
    # Some rationale is given both for a pass and for a failure.
    same_rationale: bool = False
    criteria: dict[str, "ScoreRule"] = Field(default_factory=dict)

    @staticmethod
    def of_all(criteria: dict[str, "ScoreRule"], combine: Combine) -> "ScoreRule":
        """An export's rule: that of its one criterion, one that holds several, or the reviews'."""
        if len(criteria) > 1:
            return ScoreRule(source=combine, reason=None, criteria=criteria)
        return next(iter(criteria.values()), ScoreRule(source="reviews", reason=None))

    def by_criterion(self, evaluation: str) -> dict[str, "ScoreRule"]:
        """The rule of each evaluation, whether there are several, one or none."""
        return {} if self.source == REVIEWS else self.criteria or {evaluation: self}


class ScoreSource(Strict):
    """A record behind a session's score or rationale. `score` is from 0 (worst) to 1 (best)."""

    kind: Literal["evaluation", "verdict", "note"]
    id: str
    criterion: str | None = None
    score: float | None = None
    # For a verdict: its word, and the investigation in which it can be edited.
    about: str | None = None


class ScoreFacts(Strict):
    """Figures of all judged sessions in the cohort or window, those of finished batches too."""

    judged: int = 0
    judged_mean: float | None = None
    # Those whose rationale is missing or too short for tracegrad, and the mean of the others.
    unexplained: int = 0
    explained_mean: float | None = None
    # Those whose rationale, from Kitaru's model judge, does not say what was asked.
    without_question: int = 0
    # Those whose score is a person's.
    reviewed: int = 0
    # Those that both a person and the judge scored, and how many they put on opposite sides of 0.5.
    compared: int = 0
    disagreed: int = 0
