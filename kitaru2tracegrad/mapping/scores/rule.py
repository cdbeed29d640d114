"""How a judge's results were read, as a snapshot stores it."""

from typing import Literal

from kitaru2tracegrad.tracegrad.contract import Strict


class ScoreRule(Strict):
    """`reason` says why the scores are not a 0-to-1 quality scale, where `source` is `passed`."""

    source: Literal["score", "passed"]
    reason: str | None
