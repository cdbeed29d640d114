"""The figures of a snapshot, from which both the report and `--json` are made."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from kitaru2tracegrad.reasons import TABLES, Reason, Table
from kitaru2tracegrad.scores.stored import ScoreFacts, ScoreRule
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.read import Entry, Snapshot
from kitaru2tracegrad.tracegrad.trends import detectable_change

HISTOGRAM_BINS = 5
PROMPTS_LISTED = 5
EXAMPLES = 3


@dataclass(frozen=True)
class LargestDrop:
    reason: Reason
    sessions: int
    examples: Sequence[int]


@dataclass(frozen=True)
class PromptFigures:
    """One prompt's traces. The dates are None in snapshots of formats 1 and 2."""

    prompt_hash: str
    traces: int
    mean_score: float
    first_seen: str | None
    last_seen: str | None
    # `--json` never loses a key, and these two would hold recorded text.
    opening: str = ""
    extra_lines: Sequence[str] = ()


@dataclass(frozen=True)
class Summary:
    """Counts, hashes and names, and never recorded text, since all of it goes to logs.

    Scores and models are the batch's. `prompts` has the commonest of all mapped traces.
    """

    sessions_selected: int
    traces_mapped: int
    in_batch: int
    traces_sha256: str
    batch_sha256: str
    source_drops: Mapping[Reason, int]
    batch_drops: Mapping[Reason, int]
    losses: Mapping[Reason, int]
    largest_drop: LargestDrop | None
    scope: str
    cohort: str | None
    cohort_version_id: str | None
    window: Mapping[str, str | None] | None
    sample: int | None
    sessions_available: int
    sessions_done: int
    detectable_change: float | None
    evaluation: str
    judge_fingerprint: str
    off_scale: str | None
    score_rule: ScoreRule
    score_facts: ScoreFacts | None
    mean_score: float | None
    multi_turn: str
    transcripts: int
    by_selectors: int
    quoting_earlier_replies: int
    prompt_hash: str | None
    prompt_count: int
    prompts: Sequence[PromptFigures]
    prompt_varies: bool
    models: Mapping[str, int]
    score_histogram: Sequence[int]
    # Always empty, as it would hold recorded text.
    varying_lines: Sequence[str] = ()


def summarise(snapshot: Snapshot) -> Summary:
    made, drops, batch = snapshot.fingerprint, snapshot.drops, snapshot.batch
    bins = Counter(min(int(trace.score * HISTOGRAM_BINS), HISTOGRAM_BINS - 1) for trace in batch)
    batch_hash = snapshot.batch_prompt_hash
    mapped = [entry.trace for entry in snapshot.entries.values() if entry.trace]
    prompts = _entries_by_prompt(snapshot)
    listed = sorted(prompts, key=lambda h: (h != batch_hash, -len(prompts[h]), h))[:PROMPTS_LISTED]
    commonest = max(map(len, prompts.values()), default=0)
    is_chosen = bool(made.request.prompt or made.request.template)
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
        scope=made.scope_label,
        cohort=made.cohort_label,
        cohort_version_id=made.cohort_version_id,
        window=made.model_dump(mode="json")["window"],
        sample=made.request.sample,
        sessions_available=made.sessions_available or drops.sessions_selected,
        sessions_done=made.sessions_done,
        detectable_change=detectable_change(drops.in_batch),
        evaluation=made.evaluation_name,
        judge_fingerprint=made.judge_fingerprint,
        off_scale=made.score_rule.reason,
        score_rule=made.score_rule,
        score_facts=made.score_facts,
        mean_score=round(fmean(trace.score for trace in batch), 4) if batch else None,
        multi_turn=made.request.multi_turn,
        transcripts=sum(trace.is_transcript for trace in mapped),
        by_selectors=sum(trace.by_selectors for trace in mapped),
        quoting_earlier_replies=sum(bool(trace.quotes_earlier_reply) for trace in batch),
        prompt_hash=batch_hash,
        prompt_count=len(prompts),
        prompts=[_figures(prompt_hash, prompts[prompt_hash]) for prompt_hash in listed],
        prompt_varies=not is_chosen and len(prompts) > 1 and 2 * commonest <= len(mapped),
        models=dict(Counter(trace.model or "unspecified" for trace in batch).most_common()),
        score_histogram=[bins[index] for index in range(HISTOGRAM_BINS)],
    )


def _entries_by_prompt(snapshot: Snapshot) -> dict[str, list[Entry]]:
    entries = defaultdict(list)
    for entry in snapshot.entries.values():
        if entry.trace:
            entries[entry.trace.prompt_hash].append(entry)
    return entries


def _figures(prompt_hash: str, entries: Sequence[Entry]) -> PromptFigures:
    mean = round(fmean(entry.trace.score for entry in entries if entry.trace), 4)
    days = sorted(entry.started.partition("T")[0] for entry in entries if entry.started)
    first, last = (days[0], days[-1]) if days else (None, None)
    return PromptFigures(prompt_hash, len(entries), mean, first, last)


def _counts(drops: format.Drops, table: Table) -> dict[Reason, int]:
    counts = Counter(row.reason for row in drops.table(table))
    return {reason: counts[reason] for reason in TABLES[table] if counts[reason]}


def _largest_drop(drops: format.Drops) -> LargestDrop | None:
    rows = drops.table("source") + drops.table("batch")
    for reason, count in Counter(row.reason for row in rows).most_common(1):
        return LargestDrop(reason, count, [r.number for r in rows if r.reason is reason][:EXAMPLES])
    return None
