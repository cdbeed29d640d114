"""How a judge's results were read, as a snapshot stores it."""

from typing import Literal

from kitaru2tracegrad.scores.scale import Source
from kitaru2tracegrad.tracegrad.contract import Strict


class ScoreRule(Strict):
    """`reason` says why verdicts replace the scores, and `scale` is the declared one, if any."""

    source: Source
    reason: str | None
    scale: str | None = None
    # The flag that would fit, where some results have no place on the scale.
    advice: str | None = None
    # The declared scale ranks the judge's failures above its passes.
    contradicts_verdicts: bool = False
    # All verdicts are of one kind, and most of their scores lie in the other kind's half.
    leans_against_verdicts: bool = False
    # The declared range is wide, and every number lies within 0 to 1.
    range_too_wide: bool = False
    # Only verdicts could count, and the judge gives none.
    lacks_verdicts: bool = False
    # Some rationale is given both for a pass and for a failure.
    same_rationale: bool = False


class ScoreSource(Strict):
    """A record behind a session's score or rationale."""

    kind: Literal["evaluation", "verdict", "note"]
    id: str
    criterion: str | None = None
    score: float | None = None


class ScoreFacts(Strict):
    """Figures of all judged sessions in the cohort or window, those of finished batches too."""

    judged_mean: float | None = None
