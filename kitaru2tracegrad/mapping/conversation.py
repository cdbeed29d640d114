"""The one vocabulary that every message format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.reasons import Detail, Drop, SourceReason
from kitaru2tracegrad.records import Node

EXCERPT_CHARACTERS = 80


class Role(Enum):
    SYSTEM = auto()
    INSTRUCTIONS = auto()  # Follows the system parts, and replaces earlier instructions.
    USER = auto()
    ASSISTANT = auto()
    TOOL = auto()
    UNKNOWN = auto()


class Kind(Enum):
    TEXT = auto()
    JSON = auto()  # Text that the recorder stored decoded, or a structured answer.
    MEDIA = auto()
    REASONING = auto()
    TOOL_CALL = auto()  # The agent runs it, so the reply is no answer yet.
    HOSTED_TOOL = auto()  # The provider ran it, and text after it is the answer.
    TOOL_RESULT = auto()
    CUT = auto()
    UNKNOWN = auto()


class Part(NamedTuple):
    """`value` is the text, the JSON value, a tool call's arguments or what was not recognised."""

    kind: Kind
    origin: Origin
    value: Any = None
    tool: str | None = None


class Message(NamedTuple):
    role: Role
    parts: Sequence[Part]


@dataclass(slots=True)
class Call:
    """One root call. `gap` explains a missing piece, by trace field, for the drop's detail."""

    node: Node
    model_named_by: Node
    prompt: Sequence[Part] = ()
    question: Sequence[Part] = ()
    answer: Sequence[Part] = ()
    tool_calls: Sequence[Part] = ()
    earlier_inputs: int = 0
    gap: dict[str, Detail] = field(default_factory=dict)

    def withhold_answer(self, problem: str, **facts: Any) -> None:
        self.answer = ()
        self.gap["output"] = {"problem": problem, **facts}

    def withhold_for_tools(self, names: Sequence[str | None]) -> None:
        self.withhold_answer("the last call ends in a tool call", tools=names[:5])


class Unmappable(Exception):
    """Ends the reading of a session with a drop."""

    def __init__(self, reason: SourceReason, problem: str, **facts: Any) -> None:
        self.drop = Drop(reason, {"problem": problem, **facts})


def texts_of(parts: Sequence[Part]) -> list[str]:
    return [part.value for part in parts if part.kind is Kind.TEXT and part.value.strip()]


def has_content(parts: Sequence[Part]) -> bool:
    return any(part.kind is not Kind.TEXT or part.value.strip() for part in parts)


def sketch(value: Any) -> Any:
    """A short stand-in for a payload in a drop's detail: its shape, not its content."""
    if isinstance(value, dict):
        return {"keys": [key[:EXCERPT_CHARACTERS] for key in sorted(value)[:12]]}
    if isinstance(value, list):
        return {"items": len(value)}
    if isinstance(value, str):
        return value[:EXCERPT_CHARACTERS]
    return value if value is None or isinstance(value, bool) else "a number"
