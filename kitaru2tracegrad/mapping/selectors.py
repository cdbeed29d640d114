"""The reader for an unknown producer: Kitaru's selectors, and nothing else."""

from typing import Any

from jsonpointer import JsonPointer, JsonPointerException

from kitaru2tracegrad.mapping.conversation import Call, Kind, Part, sketch
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

ABSENT: Any = object()


def read(graph: Graph) -> list[Call]:
    tool_results = {
        result
        for node in graph.nodes
        if node.type in ("tool_call", "subagent_call")
        and isinstance(result := resolve(node.outputs, node.output_text_selector or ""), str)
    }
    calls = [_read_call(node) for node in graph.root_calls()]
    for call in calls[1:]:
        # Within a tool loop, a selector for "the last message" lands on the tool's result.
        if any(part.kind is Kind.TEXT and part.value in tool_results for part in call.question):
            call.question = ()
    return calls


def resolve(document: Any, pointer: str) -> Any:
    """The value at an RFC 6901 pointer, or `ABSENT`."""
    try:
        parsed = JsonPointer(pointer)
        for token in parsed.parts:
            # The library would index into a string, and takes "-" for a place in a list.
            if not isinstance(document, dict | list) or (token == "-" and type(document) is list):
                return ABSENT
            document = parsed.walk(document, token)
    except (JsonPointerException, ValueError):
        return ABSENT
    return document


def _read_call(node: Node) -> Call:
    call = Call(node, node)

    def select(field: str, side: str, selector_name: str) -> list[Part]:
        selector = getattr(node, selector_name)
        if selector is None:
            call.gap[field] = {"problem": f"{selector_name} is not set", "selector": None}
            return []
        value = resolve(getattr(node, side), selector)
        # `found` is left out where there is no value, and null where the value is null.
        found = {} if value is ABSENT else {"found": sketch(value)}
        problem = f"{selector_name} reaches no text"
        call.gap[field] = {"problem": problem, "selector": selector, **found}
        if value is ABSENT or value is None:
            return []
        kind = Kind.TEXT if isinstance(value, str) else Kind.UNKNOWN
        return [Part(kind, Origin(node.id, f"/{side}{selector}"), value)]

    call.prompt = select("prompt", "inputs", "system_prompt_selector")
    call.question = select("input", "inputs", "input_text_selector")
    call.answer = select("output", "outputs", "output_text_selector")
    return call
