"""The labelled form's pieces: what the agent wrote goes in the output, all else in the input."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from kitaru2tracegrad.mapping.fields import Field, Text, joined
from kitaru2tracegrad.mapping.formats.blocks import KIND_OF_TYPE
from kitaru2tracegrad.mapping.model import Kind, Part, Parts, Unmappable
from kitaru2tracegrad.mapping.payloads import decoded
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.mapping.rules.agent import Agent
from kitaru2tracegrad.mapping.rules.history import Round
from kitaru2tracegrad.mapping.rules.prompts import Prompt
from kitaru2tracegrad.mapping.rules.trace_turn import TraceTurn

LIKE_A_LABEL = re.compile(
    r"\[([^\w\[]{0,8}(?:turns?\W{0,8}\d|prompt\W{1,8}value)[^\[\]\n]{0,200})\]?", re.IGNORECASE
)
NOT_IN_A_NAME = re.compile(r"[^\w.:/-]+")
NAME_CHARACTERS = 64
ROUND_BRACKETS = str.maketrans("[]", "()")

Side = Literal["input", "output"]
PieceKind = Literal["question", "reply", "earlier reply", "tool data", "prompt value"]


class Piece(NamedTuple):
    """One labelled text of a trace. A plain trace is two pieces with empty labels.

    `turn` is 0 before the first question. Tool data is a call's arguments, a remark beside it, or
    its result.
    """

    side: Side
    turn: int
    label: str
    text: str
    origins: tuple[Origin, ...]
    kind: PieceKind = "tool data"


def pieces_of(
    greeting: Sequence[Round], turns: Sequence[TraceTurn], agent: Agent, *, with_tools: bool
) -> list[Piece]:
    """The prompt's values, a greeting as turn 0, and the turns. What cannot be read is left out.

    A user message that is a rendering of the template gives its values in its place.
    """
    pieces = [p for each in greeting for p in _round(0, each, with_tools=with_tools)]
    for number, turn in enumerate(turns, start=1):
        if agent.prompt.is_user_message and (rendering := agent.prompts.in_question(turn.question)):
            pieces += _values([rendering], number)
        else:
            pieces += _words("input", number, "question", [turn.question])
        for each in turn.rounds:
            pieces += _round(number, each, with_tools=with_tools)
    shown = {(piece.label, piece.text) for piece in pieces}
    prompts = (s.prompt for turn in turns for s in turn.steps if isinstance(s.prompt, Prompt))
    return [p for p in _values(prompts, 0) if (p.label, p.text) not in shown] + pieces


def _values(renderings: Iterable[Prompt], turn: int) -> Iterator[Piece]:
    """A value that changed within the session stands once for each of its values."""
    found = {pair: each.origins for each in renderings for pair in each.values}
    for (name, value), origins in found.items():
        label = f"prompt value {name.translate(ROUND_BRACKETS)}"
        yield _piece("input", turn, label, Text(value, origins), "prompt value")


def _round(turn: int, written: Round, *, with_tools: bool) -> Iterator[Piece]:
    side: Side = "output" if written.is_own else "input"
    if not written.is_own:
        yield from _words(side, turn, "earlier reply", written.said)
    elif written.is_reply or (with_tools and written.tool_calls):
        yield from _words(side, turn, "reply" if written.is_reply else "tool data", written.said)
    verb = "calls" if written.is_own else "earlier call"
    for call in written.tool_calls if with_tools or written.is_reply else ():
        if call.tool:
            text = _data(call, decoded(call.value, otherwise=call.value))
            kind: PieceKind = "reply" if written.is_reply else "tool data"
            yield _piece(side, turn, f"turn {turn} {verb} {_name(call.tool)}", text, kind)
    for name, result in _named_results(written) if with_tools else ():
        label = f"turn {turn} {_name(name)} returned"
        yield _piece("input", turn, label, _data(result, result.value), "tool data")


def _words(side: Side, turn: int, kind: PieceKind, messages: Sequence[Parts]) -> Iterator[Piece]:
    label = f"turn {turn} {kind}" if kind == "earlier reply" else f"turn {turn}"
    for parts in messages:
        with suppress(Unmappable):
            text = joined(parts, Field.INPUT if kind == "question" else Field.OUTPUT)
            yield _piece(side, turn, label, text, kind)


def _named_results(written: Round) -> Iterator[tuple[str, Part]]:
    """Each result with its tool's name: its own, or that of the call with its id or place."""
    calls = written.tool_calls
    by_id = {call.call_id: call.tool for call in calls if call.call_id}
    for index, result in enumerate(written.results):
        in_place = calls[min(index, len(calls) - 1)].tool if calls else None
        if name := result.tool or by_id.get(result.call_id or "") or in_place:
            yield name, result


def _data(part: Part, value: Any) -> Text:
    """A tool's arguments or result as text. An odd number or a lone surrogate costs no trace."""
    value = _unwrapped(value)
    if not isinstance(value, str | None):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return Text((value or "").encode(errors="replace").decode(), (part.origin,))


def _unwrapped(value: Any) -> Any:
    """A result without the SDK's wrapping, and without the bytes of its images."""
    match value:
        case {"type": "text", "text": inner} | {"type": "text" | "json", "value": inner} if (
            len(value) <= 2
        ):
            return inner
        case {"type": str(name)} if KIND_OF_TYPE.get(name) is Kind.MEDIA and "source" in value:
            return f"({name})"
        case [{"type": str(name)}, *_] if name in KIND_OF_TYPE:
            inner = [_unwrapped(item) for item in value]
            return "\n".join(inner) if all(isinstance(item, str) for item in inner) else inner
    return value


def _piece(side: Side, turn: int, label: str, text: Text, kind: PieceKind) -> Piece:
    escaped = LIKE_A_LABEL.sub(r"(\1)", text.value.strip())
    return Piece(side, turn, f"[{label}]", escaped, text.origins, kind)


def _name(name: str) -> str:
    return NOT_IN_A_NAME.sub("_", name)[:NAME_CHARACTERS]
