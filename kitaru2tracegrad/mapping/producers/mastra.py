"""Kitaru's Mastra importer: a generation span holds the request, and each step one call."""

import re
from typing import Any

from kitaru2tracegrad.mapping.conversation import Call, Message, Role, texts_of
from kitaru2tracegrad.mapping.exchange import (
    in_time_order,
    prompt_of,
    read_call,
    require_one_thread,
)
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.formats.blocks import read_tool_calls
from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.payloads import member, payload
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

SIDE_SPANS = ("processor_run", "scorer_run")
MARKER = re.compile(r"\[MaxDepth\]$|\[…\d+ more items\]$")


def _is_cut(value: Any) -> bool:
    return isinstance(value, str) and (value.endswith("…[truncated]") or bool(MARKER.match(value)))


class Inference(Shape):
    text: Any = None
    toolCalls: list[Any] | None = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        parts = reader.content(self.text, at.at("text"))
        parts += read_tool_calls(self.toolCalls, at.at("toolCalls"))
        return [Message(Role.ASSISTANT, parts)]


READER = Reader(Format(replies=[Inference]), CHAT, is_cut=_is_cut)


def read(graph: Graph) -> list[Call]:
    nodes = in_time_order(graph.root_calls(lambda node: _span_type(node) in SIDE_SPANS))
    calls = [_read_call(graph, node) for node in nodes]
    require_one_thread(calls)
    return calls


def _span_type(node: Node) -> Any:
    return member(node.metadata, "mastra", "spanType")


def _read_call(graph: Graph, node: Node) -> Call:
    around = graph.ancestors(node, 2)
    step, generation = around if len(around) == 2 else (node, node)
    request = READER.request(*payload(generation, "inputs"))
    call = read_call(node, request, READER.reply(*payload(node, "outputs")))
    # A step holds only a preview of its messages, but shows whether the prompt was replaced.
    sent = [m for m in READER.request(*payload(step, "inputs")) if m.role is Role.SYSTEM]
    sent_text = "".join(texts_of(prompt_of(sent)))
    if sent and not all(text in sent_text for text in texts_of(call.prompt)):
        call.prompt = prompt_of(sent)
    return call
