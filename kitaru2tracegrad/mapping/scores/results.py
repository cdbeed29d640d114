"""What a judge said, without whom it said it of: one result, and all of a judge's results."""

from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from math import isnan, nan
from typing import NamedTuple
from unicodedata import normalize

from kitaru2tracegrad.records import DataType, Evaluation

# A judge with more labels, or longer ones, writes free text. That is never shown or suggested.
MAX_LABELS = 12
MAX_LABEL_LENGTH = 40


def as_label(text: str) -> str:
    """The spelling by which labels are compared: ` Very  Good` is `very good`."""
    return " ".join(normalize("NFC", text).casefold().split())


class Result(NamedTuple):
    data_type: DataType
    number: float | None
    label: str | None
    passed: bool | None

    @classmethod
    def of(cls, row: Evaluation) -> "Result":
        number = None if row.score is None else float(row.score)
        return cls(row.data_type, number, as_label(row.value or "") or None, row.passed)

    @property
    def bare_number(self) -> float | None:
        """The number, unless it comes with a label: then it may be a confidence."""
        return None if self.data_type == "categorical" else self.number


class Bounds(NamedTuple):
    """What an evaluator declares about its scale."""

    minimum: float | None
    maximum: float | None
    target: float | None


class Results:
    """One judge's results under one name, in eight bytes each."""

    def __init__(self, rows: Iterable[Evaluation] = ()) -> None:
        self.bounds: set[Bounds] = set()
        self.labels: set[str] = set()
        self.has_free_text = False
        self._numbers: defaultdict[tuple[DataType, str | None, bool | None], array[float]]
        self._numbers = defaultdict(lambda: array("d"))
        for row in rows:
            self.add(row)

    def add(self, row: Evaluation) -> None:
        data_type, number, label, passed = Result.of(row)
        if label is not None and label not in self.labels:
            if len(self.labels) < MAX_LABELS and _can_be_declared(label):
                self.labels.add(label)
            else:
                self.has_free_text, label = True, None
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
    def data_types(self) -> set[DataType]:
        return {data_type for data_type, _, _ in self._numbers}

    @property
    def has_verdicts(self) -> bool:
        return any(passed is not None for _, _, passed in self._numbers)

    def numbers(
        self,
        data_types: Container[DataType],
        verdicts: Container[bool | None] = (True, False, None),
    ) -> list[float]:
        return [
            number
            for (data_type, _, passed), numbers in self._numbers.items()
            if data_type in data_types and passed in verdicts
            for number in numbers
        ]


def _can_be_declared(label: str) -> bool:
    is_plain = label.isprintable() and not any(mark in label for mark in (",", "..", "`"))
    return is_plain and len(label) <= MAX_LABEL_LENGTH
