"""LangChain's messages, dumped, stored or serialised, and its `LLMResult`. List `CHAT` with it."""

from kitaru2tracegrad.mapping.formats.chat import read_as
from kitaru2tracegrad.mapping.formats.translator import Fields, Format, Translator
from kitaru2tracegrad.mapping.model import Message
from kitaru2tracegrad.mapping.reading import Origin

# `human`, `HumanMessage` and `HumanMessageChunk` all name one role.
ROLE_OF_TYPE = {
    f"{role}{suffix}": role
    for role in ("system", "human", "ai", "tool", "function", "chat")
    for suffix in ("", "message", "messagechunk")
}


def message(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    if "type" not in fields:
        return None
    match fields:
        case {"type": "constructor", "id": [*_, str(name)], "kwargs": dict(body)}:
            at = at.at("kwargs")
        case {"type": str(name), "data": dict(body)}:
            at = at.at("data")
        case {"type": str(name), "content": _}:
            body = fields
        case _:
            return None
    role = ROLE_OF_TYPE.get(name.lower())
    if role is None:
        return None
    return read_as(str(body.get("role")) if role == "chat" else role, body, at, translator)


def result(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    if "generations" not in fields:
        return None
    return translator.messages(fields["generations"], at.at("generations"))


LANGCHAIN = Format(messages=[message], replies=[result])
