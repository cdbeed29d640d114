"""Kitaru's Phoenix importer."""

from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.openinference import OPENINFERENCE
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer, Recorded
from kitaru2tracegrad.mapping.payloads import attribute, member, payload
from kitaru2tracegrad.records import Node

# What OpenInference writes in place of text that its privacy settings hide.
MARKER = "__REDACTED__"


def _locate(node: Node) -> Recorded:
    instructions = attribute(node, "phoenix.attributes", "gen_ai.system_instructions")
    return Recorded(payload(node, "inputs"), payload(node, "outputs"), instructions)


IMPORTER = Importer(
    Reader(OPENINFERENCE, *PROVIDER_FORMATS, is_cut=lambda value: value == MARKER),
    is_aside=lambda node: member(node.metadata, "phoenix.span_kind") in ("EVALUATOR", "GUARDRAIL"),
    locate=_locate,
)
