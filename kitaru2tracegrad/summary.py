"""The figures of a snapshot, from which both the report and `--json` are made."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from kitaru2tracegrad.reasons import TABLES, Reason, Table
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.wording import excerpts

HISTOGRAM_BINS = 5
PROMPTS_LISTED = 5
PROMPTS_COMPARED = 40
EXAMPLES = 3


@dataclass(frozen=True)
class PromptVersion:
    prompt_hash: str
    traces: int
    mean_score: float


@dataclass(frozen=True)
class LargestDrop:
    reason: Reason
    sessions: int
    examples: Sequence[int]


@dataclass(frozen=True)
class Summary:
    """Scores and models are the batch's. `prompts` has the commonest of all mapped traces."""

    sessions_selected: int
    traces_mapped: int
    in_batch: int
    traces_sha256: str
    batch_sha256: str
    source_drops: Mapping[Reason, int]
    batch_drops: Mapping[Reason, int]
    losses: Mapping[Reason, int]
    largest_drop: LargestDrop | None
    cohort: str
    cohort_version_id: str
    evaluation: str
    judge_fingerprint: str
    off_scale: str | None
    multi_turn: str
    prompt_hash: str | None
    prompt_count: int
    prompts: Sequence[PromptVersion]
    varying_lines: Sequence[str]
    models: Mapping[str, int]
    score_histogram: Sequence[int]


def summarise(snapshot: Snapshot) -> Summary:
    made, drops, batch = snapshot.fingerprint, snapshot.drops, snapshot.batch
    bins = Counter(min(int(trace.score * HISTOGRAM_BINS), HISTOGRAM_BINS - 1) for trace in batch)
    prompts = _prompt_versions(snapshot)
    batch_hash = snapshot.batch_prompt_hash
    has_collapsed = len(prompts) > 1 and (
        prompts[0].traces == 1 or 3 * prompts[0].traces < drops.traces_mapped
    )
    return Summary(
        sessions_selected=drops.sessions_selected,
        traces_mapped=drops.traces_mapped,
        in_batch=drops.in_batch,
        traces_sha256=made.files[format.TRACES],
        batch_sha256=hashlib.sha256("".join(t.line_sha256 for t in batch).encode()).hexdigest(),
        source_drops=_counts(drops, "source"),
        batch_drops=_counts(drops, "batch"),
        losses=_counts(drops, "losses"),
        largest_drop=_largest_drop(drops),
        cohort=made.cohort_label,
        cohort_version_id=made.cohort_version_id,
        evaluation=made.evaluation_name,
        judge_fingerprint=made.judge_fingerprint,
        off_scale=made.score_rule.reason,
        multi_turn=made.request.multi_turn,
        prompt_hash=batch_hash,
        prompt_count=len(prompts),
        prompts=sorted(prompts, key=lambda p: p.prompt_hash != batch_hash)[:PROMPTS_LISTED],
        varying_lines=_varying_lines(snapshot, prompts) if has_collapsed else (),
        models=dict(Counter(trace.model or "unspecified" for trace in batch).most_common()),
        score_histogram=[bins[index] for index in range(HISTOGRAM_BINS)],
    )


def _counts(drops: format.Drops, table: Table) -> dict[Reason, int]:
    counts = Counter(row.reason for row in drops.table(table))
    return {reason: counts[reason] for reason in TABLES[table] if counts[reason]}


def _largest_drop(drops: format.Drops) -> LargestDrop | None:
    rows = drops.table("source") + drops.table("batch")
    for reason, count in Counter(row.reason for row in rows).most_common(1):
        return LargestDrop(reason, count, [r.number for r in rows if r.reason is reason][:EXAMPLES])
    return None


def _prompt_versions(snapshot: Snapshot) -> list[PromptVersion]:
    scores = defaultdict(list)
    for entry in snapshot.entries.values():
        if entry.trace:
            scores[entry.trace.prompt_hash].append(entry.trace.score)
    versions = [PromptVersion(h, len(found), round(fmean(found), 4)) for h, found in scores.items()]
    return sorted(versions, key=lambda version: (-version.traces, version.prompt_hash))


def _varying_lines(snapshot: Snapshot, prompts: Sequence[PromptVersion]) -> list[str]:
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
