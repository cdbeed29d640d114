"""What `show` says of one session, and of each trace in the batch. Both hold recorded text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.prompts.labels import short_hash
from kitaru2tracegrad.reasons import Reason
from kitaru2tracegrad.report.layout import Heading, and_more, labelled, quoted, table
from kitaru2tracegrad.report.prompts import where_it_differs
from kitaru2tracegrad.report.reason import explained
from kitaru2tracegrad.scores.stored import ScoreSource
from kitaru2tracegrad.snapshot.format import Listed
from kitaru2tracegrad.snapshot.read import Entry, Snapshot
from kitaru2tracegrad.tracegrad.contract import Trace

START_CHARACTERS = 70
PROMPT_LINES = 8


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
    score_sources: Sequence[ScoreSource]
    template_difference: Sequence[str]

    def lines(self) -> list[str]:
        lines: list[str] = [Heading(f"#{self.number} is a trace in the batch")]
        if self.drop:
            outcome = "is out of the batch" if self.trace else "is dropped"
            lines = [
                Heading(f"#{self.number} {outcome}: {self.drop.reason}"),
                *explained(self.drop),
            ]
        lines += self.template_difference
        if trace := self.trace:
            lines += _block(f"Score {trace.judge.score:g}", trace.judge.rationale)
            lines += _block("Input", trace.input) + _block("Output", trace.output)
            prompt = _block(f"Prompt {short_hash(trace.prompt_hash)}", self.prompt or "")
            if (more := len(prompt) - 2 - PROMPT_LINES) > 0:
                prompt[-more:] = [f"  {count_of(more, 'more line')}: give `show` the hash"]
            lines += prompt
        for loss in self.losses:
            lines += ["", Heading(f"Loss: {loss.reason}"), *explained(loss)]
        return [
            *lines,
            "",
            *labelled("Session", list(filter(None, [self.session_id, self.dashboard_url]))),
            *labelled("Score", self._score_sources()),
            *labelled("Text", self._pointers()),
            *labelled("Model", [self.trace.model] if self.trace and self.trace.model else []),
        ]

    def _score_sources(self) -> list[str]:
        rows = [
            (
                f"{s.kind} {s.id}",
                s.about or s.criterion or "",
                "" if s.score is None else f"{s.score:g}",
            )
            for s in self.score_sources
        ]
        return table(rows)

    def _pointers(self) -> list[str]:
        """The last place that each field came from. `--json` has every piece's."""
        lines = []
        for field in ("prompt", "input", "output"):
            # In a labelled trace each piece has a key: the field's name, then the label.
            found = [o for key, each in self.origins.items() if key.startswith(field) for o in each]
            for last in found[-1:]:
                place = f"{field} from node {last['node']} at {last['pointer']}"
                lines.append(" ".join([place, *and_more(len(found) - 1)]))
        return lines


@dataclass(frozen=True, slots=True)
class BatchRow:
    """One trace of the batch, with only the starts of its question and its rationale."""

    number: int
    session_id: str
    score: float
    losses: Sequence[Reason]
    question: str
    rationale: str


@dataclass(frozen=True)
class BatchView:
    batch: Sequence[BatchRow]

    def lines(self) -> list[str]:
        lines: list[str] = [
            Heading(f"The batch has {count_of(len(self.batch), 'trace')}, worst first")
        ]
        for row in self.batch:
            title = f"#{row.number}  score {row.score:.2f}  {', '.join(row.losses)}"
            lines += ["", Heading(title.rstrip())]
            lines += quoted(f"asked: {row.question}\njudge: {row.rationale}")
        return lines


def session_view(snapshot: Snapshot, entry: Entry) -> SessionView:
    line, trace = snapshot.session_line(entry), snapshot.trace(entry)
    dashboard = snapshot.fingerprint.server.dashboard_url
    # Formats 1 and 2 have only the evaluation's id.
    only = [ScoreSource(kind="evaluation", id=line.evaluation_id)] if line.evaluation_id else []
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
        score_sources=line.score_sources or only,
        template_difference=where_it_differs(snapshot, entry),
    )


def batch_view(snapshot: Snapshot) -> BatchView:
    rows = []
    for entry in snapshot.entries.values():
        if not entry.drop and (trace := snapshot.trace(entry)):
            question = trace.input[snapshot.session_line(entry).question_at or 0 :]
            losses = [row.reason for row in entry.losses]
            starts = _start_of(question), _start_of(trace.judge.rationale)
            rows.append(BatchRow(entry.number, entry.id, trace.judge.score, losses, *starts))
    return BatchView(sorted(rows, key=lambda row: row.score))


def _block(title: str, text: str) -> list[str]:
    return ["", Heading(title), *quoted(text)]


def _start_of(text: str) -> str:
    words = " ".join(text.split(maxsplit=START_CHARACTERS)[:START_CHARACTERS])
    return words if len(words) <= START_CHARACTERS else words[: START_CHARACTERS - 3] + "…"
