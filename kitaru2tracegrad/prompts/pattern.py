"""Fixed texts with gaps between them, and the search for them in a prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# A search may read this many characters, and as many again for each one of the prompt. No real
# prompt comes near that, and it keeps the time linear on those that are built to be slow.
BASE_EFFORT = 2_000_000
EFFORT_PER_CHARACTER = 64
EFFORT_PER_STEP = 256


@dataclass(frozen=True, slots=True)
class Gap:
    """Gaps of one `expression` hold one value: `name` and `name|upper` are two expressions."""

    name: str
    expression: str
    spans_lines: bool


@dataclass(frozen=True)
class Pattern:
    """`fixed[i]` comes before `gaps[i]`, and one more fixed text ends it. Any may be empty."""

    fixed: tuple[str, ...]
    gaps: tuple[Gap, ...]

    def values(self, prompt: str) -> list[str] | None:
        """What each gap holds. Where that is ambiguous, the earlier gaps hold less."""
        for lead, trail in self._margins():
            search = _Search(self.gaps, lead + prompt + trail)
            starts = search.earliest(self.fixed, to_the_end=True)
            if starts and self.contradiction(search.between(self.fixed, starts)):
                starts = search.consistent(self.fixed, starts)
            if starts:
                spans = _spans(self.fixed, starts)
                return [prompt[max(a - len(lead), 0) : max(b - len(lead), 0)] for a, b in spans]
        return None

    def contradiction(self, values: Sequence[str]) -> Gap | None:
        """The first gap whose expression had another value before."""
        known: dict[str, str] = {}
        for gap, value in zip(self.gaps, values, strict=True):
            if known.setdefault(gap.expression, value.strip()) != value.strip():
                return gap
        return None

    def loose_values(self, prompt: str) -> list[str] | None:
        """The values, if an expression may have several."""
        search = _Search(self.gaps, prompt)
        starts = search.earliest(self.fixed, to_the_end=True)
        return search.between(self.fixed, starts) if starts else None

    def characters_found(self, prompt: str) -> int:
        """How much of the fixed text, from its start, the prompt has in the right places."""
        low, high = 0, sum(map(len, self.fixed))
        padded = [lead + prompt + trail for lead, trail in self._margins()]
        while low < high:
            middle = (low + high + 1) // 2
            start = self.start(middle)
            if any(_Search(self.gaps, each).earliest(start, to_the_end=False) for each in padded):
                low = middle
            else:
                high = middle - 1
        return low

    def start(self, characters: int) -> list[str]:
        """The fixed texts, up to so many characters in all."""
        pieces = []
        for piece in self.fixed:
            pieces.append(piece[:characters])
            if (characters := characters - len(piece)) <= 0:
                break
        return pieces

    def _margins(self) -> Iterator[tuple[str, str]]:
        """Stripping `Notes:\\n{notes}` with no notes takes fixed whitespace, so try it put back."""
        yield "", ""
        whole = "".join(self.fixed)
        lead, trail = whole[: len(whole) - len(whole.lstrip())], whole[len(whole.rstrip()) :]
        yield from list(dict.fromkeys([("", ""), ("", trail), (lead, ""), (lead, trail)]))[1:]


def _spans(fixed: Sequence[str], starts: Sequence[int]) -> list[tuple[int, int]]:
    return [(starts[i] + len(fixed[i]), starts[i + 1]) for i in range(len(fixed) - 1)]


class _Search:
    def __init__(self, gaps: Sequence[Gap], text: str) -> None:
        self._gaps = gaps
        self._text = text
        self._effort = BASE_EFFORT + EFFORT_PER_CHARACTER * len(text)

    def between(self, fixed: Sequence[str], starts: Sequence[int]) -> list[str]:
        return [self._text[start:end] for start, end in _spans(fixed, starts)]

    def earliest(self, fixed: Sequence[str], *, to_the_end: bool) -> list[int] | None:
        """Where each fixed text starts at the earliest. No start ever moves back."""
        text = self._text
        if not text.startswith(fixed[0]) or (to_the_end and not text.endswith(fixed[-1])):
            return None
        starts = [0] * len(fixed)
        starts[-1] = len(text) - len(fixed[-1]) if to_the_end else 0
        if len(fixed) == 1:
            return None if starts[0] else starts
        index = 1
        while 0 < index < len(fixed) and self._effort > 0:
            after = starts[index - 1] + len(fixed[index - 1])
            found = starts[index] = text.find(fixed[index], max(starts[index], after))
            if found < 0:
                return None
            newline = -1 if self._gaps[index - 1].spans_lines else text.rfind("\n", after, found)
            self._effort -= EFFORT_PER_STEP // 4 + len(fixed[index])
            if newline < 0:
                index += 1
            else:  # The text before this gap must end on the gap's line.
                index -= 1
                starts[index] = newline + 1 - len(fixed[index])
        return starts if index == len(fixed) else None

    def consistent(self, fixed: Sequence[str], earliest: Sequence[int]) -> list[int] | None:
        """Later starts that give each expression one value: `{a} {b}: {a}` on `x y z: x y`."""
        last_use = {gap.expression: index for index, gap in enumerate(self._gaps)}
        starts = [0] * len(fixed)
        tried = set()
        stack: list[tuple[int, int, dict[str, str]]] = [(0, earliest[1], {})]
        while stack and self._effort > 0:
            index, lowest, known = stack.pop()
            gap, after = self._gaps[index], starts[index] + len(fixed[index])
            lowest = max(lowest, after)
            found = self._text.find(fixed[index + 1], lowest)
            value = self._text[after:found] if found >= 0 else ""
            self._effort -= EFFORT_PER_STEP + (
                len(value) if found >= 0 else len(self._text) - after
            )
            if found < 0 or ("\n" in value and not gap.spans_lines):
                continue
            value = value.strip()
            if len(value) <= len(known.get(gap.expression, value)):
                stack.append((index, found + 1, known))
            if known.get(gap.expression, value) != value:
                continue
            starts[index + 1] = found
            if index + 1 == len(self._gaps):
                return starts
            needed = (known | {gap.expression: value}).items()
            known = {expression: v for expression, v in needed if last_use[expression] > index}
            if (state := (index, found, *known.values())) not in tried:
                tried.add(state)
                stack.append((index + 1, earliest[index + 2], known))
        return None
