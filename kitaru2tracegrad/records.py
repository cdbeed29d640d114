"""Kitaru's records as the rest of the program sees them, whichever release sent them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

NodeType = Literal["llm_call", "tool_call", "subagent_call", "span"]
DataType = Literal["float", "bool", "str", "categorical"]
# From best to worst.
Verdict = Literal["acceptable", "uncertain", "problematic"]


@dataclass(frozen=True, slots=True)
class CohortListing:
    """A cohort as `list` shows it. `agent` is a name, or the id of a deleted agent."""

    name: str
    agent: str
    latest_version: int


@dataclass(frozen=True, slots=True)
class CohortVersion:
    id: str
    version: int
    session_count: int
    cohort_id: str
    cohort_name: str
    agent_id: str

    @property
    def label(self) -> str:
        return f"{self.cohort_name}@{self.version}"


@dataclass(frozen=True, slots=True)
class Window:
    """Sessions from `since` up to but not including `until`, both in UTC, that carry `tag`.

    A session's time is its start. With `late_arrivals`, the window also has the sessions that
    started before it but that Kitaru received during it, such as a late import.
    """

    since: datetime | None
    until: datetime | None
    tag: str | None
    # Not stored in a snapshot, where it follows from the use of a ledger.
    late_arrivals: bool = field(default=False, metadata={"exclude": True})

    def label(self, owner: str) -> str:
        """For example "support since 2026-03-01T00:00:00Z tagged refunds"."""
        bounds = {"since": self.since, "until": self.until}
        times = [f"{k} {t.isoformat().replace('+00:00', 'Z')}" for k, t in bounds.items() if t]
        return " ".join([owner, *times, *([f"tagged {self.tag}"] if self.tag else [])])


@dataclass(frozen=True, slots=True)
class Scope:
    """The sessions that a command looks at: a cohort version, a window, or a window of a cohort.

    `name` is the cohort version's label, or else the agent's name.
    """

    name: str
    agent_id: str
    cohort: CohortVersion | None
    window: Window | None

    @property
    def label(self) -> str:
        return self.window.label(self.name) if self.window else self.name


@dataclass(frozen=True, slots=True)
class Session:
    """One run of an agent, without its nodes."""

    id: str
    number: int
    status: str
    updated: str
    imported_from: str | None = None
    framework: str | None = None
    origin: str = "recorded"
    metadata_keys: frozenset[str] = frozenset()
    llm_call_count: int = 0
    tool_call_count: int = 0
    # In ISO form and UTC. Where the start is not recorded, it is when Kitaru got the session.
    started: str | None = None

    @property
    def is_imported(self) -> bool:
        """Whether it came from another tool's traces, and so can still take more nodes."""
        return self.origin == "imported" or bool(self.imported_from)


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """One step of a session. `parents` holds ids, the primary one first; `order` sorts nodes."""

    id: str
    parents: tuple[str, ...]
    order: tuple[Any, ...]
    type: NodeType
    name: str
    status: str
    started_at: datetime | None
    ended_at: datetime | None
    model: str | None
    requested_model: str | None
    tool_name: str | None
    trace_id: str | None
    error: str | None
    input_text_selector: str | None
    output_text_selector: str | None
    system_prompt_selector: str | None
    inputs: Any
    outputs: Any
    attributes: Any
    metadata: Any
    model_params: Any


@dataclass(frozen=True, slots=True)
class Evaluation:
    """A judge's result. `rationale_hash` stands for its explanation, unless that is blank."""

    id: str
    session_id: str
    name: str
    created: datetime
    data_type: DataType
    score: float | bool | None = None
    passed: bool | None = None
    value: str | None = None
    rationale_hash: str | None = None
    min_score: float | None = None
    max_score: float | None = None
    target_score: float | None = None
    evaluator_name: str | None = None
    evaluator_version: int | None = None
    evaluator_version_id: str | None = None
    evaluator_params: Mapping[str, Any] | None = None
    task_id: str | None = None
    updated: datetime | None = None


@dataclass(frozen=True, slots=True)
class Review:
    """A person's verdict on a session. Each investigation that has the session can give one."""

    id: str
    session_id: str
    investigation_id: str
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Note:
    """What a person wrote on a session. A loose note answers no question and is in no review."""

    id: str
    session_id: str
    created: datetime
    text_hash: str
    question_hash: str | None = None
    review_id: str | None = None
