"""Values that stand for a text without being it: masks, printed objects and encoded messages.

A text that merely resembles one of these is dropped, never changed. A mask or a printed form that
is not listed here passes for a reply, unless the run's result rules it out.
"""

import re
from typing import Any

from kitaru2tracegrad.mapping.payloads import decoded, within

# What recorders, and the libraries that feed them, write in place of a text that they hide or cut.
MASK = re.compile(
    r"""redacted-by-litellm$ | (REDACTED|MASKED)$
    | (?i:(__|[\[<])(redacted|masked|filtered|sensitive|hidden)(__|[\]>]))$
    | <truncated\ due\ to\ size | <fully\ masked\ due\ to  # Langfuse
    | \[Scrubbed\ due\ to\                                # Logfire
    | \[MaxDepth\]$ | \[…\d+\ more\ items\]$               # Mastra""",
    re.VERBOSE,
)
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
PROTOCOL_KEYS = frozenset(
    """tool_calls toolCalls function_call functionCall toolUse toolResult toolCallId tool_call_id
    tool.name finish_reason finishReason stop_reason stopReason additional_kwargs response_metadata
    usage_metadata usageMetadata promptFeedback generation_info part_kind lc""".split()  # noqa: SIM905
)
# A provider's wrapping is under these, but so are a quiz's choices and a machine's parts.
HOLDING_KEYS = ("choices", "candidates", "generations", "parts", "content", "message", "output")
BLOCK_TYPE = re.compile(
    r"(output_)?text|message|ai|function(_call)?|(redacted_)?thinking|reasoning|\w*tool[_-](use|call)"
)
CUT_ENVELOPE = re.compile(
    rf'[\[\s]*\{{.{{0,300}}?"(role|{"|".join(sorted(PROTOCOL_KEYS))})"\s*:', re.DOTALL
)


def is_masked(value: Any) -> bool:
    return isinstance(value, str) and bool(MASK.match(value) or value.endswith("…[truncated]"))


def is_stand_in(text: str, *, is_selected: bool = False) -> bool:
    """Whether a text is an object's printed form, or an encoded message, even one cut short.

    JSON that a selector names as the reply is believed, unless it is plainly a model's message.
    """
    text = text.strip()
    if (value := decoded(text)) is None:
        return bool(PRINTED_FORM.match(text) or CUT_ENVELOPE.match(text))
    value = decoded(value)  # It may have been encoded twice.
    if is_selected:
        objects = (item for item in within(value) if isinstance(item, dict))
        return any(o.get("role") in ("assistant", "model") or "tool_calls" in o for o in objects)
    return is_envelope(value)


def is_envelope(value: Any, holder: str = "") -> bool:
    """Whether a JSON value is a provider's wrapping, and not an answer that is JSON.

    `holder` is the key that the value stands under.
    """
    match value:
        case [{"text": _} as block, *_] if len(block) == 1:  # Bedrock's or Gemini's.
            return holder not in ("choices", "candidates")
        case [first, *_]:
            return is_envelope(first, holder)
        case {"name": str()} if not value.keys().isdisjoint({"arguments", "args", "parameters"}):
            return True
        case {"type": str(name)} if BLOCK_TYPE.fullmatch(name):
            return True
        case (
            {"role": "assistant" | "model" | "ai" | "user" | "system" | "tool"}
            | {"usage": dict()}
            | {"delta": dict()}
            | {"message": {"content": _}}
            | {"function": {"name": _}}
            | {"content": _, "model": str()}
            | {"id": str(), "name": str(), "input": dict()}
        ):
            return True
        case dict():
            held = (is_envelope(value[key], key) for key in HOLDING_KEYS if key in value)
            return not PROTOCOL_KEYS.isdisjoint(value) or any(held)
    return False
