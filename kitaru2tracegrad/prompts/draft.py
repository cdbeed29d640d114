"""Drafts the template behind prompts that vary per request.

The draft is the text that the newest dozen distinct prompts share, with a placeholder for the
rest. So it is today's version of the prompt, and not last week's.

That dozen could all be one customer's, told apart only by a clock. So older prompts are read too.
Where they all have one other text, the prompt was edited, and the draft keeps the new text. Where
they have several, the place holds a value. If the dozen agree on words in such a place, they were
too alike, and the newest prompt that differs there joins them.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise

from kitaru2tracegrad.prompts.changes import WORD, Change, changes
from kitaru2tracegrad.prompts.graph import is_enclosed
from kitaru2tracegrad.prompts.template import has_enough_letters
from kitaru2tracegrad.user_files import plain

NEWEST = 12
OLDER = 24
TRACES_READ = 100
# `Customer: `, `id=`, `<context>` and the line `## Sources` name the value that follows.
_LABEL = re.compile(r"(?:([^\W\d]\w*)(?:\W{0,2}[:=：]|>)|#+ .*?([^\W\d]\w*)\n)\W*\Z")

Pairs = set[tuple[str, str]]


@dataclass
class _Place:
    """A span of the newest prompt, and the changes that other prompts make within it."""

    start: int
    end: int
    changes: set[Change]


def prompts_to_compare(
    hashes: Sequence[str], text_of: Callable[[str], str]
) -> tuple[list[str], list[str]]:
    """The newest distinct prompts that resemble each other, and some older ones like them.

    `hashes` has the prompt of each trace, newest first. Prompts resemble each other if they have
    most of the phrases that are usual, both of late and in all traces. Those that are usual in all
    traces are no one customer's, so a long memory does not set a customer's prompts apart.
    """
    distinct = list(dict.fromkeys(hashes))
    recent = _usual_pairs(map(text_of, hashes[:NEWEST]), share=1 / 2)
    core = recent & _usual_pairs(map(text_of, _sample(hashes, TRACES_READ)), share=2 / 3)
    if not has_enough_letters(first for first, _ in core):
        core = recent

    def alike(candidates: Iterable[str]) -> Iterable[str]:
        texts = (f"\n{plain(text_of(each))}\n" for each in candidates)
        return (text for text in texts if 2 * len(core & _pairs(text)) > len(core))

    # Without its digits, a rare customer's prompt is as likely to be read as a frequent one's.
    kinds = list({hash(re.sub(r"\d+", "", text_of(each))): each for each in distinct}.values())
    read = {*_sample(distinct, OLDER), *_sample(kinds, OLDER)}
    return list(islice(alike(distinct), NEWEST)), list(alike(h for h in distinct if h in read))


def draft(newest: Sequence[str], older: Sequence[str]) -> str:
    """The text of a template for the prompts that `prompts_to_compare` gives."""
    base = newest[0]
    varying = {change for text in newest[1:] for change in changes(base, text)}
    theirs = [set(changes(base, text)) for text in older]
    for place in _places(varying.union(*theirs)):
        if len(place.changes) > 1 and not place.changes & varying:
            if any(map(str.isalpha, base[place.start : place.end])):
                varying |= next(each for each in theirs if each & place.changes)
            varying |= place.changes
    values = [place for place in _places(varying.union(*theirs)) if place.changes & varying]
    return _with_placeholders(base, values).strip()


def _pairs(text: str) -> Pairs:
    return set(pairwise(WORD.findall(text)))


def _usual_pairs(texts: Iterable[str], share: float) -> Pairs:
    """The pairs of neighbouring words that more than a share of the texts have."""
    found = [_pairs(text) for text in texts]
    counts = Counter(pair for pairs in found for pair in pairs)
    return {pair for pair, n in counts.items() if n > share * len(found)}


def _sample(hashes: Sequence[str], size: int) -> list[str]:
    """Up to `size` of them. The order of hashes is as good as random, and the same each time."""
    return sorted(hashes)[:: len(hashes) // size + 1]


def _places(found: Iterable[Change]) -> list[_Place]:
    """Groups the changes that overlap or touch."""
    places: list[_Place] = []
    for change in sorted(found):
        if not places or change.start > places[-1].end:
            places.append(_Place(change.start, change.end, set()))
        places[-1].end = max(places[-1].end, change.end)
        places[-1].changes.add(change)
    return places


def _with_placeholders(base: str, places: Sequence[_Place]) -> str:
    """Writes a placeholder for each place. Places with only spaces between them share one."""
    pieces: list[str] = []
    position, is_long = 0, False
    for place in places:
        between = base[position : place.start]
        if not pieces or between.strip(" \n" if is_long else " "):
            label = _LABEL.search(between[-80:])
            name = (label[1] or label[2]).lower() if label else "value"
            spellings = (f"{{{name}_{n}}}" if n > 1 else f"{{{name}}}" for n in count(1))
            pieces += [between, next(s for s in spellings if s not in base and s not in pieces)]
            is_long = False
        texts = (base[place.start : place.end], *(change.text for change in place.changes))
        is_long |= any("\n" in text for text in texts)
        position = max(position, place.end)
        if is_long:
            position = _end_of_long_value(base, position, pieces[-2])
    return "".join(pieces) + base[position:]


def _end_of_long_value(base: str, position: int, before: str) -> int:
    """A value of several lines matches only if it ends at a closing tag or quote, or a line end."""
    line_end = base.find("\n", position - 1)
    ends = (end for end in range(position, line_end) if is_enclosed(before, base[end : end + 4]))
    return next(ends, line_end)
