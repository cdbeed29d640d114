"""Lays similar prompts side by side, and cuts them into what all share and what varies.

Hello Maya Okafor.     ->   "Hello ", ("Maya Okafor", "Maya Reyes"), "."
Hello Maya Reyes.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple, TypeGuard

from kitaru2tracegrad.phrases import shared_start
from kitaru2tracegrad.prompts.drafting.words import has_letters, is_short, tokens, words

# difflib is quadratic, so longer lines are compared at their two ends only.
MAX_TOKENS_COMPARED = 200
# How many of a passage's words are tried as the label of a line.
MAX_LABELS_TRIED = 40
# A value between tags or quotes stays within its line, however many line breaks it has.
_LINE = re.compile(r'(?:<(\w+)>(?!\n)[^<]*+</\1>|(?<=[:=] )"[^"]*+"|.)*+\n')
_DELIMITER = re.compile(r'"|</?\w+>')
_ITEM_ID = re.compile(r"[^\d\n]{1,16}\d+")


class Varying(NamedTuple):
    """What each prompt has in one place: part of a line, or whole lines with their line ends."""

    texts: tuple[str, ...]
    whole_lines: bool = False
    has_listed_items: bool = False


Part = str | Varying
# The same passage of each prompt, as lines or as tokens.
Passages = Sequence[Sequence[str]]
# Where a line or token that all passages share is in each of them.
Position = tuple[int, ...]


def align(prompts: Sequence[str]) -> list[Part]:
    """Shared and varying parts. Each prompt gains a last line end."""
    passages = [[f"{line}\n" for line in prompt.split("\n")] for prompt in prompts]
    items = _listed_items(passages)
    positions = _lines_in_order(passages, _once_in_each(passages) - items - {"\n"})
    items |= _wandering(passages, positions)
    positions = [position for position in positions if passages[0][position[0]] not in items]
    parts: list[Part] = []
    for between, shared in _cut(passages, positions):
        parts += [*_align_lines(between, items), shared]
    return _whole_passages(joined(parts))


def joined(parts: Iterable[Part]) -> list[Part]:
    """The same, with no empty part and no two shared parts in a row."""
    result: list[Part] = []
    for is_shared, run in groupby(filter(None, parts), key=lambda part: isinstance(part, str)):
        pieces = list(run)
        result += ["".join(map(str, pieces))] if is_shared else pieces
    return result


def _whole_passages(parts: Iterable[Part]) -> list[Part]:
    """Prose that starts after a label, as in `Context: ...`, takes the lines that follow it."""
    result: list[Part] = []
    for part in parts:
        start, gap = result[-2:] if len(result) > 1 else ("", "")
        if isinstance(part, Varying) and _is_prose(start) and _goes_on(start, gap, part):
            texts = (f"{a}{gap}{b}"[:-1] for a, b in zip(start.texts, part.texts, strict=True))
            result[-2:] = [Varying(tuple(texts)), "\n"]
        else:
            result.append(part)
    return joined(result)


def _goes_on(start: Varying, gap: Part, rest: Varying) -> bool:
    """Past a blank line, only if what one prompt has first is what another has later."""
    if start.whole_lines or not rest.whole_lines:
        return False
    later = "".join(rest.texts)
    return gap == "\n" or (gap == "\n\n" and any(text and text in later for text in start.texts))


def _once_in_each(passages: Iterable[Sequence[str]]) -> set[str]:
    once = ({each for each, count in Counter(p).items() if count == 1} for p in passages)
    return set.intersection(*once)


def _lines_in_order(passages: Passages, wanted: set[str]) -> list[Position]:
    """As many of `wanted`, which each passage has once, as keep one order: a patience sort."""
    indexes = [{line: index for index, line in enumerate(lines)} for lines in passages]
    kept = [line for line in passages[0] if line in wanted]
    for index_of in indexes[1:]:
        ends: list[str] = []
        previous: dict[str, str | None] = {}
        for line in kept:
            length = bisect(ends, index_of[line], key=index_of.__getitem__)
            previous[line] = ends[length - 1] if length else None
            ends[length : length + 1] = [line]
        kept = ends[-1:]
        while kept and (earlier := previous[kept[-1]]):
            kept.append(earlier)
        kept.reverse()
    return [tuple(index_of[line] for index_of in indexes) for line in kept]


def _tokens_in_order(passages: Passages, wanted: set[str]) -> list[Position]:
    """The positions of those of `wanted` that all passages have in one order."""
    first = passages[0]
    positions: dict[int, Position] = {i: () for i, each in enumerate(first) if each in wanted}
    matcher = SequenceMatcher[str | None](None, [], [], autojunk=False)
    matcher.set_seq2([each if each in wanted else "" for each in first])
    for passage in passages:
        matcher.set_seq1([each if each in wanted else None for each in passage])
        found = {b + i: a + i for a, b, size in matcher.get_matching_blocks() for i in range(size)}
        positions = {i: (*position, found[i]) for i, position in positions.items() if i in found}
    return list(positions.values())


def _cut(passages: Passages, positions: Sequence[Position]) -> Iterator[tuple[Passages, str]]:
    """What lies before each position, with what is at it. The last has nothing at it."""
    ends = [(-1,) * len(passages), *positions, tuple(map(len, passages))]
    for starts, stops in pairwise(ends):
        between = [p[a + 1 : b] for p, a, b in zip(passages, starts, stops, strict=True)]
        yield between, "".join(passages[0][stops[0] : stops[0] + 1])


def _listed_items(passages: Passages) -> set[str]:
    """Lines such as `[KB-12] ...` whose ids differ between prompts, unlike `Step 1`, `Step 2`."""
    ids: dict[str, list[list[str]]] = {}
    lines: dict[str, set[str]] = {}
    for index, passage in enumerate(passages):
        for line in passage:
            if found := _ITEM_ID.match(line):
                kind = found[0].rstrip("0123456789")
                ids.setdefault(kind, [[] for _ in passages])[index].append(found[0])
                lines.setdefault(kind, set()).add(line)
    items = set()
    for kind, lists in ids.items():
        longest = max(lists, key=len)
        if len(set(longest)) > 1 and any(each != longest[: len(each)] for each in lists):
            items |= lines[kind]
    return items


def _wandering(passages: Passages, positions: Sequence[Position]) -> set[str]:
    """Lines that all prompts have by chance: an article that ranks now first, now second."""
    found: set[str] = set()
    run: list[str] = []
    before: Passages = []
    for after, shared in _cut(passages, positions):
        if len({tuple(lines) for lines in after}) > 1:
            sides = [
                (set(a) - set(b) - {"\n"}, set(b) - set(a) - {"\n"})
                for a, b in zip(before, after, strict=False)
            ]
            crossed = {x for a, _ in sides for x in a} & {x for _, b in sides for x in b}
            size = max((len("".join(lines)) for lines in (*before, *after)), default=0)
            if crossed and len("".join(run)) <= 2 * size:
                found.update(run)
            before, run = after, []
        run.append(shared)
    return found


def _align_lines(passages: Passages, items: set[str]) -> list[Part]:
    """Passages that share no whole line of their own, but may share `Customer: ...` lines."""
    head, middles, tail = _trim(passages)
    inner = {line for lines in middles for line in lines if line.strip()} | items
    kept_head = next((i for i, line in enumerate(head) if line in inner), len(head))
    kept_tail = next((i for i, line in enumerate(tail[::-1]) if line in inner), len(tail))
    head, tail = head[:kept_head], tail[len(tail) - kept_tail :]
    middles = [lines[len(head) : len(lines) - len(tail)] for lines in passages]
    if not any(middles):
        return [*head, *tail]
    middles = [[found[0] for found in _LINE.finditer("".join(lines))] for lines in middles]
    for position in _labelled_lines(middles, items):
        if parts := _align_line([lines[i] for lines, i in zip(middles, position, strict=True)]):
            (before, _), (after, _) = _cut(middles, [position])
            parts = [*_align_lines(before, items), *parts, *_align_lines(after, items)]
            return [*head, *parts, *tail]
    has_items = all(items.intersection(lines) for lines in middles if lines)
    return [*head, Varying(tuple(map("".join, middles)), True, has_items), *tail]


def _trim(passages: Passages) -> tuple[Sequence[str], Passages, Sequence[str]]:
    start = shared_start(passages) if len(passages) > 1 else len(passages[0])
    end = shared_start([each[start:][::-1] for each in passages])
    first = passages[0]
    return (
        first[:start],
        [each[start : len(each) - end] for each in passages],
        first[len(first) - end :],
    )


def _labelled_lines(passages: Passages, items: set[str]) -> list[Position]:
    """Lines that hold a word which no other line of their passage has, the middle ones first."""
    if all(len(lines) == 1 for lines in passages):
        return [] if any(lines[0] in items for lines in passages) else [(0,) * len(passages)]
    shared: dict[str, Position] | None = None
    for lines in passages:
        line_of: dict[str, int | None] = {}
        for index, line in enumerate(lines):
            for word in dict.fromkeys(words(line[:300])):
                line_of[word] = None if word in line_of or line in items else index
        known = dict.fromkeys(line_of, ()) if shared is None else shared
        shared = {w: (*p, i) for w, p in known.items() if (i := line_of.get(w)) is not None}
        if not shared:
            return []
    positions = [position for word, position in (shared or {}).items() if has_letters(word)]
    middle = len(passages[0]) // 2
    return sorted(set(positions), key=lambda p: (abs(p[0] - middle), p))[:MAX_LABELS_TRIED]


def _align_line(lines: Sequence[str]) -> list[Part] | None:
    """One line of each prompt, if they are a label or a sentence with values in it."""
    distinct = list(dict.fromkeys(lines))
    head, middles, tail = _trim([tokens(line) for line in distinct])
    if any("\n" in middle for middle in middles):
        return _enclosed(lines, "".join(head), "".join(tail))
    parts: list[Part] = list(head)
    is_small = max(map(len, middles)) <= MAX_TOKENS_COMPARED
    shared = set.intersection(*map(set, middles)) if is_small else set()
    for between, token in _cut(middles, _tokens_in_order(middles, shared)):
        text_of = dict(zip(distinct, map("".join, between), strict=True))
        parts += [Varying(tuple(map(text_of.__getitem__, lines))) if any(between) else "", token]
    parts = _whole_values(joined([*parts, *tail]))
    fixed = "".join(part for part in parts if isinstance(part, str))
    texts = [text for part in parts if isinstance(part, Varying) for text in part.texts]
    is_labelled = isinstance(parts[0], str) and sum(map(str.isalpha, parts[0])) > 1
    is_sentence = all(map(is_short, texts)) and sum(map(str.isalpha, fixed)) > 5
    return parts if is_labelled or is_sentence else None


def _enclosed(lines: Sequence[str], head: str, tail: str) -> list[Part] | None:
    opened, closed = list(_DELIMITER.finditer(head)), _DELIMITER.search(tail)
    if not opened or not closed:
        return None
    head, tail = head[: opened[-1].end()], tail[closed.start() :]
    return [head, Varying(tuple(line[len(head) : -len(tail)] for line in lines)), tail]


def _whole_values(parts: list[Part]) -> list[Part]:
    """Give a value what all have of it by chance: a first name, or `the` in free text."""
    for index, part in enumerate(parts):
        if isinstance(part, str):
            before = parts[index - 1] if index else None
            after = parts[index + 1] if index + 1 < len(parts) else None
            start, end = _own_span(part, before, after)
            parts[index] = part[start:end]
            if isinstance(before, Varying):
                parts[index - 1] = Varying(tuple(text + part[:start] for text in before.texts))
            if isinstance(after, Varying):
                parts[index + 1] = Varying(tuple(part[end:] + text for text in after.texts))
    result: list[Part] = []
    for part in joined(parts):
        if isinstance(part, Varying) and result and isinstance(last := result[-1], Varying):
            result[-1] = Varying(tuple(a + b for a, b in zip(last.texts, part.texts, strict=True)))
        elif part == ".\n" and result and _is_prose(last := result[-1]):
            result[-1:] = [Varying(tuple(f"{text}." for text in last.texts)), "\n"]
        else:
            result.append(part)
    return result


def _is_prose(part: Part) -> TypeGuard[Varying]:
    return isinstance(part, Varying) and not all(map(is_short, part.texts))


def _own_span(text: str, before: Part | None, after: Part | None) -> tuple[int, int]:
    """The start and end of what is left of shared text once its neighbours have their share."""
    if isinstance(before, Varying) and isinstance(after, Varying):
        is_prose = _is_prose(before) or _is_prose(after)
        if text.isspace() or (is_prose and len(words(text)) < 3 and not set(text) & set(':=<"|')):
            return len(text), len(text)
    pieces = tokens(text)
    start, end = 0, len(pieces)
    if _is_named(before):
        while start + 1 < end and pieces[start] == " " and _is_name(pieces[start + 1]):
            start += 2
    if _is_named(after):
        while end - 1 > start and pieces[end - 1] == " " and _is_name(pieces[end - 2]):
            lead = "".join(pieces[: end - 2]).rstrip(" -*#")
            if (before is None and not lead) or lead.endswith((".", "!", "?")):
                break  # A sentence starts with a capital anyway.
            end -= 2
    return len("".join(pieces[:start])), len("".join(pieces[:end]))


def _is_named(part: Part | None) -> bool:
    return isinstance(part, Varying) and all(_is_name(text) for text in part.texts if text)


def _is_name(text: str) -> bool:
    return text[0].isupper() or text[0].isdigit()
