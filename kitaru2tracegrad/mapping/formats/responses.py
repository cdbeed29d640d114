"""OpenAI Responses. Its messages are chat messages, so list `CHAT` with it."""

from typing import Annotated, Any

from pydantic import Field

from kitaru2tracegrad.mapping.conversation import Kind, Message, Part, Role
from kitaru2tracegrad.mapping.formats.base import Format, Reader, Shape
from kitaru2tracegrad.mapping.reading import Origin

ITEM_TYPES = {
    (Role.ASSISTANT, Kind.REASONING): "reasoning",
    (Role.ASSISTANT, Kind.TOOL_CALL): """function_call custom_tool_call computer_call shell_call
        local_shell_call apply_patch_call mcp_approval_request""",
    (Role.ASSISTANT, Kind.HOSTED_TOOL): """web_search_call file_search_call code_interpreter_call
        image_generation_call mcp_call mcp_list_tools tool_search_call tool_search_output""",
    (Role.TOOL, Kind.TOOL_RESULT): """function_call_output function_call_result compaction
        custom_tool_call_output computer_call_output shell_call_output local_shell_call_output
        apply_patch_call_output mcp_approval_response item_reference""",
}
MEANING_OF_TYPE = {name: meaning for meaning, names in ITEM_TYPES.items() for name in names.split()}


class Item(Shape):
    type: Annotated[str, Field(pattern=f"^({'|'.join(MEANING_OF_TYPE)})$")]
    name: str | None = None
    arguments: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        role, kind = MEANING_OF_TYPE[self.type]
        return [Message(role, [Part(kind, at.at("arguments"), self.arguments, self.name)])]


class ResponsesRequest(Shape):
    input: str | list[Any]
    instructions: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        system = reader.system(self.instructions, at.at("instructions"))
        return system + reader.user_text_or_messages(self.input, at.at("input"))


class Response(Shape):
    output: list[Any]
    instructions: Any = None

    def read(self, at: Origin, reader: Reader) -> list[Message]:
        system = reader.system(self.instructions, at.at("instructions"))
        return system + reader.messages(self.output, at.at("output"))


RESPONSES = Format(messages=[Item], requests=[ResponsesRequest], replies=[Response])
