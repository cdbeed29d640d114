"""The `--scale` that would fit a judge's results. It is only ever offered, never applied."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil, floor

from kitaru2tracegrad.scores.direction import Evidence
from kitaru2tracegrad.scores.labels import (
    ABSTENTIONS,
    AMOUNTS,
    FINDINGS,
    QUALITIES,
    rank_on,
)
from kitaru2tracegrad.scores.results import Results
from kitaru2tracegrad.scores.scale import Labels, Range, Scale

USUAL_RANGES = ((0, 1), (-1, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
# What a judge of stars or percent gives where it could not judge.
MARKER = -1
ORDER_UNKNOWN = "you reorder its labels from worst to best"
UNSEEN_LABELS = "Add the labels that the judge has not given yet, each in its place"


@dataclass(frozen=True)
class Choice:
    """`condition` is what the user must know to be true, where the results don't show it."""

    scale: Scale
    condition: str | None = None
    is_ordered: bool = True


@dataclass(frozen=True)
class Advice:
    """The likelier choice comes first."""

    choices: Sequence[Choice]

    def __str__(self) -> str:
        first, *others = self.choices
        condition = f" if {first.condition}" if first.condition else ""
        rest = "".join(f", and `{other.scale.flag}` if {other.condition}" for other in others)
        unseen = f". {UNSEEN_LABELS}" if isinstance(first.scale, Labels) else ""
        return f"`{first.scale.flag}` fits the results{condition}{rest}{unseen}"


def advise(evidence: Evidence, declared: Scale | None = None) -> Advice | None:
    """None where nothing fits, or where the declared scale is of the right kind and size."""
    results = evidence.results
    labels = results.labels - ABSTENTIONS
    if labels and isinstance(declared, Labels):
        is_complete = labels <= set(declared.labels)
        return None if is_complete else _advise_labels({*labels, *declared.labels}, evidence)
    by_label = _advise_labels(labels, evidence) if len(labels) > 1 else None
    if not _numbers_are_grades(evidence, labels, by_label):
        return by_label
    rising = rising_range(results)
    if isinstance(declared, Range):
        grades = set(_without_markers(results.numbers()))
        if all(isinstance(declared.score(r), float) for r in results if r.number in grades):
            return None
        return Advice([Choice(rising if declared.worst < declared.best else rising.reversed())])
    if (is_rising := evidence.higher_is_better) is not None:
        return Advice([Choice(rising if is_rising else rising.reversed())])
    return either_way(rising, evidence)


def _numbers_are_grades(evidence: Evidence, labels: set[str], by_label: Advice | None) -> bool:
    """Whether to go by the numbers. A fraction beside a label may be a confidence in it."""
    numbers = evidence.results.numbers()
    if not labels or 2 * len(evidence.scores) > len(evidence.results):
        return bool(numbers)
    if by_label and by_label.choices[0].is_ordered:
        return False
    return bool(numbers) and (max(numbers) > 1 or all(map(float.is_integer, numbers)))


def either_way(rising: Range | Labels, evidence: Evidence) -> Advice:
    if isinstance(rising, Labels):
        low, high = f"'{rising.labels[0]}'", f"'{rising.labels[-1]}'"
    else:
        is_boolean = evidence.results.data_types == {"bool"}
        low, high = ("false", "true") if is_boolean else ("lower", "higher")
    up, down = Choice(rising, f"{high} is better"), Choice(rising.reversed(), f"{low} is better")
    scores_rise = not evidence.doubt and not evidence.is_built_in
    return Advice([up, down] if scores_rise else [down, up])


def rising_range(results: Results) -> Range:
    """The declared bounds, or else a usual range, that holds every number."""
    numbers = _without_markers(results.numbers())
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


def _without_markers(numbers: list[float]) -> list[float]:
    """-1 among 40 and 85 is a marker. Among 0 and 2, or beside -3, it is a grade."""
    rest = [number for number in numbers if number != MARKER]
    return rest if rest and min(rest) >= 0 and max(rest) > 3 else numbers


def _advise_labels(labels: Collection[str], evidence: Evidence) -> Advice:
    if ordered := _in_order(labels, QUALITIES):
        is_finding = evidence.doubt and FINDINGS.intersection(labels)
        return either_way(ordered, evidence) if is_finding else Advice([Choice(ordered)])
    if ordered := _in_order(labels, AMOUNTS):
        return either_way(ordered, evidence)
    return Advice([Choice(Labels(tuple(sorted(labels))), ORDER_UNKNOWN, is_ordered=False)])


def _in_order(labels: Collection[str], ladder: dict[str, int]) -> Labels | None:
    by_rank = {rank: label for label in labels if (rank := rank_on(ladder, label)) is not None}
    if len(by_rank) < len(labels):
        return None
    return Labels(tuple(by_rank[rank] for rank in sorted(by_rank)))
