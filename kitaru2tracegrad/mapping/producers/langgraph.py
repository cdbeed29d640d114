"""Reads the sessions of Kitaru's LangGraph adapter.

The adapter marks neither subagents nor side calls. A subagent's call is known by running within a
tool's time, and a side call by its reply never entering the graph's `messages`. The question comes
from the graph's input, since a call may see it only inside a template.
"""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.formats.langchain import LANGCHAIN
from kitaru2tracegrad.mapping.formats.translator import Translator, said_by
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import (
    NO_MODEL,
    Call,
    Kind,
    Message,
    Messages,
    Part,
    Returned,
    Role,
    Run,
    Unmappable,
    has_content,
    text_of,
)
from kitaru2tracegrad.mapping.payloads import member, payload, within
from kitaru2tracegrad.mapping.producers.nodes import Exchange, calls_of
from kitaru2tracegrad.mapping.producers.results import state_result
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.mapping.values import Match, comparable, is_prose, match_text
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node

# The adapter cuts a longer list to this length, and leaves no marker.
MAX_LIST_ITEMS = 1000
# An input under any other key reaches the trace as the call saw it, template and all.
QUESTION_KEY = re.compile(r"(user_)?(question|query|input|message)")


def _is_truncated(value: Any) -> bool:
    return isinstance(value, dict) and "__kitaru_capture__" in value


TRANSLATOR = Translator(LANGCHAIN, CHAT, is_cut=_is_truncated)


class State(NamedTuple):
    """The conversation at one moment, for a graph that keeps one under `messages`.

    `unsigned` has the `id()` of each assistant's message that shows no sign of a model.
    """

    messages: Messages
    by_id: dict[str, Message]
    unsigned: set[int]


NO_STATE = State((), {}, set())


def runs(graph: Graph) -> list[Run]:
    nodes = graph.outside_tool_time(graph.root_calls())
    if not nodes:
        return []
    top = graph.top(nodes[0])
    if member(top.metadata, "dropped_nodes") or member(top.metadata, "dropped_bytes"):
        problem = "the adapter left out some of the run's nodes"
        raise Unmappable(SourceReason.PAYLOAD_TRUNCATED, problem, node=top.id)
    state = _state(top, "outputs") if not member(top.metadata, "recording_truncated") else NO_STATE
    translator = Translator(LANGCHAIN, CHAT, is_cut=_is_truncated)
    every = calls_of(graph, nodes, lambda node: _exchange(graph, node, state, translator))
    structured = member(top.outputs, "structured_response")
    # A graph may keep `messages` and yet answer under another key.
    converses = bool(state.messages) and any(m.role is not Role.USER for m in state.messages[-2:])
    aside = _side_calls(every, state, has_structure=structured is not None) if converses else set()
    calls, side_calls = [c for c in every if c not in aside], [c for c in every if c in aside]
    if not calls:
        return [Run([], side_calls=side_calls)]
    invoked_on = _messages(*payload(top, "inputs", "messages"))
    opening = _state(next(iter(graph.children[top.id]), top), "inputs")
    has_question = any(message.role is Role.USER for message in invoked_on)
    given = (
        _conversation(invoked_on, opening, state, calls[-1])
        if has_question
        else _sole_question(top, calls[0])
    )
    result = top.outputs if converses else _last_word(graph, top, calls)
    returned = Returned(state_result(result, TRANSLATOR), top.inputs, TRANSLATOR.is_truncated)
    is_paused = bool(member(top.metadata, "interrupted"))
    one_input = has_question or bool(given)
    return [Run(calls, given, returned, [structured], one_input, is_paused, side_calls)]


def _exchange(graph: Graph, node: Node, state: State, translator: Translator) -> Exchange:
    """A call's request and reply. Its own record lacks its tool calls, so they are looked for.

    They are in its message in the state or in its step's update. Under `with_structured_output`
    they are what the parser beside the call returned.
    """
    request = translator.request(*payload(node, "inputs"))
    match node.inputs:
        case [list(history)] if len(history) >= MAX_LIST_ITEMS:
            request.append(Message(Role.USER, [Part(Kind.TRUNCATED, Origin(node.id, "/inputs"))]))
    reply = translator.reply(*payload(node, "outputs"))
    parts = [part for message in reply for part in message.parts]
    steps = [span for span in graph.ancestors(node, 2) if span.parents]
    states = chain([state], (_state(step, "outputs") for step in steps))
    if written := next(filter(None, (each.by_id.get(_reply_id(node)) for each in states)), None):
        tool_calls = [part for part in written.parts if part.kind is Kind.TOOL_CALL]
        if all(part.kind is not Kind.TOOL_CALL for part in parts):
            reply.append(written._replace(parts=tool_calls))
        return request, [message._replace(author=written.author) for message in reply]
    parser = graph.children[steps[0].id][-1] if steps else node
    if parser.name.endswith("ToolsParser") and not has_content(parts):
        reply = [Message(Role.ASSISTANT, [translator.text(*payload(parser, "outputs"))])]
    return request, reply


def _reply_id(node: Node) -> str:
    match node.outputs:
        case {"generations": [[{"message": {"id": str(message_id)}}]]}:
            return message_id
    return ""


def _state(node: Node, field: str) -> State:
    items, at = payload(node, field, "messages")
    if not isinstance(items, list):
        return NO_STATE
    read = [(item, m) for i, item in enumerate(items) for m in _message(item, at.at(i))]
    by_id = {key: m for item, m in read if isinstance(key := member(item, "id"), str) and key}
    unsigned = {id(m) for item, m in read if m.role is Role.ASSISTANT and not _is_a_models(item)}
    return State([message for _, message in read], by_id, unsigned)


def _is_a_models(item: Any) -> bool:
    """Whether a message has LangChain's id of a model's run, or anything that a provider adds."""
    has_its_id = str(member(item, "id")).startswith(("lc_run-", "run-"))
    return has_its_id or any(member(item, key) for key in ("response_metadata", "tool_calls"))


def _messages(items: Any, at: Origin) -> list[Message]:
    if not isinstance(items, list):
        return [] if items is None else _message(items, at)
    if len(items) >= MAX_LIST_ITEMS:
        return []
    return [message for i, item in enumerate(items) for message in _message(item, at.at(i))]


def _message(item: Any, at: Origin) -> list[Message]:
    """One message, which LangGraph also takes as a bare string or a pair of role and content."""
    match item:
        case [str(role), content]:
            return said_by(role, TRANSLATOR.content(content, at.at(1)), at)
        case str():
            return TRANSLATOR.user_text_or_messages(item, at)
    return TRANSLATOR.message(item, at)


def _side_calls(calls: list[Call], state: State, *, has_structure: bool) -> set[Call]:
    """The calls whose replies never entered the conversation."""
    texts = {text_of(message.parts) for message in state.messages if message.role is not Role.TOOL}
    last = state.messages[-1]
    closing = comparable(text_of(last.parts) if last.role is Role.ASSISTANT else "")

    def is_aside(call: Call) -> bool:
        reply_id = _reply_id(call.node)
        text = text_of([part for message in call.reply for part in message.parts])
        if not (reply_id or text):  # A failed or cut reply shows nothing either way.
            return False
        is_said = text and (
            text in texts or match_text(comparable(text), closing) is not Match.NONE
        )
        return not (is_said or reply_id in state.by_id or (has_structure and call is calls[-1]))

    return set(filter(is_aside, calls))


def _conversation(invoked_on: Messages, opening: State, final: State, last: Call) -> Messages:
    """The conversation up to the user's newest message, as the graph's state has it."""
    if not final.messages:
        return invoked_on
    question = [text_of(message.parts) for message in invoked_on if message.role is Role.USER][-1]

    def end_in(state: State) -> int:
        asked = ((n, m) for n, m in enumerate(state.messages, start=1) if m.role is Role.USER)
        return max((n for n, message in asked if text_of(message.parts) == question), default=0)

    # Where middleware redacted the input in the state, the raw one must not replace it.
    if not (end := end_in(final)):
        return ()
    # A checkpointer adds earlier turns to the state, and a later step may take them away.
    state = max(final, opening, key=end_in)
    if len(invoked_on) >= end_in(state):
        return invoked_on
    # The graph's own steps name the user messages that they add. Those are replies.
    steps = {m.author for m in final.messages[end:] if m.role is Role.USER and m.author}
    reply = final.by_id.get(_reply_id(last.node))
    unsigned = state.unsigned if reply and id(reply) not in final.unsigned else set()
    return [
        m._replace(role=Role.ASSISTANT, author=NO_MODEL)
        if id(m) in unsigned or (m.role is Role.USER and m.author in steps)
        else m
        for m in state.messages[: end_in(state)]
    ]


def _sole_question(top: Node, first: Call) -> Messages:
    """The question of an input such as `{"question": "Is it open?"}`, if the call saw it.

    Earlier messages of the call are history if the state has them, and else examples.
    """
    users = [index for index, message in enumerate(first.request) if message.role is Role.USER]
    seen = text_of(first.request[users[-1]].parts) if users else ""
    for key, value in top.inputs.items() if isinstance(top.inputs, dict) else ():
        if QUESTION_KEY.fullmatch(key) and type(value) is str and is_prose(value) and value in seen:
            kept = {item for item in within([top.inputs, top.outputs]) if isinstance(item, str)}
            history = first.request[: users[-1]]
            asked = TRANSLATOR.user_text_or_messages(*payload(top, "inputs", key))
            return [*history, *asked] if text_of(first.request[users[0]].parts) in kept else asked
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
