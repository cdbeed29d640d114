"""One reader per producer: a function from a session's graph to its root calls, in order."""

from collections.abc import Callable, Mapping

from kitaru2tracegrad.mapping import selectors
from kitaru2tracegrad.mapping.conversation import Call
from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.producers import (
    braintrust,
    claude_agent_sdk,
    langfuse,
    langgraph,
    langsmith,
    logfire,
    mastra,
    mlflow,
    openai_agents,
    phoenix,
    pydantic_ai,
)
from kitaru2tracegrad.records import Session

ReadCalls = Callable[[Graph], list[Call]]

ADAPTERS: Mapping[str, ReadCalls] = {
    "pydantic_ai": pydantic_ai.read,
    "openai-agents": openai_agents.read,
    "langgraph": langgraph.read,
    "claude-agent-sdk": claude_agent_sdk.read,
}
IMPORTERS: Mapping[str, ReadCalls] = {
    "langfuse": langfuse.IMPORTER.read,
    "langsmith": langsmith.IMPORTER.read,
    "braintrust": braintrust.IMPORTER.read,
    "mlflow": mlflow.IMPORTER.read,
    "phoenix": phoenix.read,
    "logfire": logfire.IMPORTER.read,
    "mastra": mastra.read,
}


def reader_for(session: Session) -> ReadCalls:
    """An imported session's `framework` is only the importer's guess, so it is not consulted."""
    if session.imported_from:
        return IMPORTERS.get(session.imported_from, selectors.read)
    return ADAPTERS.get(session.framework or "", selectors.read)


def reads_tool_calls(session: Session) -> bool:
    """If not, a `tool_call` node matters only as another node's parent."""
    return reader_for(session) not in (pydantic_ai.read, openai_agents.read)
