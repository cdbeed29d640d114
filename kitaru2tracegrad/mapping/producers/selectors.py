"""An unknown producer: the text at Kitaru's selectors, and nothing else."""

from typing import Any

from jsonpointer import JsonPointer, JsonPointerException

from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.stand_ins import is_masked, is_stand_in
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import (
    Call,
    Kind,
    Message,
    Part,
    Role,
    Run,
    text_of,
    unrecorded,
)
from kitaru2tracegrad.mapping.payloads import sketch
from kitaru2tracegrad.mapping.producers.nodes import by_run, tool_uses
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

ABSENT: Any = object()
# How deep in a reply its ending is looked for.
SIGNS_DEPTH = 5


def runs(graph: Graph, why_no_prompt: str = "") -> list[Run]:
    """The runs that the selectors give. A recorder may set the prompt's on one call only."""
    own, nodes = graph.own, graph.root_calls()
    tools = graph.tools_by_call(nodes, own)
    # Where a tool also precedes the first call, tools may open turns, as retrieval does.
    tools_open_turns = sum(map(len, tools.values())) < sum(n.type == "tool_call" for n in own)
    prompts = [_select(node, "inputs", "system_prompt_selector", why_no_prompt) for node in nodes]
    stated = next((part for part in prompts if part.kind is not Kind.UNRECORDED), None)
    calls: list[Call] = []
    asked: set[str] = set()

    def is_tool_round(previous: Call, node: Node, question: Part) -> bool:
        """Whether a call's input is a tool's result, as "the last message" is after a tool."""
        ran = tools[previous.node]
        results = [resolve(tool.outputs, tool.output_text_selector or "") for tool in ran]
        if not ran or question.value in results or not text_of(previous.reply[0].parts):
            return bool(ran)
        was_called = any(previous.node.id in tool.parents for tool in ran)
        is_one_run = graph.run_of(previous.node) == graph.run_of(node)
        return is_one_run and (was_called or not tools_open_turns)

    for node, prompt in zip(nodes, prompts, strict=True):
        question = _select(node, "inputs", "input_text_selector")
        asks = not calls or not (
            question.kind is Kind.UNRECORDED or is_tool_round(calls[-1], node, question)
        )
        may_be_side_call = asks and node is nodes[-1] and text_of([question]) not in asked
        if stated and prompt.kind is Kind.UNRECORDED and not may_be_side_call:
            prompt = stated
        asked.add(text_of([question]))
        request = [Message(Role.SYSTEM, [prompt])] + [Message(Role.USER, [question])] * asks
        # The last call's selector says where the answer is, whatever ran after it.
        ran = tool_uses(tools[node]) if node is not nodes[-1] else []
        calls.append(Call(node, request, [_reply(node)], node, ran))
    return [Run(each) for each in by_run(graph, calls)]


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


def _reply(node: Node) -> Message:
    """The reply, with the ending that the objects around it state, as `choices/0` does."""
    part = _select(node, "outputs", "output_text_selector")
    if part.kind is not Kind.TEXT:
        return Message(Role.ASSISTANT, [part])
    tokens = (node.output_text_selector or "").split("/", SIGNS_DEPTH)
    around = [resolve(node.outputs, "/".join(tokens[:end])) for end in range(1, len(tokens))]
    part = part._replace(kind=Kind.UNKNOWN) if is_stand_in(part.value, is_selected=True) else part
    return Message(Role.ASSISTANT, [part], ending_in(*around))


def _select(node: Node, side: str, selector_name: str, why_unset: str = "") -> Part:
    selector = getattr(node, selector_name)
    at = Origin(node.id, f"/{side}{selector or ''}")
    if selector is None:
        return unrecorded(at, why_unset or f"{selector_name} is not set", selector=None)
    value = resolve(getattr(node, side), selector)
    if isinstance(value, str) and value.strip():
        return Part(Kind.TRUNCATED, at) if is_masked(value) else Part(Kind.TEXT, at, value)
    # `found` is left out where there is no value, and null where the value is null.
    found = {} if value is ABSENT else {"found": sketch(value)}
    part = unrecorded(at, f"{selector_name} reaches no text", selector=selector, **found)
    is_blank = value is ABSENT or value is None or isinstance(value, str)
    return part if is_blank else Part(Kind.UNKNOWN, at, value)
