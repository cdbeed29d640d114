"""Kitaru's Logfire importer. Several instrumentations keep their payloads in attributes."""

from collections.abc import Sequence
from typing import Any

from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer, Recorded
from kitaru2tracegrad.mapping.payloads import Payload, attribute, payload
from kitaru2tracegrad.records import Node

MARKER = "[Scrubbed due to "
REQUEST_ATTRIBUTES = ("gcp.vertex.agent.llm_request", "request_data")
REPLY_ATTRIBUTES = ("gcp.vertex.agent.llm_response", "response_data", "response")


def _is_cut(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(MARKER)


def _locate(node: Node) -> Recorded:
    def first(field: str, names: Sequence[str]) -> Payload:
        stored = payload(node, field)
        if stored.value is not None:
            return stored
        others = (attribute(node, "logfire.attributes", name) for name in names)
        return next((other for other in others if other.value is not None), stored)

    instructions = attribute(node, "logfire.attributes", "gen_ai.system_instructions")
    request, reply = first("inputs", REQUEST_ATTRIBUTES), first("outputs", REPLY_ATTRIBUTES)
    events = attribute(node, "logfire.attributes", "events")
    match events.value:
        case [*sent, {"event.name": "gen_ai.choice"} as choice] if node.inputs is None:
            request = Payload(sent, events.origin)
            reply = Payload(choice, events.origin.at(len(sent)))
    return Recorded(request, reply, instructions)


IMPORTER = Importer(Reader(*PROVIDER_FORMATS, is_cut=_is_cut), locate=_locate)
