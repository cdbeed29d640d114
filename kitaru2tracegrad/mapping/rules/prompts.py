"""The prompt that each call ran with. All renderings of `--template` count as one prompt."""

from contextlib import suppress
from typing import NamedTuple

from kitaru2tracegrad.mapping.fields import Field, Text, joined
from kitaru2tracegrad.mapping.model import Messages, Part, Parts, Role, Unmappable, has_content
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.prompts.template import Values
from kitaru2tracegrad.reasons import Drop, SourceReason


class Prompt(NamedTuple):
    """For a rendering of `--template`, `text` is the template and `values` what filled it."""

    text: str
    origins: tuple[Origin, ...]
    values: Values = ()
    is_user_message: bool = False


class Prompts:
    """Reads one session's prompts, and matches each distinct text against the template once."""

    def __init__(self, options: TextOptions) -> None:
        self.template, self._earlier = options.template, options.earlier_templates
        self._values: dict[str, Values | None] = {}

    def of(self, request: Messages, instructions: Parts | None = None) -> Prompt | Drop | None:
        """The request's system prompt, or why it cannot be read. None if it has none."""
        try:
            if not has_content(parts := _prompt_parts(request, instructions)):
                return None
            text = joined(parts, Field.PROMPT)
        except Unmappable as unmappable:
            return unmappable.drop
        return self._rendering(text) or Prompt(*text)

    def in_question(self, question: Parts) -> Prompt | None:
        """The template, if this user message is a rendering of it."""
        with suppress(Unmappable):
            return self._rendering(joined(question, Field.INPUT), is_user_message=True)
        return None

    def _rendering(self, text: Text, *, is_user_message: bool = False) -> Prompt | None:
        if not (template := self.template):
            return None
        if text.value not in self._values:
            self._values[text.value] = template.match(text.value, self._earlier)
        values = self._values[text.value]
        return (
            None if values is None else Prompt(template.text, text.origins, values, is_user_message)
        )


def _prompt_parts(request: Messages, instructions: Parts | None) -> list[Part]:
    """All system parts in order, then the latest instructions unless others are given.

    A message in an unknown format could be a system message. It is kept, so that the session drops.
    """
    prompt: list[Part] = []
    latest: Parts = ()
    was_asked = is_under_way = False
    for role, parts, _, _ in request:
        if role is Role.SYSTEM and is_under_way and has_content(parts):
            problem = "a system message changes the instructions in mid-conversation"
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, **parts[0].origin._asdict())
        if role in (Role.SYSTEM, Role.UNKNOWN):
            prompt += parts
        elif role is Role.INSTRUCTIONS:
            latest = parts
        elif role is Role.USER:
            was_asked = True
        elif role is Role.ASSISTANT and prompt and was_asked:
            is_under_way = True
    return [*prompt, *(latest if instructions is None else instructions)]
