"""pydantic-ai's own `ModelRequest` and `ModelResponse`."""

from typing import Any

from kitaru2tracegrad.mapping.formats.blocks import tool_call, tool_result
from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import Fields, Format, Translator, unknown
from kitaru2tracegrad.mapping.model import Ending, Kind, Message, Part, Role
from kitaru2tracegrad.mapping.payloads import member
from kitaru2tracegrad.mapping.reading import Origin

ATTACHMENTS = ("image-url", "audio-url", "video-url", "document-url", "binary", "uploaded-file")
# What the framework answers an output tool with.
ANSWER_TAKEN = "Final result processed."


def request(
    fields: Fields, at: Origin, translator: Translator, *, opens_a_run: bool = False
) -> list[Message] | None:
    """A request. A user prompt after a tool's result is that tool's, unless it opens a run."""
    if fields.get("kind") != "request" or not isinstance(fields.get("parts"), list):
        return None
    messages: list[Message] = []
    asked: list[Part] = []
    results: list[Part] = []
    for index, part in enumerate(fields["parts"]):
        where = at.at("parts", index)
        match part:
            case {"part_kind": "tool-return" | "retry-prompt"}:
                results.append(tool_result(part, where))
            case {"part_kind": "user-prompt", "content": content}:
                if (
                    results
                    and not opens_a_run
                    and all(result.value != ANSWER_TAKEN for result in results)
                ):
                    results.append(tool_result(part, where)._replace(tool=results[-1].tool))
                else:
                    asked += user_content(content, where.at("content"), translator)
            case {"part_kind": "system-prompt", "content": content}:
                messages += translator.system(content, where.at("content"))
            case {"part_kind": "tool-availability-delta"}:
                pass
            case _:
                messages += unknown(part, where)
    messages += [
        Message(r, parts) for r, parts in ((Role.TOOL, results), (Role.USER, asked)) if parts
    ]
    if fields.get("instructions") is not None or not results:
        instructions = translator.content(fields.get("instructions"), at.at("instructions"))
        messages.append(Message(Role.INSTRUCTIONS, instructions))
    return messages


def response(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    if fields.get("kind") != "response" or not isinstance(fields.get("parts"), list):
        return None
    parts = []
    for index, part in enumerate(fields["parts"]):
        where = at.at("parts", index)
        match part:
            case {"part_kind": "thinking" | "compaction"}:
                pass
            case {"part_kind": "text", "provider_details": {"phase": "commentary"}}:
                pass
            case {"part_kind": "text", "content": text}:
                parts.append(translator.text(text, where.at("content")))
            case {"part_kind": "tool-call"}:
                parts.append(tool_call(part, where))
            case {"part_kind": "builtin-tool-call"}:
                parts.append(tool_call(part, where, Kind.HOSTED_CALL))
            case {"part_kind": "builtin-tool-return"}:
                parts.append(tool_result(part, where))
            case {"part_kind": "file"}:
                parts.append(Part(Kind.MEDIA, where))
            case _:
                parts.append(Part(Kind.UNKNOWN, where, part))
    reason = member(fields, "provider_details", "finish_reason")
    has_failed = fields.get("state") not in (None, "complete") or reason == "guardrail_intervened"
    return [Message(Role.ASSISTANT, parts, Ending.FAILED if has_failed else ending_in(fields))]


def user_content(content: Any, at: Origin, translator: Translator) -> list[Part]:
    if not isinstance(content, list):
        return [translator.text(content, at)]
    parts = []
    for index, item in enumerate(content):
        match item:
            case str():
                parts.append(translator.text(item, at.at(index)))
            case {"kind": "text-content", "content": text}:
                parts.append(translator.text(text, at.at(index, "content")))
            case {"kind": "cache-point"}:
                pass
            case {"kind": kind} if kind in ATTACHMENTS:
                parts.append(Part(Kind.MEDIA, at.at(index)))
            case _:
                parts.append(Part(Kind.UNKNOWN, at.at(index), item))
    return parts


PYDANTIC_AI = Format(messages=[request, response])
