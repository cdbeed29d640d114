"""How a judge's results were read, as a snapshot stores it."""

from kitaru2tracegrad.mapping.scores.scale import Source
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
    # Some rationale is given both for a pass and for a failure.
    same_rationale: bool = False
