"""What the user asks for, as a snapshot stores it."""

from kitaru2tracegrad.mapping.options import PromptRule, TurnRule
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
