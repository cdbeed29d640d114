"""What all producers do alike with nodes: make calls of them, and group those into runs."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from kitaru2tracegrad.mapping.formats.translator import Translator
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import Call, Kind, Message, Messages, Part, ToolUse
from kitaru2tracegrad.mapping.payloads import payload
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

Exchange = tuple[Messages, Messages]


class ToolLoop:
    """Translates a message once, though each call repeats the request and the reply before it."""

    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self._items: list[Any] = []
        self._messages: list[Message] = []
        self._replied: tuple[Any, list[Message]] = (None, [])

    def reply(self, outputs: Any, at: Origin) -> list[Message]:
        self._replied = (outputs, self._translator.reply(outputs, at))
        return self._replied[1]

    def request(self, items: Any, at: Origin) -> list[Message]:
        if not isinstance(items, list):
            return self._translator.messages(items, at)
        known = len(self._items) if items[: len(self._items)] == self._items else 0
        messages = self._messages.copy() if known else []
        outputs, reply = self._replied
        for index, item in enumerate(items[known:], start=known):
            is_echo = reply and item == outputs
            messages += reply if is_echo else self._translator.message(item, at.at(index))
        self._items, self._messages = items, messages
        return messages


def calls_of(graph: Graph, nodes: Sequence[Node], read: Callable[[Node], Exchange]) -> list[Call]:
    """`read` gives a node's request and reply."""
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
