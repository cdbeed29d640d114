"""The prompt that each call ran with. All renderings of `--template` count as one prompt."""

from functools import cache
from typing import NamedTuple

from kitaru2tracegrad.mapping.fields import Field, joined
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
        self._template = options.template
        self._values = cache(options.template_values)

    def of(self, request: Messages, instructions: Parts | None = None) -> Prompt | Drop | None:
        """The request's system prompt, or why it cannot be read. None if it has none."""
        try:
            if not has_content(parts := _prompt_parts(request, instructions)):
                return None
            text, origins = joined(parts, Field.PROMPT)
        except Unmappable as unmappable:
            return unmappable.drop
        if self._template and (values := self._values(text)) is not None:
            return Prompt(self._template.text, origins, values)
        return Prompt(text, origins)

    def in_question(self, question: Parts) -> Prompt | None:
        """The template, if this user message is a rendering of it."""
        if self._template is None:
            return None
        try:
            text, origins = joined(question, Field.INPUT)
        except Unmappable:
            return None
        values = self._values(text)
        return None if values is None else Prompt(self._template.text, origins, values, True)


def _prompt_parts(request: Messages, instructions: Parts | None) -> list[Part]:
    """All system parts in order, then the latest instructions unless others are given.

    An unknown message could be a system message, so it is kept, for the prompt to drop on.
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
