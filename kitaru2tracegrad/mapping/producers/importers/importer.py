"""Turns an imported trace's spans into runs.

One model call is often recorded as several nested spans, each with some of its payloads. The
innermost counts as the call, and the wrappers around it supply what it lacks.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from itertools import islice, pairwise

from kitaru2tracegrad.mapping.formats.autogen import AUTOGEN
from kitaru2tracegrad.mapping.formats.chat import CHAT
from kitaru2tracegrad.mapping.formats.flattened import OPENINFERENCE
from kitaru2tracegrad.mapping.formats.gemini import GEMINI
from kitaru2tracegrad.mapping.formats.langchain import LANGCHAIN
from kitaru2tracegrad.mapping.formats.pydantic_ai import PYDANTIC_AI
from kitaru2tracegrad.mapping.formats.responses import RESPONSES
from kitaru2tracegrad.mapping.formats.stand_ins import is_masked
from kitaru2tracegrad.mapping.formats.translator import Translator
from kitaru2tracegrad.mapping.formats.vercel import VERCEL
from kitaru2tracegrad.mapping.graph import Graph, in_time_order
from kitaru2tracegrad.mapping.model import (
    Call,
    Kind,
    Message,
    Messages,
    Returned,
    Role,
    Run,
    Unmappable,
    text_of,
)
from kitaru2tracegrad.mapping.payloads import member, within
from kitaru2tracegrad.mapping.producers.importers.spans import Span
from kitaru2tracegrad.mapping.producers.nodes import by_run, tool_uses
from kitaru2tracegrad.mapping.producers.results import state_result
from kitaru2tracegrad.mapping.values import is_prose
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node

FORMATS = (RESPONSES, LANGCHAIN, CHAT, GEMINI, VERCEL, OPENINFERENCE, PYDANTIC_AI, AUTOGEN)
# How far above a call its wrappers are looked for.
MAX_WRAPPERS = 8
MAX_INPUT_TEXTS = 100
TIME_TO_TYPE = timedelta(seconds=1)
# Spans whose inputs are the request of the calls within. Other spans hold the user's own data.
REQUEST_SPAN = re.compile(r"invoke_agent\b|claude\.conversation$|ai\.(generate|stream)\w+$")
# Mastra's steps hold only a preview of their messages, and its chunks are pieces of one reply.
PREVIEW_SPAN = re.compile(r"step: \d+$")
NOT_A_CALL = re.compile(r"chunk: '|ai\.toolCall$")
MASTRA_RUN = "agent run: '"
EMBEDDING = re.compile(r"embedding|embed\b", re.IGNORECASE)


@dataclass(frozen=True)
class Sent:
    """What one span records of a call."""

    request: Messages
    reply: Messages
    _variants: dict[tuple[str, ...], "Sent"] = field(default_factory=dict)

    def under(self, prompt: Messages) -> "Sent":
        """The request with another prompt, made once for all the steps that have that prompt."""
        key = tuple(repr((part.kind, part.value)) for message in prompt for part in message.parts)
        if key not in self._variants:
            conversation = (message for message in self.request if message.role is not Role.SYSTEM)
            self._variants[key] = Sent([*prompt, *conversation], ())
        return self._variants[key]

    @cached_property
    def prompt(self) -> Messages:
        return [message for message in self.request if message.role is Role.SYSTEM]

    @cached_property
    def question(self) -> str | None:
        asked = (text_of(m.parts) for m in reversed(self.request) if m.role is Role.USER)
        return next(filter(None, asked), None)


@dataclass(frozen=True)
class Importer:
    """What is particular to one importer.

    `mark` is its key in a session's metadata, and `attributes` its key for OpenTelemetry's.
    `is_aside` knows a scorer's or a guard's span.
    """

    mark: str
    is_aside: Callable[[Node], bool] = lambda _: False
    is_call: Callable[[Node], bool] = lambda node: node.type == "llm_call"
    attributes: str = ""
    wraps_outputs: bool = False

    def runs(self, graph: Graph) -> list[Run]:
        translator = Translator(*FORMATS)

        def span(node: Node) -> Span:
            return Span(node, translator, self.attributes, wraps_outputs=self.wraps_outputs)

        own = graph.own_nodes(lambda node: self.is_aside(node) or _is_no_step(graph, node))
        nodes = graph.innermost([node for node in own if self.is_call(node)])
        nodes = in_time_order(graph.outside_tool_time(nodes))
        tools = graph.tools_by_call(nodes, own)
        around = {node: self._wrappers(graph, node) for node in nodes}
        last_within = {wrapper: node for node in nodes for wrapper in around[node]}
        sent = {node: Sent(*span(node).exchange()) for node in (*nodes, *last_within)}
        calls = []
        for node in nodes:
            spans = [node, *around[node]]
            closed = [w for w in around[node] if last_within[w] is node and self.is_call(w)]
            replies = [
                sent[n].reply for n in (node, *closed) if n is node or n.status == "completed"
            ]
            named = next((n for n in spans if n.model and self.is_call(n)), node)
            reply = next(filter(_is_recorded, replies), replies[0])
            calls.append(Call(node, _request(spans, sent), reply, named, tool_uses(tools[node])))
        grouped = by_run(graph, _with_resolved_models(calls))
        runs = [_run(graph, each, span, translator) for each in grouped]
        if runs and _has_turn_without_a_call(graph):
            runs[0] = replace(runs[0], given=[Message(Role.HELD)])
        return runs

    def _wrappers(self, graph: Graph, node: Node) -> list[Node]:
        above = graph.ancestors(node, MAX_WRAPPERS)
        return [outer for outer in above if self.is_call(outer) or REQUEST_SPAN.match(outer.name)]


def _run(
    graph: Graph, calls: list[Call], span: Callable[[Node], Span], translator: Translator
) -> Run:
    """The run's result is that of the outermost span around all its calls."""
    around_first = set(graph.ancestors(calls[0].node))
    results = [(node, span(node).result()) for node in graph.ancestors(calls[-1].node)]
    # Some tracers store `{}` for a function that returned nothing.
    structures = [result for _, result in results if result]
    structures += [member(result, "structured_response") for result in structures]
    for node, result in reversed(results):
        if result is not None and node in around_first:
            returned = Returned(state_result(result, translator), node.inputs, is_masked)
            return Run(calls, (), returned, structures, _has_one_input(node, calls))
    return Run(calls, structures=structures)


def _has_one_input(span: Node, calls: Sequence[Call]) -> bool:
    """Whether later user messages are the application's own, such as a request to try again.

    They are if the span was given only the first, and only tools took time between the calls. After
    any other pause under one prompt, it may be a retry or a user, so the session drops.
    """
    requests = {id(call.request): call.request for call in calls}.values()
    first, *later = dict.fromkeys(Sent(request, ()).question or "" for request in requests)
    given = {text.strip() for text in within(span.inputs) if isinstance(text, str)} if later else ()
    prose = list(islice(filter(is_prose, sorted(given)), MAX_INPUT_TEXTS))
    others = [text for text in prose if text not in first]
    if len(others) == len(prose) or any(q in given or any(t in q for t in others) for q in later):
        return False
    times = [(a.node.ended_at, b.node.started_at) for a, b in pairwise(calls) if not a.tools]
    if all(ended and started and started - ended < TIME_TO_TYPE for ended, started in times):
        return True
    asked = [text_of(message.parts) for message in calls[-1].request if message.role is Role.USER]
    prompts = {text_of(m.parts) for call in calls for m in Sent(call.request, ()).prompt[:1]}
    if first in asked and asked[-1] != first and len(prompts) == 1:
        problem = "the run was not given its last user message, which may be a library's retry text"
        raise Unmappable(SourceReason.INPUT_UNAVAILABLE, problem, node=calls[-1].node.id)
    return False


def _has_turn_without_a_call(graph: Graph) -> bool:
    """Whether the chat's function also answered with no model, from a cache or a fixed text."""
    calling = {graph.top(node) for node in graph.nodes if node.type == "llm_call"}
    names = {top.name for top in calling}
    tops = (node for node in graph.nodes if not node.parents and node not in calling)
    return any(top.name in names and top.inputs and top.outputs for top in tops)


def _is_no_step(graph: Graph, node: Node) -> bool:
    """Whether a span is an embedding, a piece of another call, or one of Mastra's live scorers.

    Such a scorer hangs under the agent's run, and starts after that has ended.
    """
    is_embedding = node.type == "llm_call" and EMBEDDING.search(node.model or node.name)
    ends = [each.ended_at for each in graph.ancestors(node, 1) if each.name.startswith(MASTRA_RUN)]
    is_late = any(end and node.started_at and node.started_at > end for end in ends)
    is_piece = node.type != "tool_call" and NOT_A_CALL.match(node.name)
    return bool(is_embedding or is_piece or is_late)


def _is_recorded(messages: Messages) -> bool:
    """Whether there is more than a payload in no known format, or than nothing."""
    return any(
        part.kind is not Kind.UNKNOWN or part.origin.pointer.count("/") > 1
        for message in messages
        for part in message.parts
    )


def _request(spans: Sequence[Node], sent: Mapping[Node, Sent]) -> Messages:
    """The request of a call, the first of `spans`, with what only its wrappers record."""
    inner, *outers = spans
    found, is_preview = sent[inner], bool(PREVIEW_SPAN.match(inner.name))
    for node in outers:
        outer = sent[node]
        if not _is_recorded(outer.request):
            continue
        if is_preview and found.prompt and _was_replaced(outer.prompt, found.prompt):
            found = outer.under(found.prompt)
        elif is_preview or not _is_recorded(found.request):
            found = outer
        elif not found.prompt and found.question in (None, outer.question):
            found = Sent([*outer.prompt, *found.request], ())
        is_preview = found is outer and bool(PREVIEW_SPAN.match(node.name))
    return found.request


def _was_replaced(prompt: Messages, preview: Messages) -> bool:
    """Whether a step's preview shows another prompt than the one that the agent began with."""
    shown = "".join(text_of(message.parts) for message in preview)
    return any(text_of([part]) not in shown for message in prompt for part in message.parts)


def _with_resolved_models(calls: Sequence[Call]) -> list[Call]:
    """Gives a call that records only a model's alias the name that another call resolved it to."""
    resolved = {
        node.requested_model: node
        for node in (call.model_named_by for call in calls)
        if node.model and node.requested_model and node.model != node.requested_model
    }
    return [
        replace(call, model_named_by=resolved[call.node.model])
        if call.node.outputs is None and call.node.model in resolved
        else call
        for call in calls
    ]
