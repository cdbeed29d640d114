"""Finds a path through a template's graph that spells a prompt.

The search is depth first. Where several steps fit, it tries the longest fixed text first, and a
value ends at the nearest place that lets the rest fit. Each step is tried once at each position,
and the search gives up after an effort in proportion to the prompt's length. So its time is
linear, even on a prompt that is built to be slow.

A placeholder that is used twice must have one value. To find that value can take more than linear
time, so a search that runs out of effort is made once more without this rule.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kitaru2tracegrad.prompts.graph import STOP_CHARACTERS, Edge, Space, Step

# Effort is counted in edges tried. To read this many characters costs as much as one.
BASE_EFFORT = 20_000
CHARACTERS_PER_EDGE = 128
_SPACE = re.compile(r"\s*+")
_REST_OF_LINE = re.compile(r"\s*+([^\n]*+)\s*+")

# The values so far of the placeholders that are used twice.
Known = tuple[tuple[str, str], ...]
Route = list[tuple[Edge, int, int]]
# A step that is still to be tried: its place in the path, the edge to it, its start, the values
# known, and, when the search comes back to a value, the ends of it that are left to try.
_Choice = tuple[int, Edge, int, Known, Iterator[int] | None]


class Miss(NamedTuple):
    """Where a prompt leaves a template, as a line of each."""

    template_line: int
    prompt_line: int


class Search:
    """One search, for one prompt. After `path` has failed, `miss` says where."""

    def __init__(self, steps: Sequence[Step], prompt: str, *, one_value: bool = True) -> None:
        self._steps, self._one_value = steps, one_value
        # Two line breaks are added, for those that stripping took from before an empty last value.
        self.text = prompt + "\n\n"
        self._effort = BASE_EFFORT + len(prompt)
        self._tried: dict[tuple[Step, int, Known], None] = {}
        self._line, self._next_line = range(0), 0
        self._ends_tried: set[tuple[object, ...]] = set()

    def path(self) -> Route | None:
        """Each step as the edge to it, its start and its end, or None if there is no path."""
        text, tried = self.text, self._tried
        path: Route = []
        first = Edge(self._steps[0], "", Space.NONE, _SPACE, ())
        choices: list[_Choice] = [(0, first, 0, (), None)]
        while choices and self._effort > 0:
            depth, edge, start, known, ends = choices.pop()
            step = edge.target
            if ends is None:
                if (state := (step, start, known)) in tried:
                    continue
                tried[state] = None
            if step.stops:
                ends = ends or self._ends(step, start, known)
                if (end := next(ends, None)) is None:
                    continue
                choices.append((depth, edge, start, known, ends))
                is_bound = step.expression and self._one_value
                if is_bound and not (known := self._with_value(step, start, end, known)):
                    continue
            else:
                end = start + len(edge.fixed)
            path[depth:] = [(edge, start, end)]
            if step.kind == "end" and end == len(text):
                return path
            for edge in reversed(step.edges):
                # An empty value shares the whitespace before it, so none is asked for after it.
                space = edge.whitespace.match(text, end)
                if not space and end == start:
                    space = _SPACE.match(text, end)
                after = space.end() if space else end
                self._effort -= 1 + (after - end) // CHARACTERS_PER_EDGE
                if space and text.startswith(edge.fixed, after):
                    choices.append((depth + 1, edge, after, known, None))
        if choices and self._one_value:
            return Search(self._steps, text[:-2], one_value=False).path()
        return None

    def miss(self) -> Miss:
        """After a search that failed: the first fixed text that the prompt does not have."""
        reached = (state for state in self._tried if state[0].edges)
        step, start, _ = max(reached, key=lambda state: state[0].index)
        passed = step.text if step.kind == "text" else ""
        start = len(self.text) - len(self.text[start + len(passed) :].lstrip())
        line, position, most = step.line + passed.count("\n"), start, -1
        for target in (edge.target for edge in step.edges if edge.target.kind == "text"):
            length, found = self._longest_start(target.text, start, step.kind == "value")
            if most < length < len(target.text):
                most, position = length, found + length
                line = target.line + target.text.count("\n", 0, length)
        return Miss(line, 1 + self.text.count("\n", 0, min(position, len(self.text) - 2)))

    def _longest_start(self, fixed: str, start: int, anywhere: bool) -> tuple[int, int]:
        """How much of a fixed text the prompt has, at `start` or anywhere after it, and where."""

        def find(length: int) -> int:
            return self.text.find(fixed[:length], start, None if anywhere else start + length)

        length = bisect_left(range(len(fixed) + 1), True, key=lambda n: find(n) < 0) - 1
        return length, find(length)

    def _ends(self, step: Step, start: int, known: Known) -> Iterator[int]:
        """The places where a value may end, but for those that an earlier visit has offered.

        The last is its start, since an empty value may have no whitespace after it to be found by.
        """
        text, tried = self.text, self._ends_tried
        limit = len(text)
        if not step.spans_lines:
            # A loop can put thousands of values on one line, so its end is looked for only once.
            if start not in self._line and (line := _REST_OF_LINE.match(text, start)):
                self._line, self._next_line = range(start, line.end(1)), line.end()
                self._effort -= (line.end() - start) // CHARACTERS_PER_EDGE
            limit = self._next_line
        for number, stop in enumerate(step.stops):
            position = start
            while position <= limit and self._effort > 0:
                found = stop.search(text, position, limit + STOP_CHARACTERS)
                end = found.start() if found else limit + 1
                self._effort -= (end - position) // CHARACTERS_PER_EDGE
                # What follows depends on where a value started only if it is used again.
                state = (
                    step,
                    number,
                    end,
                    limit,
                    known,
                    self._one_value and step.expression and start,
                )
                if end > limit or state in tried:
                    break
                tried.add(state)
                yield end
                position = end + 1
        yield start

    def _with_value(self, step: Step, start: int, end: int, known: Known) -> Known:
        """Adds the value of a placeholder that is used twice. It gives none if the two differ."""
        self._effort -= 1 + (end - start) // CHARACTERS_PER_EDGE
        values, value = dict(known), self.text[start:end].strip()
        return tuple(values.items()) if values.setdefault(step.expression, value) == value else ()
