"""The flags that decide what text a session gives."""

from dataclasses import dataclass
from typing import Literal

from kitaru2tracegrad.prompts.labels import fits_label
from kitaru2tracegrad.prompts.template import Template

TurnRule = Literal["own", "transcript", "collapse", "last-turn", "drop"]
# The rules that show every turn, with its context, and fit the text to tracegrad's caps.
EVERY_TURN = ("own", "transcript")
PromptRule = Literal["drop", "answering", "chosen"]


@dataclass(frozen=True)
class TextOptions:
    """How a session becomes text. `earlier_templates` are those that the ledger remembers."""

    multi_turn: TurnRule = "own"
    multi_prompt: PromptRule = "drop"
    with_tools: bool = False
    template: Template | None = None
    earlier_templates: tuple[Template, ...] = ()
    # Under `--multi-prompt chosen`, the label that `--prompt` gives. Otherwise it changes no text.
    chosen_prompt: str | None = None

    @property
    def key(self) -> str:
        """Equal for options that give every session the same text."""
        templates = [each.hash for each in (self.template, *self.earlier_templates) if each]
        flags = [self.multi_turn, self.multi_prompt, str(self.with_tools), self.chosen_prompt]
        return " ".join(filter(None, [*flags, *templates]))

    def chooses(self, prompt: str) -> bool:
        """Whether `--template` or `--prompt` names this prompt."""
        if self.template:
            return prompt == self.template.text
        return bool(self.chosen_prompt and fits_label(self.chosen_prompt, prompt))
