"""Kitaru's Phoenix importer."""

import re

from kitaru2tracegrad.mapping.conversation import Call, Kind, Part
from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.openinference import OPENINFERENCE
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer, Recorded
from kitaru2tracegrad.mapping.payloads import attribute, decoded, member, payload
from kitaru2tracegrad.records import Node

# What OpenInference writes in place of text that its privacy settings hide.
MARKER = "__REDACTED__"
MESSAGE_FIELD = re.compile(r"/(input|output)s/(\d+)/(message\..+)")


def _locate(node: Node) -> Recorded:
    instructions = attribute(node, "phoenix.attributes", "gen_ai.system_instructions")
    return Recorded(payload(node, "inputs"), payload(node, "outputs"), instructions)


IMPORTER = Importer(
    Reader(OPENINFERENCE, *PROVIDER_FORMATS, is_cut=lambda value: value == MARKER),
    is_aside=lambda node: member(node.metadata, "phoenix.span_kind") in ("EVALUATOR", "GUARDRAIL"),
    locate=_locate,
)


def read(graph: Graph) -> list[Call]:
    calls = IMPORTER.read(graph)
    for call in calls:
        call.prompt, call.question, call.answer = (
            [_as_written(graph, part) for part in parts]
            for parts in (call.prompt, call.question, call.answer)
        )
    return calls


def _as_written(graph: Graph, part: Part) -> Part:
    """The importer decodes any text that is valid JSON, which loses its quotes and spacing."""
    if place := MESSAGE_FIELD.fullmatch(part.origin.pointer):
        key = "llm.{}_messages.{}.{}".format(*place.groups())
        text, origin = payload(
            graph.by_id[part.origin.node], "attributes", "phoenix.attributes", key
        )
        if isinstance(text, str) and text != part.value == decoded(text):
            return Part(Kind.TEXT, origin, text)
    return part
