"""Content blocks. Frameworks pass providers' blocks through, so all formats share one table."""

from collections.abc import Callable
from typing import Any

from kitaru2tracegrad.mapping.model import Kind, Part
from kitaru2tracegrad.mapping.payloads import first_key, text_at
from kitaru2tracegrad.mapping.reading import Origin

# By a block's `type`. None is for what neither side said: reasoning, and notes for the provider.
TYPES: dict[Kind | None, str] = {
    Kind.TEXT: "text input_text output_text refusal",
    Kind.MEDIA: """image image_url input_image image-url file input_file document document-url
        audio input_audio audio-url video video-url media binary blob uri text-plain
        search_result container_upload""",
    Kind.TOOL_CALL: """tool_use tool_call tool-call function_call tool_call_chunk invalid_tool_call
        tool-approval-request""",
    Kind.HOSTED_CALL: """server_tool_use server_tool_call server_tool_call_chunk mcp_tool_use
        web_search_call file_search_call code_interpreter_call image_generation_call mcp_call""",
    Kind.TOOL_RESULT: """tool_result tool-result tool-error tool_call_response server_tool_result
        server_tool_call_response mcp_tool_result web_search_tool_result web_fetch_tool_result
        code_execution_tool_result bash_code_execution_tool_result tool_search_tool_result
        text_editor_code_execution_tool_result advisor_tool_result tool-approval-response""",
    None: """thinking redacted_thinking reasoning redacted-reasoning reasoning_content compaction
        fallback mcp_tool_listing mcp_list_tools tool_addition tool_removal source step-start
        cache""",
}
# Gemini's and Bedrock's blocks have no `type`: the key that is set names the kind.
KEYS: dict[Kind | None, str] = {
    Kind.MEDIA: "inline_data inlineData file_data fileData image document video audio searchResult",
    Kind.TOOL_CALL: "function_call functionCall toolUse",
    Kind.HOSTED_CALL: "executable_code executableCode tool_call toolCall",
    Kind.TOOL_RESULT: """function_response functionResponse toolResult code_execution_result
        codeExecutionResult tool_response toolResponse""",
    None: "thought reasoningContent cachePoint toolAddition toolRemoval",
}
KIND_OF_TYPE = {name: kind for kind, names in TYPES.items() for name in names.split()}
KIND_OF_KEY = {key: kind for kind, keys in KEYS.items() for key in keys.split()}
SIGNATURES = {"thought_signature", "thoughtSignature"}
CALL_ID_KEYS = ("call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
NAME_KEYS = ("name", "toolName", "tool_name", "tool.name")
ARGUMENT_KEYS = ("args", "input", "tool_kwargs", "tool.args", "action", "code", "arguments")

ReadText = Callable[[Any, Origin], Part]


def is_block(value: Any) -> bool:
    match value:
        case {"role": _}:
            return False
        case {"type": str(name)} | {"block_type": str(name)}:
            return name in KIND_OF_TYPE
        case dict():
            return len(keys := _set_keys(value)) == 1 and keys <= {"text", *KIND_OF_KEY}
    return False


def read_block(block: Any, at: Origin, text: ReadText) -> list[Part]:
    match block:
        case {"phase": "commentary"} | {"extras": {"phase": "commentary"}}:
            return []
        case {"type": str(name)} | {"block_type": str(name)} if name in KIND_OF_TYPE:
            return _parts(KIND_OF_TYPE[name], block, at, text)
        case {"guardContent": {"text": {"text": value}}}:
            return [text(value, at.at("guardContent", "text", "text"))]
        case {"citationsContent": {"content": list(cited)}}:
            at = at.at("citationsContent", "content")
            return [p for i, each in enumerate(cited) for p in read_block(each, at.at(i), text)]
        case dict() if "type" not in block:
            keys = _set_keys(block)
            for key, kind in KIND_OF_KEY.items():
                if key in keys:
                    return _parts(kind, block[key], at.at(key), text)
            if keys <= {"text"} and not block.keys().isdisjoint({"text", *SIGNATURES}):
                return [text(block.get("text") or "", at.at("text"))]
    return [Part(Kind.UNKNOWN, at, block)]


def tool_call(call: Any, at: Origin, kind: Kind = Kind.TOOL_CALL) -> Part:
    if not isinstance(call, dict):
        return Part(kind, at)
    call_id = text_at(call, *CALL_ID_KEYS)
    if isinstance(call.get(key := first_key(call, "function", "function_call")), dict):
        call, at = call[key], at.at(key)
    key = first_key(call, *ARGUMENT_KEYS)
    name = text_at(call, *NAME_KEYS) or (
        text_at(call, "type") if kind is Kind.HOSTED_CALL else None
    )
    return Part(kind, at.at(key) if key in call else at, call.get(key), name, call_id)


def tool_calls(calls: Any, at: Origin) -> list[Part]:
    if isinstance(calls, list):
        return [tool_call(call, at.at(index)) for index, call in enumerate(calls)]
    return [tool_call(calls, at)] if calls else []


def tool_result(result: Any, at: Origin) -> Part:
    if not isinstance(result, dict):
        return Part(Kind.TOOL_RESULT, at)
    key = first_key(result, "output", "result", "response", "error", "content")
    name, call_id = text_at(result, *NAME_KEYS), text_at(result, *CALL_ID_KEYS)
    return Part(
        Kind.TOOL_RESULT, at.at(key) if key in result else at, result.get(key), name, call_id
    )


def with_tool_calls(parts: list[Part], calls: list[Part]) -> list[Part]:
    """A message's parts and tool calls, once each, though it may list the calls as blocks too."""
    return [p for p in parts if p.kind is not Kind.TOOL_CALL] + calls if calls else parts


def _parts(kind: Kind | None, block: Any, at: Origin, text: ReadText) -> list[Part]:
    match kind:
        case None:
            return []
        case Kind.TEXT:
            key = first_key(block, "content", "refusal", "text")
            return [text(block.get(key), at.at(key))]
        case Kind.TOOL_CALL | Kind.HOSTED_CALL:
            return [tool_call(block, at, kind)]
        case Kind.TOOL_RESULT:
            return [tool_result(block, at)]
    return [Part(kind, at)]


def _set_keys(block: dict[str, Any]) -> set[str]:
    return {
        k for k, value in block.items() if value is not None and value is not False
    } - SIGNATURES
