"""From a session's nodes to the text of its trace: the whole mapping, in order."""

from collections.abc import Iterable
from dataclasses import replace

import orjson

from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import Kind, Run, Unmappable
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import ADAPTERS, producer_of, runs_by_selectors
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.mapping.rules.agent import agent_of
from kitaru2tracegrad.mapping.text.trace import written
from kitaru2tracegrad.reasons import Detail, Drop, Loss, SourceReason
from kitaru2tracegrad.records import Node, Session


def read_session(
    session: Session, nodes: Iterable[Node], options: TextOptions, rationale: str = ""
) -> Reading | Drop:
    """The text of the session's trace, or the reason that it has none. Never raises."""
    outcome: Reading | Drop
    try:
        outcome = _read(session, Graph(nodes), options, rationale)
    except Unmappable as unmappable:
        outcome = unmappable.drop
    except RecursionError:  # From comparing two payloads that are nested near the parser's limit.
        return Drop(SourceReason.TOO_LARGE, {"problem": "a payload is nested too deeply"})
    try:
        orjson.dumps(outcome, default=list, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:
        problem = "the text holds a lone surrogate, which UTF-8 cannot carry"
        return Drop(SourceReason.UNREADABLE, {"problem": problem})
    return outcome


def _read(session: Session, graph: Graph, options: TextOptions, rationale: str) -> Reading:
    runs, by_selectors = _runs(session, graph)
    if options.multi_prompt == "chosen":
        runs = list(map(_with_side_calls, runs))
    if not any(run.calls for run in runs):
        count = sum(node.type == "llm_call" for node in graph.nodes)
        problem = "every model call is a tool's, a subagent's or a side call"
        problem = problem if count else "the session has no llm_call node"
        raise Unmappable(SourceReason.ROOT_LLM_UNAVAILABLE, problem, llm_calls=count)
    agent = agent_of(runs, options)
    losses: dict[Loss, Detail] = {Loss.REPLAYED: {}} if session.origin == "replay" else {}
    return written(agent, options, rationale, losses, by_selectors=by_selectors)


def _with_side_calls(run: Run) -> Run:
    """For a chosen prompt, side calls count like any other."""
    calls = [*run.calls, *run.side_calls]
    if run.side_calls:
        calls.sort(key=lambda call: call.node.order)
    return replace(run, calls=calls, side_calls=())


def _runs(session: Session, graph: Graph) -> tuple[list[Run], bool]:
    """The session's runs, and whether they rest on selectors alone."""
    producer = producer_of(session)
    runs = producer(graph) if producer else []
    # Someone's own importer may name the framework that it saw, and write other payloads.
    is_guess = session.is_imported and producer in ADAPTERS.values()
    if by_selectors := bool(not producer or (is_guess and not _has_known_reply(runs))):
        runs = runs_by_selectors(session, graph)
    return runs, by_selectors


def _has_known_reply(runs: Iterable[Run]) -> bool:
    messages = (message for run in runs for call in run.calls for message in call.reply)
    return any(part.kind is not Kind.UNKNOWN for message in messages for part in message.parts)
