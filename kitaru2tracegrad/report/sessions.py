"""What `show` says of one session, and of all sessions under one reason."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kitaru2tracegrad.errors import (
    CommandFailed,
    UserError,
)
from kitaru2tracegrad.phrases import count_of, suggest
from kitaru2tracegrad.prompts.labels import HASH_PREFIX, short_hash
from kitaru2tracegrad.reasons import TABLES, Detail, Reason, Table
from kitaru2tracegrad.report.layout import Heading, explain, labelled, quoted, wrap
from kitaru2tracegrad.snapshot.format import Listed
from kitaru2tracegrad.snapshot.read import Entry, Snapshot
from kitaru2tracegrad.tracegrad.contract import Trace

DETAILS_LISTED = 3


@dataclass(frozen=True)
class SessionView:
    session_id: str
    number: int
    in_batch: bool
    dashboard_url: str | None
    drop: Listed[Reason] | None
    losses: Sequence[Listed[Reason]]
    trace: Trace | None
    prompt: str | None
    origins: Mapping[str, Sequence[Mapping[str, str]]]
    evaluation_id: str | None

    def lines(self) -> list[str]:
        outcome = "is a trace in the batch"
        if self.drop:
            outcome = f"{'is out of the batch' if self.trace else 'is dropped'}: {self.drop.reason}"
        lines = [Heading(f"#{self.number} {outcome}"), *_explained(self.drop), ""]
        lines += labelled("Session", [self.session_id])
        lines += labelled("Link", [self.dashboard_url] if self.dashboard_url else [])
        if trace := self.trace:
            lines += self._field("Input", "input", trace.input)
            lines += self._field("Output", "output", trace.output)
            lines += ["", Heading(f"Score {trace.judge.score:g}")]
            lines += [f"  from evaluation {self.evaluation_id}", *quoted(trace.judge.rationale)]
            lines += self._field(f"Prompt {short_hash(trace.prompt_hash)}", "prompt", self.prompt)
            lines += self._field("Model", "model", trace.model)
        for loss in self.losses:
            lines += ["", Heading(f"Loss: {loss.reason}"), *_explained(loss)]
        return lines

    def _field(self, title: str, field: str, text: str | None) -> list[str]:
        if not text:
            return []
        # In the labelled form each piece has a key: the field's name, then the label.
        places = [
            f" {key.removeprefix(field)} from node {origin['node']} at {origin['pointer']}"
            for key, origins in self.origins.items()
            if key.split()[0] == field
            for origin in origins
        ]
        return ["", Heading(title), *places, *quoted(text)]


@dataclass(frozen=True)
class ReasonGroup:
    table: Table
    meaning: str
    remedy: str
    sessions: Sequence[Listed[Reason]]


@dataclass(frozen=True)
class ReasonView:
    """`multi-turn` is both a drop and a loss, so a reason can have two groups."""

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


@dataclass(frozen=True)
class PromptView:
    prompt_hash: str
    traces: int
    in_batch: bool
    text: str

    def lines(self) -> list[str]:
        title = f"Prompt {short_hash(self.prompt_hash)}: {count_of(self.traces, 'trace')}"
        return [Heading(title + ", the batch" * self.in_batch), *quoted(self.text)]


def look_up(snapshot: Snapshot, what: str) -> SessionView | ReasonView | PromptView:
    """`what` is a reason, a session's number or id, or else the start of a prompt's hash."""
    wanted = what.strip().removeprefix("#").lower()
    groups = [
        ReasonGroup(
            name,
            reason.meaning,
            reason.remedy,
            [row for row in snapshot.drops.table(name) if row.reason is reason],
        )
        for name, reasons in TABLES.items()
        for reason in reasons
        if reason == wanted
    ]
    if groups:
        return ReasonView(wanted, groups)
    for entry in snapshot.entries.values():
        if wanted in (entry.id, str(entry.number)):
            return _session_view(snapshot, entry)
    if view := _prompt_view(snapshot, what.strip().lower()):
        return view
    known = [row.reason for name in TABLES for row in snapshot.drops.table(name)]
    raise CommandFailed(
        UserError.USAGE,
        f"the snapshot has no session, reason or prompt {what!r}",
        *(
            []
            if wanted.isdigit() or HASH_PREFIX.fullmatch(wanted)
            else suggest(wanted, known, "reasons")
        ),
        remedy="Give a session's number or id, or a reason or prompt hash from the report.",
    )


def _prompt_view(snapshot: Snapshot, what: str) -> PromptView | None:
    prefix = HASH_PREFIX.fullmatch(what)
    fitting = [h for h in snapshot.prompt_offsets if prefix and h.startswith(f"sha256:{prefix[1]}")]
    if len(fitting) > 1:
        message = f"{what} fits several prompts:"
        raise CommandFailed(UserError.USAGE, message, *fitting, remedy="Give more of the hash.")
    for found in fitting:
        traces = sum(e.trace.prompt_hash == found for e in snapshot.entries.values() if e.trace)
        is_batch = found == snapshot.batch_prompt_hash
        return PromptView(found, traces, is_batch, snapshot.prompt(found))
    return None


def _session_view(snapshot: Snapshot, entry: Entry) -> SessionView:
    line, trace = snapshot.session_line(entry), snapshot.trace(entry)
    dashboard = snapshot.fingerprint.server.dashboard_url
    return SessionView(
        session_id=entry.id,
        number=entry.number,
        in_batch=entry.drop is None,
        dashboard_url=f"{dashboard}/sessions/{entry.id}" if dashboard else None,
        drop=entry.drop,
        losses=entry.losses,
        trace=trace,
        prompt=snapshot.prompt(trace.prompt_hash) if trace else None,
        origins=line.model_dump()["origins"] or {},
        evaluation_id=line.evaluation_id,
    )


def _explained(row: Listed[Reason] | None) -> list[str]:
    if row is None:
        return []
    facts = [
        line
        for key, value in row.detail.items()
        for line in wrap(_as_text(value), f"    {key}: ", " " * 6)
    ]
    return explain(row.reason) + facts


def _by_detail(rows: Sequence[Listed[Reason]]) -> dict[str, list[str]]:
    """Sessions under their detail. Of many details, the rare ones share one heading."""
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
