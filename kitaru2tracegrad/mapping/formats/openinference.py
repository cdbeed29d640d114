"""OpenInference's messages, flattened into keys with literal dots."""

import re
from typing import Any

from pydantic import ConfigDict, Field

from kitaru2tracegrad.mapping.conversation import Kind, Message, Part
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.reading import Origin

CONTENT_TYPE_KEY = re.compile(r"message\.contents\.(\d{1,9})\.message_content\.")
TOOL_CALL_KEY = re.compile(r"message\.tool_calls\.(\d{1,9})\.")


class DottedMessage(Shape):
    model_config = ConfigDict(extra="allow")

    role: str = Field(alias="message.role")
    content: Any = Field(None, alias="message.content")
    function_call: Any = Field(None, alias="message.function_call_name")

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        fields = self.model_extra or {}
        parts = []
        for prefix in self._numbered(CONTENT_TYPE_KEY):
            block_type = fields.get(f"{prefix}type", "text")
            if block_type == "text":
                parts.append(reader.text(fields.get(f"{prefix}text"), at.at(f"{prefix}text")))
            else:
                parts += [
                    part._replace(origin=at.at(f"{prefix}type"))
                    for part in reader.content([{"type": block_type}], at)
                ]
        # Some instrumentations write the same text both ways.
        if self.content is not None and all(p.kind not in (Kind.TEXT, Kind.JSON) for p in parts):
            parts.append(reader.text(self.content, at.at("message.content")))
        for prefix in self._numbered(TOOL_CALL_KEY):
            name, key = (f"{prefix}tool_call.function.{end}" for end in ("name", "arguments"))
            parts.append(Part(Kind.TOOL_CALL, at.at(key), fields.get(key), str(fields.get(name))))
        if self.function_call:
            parts.append(Part(Kind.TOOL_CALL, at))
        # Anthropic's and Gemini's tool results keep their user role here.
        is_result = "message.tool_call_id" in fields
        return reader.said_by("tool" if is_result else self.role, parts, at)

    def _numbered(self, pattern: re.Pattern[str]) -> list[str]:
        matches = filter(None, map(pattern.match, self.model_extra or ()))
        return [prefix for _, prefix in sorted({(int(match[1]), match[0]) for match in matches})]


OPENINFERENCE = Format(messages=[DottedMessage])
