"""What a format is, and how a payload is read with a producer's list of them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from kitaru2tracegrad.mapping.conversation import Call, Kind, Message, Part, Role
from kitaru2tracegrad.mapping.exchange import read_call
from kitaru2tracegrad.mapping.formats.blocks import read_block
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.records import Node

ROLES = {
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
    "user": Role.USER,
    "human": Role.USER,
    "assistant": Role.ASSISTANT,
    "ai": Role.ASSISTANT,
    "model": Role.ASSISTANT,
    "tool": Role.TOOL,
    "function": Role.TOOL,
    "tool-call": Role.TOOL,
    "tool-response": Role.TOOL,
}


class Shape(BaseModel):
    """A JSON object of one format. Fields that no trace needs are not declared."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @abstractmethod
    def read(self, at: Origin, reader: "Reader") -> list[Message]: ...


Shapes = Sequence[type[Shape]]


@dataclass(frozen=True)
class Format:
    """The shapes of one message, and of the objects that hold a call's request and its reply."""

    messages: Shapes = ()
    requests: Shapes = ()
    replies: Shapes = ()


class Reader:
    """Reads by the first shape that fits. `is_cut` knows the recorder's truncation marker."""

    def __init__(self, *formats: Format, is_cut: Callable[[Any], bool] = lambda _: False) -> None:
        self.is_cut = is_cut
        self._messages = [shape for each in formats for shape in each.messages]
        self._requests = [shape for each in formats for shape in each.requests] + self._messages
        self._replies = [shape for each in formats for shape in each.replies] + self._messages

    def call(self, node: Node) -> Call:
        """Read a call that has its request in `inputs` and its reply in `outputs`."""
        request, reply = Origin(node.id, "/inputs"), Origin(node.id, "/outputs")
        return read_call(node, self.request(node.inputs, request), self.reply(node.outputs, reply))

    def request(self, payload: Any, at: Origin) -> list[Message]:
        if isinstance(payload, dict):
            return self._by_shape(self._requests, payload, at)
        return self.messages(payload, at)

    def reply(self, payload: Any, at: Origin) -> list[Message]:
        if isinstance(payload, dict):
            return self._by_shape(self._replies, payload, at)
        if isinstance(payload, list) and all(_is_block(item) for item in payload):
            return [Message(Role.ASSISTANT, self.content(payload, at))]
        return self.messages(payload, at)

    def messages(self, payload: Any, at: Origin) -> list[Message]:
        if isinstance(payload, list) and len(payload) == 1 and isinstance(payload[0], list):
            payload, at = payload[0], at.at(0)  # LangChain's batch of one.
        if not isinstance(payload, list):
            return [] if payload is None else self.message(payload, at)
        return [m for index, item in enumerate(payload) for m in self.message(item, at.at(index))]

    def message(self, payload: Any, at: Origin) -> list[Message]:
        return self._by_shape(self._messages, payload, at)

    def user_text_or_messages(self, payload: Any, at: Origin) -> list[Message]:
        if isinstance(payload, str):
            return [Message(Role.USER, [self.text(payload, at)])]
        return self.messages(payload, at)

    def resembles_a_reply(self, payload: dict[str, Any]) -> bool:
        return any(_required_keys(shape) <= payload.keys() for shape in self._replies)

    def said_by(self, role: str | None, parts: Sequence[Part], at: Origin) -> list[Message]:
        if known := ROLES.get((role or "").lower()):
            return [Message(known, parts)]
        return [Message(Role.UNKNOWN, [Part(Kind.UNKNOWN, at, role)])]

    def system(self, content: Any, at: Origin) -> list[Message]:
        return [] if content is None else [Message(Role.SYSTEM, self.content(content, at))]

    def content(self, content: Any, at: Origin) -> list[Part]:
        """The parts of a string, a list of content blocks, or text that was stored decoded."""
        if content is None:
            return []
        if not isinstance(content, list):
            return [self.text(content, at)]
        parts = [
            self.text(item, at.at(index))
            if isinstance(item, str) or self.is_cut(item)
            else read_block(item, at.at(index), self.text)
            for index, item in enumerate(content)
        ]
        is_data = all(isinstance(item, dict) and "type" not in item for item in content)
        if parts and is_data and all(part.kind is Kind.UNKNOWN for part in parts):
            return [Part(Kind.JSON, at, content)]
        return parts

    def text(self, value: Any, at: Origin) -> Part:
        if self.is_cut(value):
            return Part(Kind.CUT, at)
        if isinstance(value, str):
            return Part(Kind.TEXT, at, value)
        return Part(Kind.JSON if isinstance(value, dict | list) else Kind.UNKNOWN, at, value)

    def _by_shape(self, shapes: Shapes, payload: Any, at: Origin) -> list[Message]:
        if self.is_cut(payload):
            return [Message(Role.UNKNOWN, [Part(Kind.CUT, at)])]
        if isinstance(payload, dict):
            for shape in shapes:
                # Most shapes miss on a key, and that is far cheaper to see than to raise.
                if _required_keys(shape) <= payload.keys():
                    try:
                        parsed = shape.model_validate(payload)
                    except ValidationError:
                        continue
                    return parsed.read(at, self)
        return [Message(Role.UNKNOWN, [Part(Kind.UNKNOWN, at, payload)])]


@cache
def _required_keys(shape: type[Shape]) -> frozenset[str]:
    fields = shape.model_fields.items()
    return frozenset(field.alias or name for name, field in fields if field.is_required())


def _is_block(item: Any) -> bool:
    types = ("text", "thinking", "reasoning", "tool_use", "tool-call")
    return isinstance(item, dict) and item.get("type") in types and "role" not in item
