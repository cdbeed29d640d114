"""Kitaru's Claude Agent SDK adapter. Its calls have no inputs: the query span has them."""

from collections.abc import Sequence
from typing import Any

from kitaru2tracegrad.mapping.conversation import Call, Kind, Part, sketch, texts_of
from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.payloads import member, payload, within
from kitaru2tracegrad.records import Node

ANSWER_TOOL = "StructuredOutput"
# The model name on a message that Claude Code made up itself.
NO_MODEL = "<synthetic>"


def _is_cut(value: Any) -> bool:
    match value:
        case {"value": str(), "truncated": True} | {"truncated": "max_depth"}:
            return True
        case {"truncated_items": int()}:
            return True
    return False


READER = Reader(is_cut=_is_cut)


def read(graph: Graph) -> list[Call]:
    nodes = graph.root_calls()
    calls = [Call(node, node) for node in nodes if node.model != NO_MODEL or node is nodes[-1]]
    if not calls:
        return calls
    query = graph.top(calls[0].node)
    prompt = payload(query, "attributes", "options", "system_prompt")
    if member(prompt.value, "type") == "custom":
        prompt = payload(query, "attributes", "options", "system_prompt", "prompt")
    kind = member(prompt.value, "type")
    is_recorded = prompt.value is not None and kind is None
    problem = "a preset's or a file's text is not recorded" if kind else "no system_prompt option"
    question = READER.content(*payload(query, "inputs"))
    for call in calls:
        call.prompt = [READER.text(*prompt)] if is_recorded else ()
        call.gap["prompt"] = {"problem": problem, "system_prompt_type": sketch(kind)}
        call.question = question
    _read_answer(graph, query, calls)
    return calls


def _read_answer(graph: Graph, query: Node, calls: Sequence[Call]) -> None:
    *earlier, last = calls

    def tools_of(call: Call) -> list[Node]:
        return [node for node in graph.children.get(call.node.id, ()) if node.type == "tool_call"]

    def accepted_answers(call: Call) -> list[Node]:
        return [t for t in tools_of(call) if t.name == ANSWER_TOOL and t.status == "completed"]

    last.answer = READER.content(*payload(last.node, "outputs", "text"))
    result = query.outputs.strip() if isinstance(query.outputs, str) else ""
    if last.node.model == NO_MODEL:
        last.withhold_answer("no model wrote the last message")
    elif answers := accepted_answers(last):
        value, origin = payload(answers[-1], "inputs")
        last.answer = [
            Part(Kind.CUT, origin)
            if any(map(_is_cut, within(value)))
            else READER.text(value, origin)
        ]
    elif tools := tools_of(last):
        last.withhold_for_tools([tool.name for tool in tools])
    elif any(map(accepted_answers, earlier)):
        last.withhold_answer("the last call is a remark that follows the structured answer")
    elif result and not any(text.strip() in result for text in texts_of(last.answer)):
        last.withhold_answer("the query's result is not the last call's text")
