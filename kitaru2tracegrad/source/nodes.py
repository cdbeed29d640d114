"""One session's nodes, whole and within the limits."""

from collections import Counter
from collections.abc import Sequence

from kitaru2tracegrad import limits
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Node, Session
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.connection import Connection, Paging
from kitaru2tracegrad.source.failures import PassingFailure, too_many
from kitaru2tracegrad.source.filters import that, where

PAYLOADS = {"include_payloads": "true"}
NO_TOOLS = where(that("node_type", "ne", "tool_call"))


async def fetch_nodes(
    server: Connection, session: Session, paging: Paging, with_tools: bool
) -> list[Node] | Drop:
    """Return the session's nodes, or its drop if they cannot be read. Raises `PassingFailure`.

    Without `with_tools`, tool calls are left on the server unless a node hangs below one. The nodes
    no longer count against the bound on memory, so the caller must use them before it awaits.
    """
    drops: list[Drop] = []
    # Refreshes keep such a drop, so one stray reply must not be enough for it.
    while len(drops) < 2:
        try:
            if not with_tools and session.tool_call_count and server.release >= (0, 27):
                nodes = await _read(server, session, paging, with_tools=False)
                if {parent for node in nodes for parent in node.parents} <= {n.id for n in nodes}:
                    return nodes
                del nodes
            return await _read(server, session, paging, with_tools=True)
        except PassingFailure as failure:
            if not failure.drop or (drops and drops != [failure.drop]):
                raise
            drops.append(failure.drop)
    return drops[0]


async def list_bare_nodes(server: Connection, session: Session) -> None:
    """Ask for a few nodes without their payloads, to see if they come. Raises `PassingFailure`."""
    async with server.throttle.slot() as slot:
        await server.get(f"/sessions/{session.id}/nodes", wire.Page[wire.Row], None, Paging(), slot)


async def _read(
    server: Connection, session: Session, paging: Paging, with_tools: bool
) -> list[Node]:
    path, params = f"/sessions/{session.id}", PAYLOADS if with_tools else PAYLOADS | NO_TOOLS
    nodes: list[Node] = []
    async with server.throttle.slot() as slot:
        async for page in server.pages(f"{path}/nodes", wire.NodePage, params, paging, slot):
            records = [node.record() for node in page]
            if _lacks_payloads(records):
                # Kitaru answers so when the query is lost on the way. This path takes none.
                slot.size, nodes = 0, []
                full = await server.get(f"{path}/full", wire.FullSession, slot=slot)
                nodes = _within_limit([node.record() for node in full.nodes])
                break
            nodes = _within_limit(nodes + records)
    # With the last call missing, an earlier one would pass for the answer.
    sent = Counter(node.type for node in nodes)
    lacks_tools = with_tools and sent["tool_call"] < session.tool_call_count
    if lacks_tools or sent["llm_call"] < session.llm_call_count:
        raise PassingFailure("it counts more calls in the session than it returns")
    return nodes


def _lacks_payloads(nodes: Sequence[Node]) -> bool:
    is_bare = all(n.inputs is None and n.outputs is None and n.attributes is None for n in nodes)
    return is_bare and any(node.type == "llm_call" for node in nodes)


def _within_limit(nodes: list[Node]) -> list[Node]:
    if len(nodes) > limits.SESSION_NODES:
        raise too_many("nodes", limits.SESSION_NODES)
    return nodes
