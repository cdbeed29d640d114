"""Listing the sessions of a scope: a cohort version, a window, or a window of a cohort."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.records import Scope, Session, Window
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.cohorts import find_named
from kitaru2tracegrad.source.connection import MAX_PAGE_SIZE, Connection, Paging
from kitaru2tracegrad.source.failures import ServerRefusal
from kitaru2tracegrad.source.filters import Condition, that, where
from kitaru2tracegrad.source.wire import FIRST_TIME, LAST_TIME

# Before 0.27 a listing may carry each session's payloads.
PAGE_SIZE_WITH_PAYLOADS = 200


async def session_pages(
    server: Connection, scope: Scope, *more: Condition, size: int = MAX_PAGE_SIZE
) -> AsyncGenerator[list[Session], None]:
    """The scope's sessions, newest first. `more` conditions can narrow a window.

    A whole cohort version says how many sessions it has, and its listing must match that.
    """
    size = min(size, MAX_PAGE_SIZE if server.release >= (0, 27) else PAGE_SIZE_WITH_PAYLOADS)
    expected = scope.cohort.session_count if scope.cohort and not scope.window else None
    params = where(*_members(scope), *more)
    listed, place = 0, "at its start"
    try:
        async for page in server.pages("/sessions", wire.Page[wire.Session], params, Paging(size)):
            listed += len(page)
            if expected is not None and listed > expected:
                break
            if page:
                place = f"after session {page[-1].number} ({page[-1].id})"
            yield [row.record() for row in page]
    except ServerRefusal as crash:
        if crash.status == 500:  # No listing gets past a session that Kitaru cannot put into JSON.
            crash.evidence += (f"The listing, newest first, fails {place}.",)
            crash.remedy = (
                "Check the server's log. If the next session has metadata nested past 250 "
                "levels, leave it out with `--since` or `--until`, or delete it in Kitaru."
            )
        raise
    if expected not in (None, listed):
        message = f"the version has {expected:,} sessions, but {listed:,} were listed"
        raise CommandFailed(ServerError.INCOMPLETE_COHORT, message)
    # A mistyped tag must not pass for a quiet night.
    if not listed and scope.window and scope.window.tag:
        await find_named(server, "tag", scope.window.tag)


async def newest(server: Connection, scope: Scope, count: int, *more: Condition) -> list[Session]:
    """Up to `count` of the scope's sessions: those that Kitaru received last."""
    found: list[Session] = []
    async with aclosing(session_pages(server, scope, *more, size=count)) as pages:
        async for page in pages:
            found += page
            if len(found) >= count:
                break
    return found[:count]


def _members(scope: Scope) -> list[Condition]:
    """The scope as a filter.

    It names the agent even for a cohort. A session's row shows its agent and not its cohorts, so
    that is how a reply to another request can be noticed.
    """
    conditions = [that("agent_id", "eq", scope.agent_id)]
    if scope.cohort:
        conditions.append(that("cohort_version_id", "eq", scope.cohort.id))
    else:
        # The bound on `created` shuts out sessions that arrive during the export.
        conditions += [that("origin", "ne", "replay"), that("created", "lt", datetime.now(UTC))]
    return conditions + (_within(scope.window) if scope.window else [])


def _within(window: Window) -> list[Condition]:
    """The window as a filter. A session counts by its start, or else by when it was received."""
    tagged = [that("tag", "eq", window.tag)] if window.tag else []
    if not (window.since or window.until):
        return tagged
    start = max(window.since or FIRST_TIME, FIRST_TIME)
    end = min(window.until or LAST_TIME, LAST_TIME)

    def bounds(field: str) -> list[Condition]:
        return [that(field, "ge", start), that(field, "lt", end)]

    # A late arrival is treated as a session whose start is unknown.
    unknown = [
        {"field": "started_at", "op": "is_null"},
        that("started_at", "lt", start if window.late_arrivals else FIRST_TIME),
        that("started_at", "ge", LAST_TIME),
    ]
    by_creation = [{"or": unknown}, *bounds("created")]
    return [*tagged, {"or": [{"and": bounds("started_at")}, {"and": by_creation}]}]
