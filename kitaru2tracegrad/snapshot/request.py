"""What the user asks for, as a snapshot stores it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.mapping.options import PromptRule, TurnRule
from kitaru2tracegrad.scores.scale import Scale
from kitaru2tracegrad.scores.stored import REVIEWS, Combine, ScoreRule
from kitaru2tracegrad.tracegrad.contract import Strict

# A flag that repeats for each criterion: a plain value for one, and a sorted tuple for several.
Repeated = str | tuple[str, ...] | None
NAMED_VALUE = re.compile(r"\s*([\w.-]+)\s*=\s*(.+)", re.DOTALL)


class Selection(Strict):
    """The flags that decide a snapshot's content.

    `since` and `until` are as typed, so `7d` is the same request on any day.
    `prompt` is as `prompt_label` gives it, and `template` is the hash of the template's text.
    With several evaluations, each `evaluator` and `scale` is `NAME=VALUE`.
    """

    cohort: str | None
    evaluation: Repeated
    agent: str | None = None
    since: str | None = None
    until: str | None = None
    tag: str | None = None
    evaluator: Repeated = None
    scale: Repeated = None
    prompt: str | None = None
    template: str | None = None
    limit: int | None = None
    sample: int | None = None
    multi_turn: TurnRule = "own"
    multi_prompt: PromptRule = "drop"
    with_tools: bool = False
    combine: Combine = "lowest"
    reviews: bool = False
    label_rationales: bool = False

    @classmethod
    def from_flags(
        cls, evaluation: Sequence[str], evaluator: Sequence[str], scale: Sequence[str], **flags: Any
    ) -> Self:
        """The request in one spelling, so that the same flags in any order are equal."""
        names = sorted(set(evaluation))
        if not names and not flags.get("reviews"):
            raise CommandFailed(UserError.USAGE, "give --evaluation NAME, --reviews, or both")
        if len(names) < 2:
            flags["combine"] = "lowest"
        scales = {n: str(Scale.parse(s)) for n, s in _by_name("--scale", scale, names).items()}
        return cls(
            evaluation=_stored(names),
            evaluator=_stored(_flag_values(_by_name("--evaluator", evaluator, names), names)),
            scale=_stored(_flag_values(scales, names)),
            **flags,
        )

    def to_flags(self, rule: ScoreRule | None = None) -> dict[str, Any]:
        """Each flag's value as `from_flags` takes it, with a list for a flag that repeats.

        Given the snapshot's `rule`, `scale` also declares the scales that were inferred.
        """
        rules = rule.by_criterion(self.evaluation_name) if rule else {}
        scales = {name: each.inferred for name, each in rules.items() if each.inferred}
        return self.model_dump() | {
            "evaluation": self.criteria,
            "evaluator": _listed(self.evaluator),
            "scale": _flag_values(scales | self.scales, self.criteria),
        }

    @property
    def criteria(self) -> list[str]:
        """The evaluations' names, sorted. There are none where reviews alone give the scores."""
        return _listed(self.evaluation)

    @property
    def evaluation_name(self) -> str:
        """What gives the scores, as a fingerprint and a ledger name it."""
        return ", ".join(self.criteria) or REVIEWS

    @property
    def evaluators(self) -> dict[str, str]:
        return _by_name("--evaluator", _listed(self.evaluator), self.criteria)

    @property
    def scales(self) -> dict[str, str]:
        return _by_name("--scale", _listed(self.scale), self.criteria)


def _by_name(flag: str, values: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Read each `NAME=VALUE` of a flag. With one evaluation, the name may be left out."""
    found: dict[str, str] = {}
    for text in values:
        named = NAMED_VALUE.fullmatch(text)
        name, value = named.groups() if named else (", ".join(names), text)
        if name not in names:
            message = f"{flag} {text!r} does not name an --evaluation"
            remedy = f"Write `{flag} NAME=VALUE`, where NAME is given to `--evaluation`."
            remedy = remedy if names else "Leave it out: reviews alone have no scale or evaluator."
            raise CommandFailed(UserError.USAGE, message, remedy=remedy)
        if found.setdefault(name, value) != value:
            raise CommandFailed(UserError.USAGE, f"{flag} is given twice for {name}")
    return found


def _flag_values(by_name: Mapping[str, str], names: Sequence[str]) -> list[str]:
    return [
        f"{name}={value}" if len(names) > 1 or NAMED_VALUE.fullmatch(value) else value
        for name, value in sorted(by_name.items())
    ]


def _stored(values: Sequence[str]) -> Repeated:
    return tuple(values) if len(values) > 1 else next(iter(values), None)


def _listed(value: Repeated) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
