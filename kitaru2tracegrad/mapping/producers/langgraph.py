"""Kitaru's LangGraph adapter. It marks neither subagents nor side calls; time and state do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.conversation import (
    Call,
    Kind,
    Message,
    Part,
    Role,
    Unmappable,
    texts_of,
)
from kitaru2tracegrad.mapping.exchange import (
    arguments_of,
    is_result_of,
    keep_first_question,
    question_of,
    require_one_thread,
    take_structured_answer,
    without_failures,
)
from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.formats.langchain import LANGCHAIN
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.payloads import member, payload
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node

# The adapter cuts a longer list to this length, and leaves no marker.
MAX_LIST_ITEMS = 1000


def _is_cut(value: Any) -> bool:
    return isinstance(value, dict) and "__kitaru_capture__" in value


READER = Reader(LANGCHAIN, CHAT, is_cut=_is_cut)


def read(graph: Graph) -> list[Call]:
    nodes = graph.outside_tool_time(graph.root_calls())
    if not nodes:
        return []
    run = graph.top(nodes[0])
    if member(run.metadata, "dropped_nodes") or member(run.metadata, "dropped_bytes"):
        problem = "the adapter left out some of the run's nodes"
        raise Unmappable(SourceReason.PAYLOAD_TRUNCATED, problem, node=run.id)
    state = _final_messages(run)
    if state:
        nodes = _without_side_calls(nodes, run, state)
    calls = [_read_call(node) for node in nodes]
    if not calls:
        return calls
    require_one_thread(calls)
    _read_question(calls, run, state)
    last = calls[-1]
    if member(run.metadata, "interrupted"):
        last.withhold_answer("the run is paused at an interrupt")
    elif state:
        _read_answer_in_state(last, run, state)
    elif tool := graph.tool_after(last.node):
        last.withhold_answer("the last call ends in a tool call", tools=[tool.name])
    return calls


def _read_call(node: Node) -> Call:
    call = READER.call(node)
    match node.inputs:
        case [list(history)] if len(history) >= MAX_LIST_ITEMS:
            call.question = [Part(Kind.CUT, Origin(node.id, "/inputs"))]
    return call


class StateMessage(NamedTuple):
    id: Any
    role: Role
    parts: Sequence[Part]


def _final_messages(run: Node) -> list[StateMessage]:
    """The conversation when the run ended, for a graph that keeps one whole under `messages`."""
    items, at = payload(run, "outputs", "messages")
    if not isinstance(items, list) or member(run.metadata, "recording_truncated"):
        return []
    return [
        StateMessage(member(item, "id"), *message)
        for index, item in enumerate(items)
        for message in _graph_messages(item, at.at(index))
    ]


def _graph_messages(item: Any, at: Origin) -> list[Message]:
    """LangGraph also takes a bare string, or a pair of role and content, for a message."""
    match item:
        case [str(role), content]:
            return READER.said_by(role, READER.content(content, at.at(1)), at)
        case str():
            return READER.user_text_or_messages(item, at)
    return READER.message(item, at)


def _reply_of(node: Node) -> tuple[str | None, tuple[str, ...]]:
    """The id and the text of the message that a call wrote."""
    match node.outputs:
        case {"generations": [[{"message": dict(message)}]]}:
            message_id = message.get("id")
            parts = READER.content(message.get("content"), Origin(node.id, ""))
            return message_id if isinstance(message_id, str) else None, _stripped(parts)
    return None, ()


def _stripped(parts: Sequence[Part]) -> tuple[str, ...]:
    return tuple(text.strip() for text in texts_of(parts))


def _without_side_calls(nodes: list[Node], run: Node, state: list[StateMessage]) -> list[Node]:
    """A side call's reply never enters the conversation."""
    ids = {message.id for message in state if isinstance(message.id, str)}
    texts = {_stripped(m.parts) for m in state if m.role is not Role.TOOL} - {()}
    structured = member(run.outputs, "structured_response")

    def is_aside(node: Node) -> bool:
        message_id, text = _reply_of(node)
        if message_id is None and not text:  # A failed or cut reply shows nothing either way.
            return False
        gave_the_structure = structured is not None and node is nodes[-1]
        return not (message_id in ids or text in texts or gave_the_structure)

    return [node for node in nodes if not is_aside(node)]


def _read_question(calls: list[Call], run: Node, state: list[StateMessage]) -> None:
    """A call may see the user's words inside a template. The graph's input has them alone."""
    first = without_failures(calls)[0]
    seen = texts_of(first.question)
    items, at = payload(run, "inputs", "messages")
    if isinstance(items, list):
        given = [m for i, item in enumerate(items) for m in _graph_messages(item, at.at(i))]
    else:
        given = _graph_messages(items, at)
    question, _ = question_of(given)
    if question:
        # What the state holds may be redacted, and then the raw input must not replace it.
        typed = [texts_of(m.parts) for m in state if m.role is Role.USER] + [texts_of(question)]
        if seen not in typed and all(part.kind is not Kind.CUT for part in first.question):
            first.question = question
        keep_first_question(calls)
    elif isinstance(run.inputs, dict) and len(run.inputs) == 1 and "resume" not in run.inputs:
        sole_input = READER.text(*payload(run, "inputs", *run.inputs))
        for call in calls:
            seen = texts_of(call.question)
            if any(text in whole != text for text in texts_of([sole_input]) for whole in seen):
                call.question = [sole_input]


def _read_answer_in_state(last: Call, run: Node, state: list[StateMessage]) -> None:
    """The call's own record lacks its tool calls; its message in the state has them."""
    message_id, text = _reply_of(last.node)
    written = [m for m in state if message_id is not None and m.id == message_id]
    tool_calls = [part for m in written for part in m.parts if part.kind is Kind.TOOL_CALL]
    structured = member(run.outputs, "structured_response")
    final = next((m for m in reversed(state) if m.role is not Role.SYSTEM), state[-1])
    if tool_calls:
        names = [part.tool for part in tool_calls[:5]]
        last.withhold_answer("the last call ends in a tool call", tools=names)
        for tool_call in tool_calls:
            if is_result_of(arguments_of(tool_call), structured):
                take_structured_answer(last, tool_call)
    elif text and final not in written and _stripped(final.parts) != text:
        last.withhold_answer("the conversation ends in a message that the last call didn't write")
