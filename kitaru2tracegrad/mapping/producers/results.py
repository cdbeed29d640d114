"""What a span returned, without the conversation or the provider's wrapping around it."""

from typing import Any

from kitaru2tracegrad.mapping.formats.translator import Translator
from kitaru2tracegrad.mapping.model import Kind, Role, text_of
from kitaru2tracegrad.mapping.payloads import member
from kitaru2tracegrad.mapping.reading import Origin
from kitaru2tracegrad.mapping.values import ANSWER_KEY

NOWHERE = Origin("", "")


def state_result(outputs: Any, translator: Translator) -> Any:
    """The last message's text, if a span returned a conversation. Else what it returned."""
    listed = outputs if isinstance(outputs, list) else member(outputs, "messages")
    if not isinstance(listed, list) or not listed:
        return outputs
    rest = {} if listed is outputs else {k: v for k, v in outputs.items() if k != "messages"}
    if any(ANSWER_KEY.fullmatch(key) and isinstance(v, str) and v for key, v in rest.items()):
        return rest
    messages = translator.message(listed[-1], NOWHERE)
    if all(message.role is Role.UNKNOWN for message in messages):
        return outputs if listed is outputs else listed[-1]
    role, structured = messages[0].role, rest.get("structured_response")
    if role is not Role.ASSISTANT and rest:
        return rest if structured is None else structured
    # A critic's verdict, added as a user's message, follows the answer.
    before = translator.messages(listed[-2:-1], NOWHERE)
    if role is Role.USER and any(message.role is Role.ASSISTANT for message in before):
        messages = before
    parts = [part for message in messages for part in message.parts]
    closing: Any = text_of(parts) or [part.value for part in parts if part.kind is not Kind.MEDIA]
    return closing if structured is None else [structured, closing]
