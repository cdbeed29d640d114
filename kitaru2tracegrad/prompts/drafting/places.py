"""What a place that varies between prompts holds: a request's value, or another version's text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kitaru2tracegrad.prompts.drafting.words import DATE, EMAIL, PHONE, URL, is_short, words

KINDS = {"email": EMAIL, "date": DATE, "url": URL, "phone": PHONE}
# No team keeps this many versions of one sentence in a cohort.
MANY = 6

_NAME = r"[^\W\d][\w ]{0,60}"
_LABEL = re.compile(rf"({_NAME})(?:\([^()]*\))?[\"'*]*\s?[:=：][\"'*`\s$€£#]*\Z|<(\w+)[^<>]*>\s*\Z")
_HEADING = re.compile(
    rf"(?m:^)(?:#+|=+|-{{2,}}|\*\*|\[) ?({_NAME})[-=*\] ]*\s*\Z|(?:```\w*|\"\"\")\s*\Z"
)
_SUBJECT = re.compile(r"([^\W\d]\w+)(?:'s \w+)? (?:is|are|was) (?:an? |the )?[$€£#\"']?\Z")
_NOUN = re.compile(r" (plan|tier|account|subscription|member|region|time ?zone|language)\b", re.I)
_FILLERS = frozenset(
    {"a", "an", "the", "is", "are", "was", "of", "to", "for", "in", "on", "at", "with", "as", "by"}
    | {"and", "s", "you", "your", "their", "this", "these", "here", "following", "below", "use"}
)
_LANGUAGE = re.compile(r"(?:reply|respond|answer|write|speak)\b[\w ]{0,20} in \Z", re.I)
_MID_SENTENCE = re.compile(r"[\w,][ (\"'<]+\Z")


@dataclass(frozen=True)
class Place:
    """`texts` has each prompt's text, and `before` and `after` the shared text next to it."""

    before: str
    texts: Sequence[str]
    after: str
    has_listed_items: bool

    def holds_value(self, traces_of_each: Sequence[int]) -> bool:
        """`80 words` and `60 words` are two versions. `Plan: Pro` and `Plan: Free` are values."""
        kinds, prompts = len(set(self.texts)), len(self.texts)
        traces = sum(traces_of_each)
        filling = sum(n for n, text in zip(traces_of_each, self.texts, strict=True) if text.strip())
        if self.has_listed_items or self.kind or self._looks_like_value():
            return True
        if kinds < 3:
            return traces == kinds and self.is_introduced and all(self.texts)
        if kinds == traces or (kinds > 3 and 2 * len(self._filled) > filling):
            return True
        is_confined = self.is_introduced or all(map(is_short, self._filled))
        return is_confined and (prompts >= MANY or prompts == traces)

    @cached_property
    def kind(self) -> str | None:
        fitting = (k for k, form in KINDS.items() if all(map(form.fullmatch, self._filled)))
        return next(fitting, None) if self._filled else None

    @property
    def is_introduced(self) -> bool:
        return self._introduction is not None

    @property
    def name(self) -> str:
        """A name for the placeholder. It is made of shared text only."""
        label = self._introduction
        subject, noun = _SUBJECT.search(self.before), _NOUN.match(self.after)
        if self.kind:
            return self.kind
        if name := _slug(next(filter(None, label.groups()), "") if label else ""):
            return name
        if name := _slug(noun[1] if noun else subject[1] if subject else ""):
            return name
        if not all(map(is_short, self._filled)):
            return "context"
        if self.before.endswith(("$", "€", "£")):
            return "amount"
        if _LANGUAGE.search(self.before):
            return "language"
        if all(text.istitle() and not re.search(r"\d", text) for text in self._filled):
            return "name"
        return _slug("".join(re.findall(r"(\w+) #?\Z", self.before))) or "value"

    @cached_property
    def _introduction(self) -> re.Match[str] | None:
        return _LABEL.search(self.before) or _HEADING.search(self.before)

    @cached_property
    def _filled(self) -> list[str]:
        return [text.strip() for text in dict.fromkeys(self.texts) if text.strip()]

    def _looks_like_value(self) -> bool:
        if len(self._filled) < 2 or not all(map(is_short, self._filled)):
            return False
        label = _LABEL.search(self.before.rpartition("\n")[2])
        fills_label = label and not re.match(r" [a-z]", self.after)
        is_proper = all(text[0].isupper() for text in self._filled) and (
            _MID_SENTENCE.search(self.before) or all(" " in t and t.istitle() for t in self._filled)
        )
        is_id = all(re.search(r"\d{4}|@|[A-Za-z][-_]?\d\d", text) for text in self._filled)
        is_shouted = any(
            text.isupper() and text.isalpha() and len(text) > 3 for text in self._filled
        )
        return bool(
            fills_label or (is_proper and not is_shouted) or is_id or _NOUN.match(self.after)
        )


def _slug(label: str) -> str:
    return "_".join([word for word in words(label.lower()) if word not in _FILLERS][-2:]).lstrip(
        "0123456789_"
    )


def sharers(texts: Sequence[str]) -> dict[frozenset[int], int]:
    """Each set of several texts that alone share some phrases, with the number of those phrases."""
    holders = defaultdict(list)
    for index, text in enumerate(texts):
        found = words(text)
        for phrase in set(zip(found, found[1:], found[2:], strict=False)):
            holders[phrase].append(index)
    counts: dict[frozenset[int], int] = defaultdict(int)
    for indexes in holders.values():
        if 1 < len(indexes) < len(texts):
            counts[frozenset(indexes)] += 1
    return counts
