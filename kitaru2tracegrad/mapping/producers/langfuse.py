"""Kitaru's Langfuse importer."""

from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.vercel import VERCEL
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer
from kitaru2tracegrad.mapping.payloads import member

MARKER = "<truncated due to size exceeding limit>"

IMPORTER = Importer(
    Reader(*PROVIDER_FORMATS, VERCEL, is_cut=lambda value: value == MARKER),
    is_aside=lambda node: member(node.attributes, "langfuse.type") in ("EVALUATOR", "GUARDRAIL"),
)
