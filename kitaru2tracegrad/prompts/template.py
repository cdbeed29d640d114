"""A prompt with placeholders or Jinja logic, and whether a recorded prompt is a rendering of it.

The file becomes tokens (`tokens`, or `jinja` if it has logic), the tokens a graph (`graph`), and a
prompt matches if a path through the graph spells it (`search`). The template is never run.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import NamedTuple

from kitaru2tracegrad.prompts import tokens
from kitaru2tracegrad.prompts.graph import Step, graph_of
from kitaru2tracegrad.prompts.search import Miss, Route, Search
from kitaru2tracegrad.prompts.tokens import Token, invalid
from kitaru2tracegrad.tracegrad.contract import text_hash
from kitaru2tracegrad.user_files import plain

# Letters and digits, counted in UTF-8 bytes: a Chinese character says as much as three letters.
MIN_FIXED_LETTERS = 12
MAX_CHARACTERS = 1_000_000
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)

Values = tuple[tuple[str, str], ...]


class _Rendering(NamedTuple):
    """A prompt that matches. `path` has each step as the edge to it, its start and its end."""

    text: str
    path: Route

    def without_values(self) -> str:
        """The prompt with a NUL in place of each character of a value."""
        characters = list(self.text)
        for edge, start, end in self.path:
            if edge.target.kind == "value":
                characters[start:end] = "\0" * (end - start)
        return "".join(characters)


@dataclass(frozen=True)
class Template:
    """A user's template. `text` has no outer whitespace, and starts on line `first_line`."""

    text: str
    first_line: int = field(default=1, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Template":
        """Reads a template, or fails with `template-invalid`."""
        body = plain(text)
        template = cls(body, first_line=1 + text.count("\n", 0, max(text.find(body[:1]), 0)))
        if not body:
            raise invalid("is empty")
        if len(body) > MAX_CHARACTERS:
            raise invalid(f"is longer than {MAX_CHARACTERS:,} characters")
        fixed = (token.source for token in template._tokens if token.kind == "text")
        if template.names and not has_enough_letters(fixed):
            raise invalid(f"has fewer than {MIN_FIXED_LETTERS} letters outside its placeholders")
        return template

    @cached_property
    def hash(self) -> str:
        return text_hash(self.text)

    @property
    def names(self) -> tuple[str, ...]:
        values = (token for token in self._tokens if token.kind == "value")
        return tuple(dict.fromkeys(tokens.name_of(token.source) for token in values))

    @property
    def markers(self) -> tuple[str, ...]:
        """Each placeholder and tag, as the file spells it."""
        marks = (token.source for token in self._tokens if token.kind not in ("text", "comment"))
        return tuple(dict.fromkeys(marks))

    def line(self, number: int) -> str:
        return self.text.split("\n")[number - self.first_line]

    def match(self, prompt: str, earlier: Sequence["Template"] = ()) -> Values | None:
        """The values, branches and rounds of a rendering in their order, or None if it is none.

        A value of several lines can take in a rule that an edit deleted. So a prompt is left to an
        `earlier` template if a whole line or sentence is fixed text there, and a value here.
        """
        if (rendering := self._rendering(prompt)) is None:
            return None
        # A branch that is a bare placeholder would take in any prompt at all.
        if self._has_logic and not has_enough_letters(edge.fixed for edge, _, _ in rendering.path):
            return None
        if earlier and self._swallows_a_rule(rendering, tuple(earlier)):
            return None
        return tuple(dict.fromkeys(_values(rendering)))

    def miss(self, prompt: str) -> Miss | None:
        """Where the prompt first leaves the template, or None if the fixed text all fits."""
        searches = [Search(graph, plain(prompt)) for graph in self._graphs]
        if any(search.path() for search in searches):
            return None
        line, prompt_line = max(search.miss() for search in searches)
        return Miss(max(line, self.first_line), prompt_line)

    def _rendering(self, prompt: str) -> _Rendering | None:
        prompt = plain(prompt)
        for graph in self._graphs:
            if path := (search := Search(graph, prompt)).path():
                return _Rendering(search.text, path)
        return None

    def _swallows_a_rule(self, rendering: _Rendering, earlier: tuple["Template", ...]) -> bool:
        text = rendering.text
        if not any(piece in text for piece in _removed_text(self, earlier)):
            return False
        ours = rendering.without_values()
        swallowed = [
            s for s in _SENTENCE.finditer(text) if not _has_letters(ours[slice(*s.span())])
        ]
        formers = filter(None, (template._rendering(text) for template in earlier))
        return any(
            _has_letters(sentence[0]) and theirs.startswith(sentence[0].rstrip(), sentence.start())
            for theirs in map(_Rendering.without_values, formers)
            for sentence in swallowed
        )

    @cached_property
    def _has_logic(self) -> bool:
        return tokens.first_outside_comments(tokens.JINJA_TAG, self.text) is not None

    @cached_property
    def _tokens(self) -> list[Token]:
        """The reading that recognises the most kinds of placeholder."""
        if self._has_logic:
            from kitaru2tracegrad.prompts.jinja import jinja_tokens  # Jinja is slow to import.

            return jinja_tokens(self.text, self.first_line)
        if block := tokens.first_outside_comments(tokens.HANDLEBARS_BLOCK, self.text):
            line = self.first_line + self.text.count("\n", 0, block.start())
            raise tokens.cannot_follow(Token("block", block[0], line))
        loosest = tokens.DIALECTS[-1]
        return tokens.within_limit(tokens.tokens_of(self.text, loosest, self.first_line))

    @cached_property
    def _graphs(self) -> list[list[Step]]:
        """A graph for each different way to read the file."""
        if self._has_logic:
            return [graph_of(self._tokens, has_logic=True)]
        readings = (tuple(tokens.tokens_of(self.text, d, self.first_line)) for d in tokens.DIALECTS)
        return [graph_of(reading, has_logic=False) for reading in dict.fromkeys(readings)]


def has_enough_letters(fixed: Iterable[str]) -> bool:
    """Whether some pieces of fixed text are enough to tell one prompt from another."""
    letters = islice(filter(str.isalnum, chain.from_iterable(fixed)), MIN_FIXED_LETTERS)
    return len("".join(letters).encode()) >= MIN_FIXED_LETTERS


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


@lru_cache(maxsize=1)
def _removed_text(current: Template, earlier: tuple[Template, ...]) -> set[str]:
    """The fixed text that only earlier templates have, cut at line ends and placeholders."""

    def pieces(*templates: Template) -> set[str]:
        steps = (step for each in templates for graph in each._graphs for step in graph)
        return {x.strip() for step in steps if step.kind == "text" for x in step.text.split("\n")}

    return {piece for piece in pieces(*earlier) - pieces(current) if _has_letters(piece)}


def _values(rendering: _Rendering) -> Iterator[tuple[str, str]]:
    """Within a loop, each name has the number of its round: `doc.title #2`."""
    rounds: dict[Step | None, int] = {}
    for edge, start, end in rendering.path:
        for step in (*edge.marks, edge.target):
            if step.loop is step:  # This step starts a round.
                rounds[step] = rounds.get(step, 0) + 1
            elif step.outcome or step.kind == "value":
                name = f"{step.text} #{rounds[step.loop]}" if step.loop else step.text
                yield name, step.outcome or rendering.text[start:end].strip()
