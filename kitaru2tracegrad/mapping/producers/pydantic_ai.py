"""Kitaru's pydantic-ai adapter."""

from kitaru2tracegrad.mapping.formats.pydantic_ai import PYDANTIC_AI, user_content
from kitaru2tracegrad.mapping.formats.translator import Translator
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import Call, Message, Returned, Role, Run
from kitaru2tracegrad.mapping.payloads import payload
from kitaru2tracegrad.mapping.producers.nodes import Exchange, ToolLoop, by_run, calls_of
from kitaru2tracegrad.records import Node

TRANSLATOR = Translator(PYDANTIC_AI)


def runs(graph: Graph) -> list[Run]:
    loop = ToolLoop(TRANSLATOR)

    def exchange(node: Node) -> Exchange:
        request = loop.request(*payload(node, "inputs"))
        return request, loop.reply(*payload(node, "outputs"))

    calls = calls_of(graph, graph.root_calls(), exchange)
    return [_run(graph.top(each[0].node), each) for each in by_run(graph, calls)]


def _run(top: Node, calls: list[Call]) -> Run:
    if top.type == "llm_call":
        return Run(calls, one_input=True)
    given = []
    request = calls[0].request
    last = next((m for m in reversed(request) if m.role in (Role.USER, Role.TOOL)), None)
    # Beside the results of deferred tools, the user's prompt looks like a tool's content.
    if top.inputs is not None and last and last.role is Role.TOOL:
        given = [*request, Message(Role.USER, user_content(*payload(top, "inputs"), TRANSLATOR))]
    returned = Returned(top.outputs, top.inputs, TRANSLATOR.is_truncated)
    return Run(calls, given, returned, [top.outputs], one_input=True)
