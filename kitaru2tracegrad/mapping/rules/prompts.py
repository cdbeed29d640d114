"""The prompt that each call ran with, as the flags count prompts."""

from dataclasses import dataclass

from kitaru2tracegrad.mapping.model import (
    Messages,
    Part,
    Parts,
    Role,
    Unmappable,
    has_content,
)
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.mapping.text.fields import Field, joined
from kitaru2tracegrad.prompts.template import Values
from kitaru2tracegrad.reasons import SourceReason


@dataclass(frozen=True, slots=True)
class Prompt:
    """For a rendering of `--template`, `text` is the template and `values` what filled it."""

    text: str
    origins: tuple[Origin, ...]
    values: Values = ()


def prompt_parts(request: Messages, instructions: Parts | None = None) -> list[Part]:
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


class Prompts:
    """Matches each distinct text against the templates once."""

    def __init__(self, options: TextOptions) -> None:
        self._options = options
        self._values: dict[str, Values | None] = {}

    def of(self, parts: Parts) -> Prompt:
        text = joined(parts, Field.PROMPT)
        if text.value not in self._values:
            self._values[text.value] = self._match(text.value)
        values, template = self._values[text.value], self._options.template
        if template is None or values is None:
            return Prompt(text.value, text.origins)
        return Prompt(template.text, text.origins, values)

    def _match(self, text: str) -> Values | None:
        """A placeholder can swallow a deleted rule, so an earlier template may fit better."""
        template = self._options.template
        if template is None or (values := template.match(text)) is None:
            return None
        has_a_better_fit = any(
            earlier.fixed_characters > template.fixed_characters
            and (former := earlier.match(text)) is not None
            and not _only_adds_values(former, values)
            for earlier in self._options.earlier_templates
        )
        return None if has_a_better_fit else values


def _only_adds_values(former: Values, current: Values) -> bool:
    """`the Pro plan` corrected to `the {plan} plan` is the same prompt, and swallows nothing."""
    kept = {value for _, value in former} <= {value for _, value in current}
    return kept and len(current) > len(former)
