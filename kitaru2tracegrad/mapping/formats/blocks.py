"""Content blocks. Frameworks pass providers' blocks through, so all formats share one table."""

from collections.abc import Callable
from typing import Any

from kitaru2tracegrad.mapping.conversation import Kind, Part
from kitaru2tracegrad.mapping.reading import Origin

TEXT_KEYS = {
    "text": ("text", "content"),
    "input_text": ("text",),
    "output_text": ("text",),
    "refusal": ("refusal",),
}
BLOCK_TYPES = {
    Kind.MEDIA: """image image_url input_image image-url file input_file document document-url
        audio input_audio audio-url video video-url media binary blob uri text-plain""",
    Kind.REASONING: "thinking redacted_thinking reasoning redacted-reasoning reasoning_content",
    Kind.TOOL_CALL: "tool_use tool_call tool-call function_call",
    Kind.TOOL_RESULT: "tool_result tool-result tool_call_response",
    Kind.HOSTED_TOOL: """server_tool_use server_tool_call server_tool_result mcp_tool_use
        server_tool_call_response mcp_tool_result web_search_tool_result web_fetch_tool_result
        code_execution_tool_result bash_code_execution_tool_result web_search_call""",
}
# Gemini's parts have no `type`: the key that is set names the kind.
GEMINI_KEYS = {
    Kind.MEDIA: "inline_data inlineData file_data fileData",
    Kind.REASONING: "thought",
    Kind.TOOL_CALL: "function_call functionCall",
    Kind.TOOL_RESULT: "function_response functionResponse",
    Kind.HOSTED_TOOL: "executable_code executableCode code_execution_result codeExecutionResult",
}
KIND_OF_TYPE = {name: kind for kind, names in BLOCK_TYPES.items() for name in names.split()}
KIND_OF_GEMINI_KEY = {key: kind for kind, keys in GEMINI_KEYS.items() for key in keys.split()}


def read_block(block: Any, at: Origin, text: Callable[[Any, Origin], Part]) -> Part:
    match block:
        case {"type": str(name)} if name in TEXT_KEYS:
            for key in TEXT_KEYS[name]:
                if key in block:
                    return text(block[key], at.at(key))
        case {"type": str(name)} if name in KIND_OF_TYPE:
            kind = KIND_OF_TYPE[name]
            return read_tool_call(block, at) if kind is Kind.TOOL_CALL else Part(kind, at)
        case dict() if "type" not in block:
            for key, kind in KIND_OF_GEMINI_KEY.items():
                if block.get(key):
                    is_call = kind is Kind.TOOL_CALL
                    return read_tool_call(block[key], at.at(key)) if is_call else Part(kind, at)
            keys = {key for key, value in block.items() if value is not None}
            if keys - {"thought", "thought_signature", "thoughtSignature"} == {"text"}:
                return text(block["text"], at.at("text"))
    return Part(Kind.UNKNOWN, at, block)


def read_tool_call(call: Any, at: Origin) -> Part:
    if isinstance(call, dict) and isinstance(call.get("function"), dict):
        call, at = call["function"], at.at("function")
    if not isinstance(call, dict):
        return Part(Kind.TOOL_CALL, at)
    name = call.get("name") or call.get("toolName") or call.get("tool_name")
    key = next((key for key in ("arguments", "args", "input") if key in call), None)
    where = at.at(key) if key else at
    return Part(Kind.TOOL_CALL, where, call.get(key), name if isinstance(name, str) else None)


def read_tool_calls(calls: Any, at: Origin) -> list[Part]:
    if isinstance(calls, list):
        return [read_tool_call(call, at.at(index)) for index, call in enumerate(calls)]
    return [read_tool_call(calls, at)] if calls else []


def implied_tool_call(finish_reason: Any, parts: list[Part], at: Origin) -> list[Part]:
    """Some recorders keep only the finish reason of a reply that calls a tool."""
    reasons = ("tool_calls", "tool_call", "tool-calls", "tool_use", "function_call", "pause_turn")
    is_implied = finish_reason in reasons and all(p.kind is not Kind.TOOL_CALL for p in parts)
    return [*parts, Part(Kind.TOOL_CALL, at)] if is_implied else parts
