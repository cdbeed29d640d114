"""A snapshot's prompts as families: the template behind them, and what of them is safe to show."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from kitaru2tracegrad.prompts.drafting.families import Family, Sample, as_one_family, families
from kitaru2tracegrad.prompts.drafting.words import is_personal, words
from kitaru2tracegrad.prompts.labels import TEXT_LABEL
from kitaru2tracegrad.prompts.template import Template, Values
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.user_files import plain

SAMPLED = 48
SAMPLED_CHARACTERS = 400_000
MIN_SAMPLED = 8
# The report lists fewer, so each prompt that it lists is in the sample.
COMMONEST = 8
REDRAFTS = 3
OPENING_CHARACTERS = 60
# `You are the billing specialist` is about the agent. What follows it may be about a customer.
_ROLE = re.compile(
    r"You(?: are|'re) (?:an?|the)"
    r"(?: (?!(?:of|for|to|at|in|on|with|who|that|named|called|from)\b)(?:[a-z-]+|AI)(?![\w@]))"
    r"(?: (?!(?:of|for|to|at|in|on|with|who|that|from|[a-z]+(?:ing|ed))\b)(?:[a-z-]+|AI)(?![\w@]))"
    r"{0,3}"
)


class Draft(NamedTuple):
    """`taken_in` of the traces that it matches ran with another version.

    `passed_over` traces have a commoner version, whose own draft would take these in.
    """

    template: Template
    traces_matched: int
    taken_in: int = 0
    passed_over: int = 0


class PromptFamilies:
    """Works on a sample of the prompts, so it takes the same time on a snapshot of any size."""

    def __init__(self, snapshot: Snapshot, of_interest: Iterable[str] = ()) -> None:
        self._snapshot = snapshot
        self._of_interest = [*of_interest, *filter(None, [snapshot.batch_prompt_hash])]
        self._template_hash = snapshot.fingerprint.request.template or ""
        self.traces = Counter(e.trace.prompt_hash for e in snapshot.entries.values() if e.trace)

    @cached_property
    def varying(self) -> Family | None:
        """The family that needs a template for its traces to be one batch, if that is the case."""
        snapshot, request = self._snapshot, self._snapshot.fingerprint.request
        is_held = (request.prompt or "").startswith(TEXT_LABEL) and len(snapshot.batch) > 1
        if request.template or is_held or not snapshot.batch:
            return None
        family = self._studied
        if family.slots and [member.traces for member in family.members] == [1]:
            family = as_one_family(family.members[0], self._samples)  # Too few to tell versions.
        return family if family.varies else None

    def draft(self, *, forced: bool) -> Draft | None:
        """The commonest family's template, or that of a version which it would take in."""
        family = self.varying
        if forced and not family:
            family = self._studied
            if not family.slots or len(family.members) == 1:
                family = as_one_family(family.members[0], self._samples)
        if not family or not family.template:
            return None
        return self._draft_of(family, family.template)

    def masked_lines(self, text: str) -> list[int]:
        """The lines of the batch's prompt, or of a draft, that could be a customer's, by number."""
        batch_hash = self._snapshot.batch_prompt_hash
        if not batch_hash or batch_hash == self._template_hash:
            return []
        recorded, shown = self._snapshot.prompt(batch_hash), self.outline(batch_hash)
        masked = {*map(plain, recorded.split("\n"))} - {*map(plain, shown.split("\n"))}
        lines = enumerate(map(plain, text.split("\n")), start=1)
        return [n for n, line in lines if line and (line in masked or is_personal(line))]

    def family_of(self, prompt_hash: str) -> Family:
        text = plain(self._snapshot.prompt(prompt_hash))
        return next(family for family in self._families if family.has(text))

    def outline(self, prompt_hash: str, held: str = "") -> str:
        """The prompt without a customer's words. Those of `held`, the user's file, are safe."""
        if prompt_hash == self._template_hash:
            return self._snapshot.prompt(prompt_hash)
        family = self.family_of(prompt_hash)
        known = self._template_words | set(words(held))
        own = set(words(family.fixed_text))
        is_relative = 0 < len(self._template_words) <= 2 * len(own & self._template_words)
        is_fixed = family.members[0].traces > 1 and not is_relative
        return family.outline(known, trusted=family.has_relatives or is_fixed)

    def opening(self, prompt_hash: str) -> str:
        text = " ".join(self.outline(prompt_hash)[: 20 * OPENING_CHARACTERS].split())
        if "…" in text[:OPENING_CHARACTERS]:
            role = _ROLE.match(plain(self._snapshot.prompt(prompt_hash)))
            text = max(text[: text.index("…")], role[0] if role else "", key=len).rstrip()
            text += "…" * bool(words(text))
        if len(text) > OPENING_CHARACTERS:
            text = text[:OPENING_CHARACTERS].rsplit(" ", 1)[0] + "…"
        return text if words(text) else ""

    def _draft_of(self, family: Family, template: Template) -> Draft:
        template, matches = self._widened(family, template)
        versions = self._versions_within(family, template, matches)
        taken_in = {h for each in versions if each.template for h in self._matches(each.template)}
        draft = Draft(template, self._count(matches), self._count(taken_in & matches.keys()))
        for version in () if self._snapshot.fingerprint.request.prompt else versions:
            if version.template and _has_several_customers(version):
                apart = self._draft_of(version, version.template)
                return apart._replace(passed_over=draft.traces_matched - draft.taken_in)
        return draft

    def _widened(self, family: Family, template: Template) -> tuple[Template, dict[str, int]]:
        """A rare value, such as a third plan, may not be in the sample."""
        matches, samples = self._matches(template), self._samples
        for _ in range(REDRAFTS):
            samples = self._with(samples, self.traces.keys() - matches)
            wider = next(f for f in families(samples) if f.has(family.members[0].text)).template
            if not wider or wider == template or len(more := self._matches(wider)) <= len(matches):
                break
            template, matches = wider, more
        return template, matches

    def _versions_within(
        self, family: Family, template: Template, matches: dict[str, int]
    ) -> list[Family]:
        """Families with more fixed text, which the template would take for values."""
        usual = max(_spanning(template.match(member.text) or ()) for member in family.members)
        unusual = [prompt_hash for prompt_hash, spanning in matches.items() if spanning > usual]
        return [
            other
            for other in families(self._with(self._samples, unusual))
            if other.template
            and other.template.fixed_characters > template.fixed_characters
            and other.fits(template)
            and not any(family.has(member.text) for member in other.members)
        ]

    @cached_property
    def _studied(self) -> Family:
        batch_hash = self._snapshot.batch_prompt_hash
        if batch_hash and self._snapshot.fingerprint.request.prompt:
            return self.family_of(batch_hash)
        return self._families[0]

    @cached_property
    def _families(self) -> list[Family]:
        return families(self._samples)

    @cached_property
    def _samples(self) -> tuple[Sample, ...]:
        """The commonest prompts, and those met at even steps through all the traces."""
        ranked = sorted(self.traces.keys() - {self._template_hash})
        ranked.sort(key=self.traces.__getitem__, reverse=True)
        size = len(self._snapshot.prompt(ranked[0])) if ranked else 0
        count = max(MIN_SAMPLED, min(SAMPLED, SAMPLED_CHARACTERS // (size + 1)))
        weights = Counter({h: self.traces[h] for h in ranked[:count]})
        if len(ranked) > count:
            every = [h for h in ranked for _ in range(self.traces[h])]
            weights = Counter(every[len(every) * step // count] for step in range(count))
        wanted = dict.fromkeys([*ranked[:COMMONEST], *weights, *self._of_interest])
        return _merged([self._sample(h, weights[h]) for h in wanted if h != self._template_hash])

    @cached_property
    def _template_words(self) -> set[str]:
        texts = [f.fixed_text for f in self._families if f.varies]
        if self._template_hash in self._snapshot.prompt_offsets:
            texts.append(self._snapshot.prompt(self._template_hash))
        return set(words(" ".join(texts)))

    def _sample(self, prompt_hash: str, weight: int) -> Sample:
        return Sample(plain(self._snapshot.prompt(prompt_hash)), self.traces[prompt_hash], weight)

    def _with(self, samples: Sequence[Sample], hashes: Iterable[str]) -> tuple[Sample, ...]:
        return _merged([*samples, *(self._sample(h, 0) for h in sorted(hashes)[:SAMPLED])])

    def _matches(self, template: Template) -> dict[str, int]:
        """Each prompt of the snapshot that matches, and how many of its values span lines."""
        found = ((h, template.match(self._snapshot.prompt(h))) for h in self.traces)
        return {h: _spanning(values) for h, values in found if values is not None}

    def _count(self, hashes: Iterable[str]) -> int:
        return sum(map(self.traces.__getitem__, hashes))


def _spanning(values: Values) -> int:
    return sum("\n" in value for _, value in values)


def _has_several_customers(family: Family) -> bool:
    """A line that comes with one customer only, whatever the day, is a note and not a rule."""
    if not family.varies or not (template := family.template):
        return False
    found = Counter(
        name for name, _ in {v for m in family.members for v in template.match(m.text) or ()}
    )
    differ = [count > 1 for name, count in found.items() if not name.startswith("date")]
    return all(differ) or 2 * sum(differ) > len(differ)


def _merged(samples: Sequence[Sample]) -> tuple[Sample, ...]:
    """Prompts that differ only in their outer whitespace are one."""
    by_text: dict[str, Sample] = {}
    for sample in samples:
        if (known := by_text.setdefault(sample.text, sample)) is not sample and sample.weight:
            traces, weight = known.traces + sample.traces, known.weight + sample.weight
            by_text[sample.text] = Sample(sample.text, traces, weight)
    return tuple(by_text.values())
