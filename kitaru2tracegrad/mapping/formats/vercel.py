"""Vercel's AI SDK, and Mastra on top of it. Their messages are chat messages: list `CHAT` too."""

from kitaru2tracegrad.mapping.formats.blocks import tool_call, tool_calls
from kitaru2tracegrad.mapping.formats.chat import request_under
from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import Fields, Format, Translator
from kitaru2tracegrad.mapping.model import Message, Role
from kitaru2tracegrad.mapping.reading import Origin

# All that Mastra writes of a reply. With other keys, `text` could be a field of someone's data.
MASTRA_KEYS = frozenset(
    {"text", "object", "toolCalls", "reasoning", "reasoningText", "files", "sources", "warnings"}
)


def bare_tool_call(fields: Fields, at: Origin, _: Translator) -> list[Message] | None:
    """A tool call outside any message, as Vercel AI and any-agent write it."""
    is_call = fields.keys() >= {"toolCallId", "toolName"} or "tool.name" in fields
    return [Message(Role.ASSISTANT, [tool_call(fields, at)])] if is_call else None


def step(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    is_mastras = fields.keys() <= MASTRA_KEYS and ("text" in fields or "toolCalls" in fields)
    if not (is_mastras or ("finishReason" in fields and "role" not in fields)):
        return None
    parts = translator.content(fields.get("content") or None, at.at("content")) or (
        translator.content(fields.get("text") or None, at.at("text"))
        or translator.content(fields.get("object"), at.at("object"))
    ) + tool_calls(fields.get("toolCalls"), at.at("toolCalls"))
    return [Message(Role.ASSISTANT, parts, ending_in(fields))]


VERCEL = Format(messages=[bare_tool_call], requests=[request_under("prompt")], replies=[step])
