"""The prompts of a snapshot's traces, and how they differ."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.wording import excerpts

PROMPTS_COMPARED = 40
EXAMPLES = 3


@dataclass(frozen=True)
class PromptVersion:
    prompt_hash: str
    traces: int
    mean_score: float


def prompt_versions(snapshot: Snapshot) -> list[PromptVersion]:
    scores = defaultdict(list)
    for entry in snapshot.entries.values():
        if entry.trace:
            scores[entry.trace.prompt_hash].append(entry.trace.score)
    versions = [PromptVersion(h, len(found), round(fmean(found), 4)) for h, found in scores.items()]
    return sorted(versions, key=lambda version: (-version.traces, version.prompt_hash))


def varying_lines(snapshot: Snapshot, prompts: Sequence[PromptVersion]) -> list[str]:
    """For a few prompts, the lines that the fewest others share."""
    texts = (snapshot.prompt(prompt.prompt_hash) for prompt in prompts[:PROMPTS_COMPARED])
    compared = [dict.fromkeys(text.split("\n")) for text in texts]
    if not _are_alike(*compared[:2]):
        return []
    sharing = Counter(line for lines in compared for line in lines)
    rarest = [
        sorted((line for line in lines if sharing[line] < len(compared)), key=sharing.__getitem__)
        for lines in compared[:EXAMPLES]
    ]
    same_rank = ([lines[rank] for lines in rarest if rank < len(lines)] for rank in range(3))
    return [shown for lines in same_rank for shown in excerpts(list(dict.fromkeys(lines)))]


def _are_alike(one: Collection[str], other: Collection[str]) -> bool:
    """Whether two prompts, as lines, could come from one template."""
    if any(line.strip() and line in other for line in one):
        return True
    words, other_words = ({word for line in p for word in line.split()} for p in (one, other))
    return 2 * len(words & other_words) >= min(len(words), len(other_words))
