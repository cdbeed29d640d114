"""Kitaru's OpenAI Agents adapter."""

from typing import Any

from kitaru2tracegrad.mapping.conversation import Call, Message, Unmappable, has_content, texts_of
from kitaru2tracegrad.mapping.exchange import read_call
from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.formats.responses import RESPONSES
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.payloads import member, payload
from kitaru2tracegrad.reasons import SourceReason

MARKERS = {"_kitaru_truncated", "_kitaru_unsupported_type"}


def _is_cut(value: Any) -> bool:
    return isinstance(value, dict) and not MARKERS.isdisjoint(value)


READER = Reader(CHAT, RESPONSES, is_cut=_is_cut)


def read(graph: Graph) -> list[Call]:
    for node in graph.nodes:
        if node.name == "openai_capture_truncated" and member(
            node.attributes, "omitted_raw_responses"
        ):
            problem = "the adapter left out the run's last model calls"
            raise Unmappable(SourceReason.PAYLOAD_TRUNCATED, problem, node=node.id)
    calls: list[Call] = []
    for node in graph.root_calls():
        items, at = payload(node, "inputs", "items")
        if calls and isinstance(items, list):
            # Past 100 items the tail is cut. After the first call, that tail is the tool loop.
            items = items[:-1] if items and _is_cut(items[-1]) else items
        request = READER.system(*payload(node, "inputs", "system_prompt"))
        request += READER.messages(items, at)
        calls.append(
            read_call(node, request, _with_last_text(READER.reply(*payload(node, "outputs"))))
        )
    # The adapter records a prompt on every call, so a call without one is another agent's.
    if len({has_content(call.prompt) for call in calls}) > 1:
        problem = "the run was handed between agents with and without instructions"
        raise Unmappable(SourceReason.PROMPT_UNAVAILABLE, problem, node=calls[-1].node.id)
    return calls


def _with_last_text(reply: list[Message]) -> list[Message]:
    """Of several messages, the SDK returns only the last."""
    earlier = [message for message in reply if texts_of(message.parts)][:-1]
    superseded = set(map(id, earlier))
    return [message for message in reply if id(message) not in superseded]
