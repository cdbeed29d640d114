"""Kitaru's Claude Agent SDK adapter. Its calls have no inputs: the query span has them."""

from typing import Any

from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import Translator
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import (
    Call,
    Ending,
    Message,
    Part,
    Returned,
    Role,
    Run,
    unrecorded,
)
from kitaru2tracegrad.mapping.payloads import member, payload
from kitaru2tracegrad.mapping.producers.nodes import tool_uses
from kitaru2tracegrad.records import Node

ANSWER_TOOL = "StructuredOutput"
# The model name on a message that Claude Code made up itself.
SYNTHETIC = "<synthetic>"


def _is_truncated(value: Any) -> bool:
    match value:
        case {"value": str(), "truncated": True} | {"truncated": "max_depth"}:
            return True
        case {"truncated_items": int()}:
            return True
    return False


TRANSLATOR = Translator(is_cut=_is_truncated)


def runs(graph: Graph) -> list[Run]:
    nodes = graph.root_calls()
    nodes = [node for node in nodes if node.model != SYNTHETIC or node is nodes[-1]]
    if not nodes:
        return []
    query = graph.top(nodes[0])
    asked = Message(Role.USER, TRANSLATOR.content(*payload(query, "inputs")))
    request = [Message(Role.SYSTEM, [_prompt(query)]), asked]
    tools = {n: [c for c in graph.children.get(n.id, ()) if c.type == "tool_call"] for n in nodes}

    def call(node: Node) -> Call:
        uses = tool_uses(tools[node])
        parts = TRANSLATOR.content(*payload(node, "outputs", "text"))
        parts += [use.call for use in uses]
        ending = Ending.FAILED if node.model == SYNTHETIC else ending_in(node.attributes)
        return Call(node, request, [Message(Role.ASSISTANT, parts, ending)], node, uses)

    # The adapter does not record the structured result, only the tool call that gave it.
    structures = [
        tool.inputs
        for node in nodes
        for tool in tools[node]
        if tool.name == ANSWER_TOOL and tool.status == "completed"
    ][-1:]
    result = structures[0] if structures else query.outputs
    returned = Returned(result, query.inputs, _is_truncated)
    return [Run(list(map(call, nodes)), (), returned, structures)]


def _prompt(query: Node) -> Part:
    prompt = payload(query, "attributes", "options", "system_prompt")
    if member(prompt.value, "type") == "custom":
        prompt = prompt.at("prompt")
    kind = member(prompt.value, "type")
    if prompt.value is not None and kind is None:
        return TRANSLATOR.text(*prompt)
    problem = "a preset's or a file's text is not recorded" if kind else "no system_prompt option"
    return unrecorded(prompt.origin, problem)
