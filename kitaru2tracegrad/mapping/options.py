"""The flags that decide what text a session gives."""

from dataclasses import dataclass
from typing import Literal

from kitaru2tracegrad.prompts.labels import label_matcher
from kitaru2tracegrad.prompts.template import Template, Values

TurnRule = Literal["own", "transcript", "collapse", "last-turn", "drop"]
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
        return bool(self.chosen_prompt and label_matcher(self.chosen_prompt)(prompt))

    def template_values(self, prompt: str) -> Values | None:
        """What filled the template, unless the prompt is no rendering or an earlier template's."""
        template = self.template
        if template is None or (values := template.match(prompt)) is None:
            return None
        has_a_better_fit = any(
            earlier.fixed_characters > template.fixed_characters
            and (former := earlier.match(prompt)) is not None
            and not ({v for _, v in former} <= {v for _, v in values} and len(values) > len(former))
            for earlier in self.earlier_templates
        )
        return None if has_a_better_fit else values
