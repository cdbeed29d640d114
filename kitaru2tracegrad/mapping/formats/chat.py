"""OpenAI chat, and the APIs with the same messages: Anthropic and older OpenTelemetry events."""

from typing import Annotated, Any

from pydantic import Field

from kitaru2tracegrad.mapping.conversation import Kind, Message, Part, Role
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.formats.blocks import (
    implied_tool_call,
    read_tool_calls,
)
from kitaru2tracegrad.mapping.reading import Origin


class ChatMessage(Shape):
    role: str
    content: Any = None
    refusal: str | None = None
    tool_calls: Any = None
    function_call: Any = None
    # Langfuse flattens a LangChain message to this shape, with its tool calls in here.
    additional_kwargs: dict[str, Any] | None = None
    finish_reason: Any = None
    stop_reason: Any = None
    phase: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        if self.phase == "commentary":
            return reader.said_by(self.role, [Part(Kind.REASONING, at)], at)
        parts = reader.content(self.content, at.at("content"))
        parts += reader.content(self.refusal, at.at("refusal"))
        if self.tool_calls or self.function_call:
            key = "tool_calls" if self.tool_calls else "function_call"
            parts = without_tool_calls(parts) + read_tool_calls(getattr(self, key), at.at(key))
        elif calls := (self.additional_kwargs or {}).get("tool_calls"):
            parts += read_tool_calls(calls, at.at("additional_kwargs", "tool_calls"))
        if not parts and self.content is None:
            parts = [Part(Kind.UNKNOWN, at.at("content"))]
        parts = implied_tool_call(self.finish_reason or self.stop_reason, parts, at)
        return reader.said_by(self.role, parts, at)


class Choice(Shape):
    message: ChatMessage
    index: int | None = None
    finish_reason: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        if self.index:  # The record doesn't say which of several choices was used.
            return [Message(Role.UNKNOWN, [Part(Kind.UNKNOWN, at, "a second choice")])]
        [(role, parts)] = self.message.read(at.at("message"), reader)
        return [Message(role, implied_tool_call(self.finish_reason, list(parts), at))]


class ChatRequest(Shape):
    messages: list[Any]
    system: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        system = reader.system(self.system, at.at("system"))
        return system + reader.messages(self.messages, at.at("messages"))


class Completion(Shape):
    choices: Annotated[list[Any], Field(max_length=1)]

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return reader.messages(self.choices, at.at("choices"))


def without_tool_calls(parts: list[Part]) -> list[Part]:
    """For a message that lists its tool calls both as blocks and in a field."""
    return [part for part in parts if part.kind is not Kind.TOOL_CALL]


CHAT = Format(messages=[ChatMessage, Choice], requests=[ChatRequest], replies=[Completion])
