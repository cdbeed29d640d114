"""The `--scale` that would fit a judge's results. It is only ever offered, never applied."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil, floor

from kitaru2tracegrad.mapping.scores.direction import Evidence
from kitaru2tracegrad.mapping.scores.results import Results
from kitaru2tracegrad.mapping.scores.scale import NUMBER, Labels, Range, Scale
from kitaru2tracegrad.records import DataType

ALL_NUMBERS: tuple[DataType, ...] = ("float", "bool", "categorical")
USUAL_RANGES = ((0, 1), (-1, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))


def _ladder(words: str) -> dict[str, int]:
    """Each word's rank. Words joined by `|` share one."""
    rungs = re.sub(r"\s+\|", "|", words).split()
    return {word: rank for rank, rung in enumerate(rungs) for word in rung.split("|")}


# Worst first, and without the spaces, hyphens or underscores that a label may have.
QUALITIES = _ladder("""
    terrible|awful|verybad|verypoor
    bad|poor|fail|failed|failure|incorrect|wrong|unacceptable|unhelpful|irrelevant|negative
    |unsafe|toxic|hallucinated|unresolved|rejected|thumbsdown
    partial|partiallycorrect|needsimprovement|mixed|mediocre
    fair|neutral|average ok|okay|acceptable|adequate
    good|pass|passed|success|correct|helpful|relevant|positive
    |safe|nontoxic|factual|grounded|resolved|approved|thumbsup
    verygood|great excellent perfect|outstanding
""")
# Least first. Whether more is better depends on what was asked.
AMOUNTS = _ladder("""
    no|false|none verylow low|minor|mild maybe|partial|partly|somewhat|medium|moderate
    high|major veryhigh|severe critical yes|true
""")
# A judge that could not judge. These have no place on a scale.
ABSTENTIONS = {"n/a", "na", "not applicable", "unavailable", "unknown", "skipped", "error"}
ORDER_UNKNOWN = "you reorder its labels from worst to best"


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
        return f"`{first.scale.flag}` fits the results{condition}{rest}"


def advise(evidence: Evidence, declared: Scale | None = None) -> Advice | None:
    """None where nothing fits, or where the declared scale is of the right kind and size."""
    results = evidence.results
    labels = set() if results.has_free_text else results.labels - ABSTENTIONS
    if labels and isinstance(declared, Labels):
        is_complete = labels <= set(declared.labels)
        return None if is_complete else _advise_labels({*labels, *declared.labels}, evidence)
    by_label = _advise_labels(labels, evidence) if len(labels) > 1 else None
    if not _numbers_are_grades(evidence, labels, by_label):
        return by_label
    rising = rising_range(results)
    if isinstance(declared, Range):
        if all(isinstance(declared.score(r), float) for r in results if r.number is not None):
            return None
        return Advice([Choice(rising if declared.worst < declared.best else rising.reversed())])
    if (is_rising := evidence.higher_is_better) is not None:
        return Advice([Choice(rising if is_rising else rising.reversed())])
    return either_way(rising, evidence)


def _numbers_are_grades(evidence: Evidence, labels: set[str], by_label: Advice | None) -> bool:
    """Whether to go by the numbers. A fraction beside a label may be a confidence in it."""
    numbers = evidence.results.numbers(ALL_NUMBERS)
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
    numbers = results.numbers(ALL_NUMBERS)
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


def _advise_labels(labels: Collection[str], evidence: Evidence) -> Advice:
    if ordered := _in_order(labels, QUALITIES):
        return Advice([Choice(ordered)])
    numerals = {label: float(label) for label in labels if re.fullmatch(NUMBER, label)}
    if len(numerals) == len(labels):
        return either_way(Labels(tuple(sorted(labels, key=numerals.__getitem__))), evidence)
    if ordered := _in_order(labels, AMOUNTS):
        return either_way(ordered, evidence)
    return Advice([Choice(Labels(tuple(sorted(labels))), ORDER_UNKNOWN, is_ordered=False)])


def _in_order(labels: Collection[str], ladder: dict[str, int]) -> Labels | None:
    by_rank = {ladder.get(re.sub(r"[ _-]", "", label), -1): label for label in labels}
    if -1 in by_rank or len(by_rank) < len(labels):
        return None
    return Labels(tuple(by_rank[rank] for rank in sorted(by_rank)))
