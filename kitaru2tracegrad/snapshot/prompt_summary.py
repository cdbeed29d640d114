"""The prompts of a snapshot's traces, and how they differ, without a customer's values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from kitaru2tracegrad.snapshot.prompt_families import COMMONEST, PromptFamilies
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.wording import excerpts

LINES_SHOWN = 6


@dataclass(frozen=True, slots=True)
class PromptVersion:
    """`opening` is empty where no word is safe to show, and for prompts that no report lists."""

    prompt_hash: str
    traces: int
    mean_score: float
    opening: str


def prompt_versions(snapshot: Snapshot) -> list[PromptVersion]:
    scores = defaultdict(list)
    for entry in snapshot.entries.values():
        if entry.trace:
            scores[entry.trace.prompt_hash].append(entry.trace.score)
    ranked = sorted(scores, key=lambda prompt_hash: (-len(scores[prompt_hash]), prompt_hash))
    listed = {*ranked[:COMMONEST], snapshot.batch_prompt_hash}
    opening = PromptFamilies(snapshot).opening
    return [
        PromptVersion(
            h, len(scores[h]), round(fmean(scores[h]), 4), opening(h) if h in listed else ""
        )
        for h in ranked
    ]


def varying_lines(snapshot: Snapshot, prompts: Sequence[PromptVersion]) -> list[str]:
    """The lines that hold placeholders, if `init` would draft a template."""
    family = PromptFamilies(snapshot).varying if len(prompts) > 1 else None
    lines = family.lines_with_slots() if family else []
    return [excerpts([line])[0] for line in lines[:LINES_SHOWN]]
