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
from kitaru2tracegrad.mapping.payloads import decoded, member, payload, within
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node

# The adapter cuts a longer list to this length, and leaves no marker.
MAX_LIST_ITEMS = 1000
# What it writes in place of a value whose key looks like a secret's.
REDACTED = "[REDACTED]"
# A reply this long is not found within other text by chance.
DISTINCTIVE_CHARACTERS = 20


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
        last.withhold_for_tools([tool.name])
    elif not _is_the_last_word(last, run, graph):
        last.withhold_answer("the graph's steps don't end with the last call's text")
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


class Reply(NamedTuple):
    """The id and the text of the message that a call wrote."""

    id: str | None
    text: str

    @classmethod
    def of(cls, node: Node) -> "Reply":
        match node.outputs:
            case {"generations": [[{"message": dict(message)}]]}:
                message_id = message.get("id")
                parts = READER.content(message.get("content"), Origin(node.id, ""))
                return cls(message_id if isinstance(message_id, str) else None, _text(parts))
        return cls(None, "")

    def is_in(self, text: str) -> bool:
        """Whether `text` is this reply, perhaps with more around it or written as JSON again."""
        if len(self.text) >= DISTINCTIVE_CHARACTERS and self.text in text:
            return True
        is_same_object = self.text[:1] == text[:1] == "{" and decoded(text, 0) == decoded(self.text)
        return is_same_object or "" != self.text == text


def _text(parts: Sequence[Part]) -> str:
    return "".join(texts_of(parts)).strip()


def _without_side_calls(nodes: list[Node], run: Node, state: list[StateMessage]) -> list[Node]:
    """A side call's reply never enters the conversation."""
    ids = {message.id for message in state if isinstance(message.id, str)}
    texts = {_text(message.parts) for message in state if message.role is not Role.TOOL} - {""}
    closing = _text(state[-1].parts) if state[-1].role is Role.ASSISTANT else ""
    structured = member(run.outputs, "structured_response")

    def is_aside(node: Node) -> bool:
        reply = Reply.of(node)
        if reply == (None, ""):  # A failed or cut reply shows nothing either way.
            return False
        gave_the_structure = structured is not None and node is nodes[-1]
        is_said = reply.id in ids or reply.text in texts or reply.is_in(closing)
        return not (is_said or gave_the_structure)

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
        # Where middleware redacted the input in the state, the raw one must not replace it.
        held = [texts_of(message.parts) for message in state if message.role is Role.USER]
        is_redacted = seen in held and texts_of(question) not in held
        is_cut = any(part.kind is Kind.CUT for part in first.question)
        if seen != texts_of(question) and not is_redacted and not is_cut:
            first.question = question
            if seen in held:  # The graph added that message, so it is no turn.
                first.earlier_inputs = max(0, first.earlier_inputs - 1)
        keep_first_question(calls)
    elif isinstance(run.inputs, dict) and len(run.inputs) == 1 and "resume" not in run.inputs:
        sole_input = READER.text(*payload(run, "inputs", *run.inputs))
        for call in calls:
            seen = texts_of(call.question)
            if any(text in whole != text for text in texts_of([sole_input]) for whole in seen):
                call.question = [sole_input]


def _read_answer_in_state(last: Call, run: Node, state: list[StateMessage]) -> None:
    """The call's own record lacks its tool calls; its message in the state has them."""
    reply = Reply.of(last.node)
    written = [message for message in state if reply.id is not None and message.id == reply.id]
    tool_calls = [part for m in written for part in m.parts if part.kind is Kind.TOOL_CALL]
    structured = member(run.outputs, "structured_response")
    final = next((m for m in reversed(state) if m.role is not Role.SYSTEM), state[-1])
    if tool_calls:
        last.withhold_for_tools([part.tool for part in tool_calls])
        for tool_call in tool_calls:
            if not is_result_of(decoded(tool_call.value), structured):
                continue
            take_structured_answer(last, tool_call)
            if any(_is_cut(item) or item == REDACTED for item in within(tool_call.value)):
                last.answer = [Part(Kind.CUT, tool_call.origin)]
    elif reply.text and final not in written and not reply.is_in(_text(final.parts)):
        last.withhold_answer("the conversation ends in a message that the last call didn't write")


def _is_the_last_word(last: Call, run: Node, graph: Graph) -> bool:
    """Without a conversation to go by: a guard's verdict is unused, or other text follows it."""
    reply = Reply.of(last.node)
    structure = decoded(reply.text)
    fields = {item for item in within(structure) if isinstance(item, str)}
    steps = [node for node in graph.children[run.id] if node.type == "span"] or [run]
    for step in reversed(steps):
        written = within(step.outputs)
        texts = [item.strip() for item in written if isinstance(item, str) and item.strip()]
        has_structure = isinstance(structure, dict) and (structure in written or fields & {*texts})
        if not reply.text or has_structure or any(map(reply.is_in, texts)):
            return True
        if texts:
            return any(map(_is_cut, written)) and step in graph.ancestors(last.node)
    return False
