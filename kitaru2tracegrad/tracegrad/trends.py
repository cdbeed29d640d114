"""What tracegrad's trends can show, for a batch of a given size."""

import math

FAILURE_RATE = 0.2
# The normal quantiles of its test: 95% two-sided confidence, and 80% power.
STANDARD_ERRORS = 1.96 + 0.8416


def detectable_change(traces: int) -> float | None:
    """The least change from `FAILURE_RATE` that two batches of this size show: 0.11 for 200."""
    if not traces:
        return None
    standard_error = math.sqrt(2 * FAILURE_RATE * (1 - FAILURE_RATE) / traces)
    return round(min(1.0, STANDARD_ERRORS * standard_error), 4)
