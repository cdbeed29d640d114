"""One session's nodes, whole and within the limits."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from kitaru2tracegrad import limits
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Node, Session
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.client import Oversized
from kitaru2tracegrad.source.connection import (
    Connection,
    Errand,
    OddValue,
    Paging,
    SessionNotSent,
)
from kitaru2tracegrad.source.filters import that, where

PAYLOADS = {"include_payloads": "true"}
NO_TOOLS = where(that("node_type", "ne", "tool_call"))


async def fetch_nodes(
    server: Connection, session: Session, paging: Paging, *, with_tools: bool
) -> list[Node] | Drop:
    """Without `with_tools`, tool calls are left on the server unless a node hangs below one.

    Raises `SessionNotSent`. The nodes no longer count against the bound on memory, so the caller
    must be done with them before it awaits anything.
    """
    first = await _nodes_or_drop(server, session, paging, with_tools=with_tools)
    if not isinstance(first, Drop):
        return first
    # Refreshes keep such a drop, so one stray reply must not be enough for it.
    second = await _nodes_or_drop(server, session, paging, with_tools=with_tools)
    if isinstance(second, Drop) and second != first:
        raise SessionNotSent("its replies are unreadable, each in another way")
    return second


async def list_bare_nodes(server: Connection, session: Session) -> None:
    """Ask for nodes without their payloads. Raises `SessionNotSent`."""
    async with server.errand(is_for_session=True) as errand:
        with suppress(Oversized):
            path = f"/sessions/{session.id}/nodes"
            await server.get(path, wire.Page[wire.Row], None, Paging(), errand)


async def _nodes_or_drop(
    server: Connection, session: Session, paging: Paging, *, with_tools: bool
) -> list[Node] | Drop:
    try:
        if not with_tools and session.tool_call_count and server.release >= (0, 27):
            nodes = await _read(server, session, paging, with_tools=False)
            if {parent for node in nodes for parent in node.parents} <= {node.id for node in nodes}:
                return nodes
            del nodes
        return await _read(server, session, paging, with_tools=True)
    except Oversized as oversized:
        return Drop(SourceReason.TOO_LARGE, oversized.detail)
    except OddValue as odd:
        return Drop(SourceReason.UNREADABLE, {"problem": f"a node has an odd value ({odd})"})


async def _read(
    server: Connection, session: Session, paging: Paging, *, with_tools: bool
) -> list[Node]:
    params = PAYLOADS if with_tools else PAYLOADS | NO_TOOLS
    async with server.errand(is_for_session=True) as errand:
        nodes = await _paged(server, session, params, paging, errand)
        if nodes is None:
            # Kitaru answers so when the query is lost on the way. This path takes none.
            errand.claim.resize(0)
            full = await server.get(f"/sessions/{session.id}/full", wire.FullSession, errand=errand)
            nodes = _within_limit([node.record() for node in full.nodes])
    # With the last call missing, an earlier one would pass for the answer.
    sent = Counter(node.type for node in nodes)
    lacks_tools = with_tools and sent["tool_call"] < session.tool_call_count
    if lacks_tools or sent["llm_call"] < session.llm_call_count:
        raise SessionNotSent("it counts more calls in the session than it returns")
    return nodes


async def _paged(
    server: Connection, session: Session, params: dict[str, str], paging: Paging, errand: Errand
) -> list[Node] | None:
    """None if a page comes without payloads."""
    nodes: list[Node] = []
    path = f"/sessions/{session.id}/nodes"
    async for page in server.pages(path, wire.NodePage, params, paging, errand):
        records = [node.record() for node in page]
        if _lacks_payloads(records):
            return None
        nodes += records
        _within_limit(nodes)
    return nodes


def _lacks_payloads(nodes: Sequence[Node]) -> bool:
    is_bare = all(n.inputs is None and n.outputs is None and n.attributes is None for n in nodes)
    return is_bare and any(node.type == "llm_call" for node in nodes)


def _within_limit(nodes: list[Node]) -> list[Node]:
    if len(nodes) > limits.SESSION_NODES:
        raise Oversized("nodes", limits.SESSION_NODES)
    return nodes
