"""Vercel's AI SDK. Its messages are chat messages, so list `CHAT` with it."""

from typing import Any

from kitaru2tracegrad.mapping.conversation import Kind, Message, Part, Role
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.formats.blocks import (
    implied_tool_call,
    read_tool_calls,
)
from kitaru2tracegrad.mapping.reading import Origin


class PromptRequest(Shape):
    prompt: str | list[Any]
    system: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        system = reader.system(self.system, at.at("system"))
        return system + reader.user_text_or_messages(self.prompt, at.at("prompt"))


class ToolCall(Shape):
    toolCallId: str
    toolName: str

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return [Message(Role.ASSISTANT, [Part(Kind.TOOL_CALL, at, tool=self.toolName)])]


class StepResult(Shape):
    finishReason: Any
    content: list[Any] | None = None
    text: Any = None
    toolCalls: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        parts = reader.content(self.content, at.at("content")) or (
            reader.content(self.text, at.at("text"))
            + read_tool_calls(self.toolCalls, at.at("toolCalls"))
        )
        return [Message(Role.ASSISTANT, implied_tool_call(self.finishReason, parts, at))]


VERCEL = Format(messages=[ToolCall], requests=[PromptRequest], replies=[StepResult])
