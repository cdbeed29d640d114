"""AutoGen's model messages and its `CreateResult`. List `LANGCHAIN` for its `SystemMessage`."""

from kitaru2tracegrad.mapping.formats.blocks import is_block, tool_calls, tool_result
from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import Fields, Format, Translator
from kitaru2tracegrad.mapping.model import Message, Role
from kitaru2tracegrad.mapping.reading import Origin


def message(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    at = at.at("content")
    match fields:
        case {"type": "UserMessage", "content": content}:
            return [Message(Role.USER, translator.content(content, at))]
        case {"type": "FunctionExecutionResultMessage", "content": list(results)}:
            parts = [tool_result(result, at.at(index)) for index, result in enumerate(results)]
            return [Message(Role.TOOL, parts)]
        case {"type": "AssistantMessage", "content": said} | {"finish_reason": _, "content": said}:
            is_calls = isinstance(said, list) and not all(map(is_block, said))
            parts = tool_calls(said, at) if is_calls else translator.content(said or None, at)
            return [Message(Role.ASSISTANT, parts, ending_in(fields))]
    return None


AUTOGEN = Format(messages=[message])
