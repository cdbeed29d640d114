"""The fields that we use of Kitaru's replies, in both wire dialects."""

from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Discriminator,
    FiniteFloat,
    StrictBool,
    Tag,
)

from kitaru2tracegrad import records

ANCESTRY_LINKS = ("parent", "source_parent")
NEVER = datetime.max.replace(tzinfo=UTC)


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())


class Row(Reply):
    id: str


RowT = TypeVar("RowT", bound=Row)


class Page(Reply, Generic[RowT]):
    items: list[RowT]
    next_cursor: str | None


class Info(Reply):
    version: str
    auth_scheme: str
    ui_version: str | None = None
    server_url: str | None = None
    dashboard_url: str | None = None


class Named(Row):
    name: str


class Cohort(Named):
    agent_id: str
    latest_version: int


class CohortVersion(Row):
    cohort_id: str
    version: int
    display_version: str | None = None
    session_count: int


class Session(Row):
    number: int
    status: str
    updated: str
    imported_from: str | None
    framework: str | None
    llm_call_count: int
    tool_call_count: int


class Evaluation(Row):
    session_id: str
    name: str
    created: AwareDatetime
    data_type: records.DataType
    score: StrictBool | FiniteFloat | None
    passed: bool | None
    explanation: str | None
    min_score: float | None = None
    max_score: float | None = None
    evaluator_name: str | None
    evaluator_version: int | None
    evaluator_version_id: str | None
    evaluator_params: dict[str, Any] | None = None
    task_id: str | None = None


class Task(Row):
    job_id: str


class TaskDetails(Reply):
    params: dict[str, Any]


class TaskSpec(Reply):
    details: TaskDetails


class Link(Reply):
    external_id: str
    kind: str


class NodeFields(Row):
    node_type: records.NodeType
    name: str
    status: str
    started_at: AwareDatetime | None
    ended_at: AwareDatetime | None
    model: str | None
    requested_model: str | None
    input_text_selector: str | None
    output_text_selector: str | None
    system_prompt_selector: str | None
    inputs: Any
    outputs: Any
    attributes: Any
    metadata: Any
    model_params: Any

    def _record(self, key: str, parents: list[str], order: tuple[Any, ...]) -> records.Node:
        return records.Node(
            key,
            tuple(dict.fromkeys(parents)),
            order,
            self.node_type,
            self.name,
            self.status,
            self.started_at,
            self.ended_at,
            self.model,
            self.requested_model,
            self.input_text_selector,
            self.output_text_selector,
            self.system_prompt_selector,
            self.inputs,
            self.outputs,
            self.attributes,
            self.metadata,
            self.model_params,
        )


class IndexedNode(NodeFields):
    """Kitaru 0.22 to 0.26."""

    index: int
    parent_index: int | None
    secondary_parent_indexes: list[int]

    def record(self) -> records.Node:
        indexes = [self.parent_index, *self.secondary_parent_indexes]
        parents = [str(index) for index in indexes if index is not None]
        return self._record(str(self.index), parents, (self.index,))


class LinkedNode(NodeFields):
    """Kitaru 0.27."""

    external_id: str
    parent_external_id: str | None
    links: list[Link]

    def record(self) -> records.Node:
        parents = [] if self.parent_external_id is None else [self.parent_external_id]
        parents += [link.external_id for link in self.links if link.kind in ANCESTRY_LINKS]
        return self._record(self.external_id, parents, (self.started_at or NEVER, self.id))


def _dialect(node: Any) -> str:
    return "indexed" if isinstance(node, dict) and "parent_index" in node else "linked"


class NodePage(Page[IndexedNode | LinkedNode]):
    # The reply shows the dialect. A development build's version number may not.
    items: list[
        Annotated[
            Annotated[IndexedNode, Tag("indexed")] | Annotated[LinkedNode, Tag("linked")],
            Discriminator(_dialect),
        ]
    ]
