"""Kitaru's OpenAI Agents adapter."""

from collections.abc import Sequence
from typing import Any

from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.formats.responses import RESPONSES
from kitaru2tracegrad.mapping.formats.translator import Translator
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import (
    Call,
    Message,
    Messages,
    Returned,
    Role,
    Run,
    Unmappable,
    text_of,
    unrecorded,
)
from kitaru2tracegrad.mapping.payloads import member, payload
from kitaru2tracegrad.mapping.producers.nodes import Exchange, by_run, calls_of
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node

MARKERS = {"_kitaru_truncated", "_kitaru_unsupported_type"}


def _is_truncated(value: Any) -> bool:
    return isinstance(value, dict) and not MARKERS.isdisjoint(value)


def runs(graph: Graph) -> list[Run]:
    for node in graph.nodes:
        if node.name == "openai_capture_truncated" and member(
            node.attributes, "omitted_raw_responses"
        ):
            problem = "the adapter left out the run's last model calls"
            raise Unmappable(SourceReason.PAYLOAD_TRUNCATED, problem, node=node.id)
    nodes = graph.root_calls()
    translator = Translator(RESPONSES, CHAT, is_cut=_is_truncated)

    def exchange(node: Node) -> Exchange:
        items, at = payload(node, "inputs", "items")
        # Past 100 items the tail is cut. After the first call, that tail is the tool loop.
        if node is not nodes[0] and isinstance(items, list) and items and _is_truncated(items[-1]):
            items = items[:-1]
        prompt = payload(node, "inputs", "system_prompt")
        request = translator.system(*prompt) + translator.history(items, at)
        # The adapter records a prompt on every call, so a call without one is another agent's.
        if all(message.role not in (Role.SYSTEM, Role.UNKNOWN) for message in request):
            missing = unrecorded(prompt.origin, "an agent of the run has no instructions")
            request.insert(0, Message(Role.SYSTEM, [missing]))
        return request, translator.reply(*payload(node, "outputs"))

    found = []
    for calls in by_run(graph, calls_of(graph, nodes, exchange)):
        top = graph.top(calls[0].node)
        returned = Returned(top.outputs, top.inputs, _is_truncated) if top.type == "span" else None
        given = _given(top, calls, translator)
        found.append(Run(calls, given, returned, one_input=True, can_prefill=False))
    return found


def _given(top: Node, calls: Sequence[Call], translator: Translator) -> Messages:
    """The run's input, where a filter trimmed the history or a handoff nested it in a summary."""
    given = translator.user_text_or_messages(*payload(top, "inputs")) if top.type == "span" else []
    asked, seen = _questions(given), _questions(calls[0].request)
    is_nested = any(message.role is Role.HELD for message in calls[-1].request)
    is_wanted = len(asked) > len(seen) or (is_nested and len(asked) == len(seen))
    # If a filter changed the user's words, as to redact them, the raw ones must not come back.
    is_same = seen[-1:] == asked[-1:] and all(message.role is not Role.UNKNOWN for message in given)
    return given if is_wanted and is_same else ()


def _questions(messages: Messages) -> list[str]:
    return [text_of(message.parts) for message in messages if message.role is Role.USER]
