"""The one frozen model between the producers, which fill it, and the rules, which read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Node


class Role(Enum):
    SYSTEM = auto()
    INSTRUCTIONS = auto()  # Follow the system parts, and replace earlier instructions.
    USER = auto()
    ASSISTANT = auto()
    TOOL = auto()
    HELD = auto()  # Stands for earlier turns that the provider holds, or that were summarised.
    UNKNOWN = auto()


class Kind(Enum):
    TEXT = auto()
    JSON = auto()  # Text that the recorder stored decoded, or a structured answer.
    MEDIA = auto()
    TOOL_CALL = auto()  # The agent runs it, so the reply is no answer yet.
    HOSTED_CALL = auto()  # The provider ran it, and text after it is the answer.
    TOOL_RESULT = auto()
    TRUNCATED = auto()  # The recorder cut or hid it.
    UNRECORDED = auto()  # It existed, and `value` is a detail that says why it is not here.
    UNKNOWN = auto()


class Ending(IntEnum):
    """How a reply ended. Of two signs, the greater holds."""

    WHOLE = auto()
    CUT_OFF = auto()
    WANTS_TOOL = auto()
    FAILED = auto()


class Part(NamedTuple):
    """One block of a message. `value` is its text, JSON, arguments, result or unknown data."""

    kind: Kind
    origin: Origin
    value: Any = None
    tool: str | None = None
    call_id: str | None = None


Parts = Sequence[Part]


class Message(NamedTuple):
    """One message, without its reasoning and commentary. `author` is the name that it bears."""

    role: Role
    parts: Parts = ()
    ending: Ending = Ending.WHOLE
    author: str | None = None


Messages = Sequence[Message]
# The author of an assistant's message that the application wrote itself.
NO_MODEL = "<no model>"


class ToolUse(NamedTuple):
    call: Part
    result: Part


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """One model call of the agent. `tools` are from the tool nodes that follow it."""

    node: Node
    request: Messages
    reply: Messages
    model_named_by: Node
    tools: Sequence[ToolUse] = ()


@dataclass(frozen=True, slots=True)
class Returned:
    """A run's result, beside the input that it may repeat and its recorder's truncation test."""

    value: Any
    inputs: Any
    is_truncated: Callable[[Any], bool] = lambda _: False


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """The calls of one invocation of the agent, in order. An imported chat has a run a trace.

    `given` is the conversation that it was invoked on, where that is recorded apart from the
    calls. In a run with `one_input`, later user messages are the framework's own. `structures`
    are results of its steps that a tool call's arguments may have become. `side_calls` are those
    whose replies never entered the conversation, such as a router's or a guard's. A run
    `can_prefill` if its API goes on from a request's closing assistant message.
    """

    calls: Sequence[Call]
    given: Messages = ()
    returned: Returned | None = None
    structures: Sequence[Any] = ()
    one_input: bool = False
    is_paused: bool = False
    side_calls: Sequence[Call] = ()
    can_prefill: bool = True


class Unmappable(Exception):
    """Ends the reading of a session with a drop."""

    def __init__(self, reason: SourceReason, problem: str, **facts: Any) -> None:
        self.drop = Drop(reason, {"problem": problem, **facts})

    @classmethod
    def of(cls, drop: Drop) -> "Unmappable":
        return cls(drop.reason, **drop.detail)


def unrecorded(at: Origin, problem: str, **facts: Any) -> Part:
    return Part(Kind.UNRECORDED, at, {"problem": problem, **facts})


def text_of(parts: Parts) -> str:
    """The text alone, for comparing one message with another."""
    if len(parts) == 1:  # By far the commonest case.
        return parts[0].value.strip() if parts[0].kind is Kind.TEXT else ""
    return "".join([part.value for part in parts if part.kind is Kind.TEXT]).strip()


def has_content(parts: Parts) -> bool:
    return any(part.kind is not Kind.TEXT or part.value.strip() for part in parts)
