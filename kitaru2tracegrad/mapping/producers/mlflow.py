"""Kitaru's MLflow importer."""

from kitaru2tracegrad.mapping.formats.base import Reader
from kitaru2tracegrad.mapping.formats.pydantic_ai import PYDANTIC_AI
from kitaru2tracegrad.mapping.importer import PROVIDER_FORMATS, Importer
from kitaru2tracegrad.mapping.payloads import member
from kitaru2tracegrad.records import Node


def _is_aside(node: Node) -> bool:
    span_type = member(node.attributes, "mlflow.attributes", "mlflow.spanType")
    return span_type in ("EVALUATOR", "GUARDRAIL")


IMPORTER = Importer(Reader(*PROVIDER_FORMATS, PYDANTIC_AI), is_aside=_is_aside)
