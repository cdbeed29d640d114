"""The range that would fit a judge's numbers. It is only ever offered, never applied."""

from math import ceil, floor
from typing import NamedTuple

from kitaru2tracegrad.scores.results import BARE_NUMBERS, Results
from kitaru2tracegrad.scores.scale import Range

USUAL_RANGES = ((0, 1), (-1, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
# What a judge of stars or percent gives where it could not judge.
NOT_JUDGED = -1


class Choice(NamedTuple):
    """A scale to offer. `condition` is what the user must know, where the results don't show it."""

    scale: Range
    condition: str | None = None


def choices_for(results: Results, higher_is_better: bool | None) -> list[Choice]:
    """The range that holds the numbers: one way round if the direction is known, or else both."""
    numbers = results.numbers()
    # A fraction beside a label may be a confidence in that label, and no grade.
    if not numbers or (not results.numbers((*BARE_NUMBERS, "str")) and max(numbers) <= 1):
        return []
    rising = _rising_range(numbers, results)
    if higher_is_better is not None:
        return [Choice(rising if higher_is_better else rising.reversed())]
    low, high = ("false", "true") if results.data_types == {"bool"} else ("lower", "higher")
    return [Choice(rising, f"{high} is better"), Choice(rising.reversed(), f"{low} is better")]


def _rising_range(numbers: list[float], results: Results) -> Range:
    """The declared bounds, or else the narrowest usual range, that holds every number."""
    grades = [number for number in numbers if number != NOT_JUDGED]
    # Among 40 and 85, a -1 is a marker. Where no number is above 3, it is a grade like the rest.
    if grades and min(grades) >= 0 and max(grades) > 3:
        numbers = grades
    minimums = [b.minimum for b in results.bounds if b.minimum is not None]
    maximums = [b.maximum for b in results.bounds if b.maximum is not None]
    low, high = min(numbers + minimums), max(numbers + maximums)
    if minimums and maximums and low < high:
        return Range.between(low, high)
    # A stray 1.2 among fractions is no sign of a five-point scale.
    has_strays = 2 * sum(0 < number < 1 for number in numbers) > len(numbers)
    for start, end in USUAL_RANGES[:2] if has_strays else USUAL_RANGES:
        if start <= low and high <= end and (not minimums or start == low):
            return Range.between(start, high if maximums and start < high else end)
    start = floor(low if minimums else min(low, 0))
    return Range.between(start, max(ceil(high), start + 1))
