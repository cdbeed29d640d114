"""Finds a path through a template's graph that spells a prompt.

The search is depth first. Where several steps fit, it tries the longest fixed text first, and a
value ends at the nearest place that lets the rest fit. Each step is tried once at each position,
and the search gives up after an effort in proportion to the prompt's length, which no real prompt
comes near. So its time is linear, even on a prompt that is built to be slow.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kitaru2tracegrad.prompts.graph import STOP_CHARACTERS, Edge, Step

# Effort is counted in edges tried. To read this many characters costs as much as one.
BASE_EFFORT = 20_000
CHARACTERS_PER_EDGE = 128
_NO_SPACE = re.compile(r"\S")
_REST_OF_LINE = re.compile(r"\s*+[^\n]*+\s*+")

# The values so far of the placeholders that are used twice.
Known = tuple[tuple[str, str], ...]
# Where a step ends, the edge that leaves it, and where the next step starts.
Move = tuple[int, Edge, int, Known]


class Miss(NamedTuple):
    """Where a prompt leaves a template, as a line of each."""

    template_line: int
    prompt_line: int


class Search:
    def __init__(self, steps: Sequence[Step], prompt: str) -> None:
        self._start = steps[0]
        # A prompt is stripped, which takes the line breaks before an empty last value.
        self.text = prompt + "\n\n"
        self._effort = BASE_EFFORT + len(prompt)
        self._tried: dict[tuple[Step, int, Known], None] = {}
        self._stops_tried: set[tuple[object, ...]] = set()

    def path(self) -> list[Move] | None:
        """The moves from the start to the end, or None if the prompt is no rendering."""
        path: list[Move] = []
        choices = [self._moves(self._start, 0, ())]
        while choices and self._effort > 0:
            if (move := next(choices[-1], None)) is None:
                del choices[-1], path[-1:]
                continue
            _, (step, _, _, _), start, known = move
            if (state := (step, start, known)) not in self._tried:
                self._tried[state] = None
                path.append(move)
                if step.kind == "end":
                    return path
                choices.append(self._moves(step, start, known))
        return None

    def miss(self) -> Miss:
        """After a search that failed: the first fixed text that the prompt does not have."""
        reached = [(self._start, 0, ()), *self._tried]
        step, start, _ = max(reached, key=lambda state: state[0].index)
        if step.kind == "text":
            start += len(step.text)
        line, position, most = step.line, start, -1
        if step.kind == "text":
            line += step.text.count("\n")
        for target in (edge.target for edge in step.edges if edge.target.kind == "text"):
            length, found = self._longest_start(target.text, start, step.kind == "value")
            if most < length < len(target.text):
                most, position = length, found + length
                line = target.line + target.text.count("\n", 0, length)
        if most <= 0:
            position = self._past_space(position)
        return Miss(line, 1 + self.text.count("\n", 0, min(position, len(self.text) - 2)))

    def _longest_start(self, fixed: str, start: int, anywhere: bool) -> tuple[int, int]:
        """How much of a fixed text the prompt has, at `start` or anywhere after it, and where."""
        start = self._past_space(start)

        def find(length: int) -> int:
            return self.text.find(fixed[:length], start, None if anywhere else start + length)

        length = bisect_left(range(len(fixed) + 1), True, key=lambda n: find(n) < 0) - 1
        return length, find(length)

    def _moves(self, step: Step, start: int, known: Known) -> Iterator[Move]:
        if step.kind == "value":
            return self._moves_after_value(step, start, known)
        return self._moves_from(step, start + len(step.text), known)

    def _moves_from(self, step: Step, end: int, known: Known) -> Iterator[Move]:
        self._effort -= len(step.edges)
        for edge in step.edges:
            if gap := edge.whitespace.match(self.text, end):
                self._effort -= ((start := gap.end()) - end) // CHARACTERS_PER_EDGE
                if self._starts_at(edge.target, start):
                    yield end, edge, start, known

    def _moves_after_value(self, step: Step, start: int, known: Known) -> Iterator[Move]:
        for end in self._ends(step, start, known):
            if (now_known := self._with_value(step, start, end, known)) is not None:
                yield from self._moves_from(step, end, now_known)
        # An empty value has no whitespace of its own on both sides, so none is asked for.
        if (now_known := self._with_value(step, start, start, known)) is not None:
            after = self._past_space(start)
            self._effort -= len(step.edges)
            for edge in step.edges:
                if self._starts_at(edge.target, after):
                    yield start, edge, after, now_known

    def _ends(self, step: Step, start: int, known: Known) -> Iterator[int]:
        """The places where a value may end, but for those that an earlier visit has offered."""
        limit = reach = len(self.text)
        if not step.spans_lines and (line := _REST_OF_LINE.match(self.text, start)):
            limit, reach = line.end(), line.end() + STOP_CHARACTERS
            self._effort -= (limit - start) // CHARACTERS_PER_EDGE
        for stop in step.stops:
            position = start
            while position <= limit and self._effort > 0:
                found = stop.search(self.text, position, reach)
                end = found.start() if found else reach
                self._effort -= 1 + (end - position) // CHARACTERS_PER_EDGE
                state = (step, stop, end, limit, known, step.expression and start)
                if not found or end > limit or state in self._stops_tried:
                    break
                self._stops_tried.add(state)
                yield end
                position = end + 1

    def _with_value(self, step: Step, start: int, end: int, known: Known) -> Known | None:
        """Adds the value of a placeholder that is used twice, or gives None if it had another."""
        if not step.expression:
            return known
        self._effort -= (end - start) // CHARACTERS_PER_EDGE
        values, value = dict(known), self.text[start:end].strip()
        return tuple(values.items()) if values.setdefault(step.expression, value) == value else None

    def _starts_at(self, step: Step, position: int) -> bool:
        if step.kind == "text":
            return self.text.startswith(step.text, position)
        return step.kind == "value" or position == len(self.text)

    def _past_space(self, position: int) -> int:
        found = _NO_SPACE.search(self.text, position)
        end = found.start() if found else len(self.text)
        self._effort -= (end - position) // CHARACTERS_PER_EDGE
        return end
