"""Kitaru's pydantic-ai adapter."""

from itertools import pairwise
from typing import Any

from kitaru2tracegrad.mapping.formats import pydantic_ai
from kitaru2tracegrad.mapping.formats.translator import Fields, Format, Translator
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import Call, Message, Returned, Run
from kitaru2tracegrad.mapping.payloads import member, payload
from kitaru2tracegrad.mapping.producers.nodes import Exchange, by_run, calls_of
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node


def runs(graph: Graph) -> list[Run]:
    nodes = graph.root_calls()
    openers = {id(item) for node in nodes[:1] for item in _openers(node, graph.top(node))}

    def request(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
        return pydantic_ai.request(fields, at, translator, opens_a_run=id(fields) in openers)

    translator = Translator(Format(messages=[request, pydantic_ai.response]))

    def exchange(node: Node) -> Exchange:
        sent = translator.request(*payload(node, "inputs"))
        return sent, translator.reply(*payload(node, "outputs"))

    calls = calls_of(graph, nodes, exchange)
    return [_run(graph.top(each[0].node), each) for each in by_run(graph, calls)]


def _openers(first: Node, top: Node) -> list[Any]:
    """The requests that open a run. Only they hold a user's prompt beside a tool's result."""
    history = first.inputs if isinstance(first.inputs, list) else []
    pairs = pairwise(history[:-1])
    earlier = [item for before, item in pairs if member(item, "run_id") != member(before, "run_id")]
    return earlier + history[-1:] * (top is not first and top.inputs is not None)


def _run(top: Node, calls: list[Call]) -> Run:
    if top.type == "llm_call":
        return Run(calls, one_input=True)
    return Run(calls, (), Returned(top.outputs, top.inputs), [top.outputs], one_input=True)
