"""The fields that we use of Kitaru's replies, in both wire dialects."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Discriminator,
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
    origin: str
    metadata: dict[str, Any]
    llm_call_count: int
    tool_call_count: int

    def record(self) -> records.Session:
        fields = dict(vars(self))
        return records.Session(metadata_keys=_shared(frozenset(fields.pop("metadata"))), **fields)


@lru_cache(maxsize=256)
def _shared(keys: frozenset[str]) -> frozenset[str]:
    """One copy for all the sessions of a producer."""
    return keys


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
    tool_name: str | None
    trace_id: str | None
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
            self.tool_name,
            self.trace_id,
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
