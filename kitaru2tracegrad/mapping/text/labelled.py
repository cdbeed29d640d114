"""The labelled form's pieces: what the agent wrote goes in the output, all else in the input."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from kitaru2tracegrad.mapping.formats.blocks import KIND_OF_TYPE
from kitaru2tracegrad.mapping.model import Kind, Part, Parts, Unmappable
from kitaru2tracegrad.mapping.payloads import decoded
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.mapping.rules.history import Round
from kitaru2tracegrad.mapping.rules.prompts import Prompt
from kitaru2tracegrad.mapping.rules.turns import Turn
from kitaru2tracegrad.mapping.text.fields import Field, Text, joined

LIKE_A_LABEL = re.compile(
    r"\[([^\w\[]{0,8}(?:turns?\W{0,8}\d|prompt\W{1,8}value)[^\[\]\n]{0,200})\]?", re.IGNORECASE
)
NOT_IN_A_NAME = re.compile(r"[^\w.:/-]+")
NAME_CHARACTERS = 64

Side = Literal["input", "output"]


PieceKind = Literal["question", "reply", "earlier reply", "tool data", "prompt value"]


class Piece(NamedTuple):
    """One labelled text of a trace. A plain trace is two pieces with empty labels.

    `turn` is 0 for a prompt's value. Tool data is a call's arguments, a remark beside it, or its
    result.
    """

    side: Side
    turn: int
    label: str
    text: str
    origins: tuple[Origin, ...]
    kind: PieceKind = "tool data"
    is_data: bool = False


def value_pieces(renderings: Iterable[Prompt]) -> list[Piece]:
    """A value that changed within the session stands once for each of its values."""
    found = {pair: each.origins for each in renderings for pair in each.values}
    return [
        _piece("input", 0, f"prompt value {_name(name)}", Text(value, origins), "prompt value")
        for (name, value), origins in found.items()
    ]


def turn_pieces(number: int, turn: Turn, *, with_tools: bool) -> Iterator[Piece]:
    """What cannot be read is left out: `is_whole` tells."""
    label = f"turn {number}"
    yield from _words("input", number, [turn.question])
    for each in turn.tool_rounds if with_tools else ():
        if each.tool_calls:  # Without one, the text is a draft that was sent back.
            yield from (
                p._replace(kind="tool data", is_data=True)
                for p in _words("output", number, each.said)
            )
        for call in each.tool_calls:
            if call.tool:
                text = _data(call, decoded(call.value, otherwise=call.value))
                yield _piece(
                    "output", number, f"{label} calls {_name(call.tool)}", text, "tool data"
                )
        for name, result in _named_results(each):
            text = _data(result, result.value)
            yield _piece("input", number, f"{label} {_name(name)} returned", text, "tool data")
    yield from _words("output", number, turn.answer)


def is_whole(turn: Turn) -> bool:
    parts = [*turn.question, *(part for message in turn.answer for part in message)]
    is_readable = all(part.kind in (Kind.TEXT, Kind.JSON, Kind.MEDIA) for part in parts)
    return is_readable and not turn.lacks_answer


def _words(side: Side, number: int, messages: Sequence[Parts]) -> Iterator[Piece]:
    for parts in messages:
        with suppress(Unmappable):
            kind: PieceKind = "question" if side == "input" else "reply"
            yield _piece(side, number, f"turn {number}", joined(parts, Field[side.upper()]), kind)


def _named_results(written: Round) -> Iterator[tuple[str, Part]]:
    """A result names its tool, or its call's id, or else comes in its call's place."""
    calls = written.tool_calls
    by_id = {call.call_id: call.tool for call in calls if call.call_id}
    for index, result in enumerate(written.results):
        in_place = calls[min(index, len(calls) - 1)].tool if calls else None
        if name := result.tool or by_id.get(result.call_id or "") or in_place:
            yield name, result


def _data(part: Part, value: Any) -> Text:
    """A tool's odd number or lone surrogate must not cost the trace."""
    value = _unwrapped(value)
    if not isinstance(value, str):
        value = (
            "" if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        )
    return Text(value.encode(errors="replace").decode(), (part.origin,))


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
    return Piece(
        side, turn, f"[{label}]", escaped, text.origins, kind, kind not in ("question", "reply")
    )


def _name(name: str) -> str:
    return NOT_IN_A_NAME.sub("_", name)[:NAME_CHARACTERS]
