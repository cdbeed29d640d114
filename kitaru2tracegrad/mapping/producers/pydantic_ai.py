"""Kitaru's pydantic-ai adapter."""

from typing import Any

from kitaru2tracegrad.mapping.conversation import Call
from kitaru2tracegrad.mapping.exchange import (
    is_result_of,
    keep_first_question,
    require_one_thread,
    take_structured_answer,
    without_failures,
)
from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.pydantic_ai import PYDANTIC_AI, is_output_tool
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.payloads import decoded, member

READER = Reader(PYDANTIC_AI)


def read(graph: Graph) -> list[Call]:
    calls = [READER.call(node) for node in graph.root_calls()]
    if not calls:
        return calls
    require_one_thread(calls)
    first = without_failures(calls)[0]
    keep_first_question(calls)
    run = graph.top(first.node)
    if run.inputs is None and _ends_in_tool_content(first.node.inputs):
        first.question = ()
        first.gap["input"] = {"problem": "the run resumes on a tool's content, not on user input"}

    last = calls[-1]
    for tool_call in list(filter(is_output_tool, last.tool_calls)) or last.tool_calls:
        if is_result_of(decoded(tool_call.value), run.outputs):
            take_structured_answer(last, tool_call)
            break
    return calls


def _ends_in_tool_content(history: Any) -> bool:
    match history:
        case [*_, {"parts": list(parts)}]:
            kinds = [member(part, "part_kind") for part in parts]
            return "tool-return" in kinds and "user-prompt" in kinds
    return False
