"""A template as a graph of what may follow what.

Each piece of fixed text and each placeholder is a step. A rendering is a path from the start to
the end: an `if` is a fork, and a `for` is a way back. Conditions are never evaluated, so any branch
may be taken, and a loop may run any number of times.

Whitespace beside a placeholder or a tag is no part of a step. It lies on the edge between two
steps, as a minimum that the prompt may exceed. That is why one graph fits every setting of
`trim_blocks` and `lstrip_blocks`.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from kitaru2tracegrad.prompts.tokens import Token, expression_of, name_of

# The end of a value is searched for by this much of the text that follows it.
STOP_CHARACTERS = 24
_QUOTES = "\"'`“”„‘’«»「」"
_OPENING = re.compile(rf"(?:>|\[\w+\]|<<<|[{_QUOTES}])\s*\Z")
_CLOSING = re.compile(rf"\s*(?:<[/|\w]|\[/|>>>|[{_QUOTES}])")
_NEARBY = 200
_LINKS = ("tag", "space")


class Space(IntEnum):
    """The least whitespace that a prompt has between two steps."""

    NONE, BLANK, LINE_BREAK, EMPTY_LINE = range(4)

    @classmethod
    def of(cls, whitespace: str) -> "Space":
        return cls(bool(whitespace) + min(whitespace.count("\n"), 2))

    @property
    def pattern(self) -> str:
        return ("", r"\s", r"\n", r"\n[^\S\n]*+\n")[self]


@dataclass(eq=False, slots=True)
class Step:
    """A node of the graph. A `tag` or a `space` only links others, and no edge leads to one.

    `text` is the fixed text, a placeholder's name, or the condition of a branch, whose `outcome`
    is reported when a path enters it. `loop` is the step that starts each round of the innermost
    loop. Placeholders that must hold one value have the same `expression`.
    """

    kind: Literal["text", "value", "end", "tag", "space"]
    text: str = ""
    line: int = 0
    space: Space = Space.NONE
    outcome: str = ""
    loop: "Step | None" = None
    expression: str = ""
    spans_lines: bool = False
    index: int = 0
    next: list["Step"] = field(default_factory=list)
    edges: list["Edge"] = field(default_factory=list)
    # Where a value may end, as searches to try in turn.
    stops: list[re.Pattern[str]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Edge:
    """The way to a next step. `fixed` is that step's text, or empty if it is no fixed text.

    `marks` are the branches and rounds that are entered on the way.
    """

    target: Step
    fixed: str
    space: Space
    whitespace: re.Pattern[str]
    marks: tuple[Step, ...]


@dataclass
class _Block:
    """An open `if` or `for`. `other` is the path on which its last condition failed."""

    taken: Step
    other: Step
    end: Step
    steps_before: int


def graph_of(tokens: Iterable[Token], *, has_logic: bool) -> list[Step]:
    """The steps in the order of the template. The first is the start, and the last the end."""
    steps = _Linker().steps_of(tokens)
    uses = Counter(step.expression for step in steps)
    before = ""
    for step in steps:
        step.edges = sorted(_edges(step), key=lambda edge: -len(edge.fixed))
        if step.kind == "text":
            before = step.text
        elif step.kind == "value":
            step.stops = _stops(step)
            step.spans_lines = any(_ends_block(before, step, edge) for edge in step.edges)
            # A `set` or a loop can change a variable between two uses.
            if has_logic or uses[step.expression] == 1:
                step.expression = ""
    return steps


def is_enclosed(before: str, after: str) -> bool:
    """Whether what lies between two texts stands between tags or quotes."""
    return bool(_CLOSING.match(after) and _OPENING.search(before[-_NEARBY:]))


class _Linker:
    """Chains tokens in the order of the template, with a fork for each block."""

    def __init__(self) -> None:
        self._last = Step("text")
        self._steps = [self._last]
        self._blocks: list[_Block] = []
        self._loop: Step | None = None

    def steps_of(self, tokens: Iterable[Token]) -> list[Step]:
        captures = 0
        for token in tokens:
            # The body of `{% set name %}` is written only later, as a value.
            if captures := captures + (token.kind == "capture") - (token.kind == "endset"):
                continue
            if token.kind == "text":
                self._add_text(token)
            elif token.kind == "value":
                expression = expression_of(token.source).replace(" ", "")
                self._add(Step("value", name_of(token.source), token.line, expression=expression))
            elif token.kind in ("if", "for"):
                self._blocks.append(_Block(*self._fork(token), Step("tag"), len(self._steps)))
            elif token.kind in ("elif", "else", "endif", "endfor"):
                self._end_branch(token, self._blocks[-1])
            else:
                self._add(Step("tag"))
        self._add(Step("end", line=sys.maxsize))
        return self._steps

    def _add(self, step: Step) -> None:
        step.loop, step.index = self._loop, len(self._steps)
        self._last.next.append(step)
        self._last = step
        if step.kind not in _LINKS:
            self._steps.append(step)

    def _add_text(self, token: Token) -> None:
        leading, text, trailing = token.source, token.source.strip(), ""
        if text:
            leading, _, trailing = token.source.partition(text)
        self._add(Step("space", space=Space.of(leading)))
        if text:
            self._add(Step("text", text, token.line + leading.count("\n")))
            self._add(Step("space", space=Space.of(trailing)))

    def _fork(self, token: Token) -> tuple[Step, Step]:
        tag = " ".join(token.source[2:-2].strip("-+").split())[:80]
        other = Step("tag", tag, outcome="not taken", loop=self._loop)
        taken = Step("tag", tag, outcome="" if token.kind == "for" else "taken")
        self._last.next.append(other)
        if token.kind == "for":
            self._loop = taken
        self._add(taken)
        return taken, other

    def _end_branch(self, token: Token, block: _Block) -> None:
        self._last.next.append(block.end)
        if self._loop is block.taken:
            self._last.next.append(block.taken)
            self._loop = block.other.loop
        self._last = block.other
        if token.kind == "elif":
            block.taken, block.other = self._fork(token)
        elif token.kind == "else":
            block.other.outcome = "else taken"
            block.other = Step("tag")  # Nothing leads here: one of the branches is taken.
        else:
            self._last.next.append(block.end)
            self._last = self._blocks.pop().end
            if len(self._steps) == block.steps_before:
                # A block that writes nothing leaves no sign of which way it went.
                block.taken.outcome = block.other.outcome = ""


def _edges(step: Step) -> Iterator[Edge]:
    """Follows the links after a step to each step that can come next.

    Of two ways to one step, the one that skips a branch is found first, and so is reported.
    """
    seen = set()
    ways: list[tuple[Step, Space, bool, tuple[Step, ...]]]
    ways = [(each, Space.NONE, False, ()) for each in reversed(step.next)]
    while ways:
        target, space, past_tag, marks = ways.pop()
        if (target, space := max(space, target.space)) in seen:
            continue
        seen.add((target, space))
        if target.kind in _LINKS:
            past_tag |= target.kind == "tag"
            marks += (target,) if target.text else ()
            ways += [(each, space, past_tag, marks) for each in reversed(target.next)]
        else:
            if step.index == 0 or target.kind == "end":  # A prompt is stripped.
                space = Space.NONE
            fixed = target.text if target.kind == "text" else ""
            yield Edge(target, fixed, space, _whitespace(target, space, past_tag), marks)


def _whitespace(target: Step, space: Space, past_tag: bool) -> re.Pattern[str]:
    """Matches the whitespace before a step.

    Before a value that is only the least, since what follows may lie after an empty value.
    """
    least = (r"[^\S\n]*+" if space >= Space.LINE_BREAK else "") + space.pattern
    takes_all = target.kind != "value" or (past_tag and space >= Space.LINE_BREAK)
    return re.compile(least + r"\s*+" * takes_all)


def _stops(step: Step) -> list[re.Pattern[str]]:
    """Searches for the places where a value can end. The nearest is tried first.

    Two kinds of edge fit almost anywhere, so they are a last resort. One leaps over optional text
    to a value, from `a` to `b` in `{{ a }}{% if x %}Rule{% endif %}{{ b }}`. The other starts a
    round with no separator, as in `{% for a in b %}{{ a }}{% endfor %}`.
    """
    first_text = min((e.target.index for e in step.edges if e.fixed), default=None)
    usual: list[str] = []
    last_resort: list[str] = []
    for edge in step.edges:
        target, fixed, space = edge.target, edge.fixed, edge.space
        leaps = first_text is not None and first_text < target.index and not target.loop
        repeats = target.index <= step.index and not space
        # `Search` adds two line breaks to the end of a prompt.
        follows = r"\n\n\Z" if target.kind == "end" else re.escape(fixed[:STOP_CHARACTERS])
        start = space.pattern + r"\s{0,200}+" if space and fixed else space.pattern
        search = last_resort if target.kind == "value" and (leaps or repeats) else usual
        search.append(start + follows)
    return [re.compile("|".join(dict.fromkeys(each))) for each in (usual, last_resort) if each]


def _ends_block(before: str, step: Step, edge: Edge) -> bool:
    """Whether a placeholder ends its line, or stands between tags or quotes."""
    ends_line = edge.target.line > step.line or edge.space >= Space.LINE_BREAK
    return ends_line or is_enclosed(before, edge.fixed)
