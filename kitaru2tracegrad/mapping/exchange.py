"""From one call's messages to its prompt, question and answer, whatever their format."""

from collections.abc import Sequence
from typing import Any

from kitaru2tracegrad.mapping.conversation import (
    Call,
    Kind,
    Message,
    Part,
    Role,
    Unmappable,
    has_content,
    texts_of,
)
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node


def read_call(node: Node, request: Sequence[Message], reply: Sequence[Message]) -> Call:
    call = Call(node, node, prompt=prompt_of(request))
    call.question, call.earlier_inputs = question_of(request)
    call.gap["prompt"] = {"problem": "the call records no system message"}
    take_reply(call, reply)
    if _is_prefilled(node, request):
        call.withhold_answer("the reply continues a prefilled message, so it is half an answer")
    return call


def _is_prefilled(node: Node, request: Sequence[Message]) -> bool:
    """Anthropic's models go on from a request's closing assistant message."""
    roles = (Role.USER, Role.ASSISTANT, Role.TOOL)
    last = next((message for message in reversed(request) if message.role in roles), None)
    is_closing = last is not None and last.role is Role.ASSISTANT and texts_of(last.parts)
    return bool(is_closing) and "claude" in (node.model or "").lower()


def prompt_of(request: Sequence[Message]) -> list[Part]:
    """All system parts in order. An unknown message could be one, so it is kept, to drop."""
    prompt: list[Part] = []
    instructions: Sequence[Part] = ()
    was_asked = is_under_way = False
    for role, parts in request:
        if role is Role.SYSTEM and is_under_way and has_content(parts):
            problem = "a system message changes the instructions in mid-conversation"
            raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, **parts[0].origin._asdict())
        if role in (Role.SYSTEM, Role.UNKNOWN):
            prompt += parts
        elif role is Role.INSTRUCTIONS:
            instructions = parts
        elif role is Role.USER:
            was_asked = True
        elif role is Role.ASSISTANT and prompt and was_asked:
            is_under_way = True
    return [*prompt, *instructions]


def question_of(request: Sequence[Message]) -> tuple[list[Part], int]:
    """The latest user input, and how many came before it."""
    inputs: list[list[Part]] = []
    follows_an_input = False
    for role, parts in request:
        if role is not Role.USER:
            follows_an_input = False
            continue
        said = [part for part in parts if part.kind is not Kind.TOOL_RESULT]
        if said or not parts:
            is_attachment = all(part.kind is Kind.MEDIA for part in said)
            if is_attachment and follows_an_input:
                inputs[-1] += said
            else:
                inputs.append(said)
            follows_an_input = True
        else:
            follows_an_input = False
    return (inputs[-1], len(inputs) - 1) if inputs else ([], 0)


def take_reply(call: Call, reply: Sequence[Message]) -> None:
    """The answer is the text that follows any tool use, if no tool call is left open."""
    answer: list[Part] = []
    open_calls: list[Part] = []
    for role, parts in reply:
        if role is Role.UNKNOWN:
            call.answer, call.tool_calls = parts, open_calls
            return
        if role in (Role.USER, Role.TOOL):
            answer, open_calls = [], []
        elif role is Role.ASSISTANT:
            said: list[Part] = []
            for part in parts:
                if part.kind in (Kind.TOOL_CALL, Kind.HOSTED_TOOL, Kind.TOOL_RESULT):
                    answer, said = [], []
                elif part.kind is not Kind.REASONING:
                    said.append(part)
                if part.kind is Kind.TOOL_CALL:
                    open_calls.append(part)
                elif part.kind is Kind.TOOL_RESULT:
                    open_calls = []
            if answer and said:  # Two choices, a remark and an answer, or one answer in two?
                said = [Part(Kind.UNKNOWN, said[0].origin, "a second message")]
            answer = said or answer
    call.answer, call.tool_calls = answer, open_calls
    if open_calls:
        call.withhold_for_tools([part.tool for part in open_calls])


def is_result_of(arguments: Any, result: Any) -> bool:
    """Whether a run's result is these arguments validated, and not what a function made of them."""
    if not isinstance(arguments, dict) or not arguments:
        return False
    if arguments.keys() == {"response"} and not isinstance(result, dict):  # A list or a scalar.
        value = arguments["response"]
        return _has_shape(result, value) if isinstance(value, list) else value == result
    return _has_shape(result, arguments)


def _has_shape(result: Any, given: Any) -> bool:
    """Validation converts scalars and fills in defaults, but adds no data and loses no key."""
    if isinstance(given, dict):
        return (
            isinstance(result, dict)
            and all(key in result and _has_shape(result[key], given[key]) for key in given)
            and not any(result[key] and type(result[key]) is list for key in result.keys() - given)
        )
    if isinstance(given, list):
        is_as_long = isinstance(result, list) and len(result) == len(given)
        return is_as_long and all(map(_has_shape, result, given))
    return not isinstance(result, dict | list)


def take_structured_answer(call: Call, tool_call: Part) -> None:
    kind = Kind.TEXT if isinstance(tool_call.value, str) else Kind.JSON
    call.answer = [tool_call._replace(kind=kind)]


def in_time_order(calls: list[Node]) -> list[Node]:
    """Stored order is not always time order."""
    if not all(call.started_at for call in calls):
        return calls
    return sorted(calls, key=lambda call: call.started_at.timestamp() if call.started_at else 0)


def without_failures(calls: Sequence[Call]) -> list[Call]:
    """A failed call is skipped if a later one follows."""
    return [call for call in calls if call.node.status != "failed" or call is calls[-1]]


def keep_first_question(calls: Sequence[Call]) -> None:
    """For a run with one user input: later user messages come from tools or middleware."""
    for call in without_failures(calls)[1:]:
        call.question = ()


def require_one_thread(calls: Sequence[Call]) -> None:
    """Drop where a call could be a side call, and the record doesn't show it either way."""
    calls = without_failures(calls)
    asked = {tuple(texts_of(call.question)) for call in calls if has_content(call.prompt)}
    if not asked or len(calls) < 2:
        return
    previous, last = calls[-2:]
    for call in calls:
        has_own_input = call.question and tuple(texts_of(call.question)) not in asked
        follows_an_answer = call is last and not previous.tool_calls
        if not has_content(call.prompt) and (has_own_input or follows_an_answer):
            problem = "one call has no prompt while others do, so it may be a side call"
            raise Unmappable(SourceReason.PROMPT_UNAVAILABLE, problem, node=call.node.id)
    started, previous_ended = last.node.started_at, previous.node.ended_at
    questions = texts_of(previous.question), texts_of(last.question)
    overlap = started and previous_ended and started < previous_ended
    if overlap and all(questions) and questions[0] != questions[1]:
        last.withhold_answer("the last two calls ran at once, on different inputs")
