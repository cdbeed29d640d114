"""A judge's numbers, labels and verdicts, apart from the sessions that they belong to."""

import re
from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from math import isnan, nan
from typing import Any, NamedTuple
from unicodedata import normalize

from kitaru2tracegrad.records import DataType, Evaluation

BARE_NUMBERS: tuple[DataType, ...] = ("float", "bool")
ALL_NUMBERS: tuple[DataType, ...] = (*BARE_NUMBERS, "categorical", "str")
# A number written as text. A longer one may be an order's or a telephone's.
NUMERAL = re.compile(r"[+-]?[0-9]{1,3}(\.[0-9]+)?")
# A judge with more labels, or with one that is long or that `--scale` cannot hold, writes prose.
MAX_LABELS = 12
LABEL = re.compile(r"(?!.*\.\.)[^,]{1,40}")
# Strands Evals stores its own crash as a failure with the score 0, and opens the reason with this.
CRASH_MARKER = "Evaluator error:"


def as_label(text: str) -> str:
    """The spelling by which labels are compared: ` Very  Good` is `very good`."""
    return " ".join(normalize("NFC", text).casefold().split())


def is_crash(explanation: str) -> bool:
    """Whether the explanation is the judge's own error, so that its result means nothing."""
    return explanation.lstrip().startswith(CRASH_MARKER)


def question_of(row: Evaluation) -> Mapping[str, Any]:
    """What Kitaru's model judge was asked, which only its parameters say. Empty for any other."""
    match row.evaluator_params:
        case {"questions": {row.name: {"instructions": str()} as question}}:
            return dict(question)
    return {}


class Result(NamedTuple):
    """A row's number, label and verdict. `number` may come from a label such as "3"."""

    data_type: DataType
    number: float | None
    label: str | None
    passed: bool | None

    @classmethod
    def of(cls, row: Evaluation) -> "Result":
        label = as_label(row.value) if row.value else ""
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
    """One judge's results under one name. They are packed, as `list` may read a million."""

    def __init__(self, rows: Iterable[Evaluation] = ()) -> None:
        self.bounds: set[Bounds] = set()
        # These are recorded text, which only a terminal may show.
        self.labels: set[str] = set()
        self.has_free_text = False
        self._numbers: defaultdict[tuple[DataType, str | None, bool | None], array[float]]
        self._numbers = defaultdict(lambda: array("d"))
        for row in rows:
            self.add(row)

    def add(self, row: Evaluation) -> None:
        data_type, number, label, passed = Result.of(row)
        if data_type == "str" and number is not None:
            label = None  # "73" is a number, and there can be a hundred of those.
        if label is not None and label not in self.labels:
            if len(self.labels) < MAX_LABELS and LABEL.fullmatch(label):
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
