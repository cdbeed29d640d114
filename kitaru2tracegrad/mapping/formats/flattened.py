"""Messages that were flattened into keys with literal dots: OpenInference's and OpenLLMetry's."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from kitaru2tracegrad.mapping.formats.blocks import tool_call, tool_result, with_tool_calls
from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import ROLES, Fields, Format, Translator, said_by
from kitaru2tracegrad.mapping.model import Kind, Message, Part, Role
from kitaru2tracegrad.mapping.payloads import decoded, text_at
from kitaru2tracegrad.mapping.reading import Origin

NUMBERED = re.compile(r"(\d{1,9})\.(.+)")


class Flat(NamedTuple):
    """The fields whose keys started with `prefix`, under what is left of their keys."""

    fields: Fields
    prefix: str
    at: Origin

    def origin(self, key: str) -> Origin:
        return self.at.at(self.prefix + key)

    def under(self, prefix: str) -> "Flat":
        fields = {k[len(prefix) :]: v for k, v in self.fields.items() if k.startswith(prefix)}
        return Flat(fields, self.prefix + prefix, self.at)

    def numbered(self, prefix: str) -> dict[int, "Flat"]:
        """The items of a list, from keys such as `gen_ai.prompt.3.role`, in order."""
        items: dict[int, Fields] = defaultdict(dict)
        for key, value in self.fields.items():
            if key.startswith(prefix) and (found := NUMBERED.match(key, len(prefix))):
                items[int(found[1])][found[2]] = value
        return {n: Flat(items[n], f"{self.prefix}{prefix}{n}.", self.at) for n in sorted(items)}


def dotted(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    """A message as the Phoenix importer lists it: `{"message.role": "user", ...}`."""
    return message(Flat(fields, "", at), translator) if "message.role" in fields else None


def message(flat: Flat, translator: Translator, default_role: str = "") -> list[Message]:
    nested = flat.under("message.")
    flat = nested if nested.fields else flat
    fields = flat.fields
    role = str(fields.get("role", default_role))
    # Anthropic's and Gemini's tool results keep their user role here.
    if "tool_call_id" in fields or ROLES.get(role) is Role.TOOL:
        result = tool_result(fields, flat.at)._replace(origin=flat.origin("content"))
        return [Message(Role.TOOL, [result])]
    parts = [p for block in flat.numbered("contents.").values() for p in _block(block, translator)]
    # Some instrumentations write the same text both ways.
    if all(part.kind not in (Kind.TEXT, Kind.JSON) for part in parts):
        for key in ("content", "refusal"):
            parts += _content(fields.get(key), flat.origin(key), translator)
    calls = [_tool_call(call) for call in flat.numbered("tool_calls.").values()]
    if any(key.startswith("function_call") for key in fields):
        calls.append(Part(Kind.TOOL_CALL, flat.at))
    return said_by(
        role,
        with_tool_calls(parts, calls),
        flat.origin("role"),
        ending_in(fields),
        text_at(fields, "name"),
    )


def _content(value: Any, at: Origin, translator: Translator) -> list[Part]:
    """A message's parts. OpenLLMetry writes blocks as JSON text, and no text as `""`."""
    if value is None:
        return []
    match decoded(value):
        case "":
            return []
        case [str(), *_] if isinstance(value, list):  # An importer has decoded it.
            return [Part(Kind.JSON, at, value)]
        case [{"type": str()}, *_] as blocks:
            parts = translator.content(blocks, at)
            if any(part.kind is not Kind.UNKNOWN for part in parts):
                return parts
    return translator.content(value, at)


def _block(block: Flat, translator: Translator) -> list[Part]:
    block = block.under("message_content.")
    kind = block.fields.get("type", "text")
    if kind == "text":
        return [translator.text(block.fields.get("text"), block.origin("text"))]
    parts = translator.content([{"type": kind}], block.at)
    return [part._replace(origin=block.origin("type")) for part in parts]


def _tool_call(call: Flat) -> Part:
    """A tool call, from keys such as `name` or `tool_call.function.name`."""
    keys = {key.rpartition(".")[2]: key for key in call.fields}
    part = tool_call({short: call.fields[key] for short, key in keys.items()}, call.at)
    return part._replace(origin=call.origin(keys["arguments"]) if "arguments" in keys else call.at)


OPENINFERENCE = Format(messages=[dotted])
