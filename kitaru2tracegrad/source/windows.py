"""Finding an agent, and listing the sessions of a window."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any

import orjson

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.records import CohortVersion, Session, Window
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.cohorts import session_paging
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.wording import suggest

Condition = dict[str, Any]
# A recorder's "no time" is the first or the last day of the calendar.
FIRST, LAST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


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
    conditions = [_test("agent_id", "eq", agent_id), *_conditions(window)]
    if cohort:
        conditions.append(_test("cohort_version_id", "eq", cohort.id))
    else:
        # The bound on `created` shuts out sessions that arrive during the export.
        conditions += [_test("origin", "ne", "replay"), _test("created", "lt", datetime.now(UTC))]
    params = {"filter": orjson.dumps({"and": conditions}).decode()}
    paging = session_paging(server)
    is_empty = True
    async for page in server.pages("/sessions", wire.Page[wire.Session], params, paging):
        is_empty &= not page
        yield [row.record() for row in page]
    if is_empty and window.tag:  # A mistyped tag must not pass for a quiet night.
        tags = await server.rows("/tags", wire.Page[wire.Named])
        if window.tag not in {tag.name for tag in tags}:
            raise _not_found(server, "tag", window.tag, tags)


def _conditions(window: Window) -> list[Condition]:
    """A session's time is `started_at`, or `created` where that is unknown."""
    tagged = [_test("tag", "eq", window.tag)] if window.tag else []
    if not (window.since or window.until):
        return tagged

    def within(field: str) -> list[Condition]:
        start, end = max(window.since or FIRST, FIRST), min(window.until or LAST, LAST)
        return [_test(field, "ge", start), _test(field, "lt", end)]

    unknown = [
        {"field": "started_at", "op": "is_null"},
        _test("started_at", "lt", FIRST),
        _test("started_at", "ge", LAST),
    ]
    by_creation = [{"or": unknown}, *within("created")]
    return [*tagged, {"or": [{"and": within("started_at")}, {"and": by_creation}]}]


def _test(field: str, op: str, value: str | datetime) -> Condition:
    return {"field": field, "op": op, "value": value}


def _not_found(
    server: Connection, kind: str, wanted: str, known: list[wire.Named]
) -> CommandFailed:
    return CommandFailed(
        UserError.COHORT_NOT_FOUND,
        f"{server.url} has no {kind} named {wanted}",
        *suggest(wanted, (each.name for each in known), f"{kind}s"),
        remedy=f"Correct `--{kind}`.",
    )
