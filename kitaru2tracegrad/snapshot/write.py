"""Streams sessions' outcomes into a snapshot's files."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.mapping.scores.judge import Verdict
from kitaru2tracegrad.reasons import BatchReason, Detail, Drop, Reason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.tracegrad.contract import (
    commonest_prompt,
    passes_quality_floor,
    text_hash,
    to_json,
)


@dataclass(frozen=True, slots=True)
class Mapped:
    reading: Reading
    verdict: Verdict
    rationale: str


class Outcome(NamedTuple):
    session: Session
    result: Mapped | Drop
    nodes_read: bool


def write_snapshot(
    files: format.Files,
    provenance: format.Provenance,
    outcomes: Iterable[Outcome],
    is_selected: Callable[[str], bool],
) -> None:
    """`outcomes` come by session number. `is_selected` is asked once for each prompt's text."""
    writer = _Writer(files, is_selected)
    for outcome in outcomes:
        writer.add(outcome)
    files[format.DROPS].write(to_json(writer.drops(), indent=True))
    fields = provenance.model_dump()
    fields["files"] = {name: format.file_checksum(files[name]) for name in format.DATA_FILES}
    fields["checksum"] = format.fingerprint_checksum(fields)
    files[format.FINGERPRINT].write(to_json(fields, indent=True))


class _Writer:
    def __init__(self, files: format.Files, is_selected: Callable[[str], bool]) -> None:
        self._files = files
        self._is_selected = is_selected
        self._selected: dict[str, bool] = {}
        self._source: list[dict[str, Any]] = []
        self._batch: list[dict[str, Any]] = []
        self._losses: list[dict[str, Any]] = []
        self._candidates: list[tuple[Session, str]] = []

    def add(self, outcome: Outcome) -> None:
        session, result, nodes_read = outcome
        line = {
            "session_id": session.id,
            "number": session.number,
            "updated": session.updated,
            "nodes_read": nodes_read,
        }
        if isinstance(result, Drop):
            self._source.append(_listed(session, result.reason, result.detail))
        else:
            line |= self._add_trace(session, result)
        self._files[format.SESSIONS].write(to_json(line))

    def drops(self) -> dict[str, Any]:
        counts = Counter(prompt_hash for _, prompt_hash in self._candidates)
        mapped = len(self._candidates) + len(self._batch)
        winner = commonest_prompt(counts)
        outvoted = [
            _listed(session, BatchReason.PROMPT_PARTITION, {"prompt_hash": prompt_hash})
            for session, prompt_hash in self._candidates
            if prompt_hash != winner
        ]
        return {
            "sessions_selected": mapped + len(self._source),
            "traces_mapped": mapped,
            "in_batch": len(self._candidates) - len(outvoted),
            "source": self._source,
            "batch": sorted(self._batch + outvoted, key=lambda row: row["number"]),
            "losses": self._losses,
        }

    def _add_trace(self, session: Session, mapped: Mapped) -> dict[str, Any]:
        reading, verdict = mapped.reading, mapped.verdict
        prompt_hash = self._add_prompt(reading.prompt)
        trace = {
            "trace_id": session.id,
            "input": reading.input,
            "output": reading.output,
            "judge": {"score": verdict.score, "rationale": mapped.rationale},
            "prompt_hash": prompt_hash,
            **({"meta": {"model": reading.model}} if reading.model else {}),
        }
        self._losses += (_listed(session, *loss) for loss in reading.losses.items())
        origins = {field: [o._asdict() for o in found] for field, found in reading.origins.items()}
        facts = {"evaluation_id": verdict.evaluation_id, "origins": origins}
        if not self._selected[prompt_hash]:
            detail = {"prompt_hash": prompt_hash}
            self._batch.append(_listed(session, BatchReason.PROMPT_NOT_SELECTED, detail))
            return facts | {"unselected_trace": trace}
        if passes_quality_floor(mapped.rationale):
            self._candidates.append((session, prompt_hash))
        else:
            length = {"characters": len(mapped.rationale.strip())}
            self._batch.append(_listed(session, BatchReason.BELOW_QUALITY_FLOOR, length))
        line = to_json(trace)
        self._files[format.TRACES].write(line)
        return facts | {"line_sha256": format.line_checksum(line)}

    def _add_prompt(self, text: str) -> str:
        prompt_hash = sys.intern(text_hash(text))
        if prompt_hash not in self._selected:
            self._selected[prompt_hash] = self._is_selected(text)
            self._files[format.PROMPTS].write(to_json({"prompt_hash": prompt_hash, "text": text}))
        return prompt_hash


def _listed(session: Session, reason: Reason, detail: Detail) -> dict[str, Any]:
    return {"session_id": session.id, "number": session.number, "reason": reason, "detail": detail}
