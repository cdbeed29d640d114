"""Kitaru's Braintrust importer."""

from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.pydantic_ai import PYDANTIC_AI
from kitaru2tracegrad.mapping.formats.vercel import VERCEL
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer
from kitaru2tracegrad.mapping.payloads import member

IMPORTER = Importer(
    Reader(*PROVIDER_FORMATS, VERCEL, PYDANTIC_AI),
    is_aside=lambda node: member(node.attributes, "braintrust.type") == "score",
)
