"""A prompt with placeholders, and whether a recorded prompt is a rendering of it."""

from dataclasses import dataclass, field
from functools import cached_property

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import excerpts
from kitaru2tracegrad.prompts import dialects
from kitaru2tracegrad.prompts.dialects import Parsed
from kitaru2tracegrad.prompts.pattern import Pattern
from kitaru2tracegrad.tracegrad.contract import text_hash
from kitaru2tracegrad.user_files import plain

# Letters and digits, counted in UTF-8 bytes: a Chinese character says as much as three letters.
MIN_FIXED_LETTERS = 12
MAX_PLACEHOLDERS = 1_000
MAX_CHARACTERS = 1_000_000

Values = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Difference:
    """Where a prompt leaves a template. It holds the template's words only."""

    line: int
    text: str
    problem: str
    characters_left: int

    @property
    def progress(self) -> tuple[int, int]:
        """Greater for a prompt that follows the template further."""
        return self.line, -self.characters_left

    def __str__(self) -> str:
        quoted = f": {excerpts([self.text])[0]}" if self.text else ""
        return f"line {self.line}: {self.problem}{quoted}"


@dataclass(frozen=True)
class Template:
    text: str
    first_line: int = field(default=1, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Template":
        body = plain(text)
        template = cls(body, first_line=1 + text.count("\n", 0, max(text.find(body[:1]), 0)))
        if problem := template._problem():
            raise CommandFailed(UserError.TEMPLATE_INVALID, f"the template {problem}")
        return template

    @cached_property
    def hash(self) -> str:
        return text_hash(self.text)

    @cached_property
    def fixed_characters(self) -> int:
        return sum(map(len, self._loosest.fixed))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(gap.name for gap in self._loosest.gaps))

    def match(self, prompt: str) -> Values | None:
        """Each name with its value, in order, if the prompt is a rendering of the template."""
        prompt = plain(prompt)
        for parsed in self._dialects:
            if (values := parsed.pattern.values(prompt)) is not None:
                named: dict[str, str] = {}
                for gap, value in zip(parsed.pattern.gaps, values, strict=True):
                    # Of `{{ orders|length }}` and `{{ orders }}`, the longer says more.
                    named[gap.name] = max(named.get(gap.name, ""), value, key=len)
                return tuple(named.items())
        return None

    def first_difference(self, prompt: str) -> Difference | None:
        """The first fixed text that the prompt lacks, or None if it matches."""
        if self.match(prompt) is not None:
            return None
        found = (self._difference(parsed, plain(prompt)) for parsed in self._dialects)
        return max(found, key=lambda difference: difference.progress)

    @cached_property
    def _dialects(self) -> list[Parsed]:
        found = (dialects.parse(self.text, dialect) for dialect in dialects.DIALECTS)
        return list({parsed.pattern: parsed for parsed in found}.values())

    @cached_property
    def _loosest(self) -> Pattern:
        return dialects.parse(self.text, dialects.MIXED).pattern

    def _problem(self) -> str | None:
        if not self.text:
            return "is empty"
        if len(self.text) > MAX_CHARACTERS:
            return f"is longer than {MAX_CHARACTERS:,} characters"
        if logic := dialects.first_logic(self.text):
            line = self.first_line + self.text.count("\n", 0, logic.start())
            return f"has logic on line {line}: {excerpts([logic[0]])[0]}"
        if dialects.count_placeholders(self.text) > MAX_PLACEHOLDERS:
            return f"has more than {MAX_PLACEHOLDERS:,} placeholders"
        if self.names and not has_enough_letters("".join(self._loosest.fixed)):
            return f"has fewer than {MIN_FIXED_LETTERS} letters outside its placeholders"
        return None

    def _difference(self, parsed: Parsed, prompt: str) -> Difference:
        pattern = parsed.pattern
        whole = "".join(pattern.fixed)
        found = pattern.characters_found(prompt)
        if found == len(whole):
            values = pattern.loose_values(prompt)
            gap = pattern.contradiction(values) if values else None
            problem = f"{gap.name} has two values" if gap else "the prompt goes on after this line"
            return Difference(self.first_line + parsed.lines[-1], "", problem, 0)
        left = len(whole) - found
        if ends_early := found and prompt.endswith(pattern.start(found)[-1]):
            found = min(len(whole) - len(whole[found:].lstrip()), len(whole) - 1)
        line = self.first_line + parsed.lines[whole.count("\n", 0, found)]
        text, is_whole = _rest_of_line(pattern, found)
        problem = "the prompt lacks"
        if whole[found] == "\n":
            problem = "the prompt has more text after" if text else "the prompt has more text here"
        elif is_whole and not ends_early and f"\n{text}\n" in f"\n{prompt}\n":
            problem = "the prompt has other text before"
        return Difference(line, text, problem, left)


def has_enough_letters(fixed: str) -> bool:
    return len("".join(filter(str.isalnum, fixed)).encode()) >= MIN_FIXED_LETTERS


def _rest_of_line(pattern: Pattern, offset: int) -> tuple[str, bool]:
    """The fixed text around an offset, within its line, and whether that is all of its start."""
    for piece in pattern.fixed:
        if offset < len(piece):
            break
        offset -= len(piece)
    start = piece.rfind("\n", 0, offset) + 1
    is_whole = offset - start <= 40
    if not is_whole:
        start = max(piece.rfind(" ", start, offset - 20) + 1, offset - 40)
    return "…" * (not is_whole) + piece[start:].partition("\n")[0], is_whole
