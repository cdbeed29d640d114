"""What all producers do alike with nodes: make calls of them, and group those into runs."""

from collections.abc import Callable, Sequence
from itertools import groupby

from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import Call, Kind, Messages, Part, ToolUse
from kitaru2tracegrad.mapping.payloads import payload
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

Exchange = tuple[Messages, Messages]


def calls_of(graph: Graph, nodes: Sequence[Node], read: Callable[[Node], Exchange]) -> list[Call]:
    """Each node as a call, with the tools that follow it. `read` gives its request and reply."""
    tools = graph.tools_by_call(nodes, graph.own)
    return [Call(node, *read(node), node, tool_uses(tools[node])) for node in nodes]


def tool_uses(tools: Sequence[Node]) -> list[ToolUse]:
    uses = []
    for tool in tools:
        name = tool.tool_name or tool.name
        result = payload(tool, "outputs")
        match result.value:
            case {"kind": "tool_message", "payload": {"content": _}}:  # LangGraph's wrapping.
                result = result.at("payload", "content")
            case {"kind": "command", "payload": _}:  # A handoff, which holds the graph's state.
                result = result._replace(value=None)
            case None if tool.error:
                result = payload(tool, "error")
        call = Part(Kind.TOOL_CALL, Origin(tool.id, "/inputs"), tool.inputs, name)
        uses.append(ToolUse(call, Part(Kind.TOOL_RESULT, result.origin, result.value, name)))
    return uses


def by_run(graph: Graph, calls: Sequence[Call]) -> list[list[Call]]:
    return [list(run) for _, run in groupby(calls, lambda call: graph.run_of(call.node))]
