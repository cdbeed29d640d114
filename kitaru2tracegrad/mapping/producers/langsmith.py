"""Kitaru's LangSmith importer."""

from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.vercel import VERCEL
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer, Recorded
from kitaru2tracegrad.mapping.payloads import Payload, member, payload
from kitaru2tracegrad.records import Node


def _locate(node: Node) -> Recorded:
    # LangSmith stores a return value that is not a dictionary under `output`.
    is_wrapped = isinstance(node.outputs, dict) and node.outputs.keys() == {"output"}
    reply = payload(node, "outputs", "output") if is_wrapped else payload(node, "outputs")
    instructions = payload(node, "inputs", "config", "system_instruction")
    blocks = member(reply.value, "content")
    if instructions.value is not None and isinstance(blocks, list) and len(blocks) > 1:
        # Its Gemini wrapper leaves out the `thought` flag, so a block may be reasoning.
        reply = Payload(None, reply.origin)
    return Recorded(payload(node, "inputs"), reply, instructions)


IMPORTER = Importer(Reader(*PROVIDER_FORMATS, VERCEL), locate=_locate)
