"""What the user asks for, as a snapshot stores it."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.mapping.options import PromptRule, TurnRule
from kitaru2tracegrad.scores.scale import Scale
from kitaru2tracegrad.tracegrad.contract import Strict


class Selection(Strict):
    """The flags that decide a snapshot's content.

    `since` and `until` are as typed, so `7d` is the same request on any day.
    `prompt` is as `prompt_label` gives it, and `template` is the hash of the template's text.
    """

    cohort: str | None
    evaluation: str
    agent: str | None = None
    since: str | None = None
    until: str | None = None
    tag: str | None = None
    evaluator: str | None = None
    scale: str | None = None
    prompt: str | None = None
    template: str | None = None
    limit: int | None = None
    sample: int | None = None
    multi_turn: TurnRule = "transcript"
    multi_prompt: PromptRule = "drop"
    with_tools: bool = False
    combine: Literal["lowest", "mean"] = "lowest"
    reviews: bool = False
    label_rationales: bool = False

    @classmethod
    def from_flags(
        cls, evaluation: Sequence[str], evaluator: Sequence[str], scale: Sequence[str], **flags: Any
    ) -> Self:
        """The request in one spelling, so that the same flags in any order are equal."""
        if len(evaluation) != 1 or len(evaluator) > 1 or len(scale) > 1:
            raise CommandFailed(UserError.USAGE, "give one --evaluation, with one judge and scale")
        return cls(
            evaluation=evaluation[0],
            evaluator=evaluator[0] if evaluator else None,
            scale=str(Scale.parse(scale[0])) if scale else None,
            **flags,
        )
