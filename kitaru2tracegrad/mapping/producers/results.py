"""What a span returned, without the conversation or the provider's wrapping around it."""

from typing import Any

from kitaru2tracegrad.mapping.formats.translator import Translator
from kitaru2tracegrad.mapping.model import Kind, Role, text_of
from kitaru2tracegrad.mapping.payloads import member
from kitaru2tracegrad.mapping.reading import Origin

NOWHERE = Origin("", "")


def state_result(outputs: Any, translator: Translator) -> Any:
    """Of `{"messages": [...]}` or a list of messages, the last one's text. Else `outputs`."""
    structured = member(outputs, "structured_response")
    listed = outputs if isinstance(outputs, list) else member(outputs, "messages")
    if not isinstance(listed, list) or not listed:
        return outputs
    last = listed[-1]
    messages = translator.message(last, NOWHERE)
    if all(message.role is Role.UNKNOWN for message in messages):
        return outputs if listed is outputs else last
    parts = [part for message in messages for part in message.parts]
    closing: Any = text_of(parts) or [part.value for part in parts if part.kind is not Kind.MEDIA]
    if structured is not None:
        return [structured, closing] if messages[0].role is Role.ASSISTANT else structured
    if messages[0].role is not Role.ASSISTANT and isinstance(outputs, dict) and len(outputs) > 1:
        return {key: value for key, value in outputs.items() if key != "messages"}
    return closing
