"""Gemini and Google ADK. Their contents are `{role, parts}`, so list `GENAI` with it."""

from typing import Annotated, Any

from pydantic import Field

from kitaru2tracegrad.mapping.conversation import Message, Role
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.formats.genai import PartsMessage
from kitaru2tracegrad.mapping.payloads import member
from kitaru2tracegrad.mapping.reading import Origin


class Instructed(Shape):
    system_instruction: Any = None
    systemInstruction: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        key = "systemInstruction" if self.system_instruction is None else "system_instruction"
        instruction, at = getattr(self, key), at.at(key)
        if isinstance(instruction, dict) and "parts" in instruction:
            instruction, at = instruction["parts"], at.at("parts")
        return reader.system(instruction, at)


class GeminiRequest(Instructed):
    contents: Any
    config: Instructed | None = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        system = super().read(at, reader)
        if self.config:
            system += self.config.read(at.at("config"), reader)
        contents, at = self.contents, at.at("contents")
        if isinstance(contents, list) and not any(member(item, "parts") for item in contents):
            return [*system, Message(Role.USER, reader.content(contents, at))]
        return system + reader.user_text_or_messages(contents, at)


class Candidate(Shape):
    content: PartsMessage

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return self.content.read(at.at("content"), reader)


class GeminiResponse(Shape):
    candidates: Annotated[list[Candidate], Field(min_length=1, max_length=1)]

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return self.candidates[0].read(at.at("candidates", 0), reader)


GEMINI = Format(requests=[GeminiRequest], replies=[GeminiResponse, Candidate])
