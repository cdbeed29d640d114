"""Values that stand for a reply without being its text."""

import re
from typing import Any

from kitaru2tracegrad.mapping.payloads import decoded

PRINTED_FORM = re.compile(
    r"""(None|null|undefined)$
    | [\[(]*<[^<>]*>[\])]*$ | [\[(]*<[\w.]+\ object\b  # <generator object stream at 0x7f00>
    | [\[(]*[\w.]+[(\[{]\w+=                           # AIMessage(content='A')
    | \w+=(['"\[{]|\S+\ \w+=|\w+\()                    # id='1' choices=[...]
    | [\[(]*\{\s*'[^']*': | [\[(]\s*b?' | b['"]        # {'role': 'assistant'}
    | \[(object\ \w+|Object|Circular|\w*Function\b[^\]]*)\]
    | (\[\s*)?([\w$]+\ ?)?\{\s*([\w$]+:\s|\w+\ =|<\w+>)  # ChatCompletion { id: '1' }
    | [\w$]+(\.[\w$]+)+@[0-9a-f]+$                     # com.example.Reply@1b6d3586
    | (event:\ \S+\s+)?data:\ ?\{                      # A raw stream of events.
    """,
    re.VERBOSE,
)
ENVELOPE_KEYS = frozenset(
    """role choices parts candidates generations tool_calls toolCalls function_call functionCall
    toolUse toolResult toolCallId tool_call_id tool.name finish_reason finishReason stop_reason
    additional_kwargs part_kind lc""".split()  # noqa: SIM905
)
BLOCK_TYPES = ("text", "message", "function", "function_call", "tool_use", "tool_call", "thinking")
ENVELOPE_START = re.compile(rf'[\[\s]*\{{.{{0,300}}?"({"|".join(ENVELOPE_KEYS)})"\s*:', re.DOTALL)


def is_stand_in(text: str) -> bool:
    """An object's printed form, or an encoded message, even one that was cut short."""
    text = text.strip()
    if (value := decoded(text)) is None:
        return bool(PRINTED_FORM.match(text) or ENVELOPE_START.match(text))
    return is_envelope(value)


def is_envelope(value: Any) -> bool:
    """Whether a JSON value is a provider's wrapping, and not an answer that is JSON."""
    while isinstance(value, list) and value:
        value = value[0]
    match value:
        case {"message": dict(inner)} | {"output": dict(inner) | [dict(inner), *_]}:
            return is_envelope(inner)
        case {"content": [dict(inner), *_]}:
            return is_envelope(inner)
        case {"name": str(), "arguments": _} | {"name": str(), "args": _}:
            return True
        case dict():
            return value.get("type") in BLOCK_TYPES or not ENVELOPE_KEYS.isdisjoint(value)
    return False
