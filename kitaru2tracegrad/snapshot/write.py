"""Streams sessions' outcomes into a snapshot's files."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.prompts.labels import label_matcher
from kitaru2tracegrad.reasons import BatchReason, Detail, Drop, Loss, Reason, SourceReason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.format import Listed
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.tracegrad.contract import (
    RATIONALE_CHARACTERS,
    Judgement,
    Meta,
    Strict,
    Trace,
    commonest_prompt,
    passes_quality_floor,
    text_hash,
    to_json,
)

ReasonT = TypeVar("ReasonT", bound=Reason)


@dataclass(frozen=True, slots=True)
class Mapped:
    reading: Reading
    scored: Scored


class Outcome(NamedTuple):
    session: Session
    result: Mapped | Drop
    nodes_read: bool


class PromptChoice:
    """Which prompts a request selects. They are one prompt, under the hash of the first seen."""

    def __init__(self, request: Selection) -> None:
        self._template = request.template
        self._fits = label_matcher(request.prompt) if request.prompt else None
        self._fitting: dict[str, bool] = {}
        self._first: str | None = None

    def hash_of(self, prompt: str) -> str | None:
        """The hash that the prompt's traces carry, or None if they are not selected."""
        own = text_hash(prompt)
        if self._fits is None:
            return own if self._template in (None, own) else None
        if own not in self._fitting:
            self._fitting[own] = self._fits(prompt)
        if not self._fitting[own]:
            return None
        self._first = self._first or own
        return self._first


def write_snapshot(
    files: format.Files,
    provenance: format.Provenance,
    outcomes: Iterable[Outcome],
    template: str | None = None,
) -> None:
    """Write all five files. `outcomes` come by session number.

    The request's template is stored even if nothing matches it, so that `show` can say why.
    """
    writer = _Writer(files, PromptChoice(provenance.request))
    if template:
        writer.add_prompt(template)
    for outcome in outcomes:
        writer.add(outcome)
    files[format.DROPS].write(to_json(writer.drops().model_dump(), indent=True))
    fields = provenance.model_dump(mode="json")
    fields["files"] = {name: format.file_checksum(files[name]) for name in format.DATA_FILES}
    fields["checksum"] = format.fingerprint_checksum(fields)
    files[format.FINGERPRINT].write(to_json(fields, indent=True))


class _Writer:
    def __init__(self, files: format.Files, choice: PromptChoice) -> None:
        self._files = files
        self._choice = choice
        self._prompts: set[str] = set()
        self._source: list[Listed[SourceReason]] = []
        self._batch: list[Listed[BatchReason]] = []
        self._losses: list[Listed[Loss]] = []
        self._candidates: list[tuple[Session, str]] = []

    def add(self, outcome: Outcome) -> None:
        session, result, nodes_read = outcome
        line = partial(
            format.SessionLine,
            session_id=session.id,
            number=session.number,
            updated=session.updated,
            started=session.started,
            nodes_read=nodes_read,
        )
        if isinstance(result, Drop):
            self._source.append(_row(Listed[SourceReason], session, result.reason, result.detail))
            self._write(format.SESSIONS, line())
        else:
            self._write(format.SESSIONS, self._add_trace(session, result, line))

    def drops(self) -> format.Drops:
        counts = Counter(prompt_hash for _, prompt_hash in self._candidates)
        mapped = len(self._candidates) + len(self._batch)
        winner = commonest_prompt(counts)
        for session, prompt_hash in self._candidates:
            if prompt_hash != winner:
                self._leave_out(session, BatchReason.PROMPT_PARTITION, prompt_hash=prompt_hash)
        return format.Drops(
            sessions_selected=mapped + len(self._source),
            traces_mapped=mapped,
            in_batch=mapped - len(self._batch),
            source=self._source,
            batch=sorted(self._batch, key=lambda row: row.number),
            losses=self._losses,
        )

    def _add_trace(
        self, session: Session, mapped: Mapped, line: partial[format.SessionLine]
    ) -> format.SessionLine:
        reading, scored = mapped.reading, mapped.scored
        recorded, selected = self.add_prompt(reading.prompt), self._choice.hash_of(reading.prompt)
        trace = Trace(
            trace_id=session.id,
            input=reading.input,
            output=reading.output,
            judge=Judgement(score=scored.score, rationale=scored.rationale),
            prompt_hash=selected or recorded,
            meta=Meta(model=reading.model) if reading.model else None,
        )
        self._losses += (_row(Listed[Loss], session, *loss) for loss in _losses(mapped))
        line = partial(
            line,
            evaluation_id=next((s.id for s in scored.sources if s.kind == "evaluation"), None),
            score_sources=scored.sources,
            **{
                name: fact
                for name in format.READING_FACTS
                if (fact := getattr(reading, name)) != ()
            },
        )
        if selected is None:
            self._leave_out(session, BatchReason.PROMPT_NOT_SELECTED, prompt_hash=recorded)
            return line(unselected_trace=trace)
        if passes_quality_floor(scored.rationale):
            self._candidates.append((session, sys.intern(selected)))
        else:
            length = len(scored.rationale.strip())
            self._leave_out(session, BatchReason.BELOW_QUALITY_FLOOR, characters=length)
        return line(
            recorded_prompt_hash=None if recorded == selected else recorded,
            line_sha256=format.line_checksum(self._write(format.TRACES, trace)),
        )

    def add_prompt(self, text: str) -> str:
        prompt_hash = text_hash(text)
        if prompt_hash not in self._prompts:
            self._prompts.add(prompt_hash)
            self._write(format.PROMPTS, format.PromptLine(prompt_hash=prompt_hash, text=text))
        return prompt_hash

    def _leave_out(self, session: Session, reason: BatchReason, **detail: object) -> None:
        self._batch.append(_row(Listed[BatchReason], session, reason, detail))

    def _write(self, name: str, line: Strict) -> bytes:
        written = to_json(line.model_dump(exclude_none=True))
        self._files[name].write(written)
        return written


def _losses(mapped: Mapped) -> list[tuple[Loss, Detail]]:
    """The text's losses, and `shortened` where the rationale is longer than tracegrad reads."""
    losses = dict(mapped.reading.losses)
    length = len(mapped.scored.rationale) + mapped.scored.characters_cut
    if mapped.scored.characters_cut or length > RATIONALE_CHARACTERS:
        losses[Loss.SHORTENED] = {**losses.get(Loss.SHORTENED, {}), "rationale_characters": length}
    return [(loss, losses[loss]) for loss in Loss if loss in losses] if losses else []


def _row(
    shape: type[Listed[ReasonT]], session: Session, reason: ReasonT, detail: Detail
) -> Listed[ReasonT]:
    return shape(session_id=session.id, number=session.number, reason=reason, detail=dict(detail))
