"""Kitaru's LangGraph adapter. It marks neither subagents nor side calls; time and state do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.formats.langchain import LANGCHAIN
from kitaru2tracegrad.mapping.formats.translator import Translator, said_by
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import (
    Call,
    Kind,
    Message,
    Messages,
    Part,
    Returned,
    Role,
    Run,
    Unmappable,
    text_of,
)
from kitaru2tracegrad.mapping.payloads import member, payload, within
from kitaru2tracegrad.mapping.producers.nodes import Exchange, calls_of
from kitaru2tracegrad.mapping.producers.results import state_result
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.mapping.values import Match, is_prose, match_text, wording
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node

# The adapter cuts a longer list to this length, and leaves no marker.
MAX_LIST_ITEMS = 1000
# What it writes in place of a value whose key looks like a secret's.
REDACTED = "[REDACTED]"
QUESTION_KEYS = (
    "question",
    "query",
    "input",
    "message",
    "user_input",
    "user_message",
    "user_query",
)


def _is_truncated(value: Any) -> bool:
    return value == REDACTED or (isinstance(value, dict) and "__kitaru_capture__" in value)


TRANSLATOR = Translator(LANGCHAIN, CHAT, is_truncated=_is_truncated)


class State(NamedTuple):
    """The conversation when the run ended, for a graph that keeps one under `messages`."""

    messages: Messages
    by_id: dict[str, Message]


def runs(graph: Graph) -> list[Run]:
    nodes = graph.outside_tool_time(graph.root_calls())
    if not nodes:
        return []
    top = graph.top(nodes[0])
    if member(top.metadata, "dropped_nodes") or member(top.metadata, "dropped_bytes"):
        problem = "the adapter left out some of the run's nodes"
        raise Unmappable(SourceReason.PAYLOAD_TRUNCATED, problem, node=top.id)
    state = _final_state(top)
    calls = calls_of(graph, nodes, lambda node: _exchange(node, state))
    structured = member(top.outputs, "structured_response")
    if state.messages:
        calls = _without_side_calls(calls, state, has_structure=structured is not None)
    if not calls:
        return []
    invoked_on = _messages(*payload(top, "inputs", "messages"))
    has_question = any(message.role is Role.USER for message in invoked_on)
    given = _conversation(invoked_on, state) if has_question else _sole_question(top, calls[0])
    result = top.outputs if state.messages else _last_word(graph, top, calls)
    returned = Returned(state_result(result, TRANSLATOR), top.inputs, _is_truncated)
    is_paused = bool(member(top.metadata, "interrupted"))
    return [Run(calls, given, returned, [structured], has_question or bool(given), is_paused)]


def _exchange(node: Node, state: State) -> Exchange:
    """The call's own record lacks its tool calls. Its message in the state has them."""
    request = TRANSLATOR.request(*payload(node, "inputs"))
    match node.inputs:
        case [list(history)] if len(history) >= MAX_LIST_ITEMS:
            request.append(Message(Role.USER, [Part(Kind.TRUNCATED, Origin(node.id, "/inputs"))]))
    reply = TRANSLATOR.reply(*payload(node, "outputs"))
    if written := state.by_id.get(_reply_id(node)):
        tool_calls = [part for part in written.parts if part.kind is Kind.TOOL_CALL]
        if all(part.kind is not Kind.TOOL_CALL for message in reply for part in message.parts):
            reply.append(written._replace(parts=tool_calls))
    return request, reply


def _reply_id(node: Node) -> str:
    match node.outputs:
        case {"generations": [[{"message": {"id": str(message_id)}}]]}:
            return message_id
    return ""


def _final_state(top: Node) -> State:
    items, at = payload(top, "outputs", "messages")
    if not isinstance(items, list) or member(top.metadata, "recording_truncated"):
        return State((), {})
    read = [(member(item, "id"), _message(item, at.at(i))) for i, item in enumerate(items)]
    by_id = {key: found[0] for key, found in read if found and key and isinstance(key, str)}
    return State([message for _, found in read for message in found], by_id)


def _messages(items: Any, at: Origin) -> list[Message]:
    if not isinstance(items, list):
        return [] if items is None else _message(items, at)
    if len(items) >= MAX_LIST_ITEMS:
        return []
    return [message for i, item in enumerate(items) for message in _message(item, at.at(i))]


def _message(item: Any, at: Origin) -> list[Message]:
    """LangGraph also takes a bare string, or a pair of role and content, for a message."""
    match item:
        case [str(role), content]:
            return said_by(role, TRANSLATOR.content(content, at.at(1)), at)
        case str():
            return TRANSLATOR.user_text_or_messages(item, at)
    return TRANSLATOR.message(item, at)


def _without_side_calls(calls: list[Call], state: State, *, has_structure: bool) -> list[Call]:
    """A side call's reply never enters the conversation."""
    texts = {text_of(message.parts) for message in state.messages if message.role is not Role.TOOL}
    last = state.messages[-1]
    closing = wording(text_of(last.parts) if last.role is Role.ASSISTANT else "")

    def is_aside(call: Call) -> bool:
        reply_id = _reply_id(call.node)
        text = text_of([part for message in call.reply for part in message.parts])
        if not (reply_id or text):  # A failed or cut reply shows nothing either way.
            return False
        is_said = text and (text in texts or match_text(wording(text), closing) is not Match.NONE)
        return not (is_said or reply_id in state.by_id or (has_structure and call is calls[-1]))

    return [call for call in calls if not is_aside(call)]


def _conversation(invoked_on: Messages, state: State) -> Messages:
    """Up to the user's words: a call may see them inside a template, or with more after them."""
    if not state.messages:
        return invoked_on
    question = [text_of(message.parts) for message in invoked_on if message.role is Role.USER][-1]
    ends = [
        index + 1
        for index, message in enumerate(state.messages)
        if message.role is Role.USER and text_of(message.parts) == question
    ]
    # Where middleware redacted the input in the state, the raw one must not replace it.
    if not ends:
        return ()
    # A checkpointer adds earlier turns to the state, and a summary takes them away.
    return max(state.messages[: ends[-1]], invoked_on, key=len)


def _sole_question(top: Node, first: Call) -> Messages:
    """`{"question": "Is it open?"}`, where the call saw those words inside a template."""
    asked = [text_of(message.parts) for message in first.request if message.role is Role.USER]
    for key in QUESTION_KEYS:
        value, at = payload(top, "inputs", key)
        if isinstance(value, str) and is_prose(value) and len(asked) == 1 and value in asked[0]:
            return TRANSLATOR.user_text_or_messages(value, at)
    return ()


def _last_word(graph: Graph, top: Node, calls: Sequence[Call]) -> Any:
    """The final state, unless a step without a model wrote the last text in it."""
    calling = {calls[-1].node, *graph.ancestors(calls[-1].node)}
    for step in reversed(graph.children[top.id]):
        if step in calling:
            break
        texts = (item for item in within(step.outputs) if isinstance(item, str))
        if step.type == "span" and any(map(is_prose, texts)):
            return step.outputs
    return top.outputs
