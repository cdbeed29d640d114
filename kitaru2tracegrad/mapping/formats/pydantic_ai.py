"""pydantic-ai's own `ModelRequest` and `ModelResponse`."""

from typing import Any, Literal

from pydantic import BaseModel

from kitaru2tracegrad.mapping.conversation import Kind, Message, Part, Role
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.reading import Origin

ATTACHMENTS = ("image-url", "audio-url", "video-url", "document-url", "binary", "uploaded-file")
RESPONSE_PARTS = {
    "thinking": Kind.REASONING,
    "compaction": Kind.REASONING,
    "builtin-tool-call": Kind.HOSTED_TOOL,
    "builtin-tool-return": Kind.HOSTED_TOOL,
    "file": Kind.MEDIA,
}


class ModelPart(BaseModel):
    model_config = Shape.model_config

    part_kind: str
    content: Any = None
    tool_name: str | None = None
    args: Any = None


class ModelRequest(Shape):
    kind: Literal["request"]
    parts: list[ModelPart]
    instructions: str | None = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        messages: list[Message] = []
        said: list[Part] = []
        follows_a_tool = False
        for index, part in enumerate(self.parts):
            if part.part_kind in ("tool-return", "retry-prompt", "tool-availability-delta"):
                follows_a_tool = True
                continue
            where = at.at("parts", index, "content")
            if part.part_kind == "system-prompt":
                messages += reader.system(part.content, where)
            elif part.part_kind == "user-prompt":
                # A tool's extra content is a user prompt too, and precedes the user's own.
                said = ([] if follows_a_tool else said) + _user_content(part.content, where, reader)
            else:
                unknown = Part(Kind.UNKNOWN, at.at("parts", index), part.part_kind)
                messages.append(Message(Role.UNKNOWN, [unknown]))
        if said:
            messages.append(Message(Role.USER, said))
        if self.instructions is not None or not follows_a_tool:
            instructions = reader.content(self.instructions, at.at("instructions"))
            messages.append(Message(Role.INSTRUCTIONS, instructions))
        return messages


class ModelResponse(Shape):
    kind: Literal["response"]
    parts: list[ModelPart]

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        parts = []
        for index, part in enumerate(self.parts):
            if part.part_kind == "text":
                parts.append(reader.text(part.content, at.at("parts", index, "content")))
            elif part.part_kind == "tool-call":
                where = at.at("parts", index, "args")
                parts.append(Part(Kind.TOOL_CALL, where, part.args, part.tool_name))
            else:
                kind = RESPONSE_PARTS.get(part.part_kind, Kind.UNKNOWN)
                parts.append(Part(kind, at.at("parts", index), part.part_kind))
        return [Message(Role.ASSISTANT, parts)]


def is_output_tool(tool_call: Part) -> bool:
    """By its default name. An agent can give it another."""
    return (tool_call.tool or "").startswith("final_result")


def _user_content(content: Any, at: Origin, reader: Reader) -> list[Part]:
    if not isinstance(content, list):
        return [reader.text(content, at)]
    parts = []
    for index, item in enumerate(content):
        match item:
            case str():
                parts.append(reader.text(item, at.at(index)))
            case {"kind": "text-content", "content": text}:
                parts.append(reader.text(text, at.at(index, "content")))
            case {"kind": "cache-point"}:
                pass
            case {"kind": kind} if kind in ATTACHMENTS:
                parts.append(Part(Kind.MEDIA, at.at(index)))
            case _:
                parts.append(Part(Kind.UNKNOWN, at.at(index), item))
    return parts


PYDANTIC_AI = Format(messages=[ModelRequest, ModelResponse])
