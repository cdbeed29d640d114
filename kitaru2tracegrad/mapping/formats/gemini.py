"""Gemini and Google ADK. Their contents are `{role, parts}`, so list `CHAT` with it."""

from typing import Any

from kitaru2tracegrad.mapping.formats.chat import prompt_in, read_as
from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import Fields, Format, Translator, ended
from kitaru2tracegrad.mapping.model import Ending, Message, Role
from kitaru2tracegrad.mapping.reading import Origin


def request(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    if "contents" not in fields:
        return None
    contents, where = fields["contents"], at.at("contents")
    if any(map(_is_content, contents if isinstance(contents, list) else [contents])):
        return prompt_in(fields, at, translator) + translator.history(contents, where)
    asked = Message(Role.USER, translator.content(contents, where))
    return [*prompt_in(fields, at, translator), asked]


def content(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    """A content that has no role, which makes it the user's."""
    is_plain = _is_content(fields) and fields.keys() <= {"parts", "role"}
    return read_as("user", fields, at, translator) if is_plain else None


def response(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    match fields:
        case {"candidates": list(candidates)}:
            at = at.at("candidates")
            return [
                m for i, each in enumerate(candidates) for m in translator.reply(each, at.at(i))
            ]
        case {"content": {"parts": list()} as said}:
            # ADK repeats an abnormal finish reason as `error_code`.
            ending = ending_in(fields, {"finish_reason": fields.get("error_code")})
            ending = Ending.FAILED if fields.get("interrupted") else ending
            return ended(read_as("model", said, at.at("content"), translator), ending)
    return None


def _is_content(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("parts"), list)


GEMINI = Format(messages=[content], requests=[request], replies=[response])
