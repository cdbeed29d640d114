"""The files of a snapshot, and the shape of each. `docs/snapshot.md` describes them."""

import hashlib
import re
from collections.abc import Mapping
from io import BufferedIOBase
from typing import Annotated, Any, Generic, Literal, TypeVar

import orjson
from pydantic import PlainSerializer

from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.reasons import BatchReason, Loss, Reason, SourceReason, Table
from kitaru2tracegrad.records import Window
from kitaru2tracegrad.scores.stored import ScoreFacts, ScoreRule, ScoreSource
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.tracegrad.contract import Strict, Trace

FORMAT_VERSION = 3
# Later versions only add keys, reasons and values, so one set of models reads all three.
READABLE_VERSIONS = (1, 2, 3)

TRACES = "traces.jsonl"
DROPS = "drops.json"
SESSIONS = "sessions.jsonl"
PROMPTS = "prompts.jsonl"
FINGERPRINT = "fingerprint.json"
DATA_FILES = (DROPS, SESSIONS, PROMPTS, TRACES)
# In the order of publishing: the fingerprint vouches for the rest, so it goes last.
ALL_FILES = (*DATA_FILES, FINGERPRINT)

Files = Mapping[str, BufferedIOBase]
# An origin is stored as `{node, pointer}`.
StoredOrigin = Annotated[Origin, PlainSerializer(Origin._asdict)]
ReasonT = TypeVar("ReasonT", bound=Reason, covariant=True)


class ServerFacts(Strict):
    url: str
    version: str
    dashboard_url: str | None


class Provenance(Strict):
    # First, so that even a fingerprint cut short still shows whose it is.
    generator: Literal["kitaru2tracegrad"] = "kitaru2tracegrad"
    format_version: int = FORMAT_VERSION
    mapping_version: int
    text_options: str | None = None
    source: Literal["kitaru"] = "kitaru"
    cohort_id: str | None
    cohort_name: str | None
    cohort_version_id: str | None
    cohort_version: int | None
    agent_id: str
    agent_name: str | None = None
    window: Window | None = None
    sessions_available: int | None = None
    sessions_done: int = 0
    evaluation_name: str
    evaluator_id: str | None
    evaluator_version: int | None
    judge_fingerprint: str
    score_rule: ScoreRule
    score_facts: ScoreFacts | None = None
    request: Selection
    server: ServerFacts

    @property
    def cohort_label(self) -> str | None:
        return self.cohort_name and f"{self.cohort_name}@{self.cohort_version}"

    @property
    def scope_label(self) -> str:
        name = self.cohort_label or self.agent_name or self.agent_id
        return self.window.label(name) if self.window else name


class Fingerprint(Provenance):
    files: dict[str, str]
    checksum: str


class Listed(Strict, Generic[ReasonT]):
    session_id: str
    number: int
    reason: ReasonT
    detail: dict[str, Any]


class Drops(Strict):
    sessions_selected: int
    traces_mapped: int
    in_batch: int
    source: list[Listed[SourceReason]]
    batch: list[Listed[BatchReason]]
    losses: list[Listed[Loss]]

    def table(self, name: Table) -> list[Listed[Reason]]:
        rows: list[Listed[Reason]] = getattr(self, name)
        return rows


class SessionLine(Strict):
    """One selected session. A refresh asks for its nodes again unless `nodes_read` is true."""

    session_id: str
    number: int
    updated: str
    started: str | None = None
    nodes_read: bool
    evaluation_id: str | None = None
    score_sources: tuple[ScoreSource, ...] | None = None
    origins: dict[str, tuple[StoredOrigin, ...]] | None = None
    turns: int | None = None
    question_at: int | None = None
    by_selectors: bool | None = None
    quotes_earlier_reply: bool | None = None
    other_prompts: tuple[str, ...] | None = None
    recorded_prompt_hash: str | None = None
    line_sha256: str | None = None
    unselected_trace: Trace | None = None


# The fields of a `Reading` that a session's line stores as they are.
READING_FACTS = (
    "origins",
    "turns",
    "question_at",
    "by_selectors",
    "quotes_earlier_reply",
    "other_prompts",
)


class PromptLine(Strict):
    prompt_hash: str
    text: str


def line_checksum(line: bytes) -> str:
    """Short: it only has to point at the line, as the file's own checksum is the guard."""
    return hashlib.sha256(line).hexdigest()[:16]


def file_checksum(file: BufferedIOBase) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint_checksum(fields: Mapping[str, Any]) -> str:
    rest = {key: value for key, value in fields.items() if key != "checksum"}
    return hashlib.sha256(orjson.dumps(rest, option=orjson.OPT_SORT_KEYS)).hexdigest()


def is_ours(fingerprint: bytes) -> bool:
    return re.search(rb'"generator"\s*:\s*"kitaru2tracegrad"', fingerprint) is not None
