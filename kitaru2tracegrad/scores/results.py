"""What a judge said, without whom it said it of: one result, and all of a judge's results."""

from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from math import isnan, nan
from typing import NamedTuple

from kitaru2tracegrad.records import DataType, Evaluation
from kitaru2tracegrad.scores.labels import (
    ABSTENTIONS,
    MAX_LABELS,
    NUMERAL,
    as_label,
    can_be_label,
    is_label_set,
)

BARE_NUMBERS: tuple[DataType, ...] = ("float", "bool")
ALL_NUMBERS: tuple[DataType, ...] = (*BARE_NUMBERS, "categorical", "str")


class Result(NamedTuple):
    data_type: DataType
    number: float | None
    label: str | None
    passed: bool | None

    @classmethod
    def of(cls, row: Evaluation) -> "Result":
        label = as_label(row.value or "")
        given = label if row.score is None and NUMERAL.fullmatch(label) else row.score
        number = None if given is None else float(given)
        return cls(row.data_type, number, label or None, row.passed)

    @property
    def bare_number(self) -> float | None:
        """The number, unless it is written as text, or comes with a label as a confidence may."""
        return self.number if self.data_type in BARE_NUMBERS else None


class Bounds(NamedTuple):
    """What an evaluator declares about its scale."""

    minimum: float | None
    maximum: float | None
    target: float | None


class Results:
    """One judge's results under one name, in eight bytes each."""

    def __init__(self, rows: Iterable[Evaluation] = ()) -> None:
        self.bounds: set[Bounds] = set()
        self._spellings: dict[str, str] = {}
        self._has_other_text = False
        self._numbers: defaultdict[tuple[DataType, str | None, bool | None], array[float]]
        self._numbers = defaultdict(lambda: array("d"))
        for row in rows:
            self.add(row)

    def add(self, row: Evaluation) -> None:
        data_type, number, label, passed = Result.of(row)
        if data_type == "str" and number is not None:
            label = None  # "73" is a number, and there can be a hundred of those.
        if label is not None and label not in self._spellings:
            if len(self._spellings) < MAX_LABELS and can_be_label(label):
                self._spellings[label] = row.value or label
            else:
                self._has_other_text, label = True, None
        if data_type == "float":
            self.bounds.add(Bounds(row.min_score, row.max_score, row.target_score))
        self._numbers[data_type, label, passed].append(nan if number is None else number)

    def __iter__(self) -> Iterator[Result]:
        for (data_type, label, passed), numbers in self._numbers.items():
            for number in numbers:
                yield Result(data_type, None if isnan(number) else number, label, passed)

    def __len__(self) -> int:
        return sum(map(len, self._numbers.values()))

    @property
    def has_free_text(self) -> bool:
        grades = {
            label: text for label, text in self._spellings.items() if label not in ABSTENTIONS
        }
        uses = sum(len(each) for (_, label, _), each in self._numbers.items() if label in grades)
        return self._has_other_text or not is_label_set(grades.values(), uses)

    @property
    def labels(self) -> set[str]:
        """Empty where the judge writes free text, so these are safe to show."""
        return set() if self.has_free_text else set(self._spellings)

    @property
    def data_types(self) -> set[DataType]:
        return {data_type for data_type, _, _ in self._numbers}

    @property
    def has_verdicts(self) -> bool:
        return any(passed is not None for _, _, passed in self._numbers)

    def numbers(
        self,
        data_types: Container[DataType] = ALL_NUMBERS,
        verdicts: Container[bool | None] = (True, False, None),
    ) -> list[float]:
        return [
            number
            for (data_type, _, passed), numbers in self._numbers.items()
            if data_type in data_types and passed in verdicts
            for number in numbers
            if not isnan(number)
        ]
