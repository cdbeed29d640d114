"""What `show` says of a drop reason or a loss: its meaning, its sessions and their details."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.prompts.labels import short_hash
from kitaru2tracegrad.reasons import TABLES, Detail, Reason, Table
from kitaru2tracegrad.report.layout import Heading, explain, wrap
from kitaru2tracegrad.snapshot.format import Drops, Listed

DETAILS_LISTED = 3


@dataclass(frozen=True)
class ReasonGroup:
    table: Table
    meaning: str
    remedy: str
    sessions: Sequence[Listed[Reason]]


@dataclass(frozen=True)
class ReasonView:
    """A reason's sessions. `multi-turn` is both a drop and a loss, so it has two groups."""

    reason: str
    groups: Sequence[ReasonGroup]

    def lines(self) -> list[str]:
        lines: list[str] = []
        for group in [group for group in self.groups if group.sessions] or self.groups[:1]:
            kind = "loss" if group.table == "losses" else f"{group.table} drop"
            lines += [
                Heading(f"{self.reason} ({kind}): {count_of(len(group.sessions), 'session')}")
            ]
            lines += [*explain(TABLES[group.table](self.reason)), ""]
            for brief, numbers in _by_detail(group.sessions).items():
                lines += wrap(f"{brief}:" if brief else "") + wrap(" ".join(numbers), "  ")
        return lines


def reason_view(drops: Drops, label: str) -> ReasonView | None:
    groups = [
        ReasonGroup(
            name, why.meaning, why.remedy, [r for r in drops.table(name) if r.reason is why]
        )
        for name, reasons in TABLES.items()
        for why in reasons
        if why == label
    ]
    return ReasonView(label, groups) if groups else None


def explained(row: Listed[Reason]) -> list[str]:
    """One session's reason: what it means, what to do, and the facts in its detail."""
    facts = [
        line
        for key, value in row.detail.items()
        for line in wrap(_as_text(value), f"    {key}: ", " " * 6)
    ]
    return explain(row.reason) + facts


def _by_detail(rows: Sequence[Listed[Reason]]) -> dict[str, list[str]]:
    """Group the sessions' numbers by detail. Of many details, the rare ones share a heading."""
    briefs = [_in_brief(row.detail) for row in rows]
    ranked = Counter(briefs).most_common()
    rare = {brief for brief, n in ranked[DETAILS_LISTED:] if n <= max(1, len(rows) / 20)}
    rest = f"{len(rare):,} other details, which --json lists"
    alike = defaultdict(list)
    for brief, row in zip(briefs, rows, strict=True):
        is_rare = brief in rare and len(rare) > DETAILS_LISTED
        alike[rest if is_rare else brief].append(f"#{row.number}")
    return dict(sorted(alike.items(), key=lambda item: item[0] == rest))


def _in_brief(detail: Detail) -> str:
    facts = (
        f"{key.replace('_', ' ')} {_as_text(value)}" for key, value in detail.items() if value != []
    )
    return str(detail.get("problem") or ", ".join(facts))


def _as_text(value: object) -> str:
    if isinstance(value, str) and value.startswith("sha256:"):
        return short_hash(value)
    return json.dumps(value, ensure_ascii=False)
