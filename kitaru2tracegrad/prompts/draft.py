"""Drafts the template behind prompts that vary per request.

The draft is the text that the newest dozen distinct prompts share, with a placeholder for the
rest. So it is today's version of the prompt, and not last week's.

That dozen could all be one customer's, told apart only by a clock. So older prompts are read too.
Where they have several other texts, or another date, the place holds a value. If the dozen agree on
words in such a place, they were too alike, and the newest prompt that differs there joins them.

Where the older prompts all have one other text, the prompt was edited, and the draft keeps the new
text. One customer's note can look just like that, which is why `Compared` has a warning.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise
from typing import NamedTuple

from kitaru2tracegrad.prompts.changes import WORD, Change, changes
from kitaru2tracegrad.prompts.graph import is_enclosed
from kitaru2tracegrad.prompts.template import has_enough_letters
from kitaru2tracegrad.user_files import plain

NEWEST = 12
OLDER = 24
TRACES_READ = 100
# `Customer: `, `id=`, `<context>` and the line `## Sources` name the value that follows.
_LABEL = re.compile(r"(?:([^\W\d]\w*)(?:\W{0,2}[:=：]|>)|#+ .*?([^\W\d]\w*)\n)\W*\Z")
_DATE = re.compile(r"\d+[-./]\d+[-./]\d+")
# Words, as against numbers and times: the `T` of `2027-01-02T10:00` is none.
_LETTERS = re.compile(r"[^\W\d]{2,}")

Pairs = set[tuple[str, str]]


@dataclass
class _Place:
    """A span of the newest prompt, and the changes that other prompts make within it."""

    start: int
    end: int
    changes: set[Change]


class Compared(NamedTuple):
    """The prompts for a draft. `may_be_one_customers` if nothing shows that they are several's."""

    newest: list[str]
    older: list[str]
    may_be_one_customers: bool


def prompts_to_compare(hashes: Sequence[str], text_of: Callable[[str], str]) -> Compared:
    """The newest distinct prompts that resemble each other, and some older ones like them.

    `hashes` has the prompt of each trace, newest first. The core is the phrases that most of the
    newest traces have, and most of all traces too, which rules out one customer's memory. Prompts
    resemble each other if they have most of the core. After a rewrite, only the newest count.
    """
    distinct = list(dict.fromkeys(hashes))
    recent = _usual_pairs(map(text_of, hashes[:NEWEST]), share=1 / 2)
    core = recent & _usual_pairs(map(text_of, _sample(hashes, TRACES_READ)), share=2 / 3)
    if is_new := not has_enough_letters(first for first, _ in core):
        core = recent

    def alike(candidates: Iterable[str]) -> Iterable[str]:
        texts = (f"\n{plain(text_of(each))}\n" for each in candidates)
        return (text for text in texts if 2 * len(core & _pairs(text)) > len(core))

    # Prompts that differ only in digits are one kind, so a customer with few sessions is read too.
    kinds = list({hash(re.sub(r"\d+", "", text_of(each))): each for each in distinct}.values())
    read = {*_sample(distinct, OLDER), *_sample(kinds, OLDER)}
    newest, older = list(islice(alike(distinct), NEWEST)), alike(h for h in distinct if h in read)
    # One customer's prompts can have two wordings, as when a clock passes noon or midnight.
    wordings = {tuple(_LETTERS.findall(text)) for text in newest}
    return Compared(newest, list(older), is_new or len(wordings) < 3)


def draft(newest: Sequence[str], older: Sequence[str]) -> str:
    """The text of a template for the prompts that `prompts_to_compare` gives."""
    # `varying` has the changes that become placeholders, and `theirs` those of each older prompt.
    base = newest[0]
    varying = {change for text in newest[1:] for change in changes(base, text)}
    theirs = [set(changes(base, text)) for text in older]
    for place in _places(varying.union(*theirs)):
        shared = base[place.start : place.end]
        if (len(place.changes) > 1 or _DATE.fullmatch(shared)) and not place.changes & varying:
            # Only older prompts show that this is a value, so the newest may be one customer's.
            # The next prompt that differs here joins them, which removes that customer's notes.
            if _LETTERS.search(shared):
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
