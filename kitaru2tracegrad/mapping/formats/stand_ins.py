"""Values that stand for a reply without being its text."""

import re
from typing import Any

from kitaru2tracegrad.mapping.payloads import decoded

PRINTED_FORM = re.compile(
    r"""(None|null|undefined)$
    | [\[(]*<[^<>]*>[\])]*$ | [\[(]*<[\w.]+\ object\b  # <generator object stream at 0x7f00>
    | [\[(]*[\w.]+(\ ?\[|[({]\s*)\w+=                  # AIMessage(content='A')
    | [\[(]*[A-Z]\w+\((['"\[{<)]|\w+\()                # AIMessage('A')
    | \w+=(['"\[{<]|\S+\ \w+=|\w+\()                   # id='1' choices=[...]
    | assistant:\ | response:\n\w+\(                   # LlamaIndex's and Gemini's own.
    | [\[(]*\{\s*'[^']*': | [\[(]\s*b?' | b['"]        # {'role': 'assistant'}
    | \[(object\ \w+|Object|Circular|\w*Function\b[^\]]*)\]
    | (\[\s*)?([\w$]+\ ?)?\{\s*([\w$]+:\s|\w+\ [={]|<\w+>)  # ChatCompletion { id: '1' }
    | [A-Z]\w+(\(\d+\))?\ \{\s*['"]                     # AIMessage { "id": "1" }
    | \w+\ (\[\w+\]\ )?\{\}$                           # Object [AsyncGenerator] {}
    | [\w$]+(\.[\w$]+)+@[0-9a-f]+$                     # com.example.Reply@1b6d3586
    | (event:\ \S+\s+)?data:\ ?\{                      # A raw stream of events.
    """,
    re.VERBOSE,
)
ENVELOPE_KEYS = frozenset(
    """choices parts candidates generations tool_calls toolCalls function_call functionCall toolUse
    toolResult toolCallId tool_call_id tool.name finish_reason finishReason stop_reason stopReason
    additional_kwargs response_metadata usage_metadata part_kind lc""".split()  # noqa: SIM905
)
ENVELOPE_TYPE = re.compile(
    r"(output_)?text|message|ai|function(_call)?|(redacted_)?thinking|reasoning|\w*tool[_-](use|call)"
)
ENVELOPE_START = re.compile(
    rf'[\[\s]*\{{.{{0,300}}?"(role|{"|".join(sorted(ENVELOPE_KEYS))})"\s*:', re.DOTALL
)


def is_stand_in(text: str) -> bool:
    """An object's printed form, or an encoded message, even one that was cut short."""
    text = text.strip()
    if (value := decoded(text)) is None:
        return bool(PRINTED_FORM.match(text) or ENVELOPE_START.match(text))
    return is_envelope(decoded(value))  # It may have been encoded twice.


def is_envelope(value: Any) -> bool:
    """Whether a JSON value is a provider's wrapping, and not an answer that is JSON."""
    while isinstance(value, list) and value:
        value = value[0]
        if isinstance(value, dict) and value.keys() == {"text"}:  # Bedrock's or Gemini's block.
            return True
    match value:
        case {"message": dict(inner)} | {"output": dict(inner) | [dict(inner), *_]}:
            return is_envelope(inner)
        case {"content": list(blocks)} if is_envelope(blocks):
            return True
        case {"name": str()} if not value.keys().isdisjoint({"arguments", "args", "parameters"}):
            return True
        case {"role": "assistant" | "model" | "ai" | "user" | "system" | "tool"}:
            return True
        case {"type": str(name)} if ENVELOPE_TYPE.fullmatch(name):
            return True
        case {"usage": dict()} | {"function": {"name": _}} | {"content": _, "model": str()}:
            return True
        case {"id": str(), "name": str(), "input": dict()}:
            return True
    # A stream or a promise is encoded as an empty object.
    return isinstance(value, dict) and not (value and ENVELOPE_KEYS.isdisjoint(value))
