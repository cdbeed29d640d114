"""A snapshot that has passed verification. Text stays on disk until it is asked for."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from kitaru2tracegrad.reasons import Reason, SourceReason
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.tracegrad.contract import Trace


@dataclass(frozen=True, slots=True)
class TraceFacts:
    """What is kept in memory of a trace. `offset` is None for one that `--prompt` left out.

    The digests are Python's own hashes, which differ between processes, so they are never stored.
    """

    offset: int | None
    line_sha256: str
    score: float
    prompt_hash: str
    model: str | None
    text_digest: int
    rationale_digest: int
    is_transcript: bool
    by_selectors: bool
    quotes_earlier_reply: bool | None


@dataclass(frozen=True, slots=True)
class Entry:
    """One selected session. `drop` is its row in the source table or in the batch table."""

    id: str
    number: int
    updated: str
    started: str | None
    nodes_read: bool
    offset: int
    trace: TraceFacts | None
    drop: format.Listed[Reason] | None
    losses: Sequence[format.Listed[Reason]]
    other_prompts: Sequence[str]

    @property
    def source_reason(self) -> SourceReason | None:
        reason = self.drop and self.drop.reason
        return reason if isinstance(reason, SourceReason) else None


@dataclass(frozen=True)
class Snapshot:
    files: format.Files
    fingerprint: format.Fingerprint
    drops: format.Drops
    entries: Mapping[str, Entry]
    prompt_offsets: Mapping[str, int]

    @cached_property
    def batch(self) -> Sequence[TraceFacts]:
        return [entry.trace for entry in self.entries.values() if entry.trace and not entry.drop]

    @property
    def batch_ids(self) -> list[str]:
        return [entry.id for entry in self.entries.values() if not entry.drop]

    @property
    def batch_prompt_hash(self) -> str | None:
        return self.batch[0].prompt_hash if self.batch else None

    def prompt(self, prompt_hash: str) -> str:
        line = self._line(format.PROMPTS, self.prompt_offsets[prompt_hash])
        return format.PromptLine.model_validate_json(line).text

    def session_line(self, entry: Entry) -> format.SessionLine:
        return format.SessionLine.model_validate_json(self._line(format.SESSIONS, entry.offset))

    def trace(self, entry: Entry) -> Trace | None:
        if entry.trace and entry.trace.offset is not None:
            return Trace.model_validate_json(self._line(format.TRACES, entry.trace.offset))
        return self.session_line(entry).unselected_trace

    def copy_traces(self, destination: IO[bytes]) -> None:
        self.files[format.TRACES].seek(0)
        shutil.copyfileobj(self.files[format.TRACES], destination)
        destination.flush()

    def _line(self, name: str, offset: int) -> bytes:
        self.files[name].seek(offset)
        return self.files[name].readline()
