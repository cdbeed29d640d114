"""From a session's nodes to the text of its trace: the rules that hold for every producer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from kitaru2tracegrad import limits
from kitaru2tracegrad.mapping.conversation import (
    Call,
    Kind,
    Part,
    Unmappable,
    has_content,
    sketch,
    texts_of,
)
from kitaru2tracegrad.mapping.exchange import without_failures
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.options import TextOptions, TurnRule
from kitaru2tracegrad.mapping.producers import reader_for
from kitaru2tracegrad.mapping.reading import Origin, Reading
from kitaru2tracegrad.reasons import Detail, Drop, Loss, SourceReason
from kitaru2tracegrad.records import Node, Session

# The parser turns an integer past 64 bits into a float, which changes its digits.
LARGEST_EXACT_NUMBER = 2.0**63

UNAVAILABLE = {
    "prompt": SourceReason.PROMPT_UNAVAILABLE,
    "input": SourceReason.INPUT_UNAVAILABLE,
    "output": SourceReason.OUTPUT_UNAVAILABLE,
}


@dataclass(frozen=True, slots=True)
class Text:
    value: str
    origins: tuple[Origin, ...]
    left_out: tuple[Origin, ...]


def read_session(session: Session, nodes: Iterable[Node], options: TextOptions) -> Reading | Drop:
    """The text of the session's trace, or the first reason that it has none. Never raises."""
    try:
        outcome = _assemble(_root_calls(session, Graph(nodes)), options.multi_turn)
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


def _root_calls(session: Session, graph: Graph) -> list[Call]:
    calls = reader_for(session)(graph)
    if not calls:
        count = sum(node.type == "llm_call" for node in graph.nodes)
        problem = "every model call is a tool's, a subagent's or a side call"
        raise Unmappable(
            SourceReason.ROOT_LLM_UNAVAILABLE,
            problem if count else "the session has no llm_call node",
            llm_calls=count,
        )
    return without_failures(calls)


def _assemble(calls: Sequence[Call], turn_rule: TurnRule) -> Reading | Drop:
    last = calls[-1]
    asking = calls[0]
    if turn_rule == "last-turn":
        asking = next((call for call in reversed(calls) if has_content(call.question)), asking)
    steps: dict[str, Callable[[], Text]] = {
        "prompt": lambda: _sole_prompt(calls),
        "input": lambda: _join(asking.question, asking, "input"),
        "output": lambda: _answer(last),
    }
    texts, drops = {}, []
    for field, step in steps.items():
        try:
            texts[field] = step()
        except Unmappable as unmappable:
            drops.append(unmappable.drop)
    if drops:
        return min(drops, key=lambda drop: list(SourceReason).index(drop.reason))

    losses: dict[Loss, Detail] = {}
    if (turns := _count_turns(calls)) > 1:
        if turn_rule == "drop":
            return Drop(SourceReason.MULTI_TURN, {"turns": turns})
        losses[Loss.MULTI_TURN] = {"turns": turns, "rule": turn_rule}
    if left_out := [origin._asdict() for text in texts.values() for origin in text.left_out]:
        losses[Loss.NON_TEXT_CONTENT] = {"left_out": left_out[:10]}
    if len(models := sorted({name for call in calls if (name := call.model_named_by.model)})) > 1:
        losses[Loss.MIXED_MODELS] = {"models": models[:10]}
    origins = {field: text.origins for field, text in texts.items()}
    if model := last.model_named_by.model or None:
        origins["model"] = (Origin(last.model_named_by.id, "/model"),)
    prompt, question, answer = (text.value for text in texts.values())
    return Reading(prompt, question, answer, model, origins, losses)


def _sole_prompt(calls: Sequence[Call]) -> Text:
    prompted = [call for call in calls if has_content(call.prompt)] or [calls[-1]]
    # A cut prompt outranks an unreadable one, whichever call holds it.
    prompted.sort(key=lambda call: not any(part.kind is Kind.CUT for part in call.prompt))
    texts = [_join(call.prompt, call, "prompt") for call in prompted]
    last = calls[-1]
    asked = [texts_of(call.question) for call in prompted]
    if has_content(last.question) and texts_of(last.question) not in asked:
        problem = "the last call has no prompt and an input of its own, so it may be a side call"
        raise Unmappable(SourceReason.PROMPT_UNAVAILABLE, problem, node=last.node.id)
    if len(distinct := {text.value: text for text in texts}) > 1:
        prompts = [
            {"node": text.origins[0].node, "starts": sketch(value)}
            for value, text in list(distinct.items())[:5]
        ]
        problem = f"the root calls have {len(distinct)} different prompts"
        raise Unmappable(SourceReason.MULTIPLE_PROMPTS, problem, prompts=prompts)
    return texts[0]


def _answer(last: Call) -> Text:
    if (status := last.node.status) != "completed":
        problem = "the last call did not complete"
        raise Unmappable(UNAVAILABLE["output"], problem, node=last.node.id, status=status)
    return _join(last.answer, last, "output")


def _count_turns(calls: Sequence[Call]) -> int:
    asking = [call for call in calls if has_content(call.question)]
    new_inputs = sum(1 for _ in groupby(texts_of(call.question) for call in asking))
    carried = [call.earlier_inputs for call in asking] or [0]
    return max(carried[0] + new_inputs, max(carried) + 1)


def _join(parts: Sequence[Part], call: Call, field: str) -> Text:
    """Join the parts of one field by a blank line. Anything unrecognised among them drops."""
    for part in parts:
        if part.kind is Kind.CUT:
            problem = f"the recorder cut the {field}"
            raise Unmappable(SourceReason.PAYLOAD_TRUNCATED, problem, **part.origin._asdict())
    pieces, origins = [], []
    for part in parts:
        # A prompt that was stored decoded has lost its exact text, and so its hash.
        if part.kind is Kind.UNKNOWN or (part.kind is Kind.JSON and field == "prompt"):
            raise Unmappable(
                UNAVAILABLE[field],
                f"the {field} is in no format that this producer's reader knows",
                **part.origin._asdict(),
                found=sketch(part.value),
            )
        if part.kind is Kind.JSON or (part.kind is Kind.TEXT and part.value.strip()):
            pieces.append(_as_json(part) if part.kind is Kind.JSON else part.value)
            origins.append(part.origin)
    if not pieces:
        gap = call.gap.get(field, {"problem": f"the call records no text for the {field}"})
        raise Unmappable(UNAVAILABLE[field], **gap, node=call.node.id)
    left_out = tuple(part.origin for part in parts if part.kind is Kind.MEDIA)
    return Text("\n\n".join(pieces), tuple(origins), left_out)


def _as_json(part: Part) -> str:
    where = part.origin._asdict()
    level: list[Any] = [part.value]
    for _ in range(limits.ANSWER_DEPTH):
        if any(isinstance(item, float) and not abs(item) < LARGEST_EXACT_NUMBER for item in level):
            problem = "structured text holds a number that cannot be copied exactly"
            raise Unmappable(SourceReason.UNREADABLE, problem, **where)
        containers = (item for item in level if isinstance(item, dict | list))
        level = [x for item in containers for x in (item.values() if type(item) is dict else item)]
        if not level:
            break
    else:
        problem = "structured text is nested too deeply"
        raise Unmappable(SourceReason.TOO_LARGE, problem, **where, limit=limits.ANSWER_DEPTH)
    try:
        return orjson.dumps(part.value).decode()
    except orjson.JSONEncodeError as error:
        problem = f"structured text cannot be written as JSON: {error}"
        raise Unmappable(SourceReason.UNREADABLE, problem, **where) from None
