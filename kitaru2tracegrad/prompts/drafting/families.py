"""Sorts prompts into families: the renderings of one version of one template."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, permutations
from typing import NamedTuple

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.prompts import dialects
from kitaru2tracegrad.prompts.drafting.alignment import Part, Varying, align
from kitaru2tracegrad.prompts.drafting.places import Place, sharers
from kitaru2tracegrad.prompts.drafting.words import DATE, PERSON, is_personal, tokens, words
from kitaru2tracegrad.prompts.template import Template, has_enough_letters

# Fewer shared phrases of three words than this are chance.
MIN_PHRASES = 5
NEARBY = 120
STYLES = {dialects.SINGLE: "{%s}", dialects.DOUBLE: "{{ %s }}", dialects.DOLLAR: "${%s}"}
_MARK = "\uffff"
_TODAY = re.compile(
    rf"(?im:(?:\b(?:today|now|current)|^\W{{0,4}}date)\b[^\n.\d]{{0,24}}?)({DATE.pattern})"
)


class Sample(NamedTuple):
    """A distinct prompt, as `plain` gives it. In a sample, it stands for `weight` traces."""

    text: str
    traces: int
    weight: int


class Slot(NamedTuple):
    name: str


class Unshared(str):
    """Text of one prompt alone, which could be a customer's."""


@dataclass(frozen=True)
class Family:
    """Without relatives, nothing shows which of a lone prompt's words are a customer's."""

    members: tuple[Sample, ...]
    parts: tuple[str | Slot, ...]
    has_relatives: bool

    def has(self, text: str) -> bool:
        return any(member.text == text for member in self.members)

    @property
    def weight(self) -> int:
        return sum(member.weight for member in self.members)

    def fits(self, template: Template) -> bool:
        return all(template.match(member.text) is not None for member in self.members)

    @property
    def slots(self) -> list[str]:
        return [part.name for part in self.parts if isinstance(part, Slot)]

    @property
    def fixed_text(self) -> str:
        return " ".join(part for part in self.parts if isinstance(part, str))

    @property
    def varies(self) -> bool:
        """Two prompts with many traces each that differ in one word are two versions."""
        is_per_request = (
            len(self.members) > 2
            or len(self.slots) > 1
            or {"date", "customer", "user"}.intersection(self.slots)
            or len({tuple(PERSON.findall(member.text)) for member in self.members}) > 1
            or any(member.traces == 1 for member in self.members)
        )
        return bool(len(self.members) > 1 and is_per_request and self.slots and self.template)

    @cached_property
    def template(self) -> Template | None:
        try:
            return Template.parse(self._write(self.parts))
        except CommandFailed:
            return None

    def outline(self, known: Collection[str], *, trusted: bool) -> str:
        """The text with placeholders, and with `…` for each word that could be a customer's."""
        parts = [
            _conceal(part, known)
            if isinstance(part, Unshared) or (isinstance(part, str) and not trusted)
            else part
            for part in self.parts
        ]
        lines = self._write(parts).split("\n")
        return "\n".join(_conceal(x, known) if is_personal(x) else x for x in lines)

    def lines_with_slots(self) -> list[str]:
        """Each from shortly before its first placeholder."""
        marked: list[str | Slot] = []
        for part in self.parts:
            marked += [_MARK, part] if isinstance(part, Slot) else [part]
        cut = (line.partition(_MARK) for line in self._write(marked).split("\n"))
        return [
            (lead if len(lead) <= 40 else f"…{lead[-30:]}") + rest.replace(_MARK, "")
            for lead, mark, rest in cut
            if mark
        ]

    def _write(self, parts: Sequence[str | Slot]) -> str:
        fixed = self.fixed_text
        style = next((s for form, s in STYLES.items() if not re.search(form, fixed)), "{%s}")
        return "".join(style % p.name if isinstance(p, Slot) else p for p in parts).strip()


def families(samples: tuple[Sample, ...]) -> list[Family]:
    """The commonest first."""
    return sorted(_families(samples), key=lambda family: -family.weight)


def as_one_family(prompt: Sample, samples: Sequence[Sample]) -> Family:
    """The prompt and those that share most of it, with a placeholder for all that differs."""
    own = set(words(prompt.text))
    alike = [s for s in samples if 3 * len(own & (w := set(words(s.text)))) >= 2 * len(own | w)]
    parts = align([sample.text for sample in alike])
    return Family(tuple(alike), _with_slots(parts, _places(parts)), len(alike) > 1)


def _families(group: Sequence[Sample]) -> Iterator[Family]:
    parts = align([sample.text for sample in group])
    places = _places(parts)
    traces = [sample.traces for sample in group]
    values = {index: place for index, place in places.items() if place.holds_value(traces)}
    if len(group) > 1 and (subgroups := _subgroups(group, parts, values.values())):
        for subgroup in subgroups:
            yield from _families(subgroup)
        return
    versions = defaultdict(list)
    for index in range(len(group)):
        versions[tuple(p.texts[index] for i, p in places.items() if i not in values)].append(index)
    shared = sum(len(part) for part in parts if isinstance(part, str))
    for texts, indexes in versions.items():
        members = tuple(group[index] for index in indexes)
        if 2 < len(members) < len(group) and 2 * sum(map(len, texts)) > shared:
            yield from _families(members)  # Another agent, whose prompts share more than this.
            continue
        is_alone = len(members) == 1 and (members[0].traces == 1 or bool(values))
        own: list[Part] = [
            (Unshared if is_alone else str)(part.texts[indexes[0]])
            if isinstance(part, Varying) and index not in values
            else part
            for index, part in enumerate(parts)
        ]
        yield Family(members, _with_slots(own, values), len(group) > 1)


def _places(parts: Sequence[Part]) -> dict[int, Place]:
    shared = ["", *(part if isinstance(part, str) else "" for part in parts), ""]
    return {
        index: Place(
            shared[index][-NEARBY:], part.texts, shared[index + 2][:NEARBY], part.has_listed_items
        )
        for index, part in enumerate(parts)
        if isinstance(part, Varying)
    }


def _subgroups(
    group: Sequence[Sample], parts: Sequence[Part], values: Collection[Place]
) -> list[list[Sample]]:
    """The group cut up, if a placeholder would swallow the instructions of some of its prompts."""
    fixed = "".join(part for part in parts if isinstance(part, str))
    inside = next(filter(None, map(_own_instructions, values)), None)
    if not inside and (not has_enough_letters(fixed) or _is_mostly_swallowed(fixed, values)):
        counts = sharers([sample.text for sample in group])
        inside = max(counts, key=lambda s: min(counts[s], MIN_PHRASES) * len(s), default=None)
        if not inside:
            return [[sample] for sample in group]
    if not inside:
        return []
    return [[s for i, s in enumerate(group) if (i in inside) == side] for side in (True, False)]


def _is_mostly_swallowed(fixed: str, values: Collection[Place]) -> bool:
    """`You are a helpful {context}` is what unrelated prompts share."""
    loose = sum(min(map(len, place.texts)) for place in values if not place.is_introduced)
    return len(words(fixed)) < 8 and loose > len(fixed)


def _own_instructions(place: Place) -> frozenset[int] | None:
    """The prompts that share a passage within a value, unless it is one of several retrieved."""
    if ends_so := _closing_rule(place.texts):
        return ends_so
    if place.is_introduced:
        return None
    counts = {s: n for s, n in sharers(place.texts).items() if n >= MIN_PHRASES}
    largest = max(counts, key=lambda s: counts[s] * len(s), default=frozenset())
    is_apart = all(s <= largest or s >= largest or s.isdisjoint(largest) for s in counts)
    return largest if is_apart and len(largest) > max(2, len(place.texts) / 4) else None


def _closing_rule(texts: Sequence[str]) -> frozenset[int] | None:
    """The texts that end in one sentence, if it is no article that happens to rank last."""
    endings = [re.split(r"\n|(?<=[.!?\d]) (?=[A-Z])", text.rstrip("\n"))[-1] for text in texts]
    lines = [text.rstrip("\n").count("\n") for text in texts]
    for (last, count), (_, rival) in permutations(Counter(endings).most_common(2), 2):
        ends_so = frozenset(index for index, ending in enumerate(endings) if ending == last)
        longest_other = max(n for index, n in enumerate(lines) if index not in ends_so)
        is_extra = all(lines[index] > longest_other for index in ends_so)
        stands_out = count > min(len(texts) / 2, 3 * rival) and len(words(last)) > 3
        is_only_last = "".join(texts).count(last) == count
        if (is_extra or stands_out) and is_only_last and len({texts[i] for i in ends_so}) > 2:
            return ends_so
    return None


def _with_slots(parts: Sequence[Part], values: dict[int, Place]) -> tuple[str | Slot, ...]:
    names: dict[object, str] = {}

    def slot(key: object, name: str) -> Slot:
        taken = set(names.values())
        numbered = (f"{name}_{n}" if n > 1 else name for n in range(1, len(taken) + 2))
        return Slot(names.setdefault(key, next(each for each in numbered if each not in taken)))

    result: list[str | Slot] = []
    for index, part in enumerate(parts):
        if isinstance(part, str):
            # Sessions of a single day share today's date, but tomorrow's will not.
            for number, text in enumerate(_around_today(part)):
                result.append(slot(text, "date") if number % 2 else type(part)(text))
            continue
        name = values[index].name
        # Values that agree three times are one value, unless this one may go on below.
        is_twin = len(set(part.texts)) > 2 and parts[index + 1 : index + 2] != ["\n"]
        if not part.whole_lines:
            result.append(slot(part.texts if is_twin else index, name))
        elif result[-1:] == ["\n"] and isinstance(result[-2], Slot):
            continue  # The value of the line before goes on.
        elif all(part.texts) or index in (0, len(parts) - 1) or not isinstance(result[-1], str):
            result += [slot(index, name), "\n"]
        else:  # Where there is no value there is no line, so the value holds the line break.
            result[-1:] = [type(result[-1])(result[-1].removesuffix("\n")), slot(index, name), "\n"]
    return tuple(result)


def _around_today(text: str) -> list[str]:
    """The text, cut so that every second piece is today's date."""
    cuts = [0, *(cut for found in _TODAY.finditer(text) for cut in found.span(1)), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def _conceal(text: str, known: Collection[str]) -> str:
    shown = (t if all(word in known for word in words(t)) else "…" for t in tokens(text))
    return re.sub("…(?:[^\\w\n]*…)+", "…", "".join(shown))
