"""Kitaru's seven importers. They pass on the payloads of whatever made the trace."""

from collections.abc import Callable

from kitaru2tracegrad.mapping.payloads import member
from kitaru2tracegrad.mapping.producers.importers.importer import Importer
from kitaru2tracegrad.records import Node

SIDE_KINDS = ("EVALUATOR", "GUARDRAIL")
MASTRA_CALLS = ("model_generation", "model_step", "model_inference", "llm_generation", "llm_step")


def _marked(field: str, *keys: str, kinds: tuple[str, ...]) -> Callable[[Node], bool]:
    return lambda node: member(getattr(node, field), *keys) in kinds


BY_NAME = {
    "langfuse": Importer(
        mark="langfuse.trace_ids",
        is_aside=_marked("attributes", "langfuse.type", kinds=SIDE_KINDS),
    ),
    "langsmith": Importer(mark="langsmith.trace_ids", wraps_outputs=True),
    "braintrust": Importer(
        mark="braintrust.trace_ids",
        is_aside=_marked("attributes", "braintrust.type", kinds=("score",)),
    ),
    "mlflow": Importer(
        mark="mlflow.trace_ids",
        is_aside=_marked("attributes", "mlflow.attributes", "mlflow.spanType", kinds=SIDE_KINDS),
        attributes="mlflow.attributes",
    ),
    "phoenix": Importer(
        mark="phoenix.trace_id",
        is_aside=_marked("metadata", "phoenix.span_kind", kinds=SIDE_KINDS),
        attributes="phoenix.attributes",
    ),
    "logfire": Importer(
        mark="logfire.trace_ids",
        attributes="logfire.attributes",
    ),
    "mastra": Importer(
        mark="mastra",
        is_aside=_marked("metadata", "mastra", "spanType", kinds=("processor_run", "scorer_run")),
        # Older releases write no inference span, and then the importer stores no `llm_call`.
        is_call=lambda node: (
            node.type == "llm_call" or member(node.metadata, "mastra", "spanType") in MASTRA_CALLS
        ),
    ),
}
