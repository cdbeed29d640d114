"""The prompts of a snapshot's traces, and how they differ, without a customer's values."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from kitaru2tracegrad.mapping.text.fitting import CUT
from kitaru2tracegrad.phrases import excerpts
from kitaru2tracegrad.snapshot.prompt_families import COMMONEST, PromptFamilies
from kitaru2tracegrad.snapshot.read import Snapshot

LINES_SHOWN = 6
_VALUE = re.compile(r"^\[prompt value (\S+)\] ?(.*(?:\n(?!\[prompt value |\[turn \d).*)*)", re.M)


@dataclass(frozen=True, slots=True)
class ExtraLine:
    """`traces` have the same line below a placeholder's value, such as the session `example`."""

    placeholder: str
    traces: int
    example: int


@dataclass(frozen=True, slots=True)
class PromptVersion:
    """`opening` is empty where no word is safe to show, and for prompts that no report lists."""

    prompt_hash: str
    traces: int
    mean_score: float
    opening: str
    extra_lines: Sequence[ExtraLine]


def prompt_versions(snapshot: Snapshot, families: PromptFamilies) -> list[PromptVersion]:
    scores = defaultdict(list)
    for entry in snapshot.entries.values():
        if entry.trace:
            scores[entry.trace.prompt_hash].append(entry.trace.score)
    ranked = sorted(scores, key=lambda prompt_hash: (-len(scores[prompt_hash]), prompt_hash))
    listed = {*ranked[:COMMONEST], snapshot.batch_prompt_hash}
    return [
        PromptVersion(
            h,
            len(scores[h]),
            round(fmean(scores[h]), 4),
            families.opening(h) if h in listed else "",
            _extra_lines(snapshot) if h == snapshot.fingerprint.request.template else (),
        )
        for h in ranked
    ]


def varying_lines(families: PromptFamilies) -> list[str]:
    """The lines that hold placeholders, if `init` would draft a template."""
    lines = families.varying.lines_with_slots() if families.varying else []
    return [excerpts([line])[0] for line in lines[:LINES_SHOWN]]


def _extra_lines(snapshot: Snapshot) -> list[ExtraLine]:
    """`Ada\\nBe kind.` and `Tom\\nBe kind.` beside `Leo`: a placeholder took in another version."""
    endings: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    have_one_line = set()
    for entry in snapshot.entries.values():
        trace = None if entry.drop else snapshot.trace(entry)
        for name, value in dict(_VALUE.findall(trace.input) if trace else ()).items():
            if "\n" not in value:
                have_one_line.add(name)
            elif CUT.strip() not in (last := value.rpartition("\n")[2]):
                endings[name][hash(last)].append(entry.number)
    found = []
    for name, sessions in endings.items():
        # Values that span lines of their own accord end in many ways, and versions in one or two.
        ranked = sorted(sessions.values(), key=len, reverse=True)
        shared = sum(len(each) for each in ranked[:2] if len(each) > 1)
        if name in have_one_line and shared >= 0.9 * sum(map(len, ranked)):
            found.append(ExtraLine(name, len(ranked[0]), ranked[0][0]))
    return found
