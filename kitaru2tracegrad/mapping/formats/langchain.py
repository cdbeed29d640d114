"""LangChain's messages, dumped or serialised, and its `LLMResult`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from kitaru2tracegrad.mapping.conversation import Message
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.formats.blocks import implied_tool_call, read_tool_calls
from kitaru2tracegrad.mapping.formats.chat import without_tool_calls
from kitaru2tracegrad.mapping.reading import Origin

# `human`, `HumanMessage` and `HumanMessageChunk` all name one role.
MESSAGE_TYPE = "(?i)^(system|human|ai|tool|function|chat)(Message(Chunk)?)?$"


class Fields(Shape):
    content: Any
    type: str = ""
    role: str | None = None
    tool_calls: Any = None
    additional_kwargs: dict[str, Any] | None = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return self.read_as(self.type, at, reader)

    def read_as(self, message_type: str, at: Origin, reader: Reader) -> list[Message]:
        parts = reader.content(self.content, at.at("content"))
        extras, extras_at = self.additional_kwargs or {}, at.at("additional_kwargs")
        calls = (
            read_tool_calls(self.tool_calls, at.at("tool_calls"))
            or read_tool_calls(extras.get("tool_calls"), extras_at.at("tool_calls"))
            or read_tool_calls(extras.get("function_call"), extras_at.at("function_call"))
        )
        role = message_type.lower().removesuffix("chunk").removesuffix("message")
        parts = without_tool_calls(parts) + calls if calls else parts
        return reader.said_by(self.role if role == "chat" else role, parts, at)


class Dumped(Fields):
    type: Annotated[str, Field(pattern=MESSAGE_TYPE)]


class Serialised(Shape):
    type: Literal["constructor"]
    id: Annotated[list[str], Field(min_length=1)]
    kwargs: Fields

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return self.kwargs.read_as(self.kwargs.type or self.id[-1], at.at("kwargs"), reader)


class Stored(Shape):
    type: Annotated[str, Field(pattern=MESSAGE_TYPE)]
    data: Fields

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return self.data.read_as(self.type, at.at("data"), reader)


class Generation(Shape):
    message: dict[str, Any]
    generation_info: dict[str, Any] | None = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        finish_reason = (self.generation_info or {}).get("finish_reason")
        return [
            Message(role, implied_tool_call(finish_reason, list(parts), at))
            for role, parts in reader.message(self.message, at.at("message"))
        ]


class Result(Shape):
    generations: Annotated[
        list[Annotated[list[Generation], Field(min_length=1, max_length=1)]],
        Field(min_length=1, max_length=1),
    ]

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        return self.generations[0][0].read(at.at("generations", 0, 0), reader)


LANGCHAIN = Format(messages=[Dumped, Serialised, Stored], replies=[Result])
