"""Kitaru's LangSmith importer."""

from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.vercel import VERCEL
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer, Recorded
from kitaru2tracegrad.mapping.payloads import payload
from kitaru2tracegrad.records import Node


def _locate(node: Node) -> Recorded:
    # LangSmith stores a return value that is not a dictionary under `output`.
    is_wrapped = isinstance(node.outputs, dict) and node.outputs.keys() == {"output"}
    reply = payload(node, "outputs", "output") if is_wrapped else payload(node, "outputs")
    return Recorded(payload(node, "inputs"), reply)


IMPORTER = Importer(Reader(*PROVIDER_FORMATS, VERCEL), locate=_locate)
