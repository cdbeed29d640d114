"""The fields that we use of Kitaru's replies.

Nodes come in two forms, or dialects: Kitaru 0.27 names a node's parents by id, and earlier
releases do so by index. Both turn into the same `records.Node`.
"""

from dataclasses import fields
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    create_model,
)

from kitaru2tracegrad import records

# The kinds of link that name a further parent.
ANCESTRY_LINKS = ("parent", "source_parent")
# A reply with none of these is not from another release of Kitaru, but from something else.
KEYS_OF_KITARU = frozenset({"id", "items", "nodes", "task_id"})
# Sorts a node without a start after all the others.
NEVER = datetime.max.replace(tzinfo=UTC)

# A recorder's "no time" is the first or the last day of the calendar, which Kitaru's database
# returns without a zone. That is None, as is any other value that names no instant.
FIRST_TIME, LAST_TIME = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
Moment = Annotated[
    Annotated[AwareDatetime, Field(gt=FIRST_TIME, lt=LAST_TIME)]
    | Annotated[Any, AfterValidator(lambda _: None)],
    Field(union_mode="left_to_right"),
]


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
    created: AwareDatetime
    started_at: Moment

    def record(self) -> records.Session:
        values = dict(vars(self))
        keys = _shared(frozenset(values.pop("metadata")))
        started_at, created = values.pop("started_at"), values.pop("created")
        started = (started_at or created).astimezone(UTC).isoformat()
        return records.Session(metadata_keys=keys, started=started, **values)


@lru_cache(maxsize=256)
def _shared(keys: frozenset[str]) -> frozenset[str]:
    """The first equal set seen, so that thousands of sessions share one copy in memory."""
    return keys


class Link(Reply):
    external_id: str
    kind: str


# The fields of a node's record that the wire has under the same name, with their types.
_COPIED: dict[str, Any] = {
    field.name: (Moment if field.type == datetime | None else field.type, ...)
    for field in fields(records.Node)
    if field.name not in ("id", "parents", "order", "type")
}


class NodeFields(create_model("Copied", __base__=Row, **_COPIED)):  # type: ignore[misc]
    """What the two dialects share."""

    node_type: records.NodeType

    def _record(self, key: str, parents: list[str], order: tuple[Any, ...]) -> records.Node:
        distinct, values = tuple(dict.fromkeys(parents)), vars(self)
        copied = {name: values[name] for name in _COPIED}
        return records.Node(id=key, parents=distinct, order=order, type=self.node_type, **copied)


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


# The reply shows the dialect. A development build's version number may not.
AnyNode = Annotated[
    Annotated[IndexedNode, Tag("indexed")] | Annotated[LinkedNode, Tag("linked")],
    Discriminator(_dialect),
]


class NodePage(Page[IndexedNode | LinkedNode]):
    items: list[AnyNode]


class FullSession(Reply):
    nodes: list[AnyNode]
