"""Listing the sessions of a window."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime

from kitaru2tracegrad.records import CohortVersion, Session, Window
from kitaru2tracegrad.source.cohorts import find_named, matching_sessions
from kitaru2tracegrad.source.connection import MAX_PAGE_SIZE, Connection
from kitaru2tracegrad.source.filters import Condition, that, where
from kitaru2tracegrad.source.wire import FIRST_TIME, LAST_TIME


async def session_pages(
    server: Connection,
    window: Window,
    agent_id: str,
    cohort: CohortVersion | None,
    *more: Condition,
    page_size: int = MAX_PAGE_SIZE,
) -> AsyncGenerator[list[Session], None]:
    """The window's sessions among the cohort's members, or else among all of the agent's."""
    conditions = [that("agent_id", "eq", agent_id), *_conditions(window), *more]
    if cohort:
        conditions.append(that("cohort_version_id", "eq", cohort.id))
    else:
        # The bound on `created` shuts out sessions that arrive during the export.
        conditions += [that("origin", "ne", "replay"), that("created", "lt", datetime.now(UTC))]
    is_empty = True
    async for page in matching_sessions(server, where(*conditions), page_size):
        is_empty &= not page
        yield page
    if is_empty and window.tag:  # A mistyped tag must not pass for a quiet night.
        await find_named(server, "tag", window.tag)


async def newest(
    server: Connection,
    window: Window,
    agent_id: str,
    cohort: CohortVersion | None,
    count: int,
    *more: Condition,
) -> list[Session]:
    """Up to `count` of the window's sessions, those that Kitaru received last."""
    found: list[Session] = []
    pages = session_pages(server, window, agent_id, cohort, *more, page_size=count)
    async with aclosing(pages):
        async for page in pages:
            found += page
            if len(found) >= count:
                break
    return found[:count]


def _conditions(window: Window) -> list[Condition]:
    """The window as a filter. A session counts by its start, or else by when it was received."""
    tagged = [that("tag", "eq", window.tag)] if window.tag else []
    if not (window.since or window.until):
        return tagged
    start = max(window.since or FIRST_TIME, FIRST_TIME)
    end = min(window.until or LAST_TIME, LAST_TIME)

    def within(field: str) -> list[Condition]:
        return [that(field, "ge", start), that(field, "lt", end)]

    # A late arrival is treated as a session whose start is unknown.
    unknown = [
        {"field": "started_at", "op": "is_null"},
        that("started_at", "lt", start if window.late_arrivals else FIRST_TIME),
        that("started_at", "ge", LAST_TIME),
    ]
    by_creation = [{"or": unknown}, *within("created")]
    return [*tagged, {"or": [{"and": within("started_at")}, {"and": by_creation}]}]
