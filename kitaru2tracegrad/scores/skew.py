"""Whether so many scores are left out that the batch misleads about the failure rate."""

from kitaru2tracegrad.scores.stored import ScoreFacts

# Fewer sessions than this are strays, and no pattern.
FEWEST_LOST = 4


def skewed_by_rationales(facts: ScoreFacts, max_skew: float) -> bool:
    """Whether the sessions that lack a usable rationale move the mean by more than `max_skew`."""
    if facts.unexplained < FEWEST_LOST or facts.judged_mean is None or facts.explained_mean is None:
        return False
    return round(abs(facts.judged_mean - facts.explained_mean), 9) > max_skew


def skewed_by_scale(outside: int, results: int) -> bool:
    """Whether too many of a judge's results lie outside a scale that nobody declared."""
    return outside >= FEWEST_LOST and 10 * outside > results
