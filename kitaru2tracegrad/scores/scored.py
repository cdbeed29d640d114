"""All that the export learns of one session's judges."""

from dataclasses import dataclass

from kitaru2tracegrad.scores.stored import ScoreSource


@dataclass(frozen=True, slots=True)
class Scored:
    """A score from 0 (worst) to 1 (best), the trace's rationale, and the records behind both."""

    score: float
    rationale: str
    sources: tuple[ScoreSource, ...]
    # The characters that were cut from the rationale, to fit what tracegrad reads.
    characters_cut: int = 0
