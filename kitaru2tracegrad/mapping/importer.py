"""The reading that importers share: they pass on the payloads of whatever made the trace."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from kitaru2tracegrad.mapping.conversation import (
    Call,
    Kind,
    Message,
    Part,
    Role,
    texts_of,
)
from kitaru2tracegrad.mapping.exchange import (
    in_time_order,
    read_call,
    require_one_thread,
    take_structured_answer,
)
from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.formats.gemini import GEMINI
from kitaru2tracegrad.mapping.formats.genai import GENAI
from kitaru2tracegrad.mapping.formats.langchain import LANGCHAIN
from kitaru2tracegrad.mapping.formats.pydantic_ai import is_output_tool
from kitaru2tracegrad.mapping.formats.responses import RESPONSES
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.payloads import Payload, decoded, member, payload
from kitaru2tracegrad.records import Node

PROVIDER_FORMATS = (GENAI, LANGCHAIN, CHAT, RESPONSES, GEMINI)

# How far above a call its wrappers and its agent's span are looked for.
MAX_WRAPPERS = 8
# Spans whose inputs are the request of the calls within. Other spans hold the user's own data.
REQUEST_SPAN = re.compile(r"invoke_agent\b|claude\.conversation$|ai\.(generate|stream)\w+$")
OBJECT_CALL = re.compile(r"(ai\.)?(generate|stream)Object\b")
# Strings that stand for a reply without being its text: reprs, placeholders and encoded messages.
NOT_TEXT = re.compile(
    r"""None$ | <[^<>]*>$ | \[?\w+\(\w+= | \[?\{'\w+': | (role|content)=['"\[]
    | \[?\s*\{\s*"(role|choices|parts|message|candidates|generations)" | \{\s*"id".*"choices":""",
    re.VERBOSE,
)
EMBEDDING = re.compile(r"embedding|embed\b", re.IGNORECASE)


class Recorded(NamedTuple):
    """Where one node keeps a call. `instructions` is a prompt that is stored apart from both."""

    request: Payload
    reply: Payload
    instructions: Payload | None = None


def in_inputs_and_outputs(node: Node) -> Recorded:
    return Recorded(payload(node, "inputs"), payload(node, "outputs"))


@dataclass(frozen=True)
class Importer:
    """`is_aside` knows the producer's mark for a scorer's or a guardrail's span."""

    reader: Reader
    is_aside: Callable[[Node], bool] = lambda _: False
    locate: Callable[[Node], Recorded] = in_inputs_and_outputs

    def read(self, graph: Graph) -> list[Call]:
        nodes = graph.root_calls(lambda node: self.is_aside(node) or _is_embedding(node))
        nodes = in_time_order(graph.outside_tool_time(graph.innermost(nodes)))
        read_once = cache(self._read_node)
        calls: list[Call] = []
        for node in nodes:
            call = self._read_node(node)
            for outer in graph.ancestors(node, MAX_WRAPPERS):
                if outer.type == "llm_call" or REQUEST_SPAN.match(outer.name):
                    _fill_in(call, read_once(outer), is_first=not calls, is_last=node is nodes[-1])
            calls.append(call)
        if calls:
            _name_models_alike(calls)
            require_one_thread(calls)
            _check_answer(graph, calls[-1])
        return calls

    def _read_node(self, node: Node) -> Call:
        recorded = self.locate(node)
        request = self.reader.request(*recorded.request)
        reply = self._read_reply(node, recorded.reply)
        call = read_call(node, request, reply)
        settings = (node.model_params, recorded.request.value, recorded.reply.value)
        if any(member(each, "previous_response_id") for each in settings):
            call.earlier_inputs += 1  # A turn that the provider holds.
        sent = texts_of(call.prompt)
        # A Responses reply echoes the instructions, which the request's record may lack.
        echoed = [part for role, parts in reply if role is Role.SYSTEM for part in parts]
        apart = self.reader.content(*recorded.instructions) if recorded.instructions else []
        before = [part for part in echoed if part.value not in sent]
        after = [part for part in apart if part.value not in sent + texts_of(echoed)]
        call.prompt = [*before, *call.prompt, *after]
        return call

    def _read_reply(self, node: Node, reply: Payload) -> list[Message]:
        value, at = reply
        if isinstance(value, str) and not NOT_TEXT.match(value):
            return [Message(Role.ASSISTANT, [self.reader.text(value, at)])]
        is_bare = isinstance(value, dict) and not self.reader.resembles_a_reply(value)
        if is_bare and _asked_for_json(node):
            return [Message(Role.ASSISTANT, [Part(Kind.JSON, at, value)])]
        return self.reader.reply(value, at)


def _is_embedding(node: Node) -> bool:
    return node.type == "llm_call" and bool(EMBEDDING.search(node.model or node.name))


def _asked_for_json(node: Node) -> bool:
    formats = (member(given, "response_format") for given in (node.model_params, node.inputs))
    return bool(OBJECT_CALL.match(node.name)) or any(
        each and member(each, "type") != "text" for each in formats
    )


def _is_unread(parts: Sequence[Part]) -> bool:
    """Nothing is recorded, or the payload as a whole is in no known format."""
    return all(p.kind is Kind.UNKNOWN and p.origin.pointer.count("/") == 1 for p in parts)


def _fill_in(call: Call, outer: Call, *, is_first: bool, is_last: bool) -> None:
    """A wrapper and its inner record are one call: take from it what the inner one lacks."""
    is_same_request = not call.question or texts_of(call.question) == texts_of(outer.question)
    if is_same_request and _is_unread(call.prompt) and not _is_unread(outer.prompt):
        call.prompt = outer.prompt
    if is_first and not call.question:
        call.question, call.earlier_inputs = outer.question, outer.earlier_inputs
    if outer.node.type != "llm_call":
        return
    if not call.model_named_by.model:
        call.model_named_by = outer.node
    has_no_reply = not call.tool_calls and _is_unread(call.answer)
    if is_last and has_no_reply and outer.node.status == "completed":
        call.answer, call.tool_calls = outer.answer, outer.tool_calls


def _name_models_alike(calls: Sequence[Call]) -> None:
    """A call whose reply was not recorded has only the alias that another call resolved."""
    resolved = {
        node.requested_model: node
        for node in (call.model_named_by for call in calls)
        if node.model and node.requested_model and node.model != node.requested_model
    }
    for call in calls:
        if call.node.outputs is None:
            call.model_named_by = resolved.get(call.node.model or "", call.model_named_by)


def _check_answer(graph: Graph, last: Call) -> None:
    results = [node.outputs for node in graph.ancestors(last.node, MAX_WRAPPERS)]
    if tool := graph.tool_after(last.node):
        if not any(text in results for text in texts_of(last.answer)):
            last.withhold_answer("a tool ran after the last call", tools=[tool.name])
    elif len(last.tool_calls) == 1:
        [tool_call] = last.tool_calls
        arguments = decoded(tool_call.value)
        # A text result shows that a function went on from pydantic-ai's output tool.
        went_on = bool(results) and isinstance(results[0], str)
        results += [member(result, "structured_response") for result in results]
        if arguments and ((is_output_tool(tool_call) and not went_on) or arguments in results):
            take_structured_answer(last, tool_call)
