"""OpenTelemetry GenAI's `{role, parts}` messages, which are also Gemini's contents."""

from typing import Any

from kitaru2tracegrad.mapping.conversation import Message
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.formats.blocks import implied_tool_call
from kitaru2tracegrad.mapping.reading import Origin


class PartsMessage(Shape):
    role: str
    parts: list[Any]
    finish_reason: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        parts = reader.content(self.parts, at.at("parts"))
        return reader.said_by(self.role, implied_tool_call(self.finish_reason, parts, at), at)


GENAI = Format(messages=[PartsMessage])
