"""The parts of a prompt, a question or an answer as one text."""

from enum import Enum
from typing import Any, NamedTuple

import orjson

from kitaru2tracegrad import limits
from kitaru2tracegrad.mapping.model import Kind, Part, Parts, Unmappable
from kitaru2tracegrad.mapping.payloads import sketch
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.reasons import SourceReason

# The parser turns an integer past 64 bits into a float, which changes its digits.
LARGEST_EXACT_NUMBER = 2.0**63


class Field(Enum):
    """Each with its name, the reason for lacking it, and what stands between two parts."""

    PROMPT = ("prompt", SourceReason.PROMPT_UNAVAILABLE, "\n\n")
    INPUT = ("input", SourceReason.INPUT_UNAVAILABLE, "\n\n")
    OUTPUT = ("output", SourceReason.OUTPUT_UNAVAILABLE, "")


class Text(NamedTuple):
    value: str
    origins: tuple[Origin, ...]


def joined(parts: Parts, field: Field, **facts: Any) -> Text:
    """The parts as one text. Raises `Unmappable` if one is cut or unknown, or if all are blank.

    `facts` go in the drop's detail in the last case.
    """
    if len(parts) == 1 and parts[0].kind is Kind.TEXT and parts[0].value.strip():
        return Text(parts[0].value, (parts[0].origin,))
    name, unavailable, separator = field.value
    for part in parts:
        if part.kind is Kind.TRUNCATED:
            problem = f"the recorder cut the {name}"
            raise Unmappable(SourceReason.PAYLOAD_TRUNCATED, problem, **part.origin._asdict())
    pieces, origins = [], []
    for part in parts:
        if part.kind is Kind.UNRECORDED:
            raise Unmappable(unavailable, **part.value, node=part.origin.node)
        # A prompt that was stored decoded has lost its exact text, and so its hash.
        if part.kind is Kind.UNKNOWN or (part.kind is Kind.JSON and field is Field.PROMPT):
            problem = f"the {name} is in no format that is read"
            raise Unmappable(
                unavailable, problem, **part.origin._asdict(), found=sketch(part.value)
            )
        if part.kind is Kind.JSON or (
            part.kind is Kind.TEXT and (part.value.strip() or not separator)
        ):
            pieces.append(_as_json(part) if part.kind is Kind.JSON else part.value)
            origins.append(part.origin)
    if not (text := separator.join(pieces)).strip():
        raise Unmappable(unavailable, f"the call records no text for the {name}", **facts)
    return Text(text, tuple(origins))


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
