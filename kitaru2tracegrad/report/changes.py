"""What `diff` says."""

from kitaru2tracegrad.prompts.labels import short_hash
from kitaru2tracegrad.report.layout import Heading, and_more, labelled, numbers, wrap
from kitaru2tracegrad.snapshot.diff import Change, Difference, Value

CHANGES_LISTED = 10


def changes(difference: Difference) -> list[str]:
    old, new = difference.old, difference.new
    judges = (f"{side.judge_fingerprint} ({side.evaluation})" for side in (old, new))
    lines = [
        *labelled("Cohort", _moved(old.cohort, new.cohort)),
        *labelled("In batch", _moved(old.in_batch, new.in_batch)),
        *labelled("Judge", _moved(*judges)),
        *labelled("Prompt", _moved(old.prompt_hash, new.prompt_hash)),
        *labelled("Models", _moved(", ".join(old.models) or None, ", ".join(new.models) or None)),
        "",
    ]
    for kind, found in difference.sessions.items():
        if found:
            lines += [Heading(f"{kind.replace('_', ' ').capitalize()}: {len(found):,}")]
            lines += [*_listed(list(found)), ""]
    if not difference.differ:
        return [*lines, "The snapshots hold the same sessions, traces and drops."]
    return [
        *lines,
        "The judge is the same, so the scores are comparable."
        if difference.judges_comparable
        else "The judges differ, so the scores are not comparable.",
        "The batches ran with the same prompt."
        if difference.prompts_comparable
        else "The batches ran with different prompts.",
    ]


def _listed(found: list[Change]) -> list[str]:
    shown = found[:CHANGES_LISTED]
    if all(change.old is None and change.new is None for change in shown):
        return wrap(numbers([change.number for change in shown], len(found)), "  ")
    lines = [f"  {f'#{change.number}':8}{_change(change.old, change.new)}" for change in shown]
    return lines + [f"  {line}" for line in and_more(len(found) - len(shown))]


def _change(old: Value, new: Value) -> str:
    if isinstance(old, float) and isinstance(new, float):
        # Three decimals, or as many as it takes to tell the two apart.
        places = next((n for n in range(3, 18) if round(old, n) != round(new, n)), 3)
        old, new = round(old, places), round(new, places)
    if old == new:
        return f"{_shown(new)}, with a new rationale"
    return f"{_shown(old, 'in batch')} -> {_shown(new, 'in batch')}"


def _moved(old: Value, new: Value) -> list[str]:
    return [_shown(old) if old == new else f"{_shown(old)} -> {_shown(new)}"]


def _shown(value: Value, absent: str = "none") -> str:
    if isinstance(value, str) and value.startswith("sha256:"):
        return short_hash(value)
    return absent if value is None else str(value)
