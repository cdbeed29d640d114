"""Finding an agent, and listing the sessions of a window."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import suggest
from kitaru2tracegrad.records import CohortVersion, Session, Window
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.cohorts import matching_sessions
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.filters import Condition, that, where
from kitaru2tracegrad.source.wire import FIRST_TIME, LAST_TIME


async def find_agent(server: Connection, reference: str) -> wire.Named:
    agents = await server.rows("/agents", wire.Page[wire.Named])
    for agent in agents:
        if reference in (agent.name, agent.id):
            return agent
    raise _not_found(server, "agent", reference, agents)


async def session_pages(
    server: Connection, window: Window, agent_id: str, cohort: CohortVersion | None
) -> AsyncIterator[list[Session]]:
    """The window's sessions among the cohort's members, or else among all of the agent's."""
    conditions = [that("agent_id", "eq", agent_id), *_conditions(window)]
    if cohort:
        conditions.append(that("cohort_version_id", "eq", cohort.id))
    else:
        # The bound on `created` shuts out sessions that arrive during the export.
        conditions += [that("origin", "ne", "replay"), that("created", "lt", datetime.now(UTC))]
    is_empty = True
    async for page in matching_sessions(server, where(*conditions)):
        is_empty &= not page
        yield page
    if is_empty and window.tag:  # A mistyped tag must not pass for a quiet night.
        tags = await server.rows("/tags", wire.Page[wire.Named])
        if window.tag not in {tag.name for tag in tags}:
            raise _not_found(server, "tag", window.tag, tags)


def _conditions(window: Window) -> list[Condition]:
    """A session's time is `started_at`, or `created` where that is unknown."""
    tagged = [that("tag", "eq", window.tag)] if window.tag else []
    if not (window.since or window.until):
        return tagged

    def within(field: str) -> list[Condition]:
        start, end = (
            max(window.since or FIRST_TIME, FIRST_TIME),
            min(window.until or LAST_TIME, LAST_TIME),
        )
        return [that(field, "ge", start), that(field, "lt", end)]

    unknown = [
        {"field": "started_at", "op": "is_null"},
        that("started_at", "lt", FIRST_TIME),
        that("started_at", "ge", LAST_TIME),
    ]
    by_creation = [{"or": unknown}, *within("created")]
    return [*tagged, {"or": [{"and": within("started_at")}, {"and": by_creation}]}]


def _not_found(
    server: Connection, kind: str, wanted: str, known: list[wire.Named]
) -> CommandFailed:
    return CommandFailed(
        UserError.COHORT_NOT_FOUND,
        f"{server.url} has no {kind} named {wanted}",
        *suggest(wanted, (each.name for each in known), f"{kind}s"),
        remedy=f"Correct `--{kind}`.",
    )
