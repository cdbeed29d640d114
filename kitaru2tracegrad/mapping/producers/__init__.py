"""One module for each producer: from a session's graph to its runs, in order."""

from collections.abc import Callable, Mapping

from kitaru2tracegrad.mapping.graph import Graph
from kitaru2tracegrad.mapping.model import Run
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import (
    claude_agent_sdk,
    importers,
    langgraph,
    openai_agents,
    pydantic_ai,
    selectors,
)
from kitaru2tracegrad.records import Session

Producer = Callable[[Graph], list[Run]]

ADAPTERS: Mapping[str, Producer] = {
    "pydantic_ai": pydantic_ai.runs,
    "openai-agents": openai_agents.runs,
    "langgraph": langgraph.runs,
    "claude-agent-sdk": claude_agent_sdk.runs,
}
IMPORTERS: Mapping[str, Producer] = {name: each.runs for name, each in importers.BY_NAME.items()}
TYPESCRIPT_ADAPTERS = ("vercel-ai-sdk", "mastra")


def producer_of(session: Session) -> Producer | None:
    """The reader for a session, or None where only selectors can tell.

    `imported_from` is free text, so the key that an importer writes in the metadata counts for
    more. An importer's `framework` is only its guess, so that counts for least.
    """
    adapter = ADAPTERS.get(session.framework or "")
    if adapter and not session.is_imported:
        return adapter
    marked = [n for n, each in importers.BY_NAME.items() if each.mark in session.metadata_keys]
    name = session.imported_from if session.imported_from in marked or not marked else marked[0]
    return IMPORTERS.get(name or "", adapter)


def runs_by_selectors(session: Session, graph: Graph) -> list[Run]:
    is_typescript = session.framework in TYPESCRIPT_ADAPTERS and not session.imported_from
    return selectors.runs(graph, "Kitaru's TypeScript adapters record no prompt" * is_typescript)


def reads_tool_calls(session: Session, options: TextOptions) -> bool:
    """Whether the payloads of `tool_call` nodes are read. If not, they need not be fetched."""
    has_them_in_calls = producer_of(session) in (pydantic_ai.runs, openai_agents.runs)
    return options.with_tools or session.is_imported or not has_them_in_calls
