"""What moved between two snapshots."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kitaru2tracegrad.snapshot.read import Entry, Snapshot, TraceFacts

Value = str | float | None

TRACE_CHANGES: Mapping[str, Callable[[TraceFacts], tuple[Value, object]]] = {
    # Each gives what is shown of a trace, and what else is compared.
    "rescored": lambda trace: (trace.score, trace.rationale_digest),
    "prompt_changed": lambda trace: (trace.prompt_hash, None),
    "model_changed": lambda trace: (trace.model, None),
    "text_changed": lambda trace: (None, trace.text_digest),
}
KINDS = ("added", "removed", "newly_dropped", "newly_mapped", "reason_changed", *TRACE_CHANGES)


@dataclass(frozen=True, slots=True)
class Change:
    session_id: str
    number: int
    old: Value = None
    new: Value = None


@dataclass(frozen=True)
class Side:
    """One of the two snapshots. `cohort` names the cohort version, the window, or both."""

    cohort: str
    evaluation: str
    judge_fingerprint: str
    prompt_hash: str | None
    models: Sequence[str]
    in_batch: int


@dataclass(frozen=True)
class Difference:
    differ: bool
    judges_comparable: bool
    prompts_comparable: bool
    old: Side
    new: Side
    sessions: Mapping[str, Sequence[Change]]


def compare(old: Snapshot, new: Snapshot) -> Difference:
    changes: dict[str, list[Change]] = defaultdict(list)
    for entry in old.entries.values():
        if entry.id not in new.entries:
            changes["removed"].append(Change(entry.id, entry.number))
    for entry in new.entries.values():
        for kind, was, now in _changes(old.entries.get(entry.id), entry):
            changes[kind].append(Change(entry.id, entry.number, was, now))
    before, after = _side(old), _side(new)
    same_judge = (before.evaluation, before.judge_fingerprint) == (
        after.evaluation,
        after.judge_fingerprint,
    )
    same_prompt = before.prompt_hash == after.prompt_hash
    differ = bool(changes) or not (same_judge and same_prompt)
    sessions = {kind: changes[kind] for kind in KINDS}
    return Difference(differ, same_judge, same_prompt, before, after, sessions)


def _changes(old: Entry | None, new: Entry) -> list[tuple[str, Value, Value]]:
    if old is None:
        return [("added", None, None)]
    was, now = (entry.drop.reason if entry.drop else None for entry in (old, new))
    if bool(old.trace) != bool(new.trace):
        return [("newly_mapped" if new.trace else "newly_dropped", was, now)]
    found: list[tuple[str, Value, Value]] = [("reason_changed", was, now)] if was != now else []
    if old.trace and new.trace:
        for kind, view in TRACE_CHANGES.items():
            if (before := view(old.trace)) != (after := view(new.trace)):
                found.append((kind, before[0], after[0]))
    return found


def _side(snapshot: Snapshot) -> Side:
    made = snapshot.fingerprint
    return Side(
        made.scope_label,
        made.evaluation_name,
        made.judge_fingerprint,
        snapshot.batch_prompt_hash,
        sorted({trace.model for trace in snapshot.batch if trace.model}),
        snapshot.drops.in_batch,
    )
