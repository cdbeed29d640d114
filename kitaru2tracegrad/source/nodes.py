"""One session's nodes, within the limits."""

from kitaru2tracegrad import limits
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Node, Session
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.client import Oversized
from kitaru2tracegrad.source.connection import Connection, Paging, SteadyCrash

PAYLOADS = {"include_payloads": "true"}
NO_TOOLS = {"filter": '{"field":"node_type","op":"ne","value":"tool_call"}'}


async def fetch_nodes(
    server: Connection, session: Session, *, with_tools: bool
) -> list[Node] | Drop:
    """Without `with_tools`, tool calls are left on the server unless a node hangs below one."""
    if not with_tools and session.tool_call_count and server.release >= (0, 27):
        nodes = await _read_if_servable(server, session, PAYLOADS | NO_TOOLS)
        if isinstance(nodes, Drop):
            return nodes
        if {parent for node in nodes for parent in node.parents} <= {node.id for node in nodes}:
            return nodes
    return await _read_if_servable(server, session, PAYLOADS)


async def _read_if_servable(
    server: Connection, session: Session, params: dict[str, str]
) -> list[Node] | Drop:
    """Kitaru stores payloads that it then cannot send (a lone surrogate, 255 levels of nesting).

    Such a session is a drop only if the server fails on its payloads both before and after it
    has served the same nodes without them. Any other failure ends the export.
    """
    path = f"/sessions/{session.id}/nodes"
    try:
        return await _read(server, path, session, params)
    except SteadyCrash:
        await server.rows(path, wire.NodePage)
    try:
        return await _read(server, path, session, params)
    except SteadyCrash:
        problem = "the server lists the session's nodes, but always fails on their payloads"
        return Drop(SourceReason.UNREADABLE, {"problem": problem, "status": 500}, provisional=True)


async def _read(
    server: Connection, path: str, session: Session, params: dict[str, str]
) -> list[Node] | Drop:
    nodes: list[Node] = []
    paging = Paging(session_bytes_left=limits.SESSION_BYTES)
    try:
        async for page in server.pages(path, wire.NodePage, params, paging):
            nodes += (node.record() for node in page)
            if len(nodes) > limits.SESSION_NODES:
                raise Oversized("nodes", limits.SESSION_NODES)
    except Oversized as oversized:
        return Drop(SourceReason.TOO_LARGE, oversized.detail)
    # With the last call missing, an earlier one would pass for the answer.
    if (calls := sum(node.type == "llm_call" for node in nodes)) < session.llm_call_count:
        problem = "the server counts more model calls than it returns"
        detail = {"problem": problem, "counted": session.llm_call_count, "returned": calls}
        return Drop(SourceReason.UNREADABLE, detail, provisional=True)
    return nodes
