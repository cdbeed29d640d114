"""What a judge's results mean: each scale turns a result into a score from 0 (worst) to 1."""

import re
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import ClassVar, Literal

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.scores.results import Result, as_label

Source = Literal["score", "passed", "label"]

# A digit must come before the point, or `1...5` would be read as 1 to 0.5.
NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]{1,2})?"
RANGE = re.compile(rf"({NUMBER}) ?\.\. ?({NUMBER})")


class Scale(ABC):
    """Turns a result into a score. `str()` gives its value for `--scale`, in one spelling."""

    source: ClassVar[Source]

    @staticmethod
    def parse(text: str) -> "Scale":
        """Read the value of `--scale`."""
        spelled = as_label(text)
        if spelled == str(Verdicts()):
            return Verdicts()
        if (ends := RANGE.fullmatch(spelled)) and Decimal(ends[1]) != Decimal(ends[2]):
            return Range(Decimal(ends[1]).normalize(), Decimal(ends[2]).normalize())
        labels = tuple(label.strip() for label in spelled.split(","))
        if len(set(labels)) == len(labels) > 1 and all(labels) and ".." not in spelled:
            return Labels(labels)
        message = f"--scale {text!r} is not a range, a list of different labels or `passed`"
        remedy = "Give it worst first: `1..5`, `1..0` (lower is better), `bad,ok,good` or `passed`."
        raise CommandFailed(UserError.USAGE, message, remedy=remedy)

    @abstractmethod
    def score(self, result: Result) -> float | SourceReason:
        """The result's score, or why it has none on this scale."""

    @property
    def flag(self) -> str:
        return f"--scale {shlex.quote(str(self))}"


@dataclass(frozen=True)
class Range(Scale):
    """`1..5`, or `1..0` where lower is better. It counts in decimals, so 0.9 gives exactly 0.1."""

    source = "score"
    worst: Decimal
    best: Decimal

    @classmethod
    def between(cls, worst: float, best: float) -> "Range":
        return cls(Decimal(repr(worst)), Decimal(repr(best)))

    def __str__(self) -> str:
        return f"{in_digits(self.worst)}..{in_digits(self.best)}"

    def reversed(self) -> "Range":
        return Range(self.best, self.worst)

    def score(self, result: Result) -> float | SourceReason:
        if result.number is None:
            return SourceReason.SCORE_UNSUPPORTED
        share = (Decimal(repr(result.number)) - self.worst) / (self.best - self.worst)
        # True is not one star, nor one percent.
        is_misread = result.data_type == "bool" and {self.worst, self.best} != {0, 1}
        if is_misread or not 0 <= share <= 1:
            return SourceReason.SCORE_OUT_OF_RANGE
        return abs(float(share))


@dataclass(frozen=True)
class Labels(Scale):
    """`bad,ok,good`: evenly spaced, worst first."""

    source = "label"
    labels: tuple[str, ...]

    def __str__(self) -> str:
        return ",".join(self.labels)

    @cached_property
    def scores(self) -> dict[str, float]:
        return {label: rank / (len(self.labels) - 1) for rank, label in enumerate(self.labels)}

    def score(self, result: Result) -> float | SourceReason:
        return self.scores.get(result.label or "", SourceReason.SCORE_UNSUPPORTED)


@dataclass(frozen=True)
class Verdicts(Scale):
    """1 for a pass and 0 for a failure, whatever the number or label."""

    source = "passed"

    def __str__(self) -> str:
        return "passed"

    def score(self, result: Result) -> float | SourceReason:
        if result.passed is not None:
            return float(result.passed)
        if result.bare_number is None:
            return SourceReason.SCORE_UNSUPPORTED
        return SourceReason.SCORE_OUT_OF_RANGE


@dataclass(frozen=True)
class AsGiven(Scale):
    """An ordinary judge without `--scale`: a number as it is, and a label by its verdict."""

    source = "score"

    def __str__(self) -> str:
        return "0..1"

    def score(self, result: Result) -> float | SourceReason:
        if (number := result.bare_number) is None:
            return Verdicts().score(result)
        return abs(number) if 0 <= number <= 1 else SourceReason.SCORE_OUT_OF_RANGE


def in_digits(number: Decimal | float) -> str:
    """5.0 as `5`, and 1e-07 as `0.0000001`."""
    return f"{Decimal(str(number)).normalize() + 0:f}"
