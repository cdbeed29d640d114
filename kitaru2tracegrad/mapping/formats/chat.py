"""Messages with a `role`: OpenAI chat, Anthropic, Bedrock, LlamaIndex, Gemini and OpenTelemetry."""

from kitaru2tracegrad.mapping.formats.blocks import tool_calls, tool_result, with_tool_calls
from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import (
    ROLES,
    Fields,
    Format,
    Shape,
    Translator,
    ended,
    said_by,
)
from kitaru2tracegrad.mapping.model import Ending, Kind, Message, Part, Role
from kitaru2tracegrad.mapping.payloads import first_key, text_at
from kitaru2tracegrad.mapping.reading import Origin

PROMPT_KEYS = (
    "instructions",
    "system",
    "system_prompt",
    "systemPrompt",
    "system_instruction",
    "systemInstruction",
    "preamble",
)


def message(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    role = fields.get("role")
    if not isinstance(role, str):
        return None
    content = fields.get("content")
    # Importers decode JSON text, so `["red", "blue"]` may be an answer or a text in two parts.
    if role == "assistant" and content and type(content) is list and {*map(type, content)} == {str}:
        return [Message(Role.ASSISTANT, [Part(Kind.UNKNOWN, at.at("content"), content)])]
    is_result = role == "user" and fields.get("tool_call_id")
    return read_as("tool" if is_result else role, fields, at, translator)


def read_as(role: str, fields: Fields, at: Origin, translator: Translator) -> list[Message]:
    """A message's body. LangChain keeps some of it under `additional_kwargs`."""
    extras = fields.get("additional_kwargs")
    extras = extras if isinstance(extras, dict) else {}
    if extras.get("lc_source") == "summarization":
        return [Message(Role.HELD)]
    if fields.get("example") or fields.get("phase") == "commentary":
        return []
    key = first_key(fields, "parts", "blocks", "content")
    parts = translator.content(fields.get(key), at.at(key))
    if ROLES.get(role.lower()) is Role.TOOL:
        results = [part for part in parts if part.kind is Kind.TOOL_RESULT]
        whole = tool_result(extras | fields, at)._replace(origin=at.at(key), value=fields.get(key))
        return [Message(Role.TOOL, results or [whole])]
    calls: list[Part] = []
    holders = [(fields, at), (extras, at.at("additional_kwargs"))] if extras else [(fields, at)]
    for holder, where in holders:
        if holder.get("refusal"):
            parts.append(translator.text(holder["refusal"], where.at("refusal")))
        for key in ("tool_calls", "toolCalls", "function_call"):
            if not calls and holder.get(key):
                calls = tool_calls(holder[key], where.at(key))
    ending = ending_in(fields, fields.get("response_metadata"))
    if fields.get("invalid_tool_calls"):
        ending = Ending.FAILED
    return said_by(role, with_tool_calls(parts, calls), at, ending, text_at(fields, "name"))


def choice(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    """A `message` beside its ending: a choice, a LangChain generation, or Ollama's reply."""
    if not isinstance(fields.get("message"), dict):
        return None
    signs = [fields, fields.get("generation_info"), fields.get("generationInfo")]
    match fields.get("raw"):
        case {"choices": [raw, *_]} | raw:
            signs.append(raw)
    return ended(translator.message(fields["message"], at.at("message")), ending_in(*signs))


def request(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    if not isinstance(fields.get("messages"), list):
        return None
    sent = translator.history(fields["messages"], at.at("messages"))
    return prompt_in(fields, at, translator) + sent


def request_under(key: str) -> Shape:
    """A request that has the user's text, or a list of messages, under `key`."""

    def read(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
        if not isinstance(fields.get(key), str | list):
            return None
        asked = translator.user_text_or_messages(fields[key], at.at(key))
        return prompt_in(fields, at, translator) + asked

    return read


def prompt_in(fields: Fields, at: Origin, translator: Translator) -> list[Message]:
    """The prompt that a request holds beside its messages, or in its `config`."""
    holders = [(fields, at)]
    if isinstance(fields.get("config"), dict):
        holders.append((fields["config"], at.at("config")))
    return [
        message
        for holder, where in holders
        for key in PROMPT_KEYS
        if key in holder
        for message in translator.system(holder[key], where.at(key))
    ]


def arguments(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    """A request that was traced as a function's arguments."""
    match fields:
        case {"args": [dict(first) | list(first), *_]}:
            return translator.request(first, at.at("args", 0))
        case {"kwargs": dict(named)}:
            return translator.request(named, at.at("kwargs"))
    return None


def completion(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    match fields:
        case {"choices": list(choices)}:
            return ended(translator.messages(choices, at.at("choices")), ending_in(fields))
        case {"output": {"message": dict(converse)}}:
            said = translator.message(converse, at.at("output", "message"))
            return ended(said, ending_in(fields))
    return None


CHAT = Format(messages=[message, choice], requests=[request, arguments], replies=[completion])
