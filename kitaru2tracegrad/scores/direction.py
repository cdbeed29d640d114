"""Whether a judge's numbers can be taken as they are, where no scale is declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import mean

from kitaru2tracegrad.records import Evaluation
from kitaru2tracegrad.scores.names import Hint, hint_of
from kitaru2tracegrad.scores.results import BARE_NUMBERS, Results
from kitaru2tracegrad.scores.scale import AsGiven, Scale, Verdicts

BUILT_IN_PREFIX = "kitaru/"
BUILT_IN = "a built-in evaluator's scores are measurements"


@dataclass(frozen=True)
class Doubt:
    """Why a lower number may be the better. `is_measure` where it is a cost or a count."""

    why: str
    is_measure: bool = False


class Evidence:
    """All that shows a judge's direction. `row` is any of its rows, for the names."""

    def __init__(self, row: Evaluation, results: Results) -> None:
        self.results = results
        self.scores = results.numbers(BARE_NUMBERS)
        self.passing = results.numbers(BARE_NUMBERS, [True])
        self.failing = results.numbers(BARE_NUMBERS, [False])
        self.is_built_in = (row.evaluator_name or "").startswith(BUILT_IN_PREFIX)
        self.doubt = _doubt(row, results)
        self.off_scale = next((sign for sign, shows in OFF_SCALE.items() if shows(self)), None)

    @property
    def higher_is_better(self) -> bool | None:
        """What the verdicts prove, if anything.

        Verdicts of one kind prove it only at the very end of the scale: an error rate can fail
        at 0.2, and a latency can pass at 0.8.
        """
        if self.passing and self.failing:
            gap = mean(self.passing) - mean(self.failing)
            return gap > 0 if gap else None
        is_ordinary = set(self.passing) == {1} or set(self.failing) == {0}
        return True if is_ordinary and not self.off_scale else None

    @property
    def scale(self) -> Scale | None:
        """How the results are read without `--scale`, or None where that would be a guess."""
        if self.is_built_in or (self.off_scale and self.results.has_verdicts):
            return Verdicts()
        if self.doubt and self.scores and not self.higher_is_better:
            return None
        return Verdicts() if self.off_scale else AsGiven()


# The signs that a judge's numbers are no 0-to-1 quality scale, so that only its verdicts count.
OFF_SCALE: Mapping[str, Callable[[Evidence], object]] = {
    BUILT_IN: lambda e: e.is_built_in,
    "a declared minimum is not 0": lambda e: any(b.minimum for b in e.results.bounds),
    "a declared maximum is not 1": lambda e: any(
        b.maximum not in (None, 1) for b in e.results.bounds
    ),
    "most scores lie outside 0 to 1": lambda e: (
        2 * sum(not 0 <= score <= 1 for score in e.scores) > len(e.scores)
    ),
    "all scores are whole numbers and one exceeds 1": lambda e: (
        all(score.is_integer() for score in e.scores) and any(score > 1 for score in e.scores)
    ),
    "no score is below 1 and one is 2 or more": lambda e: (
        e.scores and min(e.scores) >= 1 and max(e.scores) >= 2
    ),
    "passing scores average below failing ones": lambda e: (
        e.passing and e.failing and mean(e.passing) < mean(e.failing)
    ),
    "every passing score is 0": lambda e: e.passing and not any(e.passing),
    "every failing score is 1 or more": lambda e: e.failing and min(e.failing) >= 1,
    "every verdict is a failure with a score above 0.5": lambda e: (
        e.failing and not e.passing and min(e.failing) > 0.5
    ),
    "every verdict is a pass with a score below 0.5": lambda e: (
        e.passing and not e.failing and max(e.passing) < 0.5
    ),
}


def doubt_of_names(evaluation: str, evaluator: str) -> Doubt | None:
    for name in (evaluation, evaluator):
        if (hint := hint_of(name)) is Hint.ABSENCE:
            break  # `no_hallucination` is plain, even from a `hallucination-judge`.
        if hint:
            return Doubt(f"the name {name} suggests {hint.value}", hint is Hint.COST)
    return None


def _doubt(row: Evaluation, results: Results) -> Doubt | None:
    if doubt := doubt_of_names(row.name, row.evaluator_name or ""):
        return doubt
    if any(b.target is not None and b.target <= (b.minimum or 0) for b in results.bounds):
        return Doubt("the target is the low end of the scale")
    if any(b.minimum is not None and b.maximum is None for b in results.bounds):
        return Doubt("only a minimum is declared, as for a cost or a count", is_measure=True)
    if _passes_on_no(row):
        return Doubt("the score is the chance of a yes, and the question passes on a no")
    return None


def _passes_on_no(row: Evaluation) -> bool:
    """Kitaru's model judge gives no verdict where it is unsure, but its parameters still tell."""
    match row.evaluator_params:
        case {"questions": {row.name: {"pass_when": "no"}}}:
            return True
    return False
