"""How a judge's results are read where no `--scale` is declared.

A direction is known or declared, never assumed. It is known if the judge's verdicts show it, or if
the evaluation is named for a plain virtue. Numbers that are no scale from 0 (worst) to 1 (best)
give way to the verdicts. For any other numbers there is no scale, and the user must declare one.
"""

from collections.abc import Callable, Mapping
from statistics import mean

from kitaru2tracegrad.records import Evaluation
from kitaru2tracegrad.scores.ranges import Choice, choices_for
from kitaru2tracegrad.scores.results import BARE_NUMBERS, Results, question_of
from kitaru2tracegrad.scores.scale import AsGiven, Scale, Verdicts
from kitaru2tracegrad.scores.virtues import is_plain_virtue

BUILT_IN_PREFIX = "kitaru/"


class Inference:
    """What a judge's results show of their meaning. `row` is any of its rows, for the names."""

    def __init__(self, row: Evaluation, results: Results) -> None:
        self._row = row
        self.results = results
        self.numbers = results.numbers(BARE_NUMBERS)
        self.passing = results.numbers(BARE_NUMBERS, [True])
        self.failing = results.numbers(BARE_NUMBERS, [False])
        self.is_built_in = (row.evaluator_name or "").startswith(BUILT_IN_PREFIX)
        self.off_scale = next((sign for sign, shows in OFF_SCALE.items() if shows(self)), None)

    @property
    def scale(self) -> Scale | None:
        """The scale that the results are read on, or None where that would be a guess."""
        if self.off_scale and self.results.has_verdicts:
            return Verdicts()
        if self.numbers and not self.higher_is_better:
            return None
        return Verdicts() if self.off_scale else AsGiven()

    @property
    def choices(self) -> list[Choice]:
        """The ranges that the user could declare. There are none for a judge of labels."""
        return choices_for(self.results, self.higher_is_better)

    @property
    def higher_is_better(self) -> bool | None:
        """The direction of the numbers, or None if it is not known.

        Verdicts of one kind show it only at the very end of the scale: an error rate can fail
        at 0.2, and a latency can pass at 0.8.
        """
        if self.passing and self.failing and mean(self.passing) != mean(self.failing):
            return mean(self.passing) > mean(self.failing)
        # The number of Kitaru's model judge is the chance of a yes.
        if (passes_on := question_of(self._row).get("pass_when")) in ("yes", "no"):
            return bool(passes_on == "yes")
        if not self.off_scale and (set(self.passing) == {1} or set(self.failing) == {0}):
            return True
        aims_low = any(
            b.target is not None and b.target <= (b.minimum or 0) for b in self.results.bounds
        )
        return (is_plain_virtue(self._row.name) and not (aims_low or self.is_built_in)) or None


# The signs that a judge's numbers are no 0-to-1 quality scale, so that only its verdicts count.
OFF_SCALE: Mapping[str, Callable[[Inference], object]] = {
    "a built-in evaluator's scores are measurements": lambda e: e.is_built_in,
    "the declared minimum is not 0, or the maximum not 1": lambda e: any(
        b.minimum or b.maximum not in (None, 1) for b in e.results.bounds
    ),
    "most scores lie outside 0 to 1": lambda e: (
        2 * sum(not 0 <= number <= 1 for number in e.numbers) > len(e.numbers)
    ),
    "all scores are whole numbers and one exceeds 1": lambda e: (
        all(map(float.is_integer, e.numbers)) and max(e.numbers, default=0) > 1
    ),
    "no score is below 1 and one is 2 or more": lambda e: (
        e.numbers and min(e.numbers) >= 1 and max(e.numbers) >= 2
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
