"""The sessions that a command looks at: a cohort version, a window, or a window of a cohort."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from kitaru2tracegrad.records import CohortVersion, Evaluation, Session, Window
from kitaru2tracegrad.source import cohorts, windows
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.evaluations import Evaluations

# Up to this many sessions, asking for their evaluations by id takes only a few requests.
FEW_SESSIONS = 300
# Past this many rows for each session, a bulk listing costs more than asking by id.
BULK_ROWS_PER_SESSION = 2


@dataclass(frozen=True)
class Scope:
    """`name` is the cohort version's label, or else the agent's name."""

    name: str
    agent_id: str
    cohort: CohortVersion | None
    window: Window | None

    @property
    def label(self) -> str:
        return self.window.label(self.name) if self.window else self.name


@dataclass(frozen=True)
class Contents:
    """`sessions` come by number. `evaluations` are all theirs, reruns included, in no order."""

    sessions: Sequence[Session]
    evaluations: Sequence[Evaluation]


async def resolve(
    server: Connection, cohort: str | None, agent: str | None, window: Window | None
) -> Scope:
    if cohort is not None:
        version = await cohorts.resolve(server, cohort, agent)
        return Scope(version.label, version.agent_id, version, window)
    assert agent and window, "the command line requires a cohort, or an agent and a window"
    found = await windows.find_agent(server, agent)
    return Scope(found.name, found.id, None, window)


async def contents(
    server: Connection, scope: Scope, evaluations: Evaluations, name: str | None = None
) -> Contents:
    """The scope's sessions, and their evaluations of one name or of every name."""
    sessions: list[Session] = []
    all_listed = asyncio.Event()
    bulk = None
    async with asyncio.TaskGroup() as group:
        async for page in session_pages(server, scope):
            sessions += page
            if bulk is None and len(sessions) > FEW_SESSIONS:
                bulk = group.create_task(_in_bulk(evaluations, scope, name, sessions, all_listed))
        all_listed.set()
    rows = bulk.result() if bulk else None
    if rows is None:
        rows = await evaluations.of(sessions, name)
    return Contents(sorted(sessions, key=lambda session: (session.number, session.id)), rows)


def session_pages(server: Connection, scope: Scope) -> AsyncIterator[list[Session]]:
    if scope.window:
        return windows.session_pages(server, scope.window, scope.agent_id, scope.cohort)
    assert scope.cohort
    return cohorts.session_pages(server, scope.cohort)


async def _in_bulk(
    evaluations: Evaluations,
    scope: Scope,
    name: str | None,
    sessions: Sequence[Session],
    all_listed: asyncio.Event,
) -> list[Evaluation] | None:
    """Read the cohort's or the agent's evaluations, newest first, while `sessions` is growing.

    None if most rows are other sessions', as for a window long ago.
    """
    if scope.cohort:
        pages = evaluations.pages(name, cohort_id=scope.cohort.cohort_id)
    else:
        pages = evaluations.pages(name, agent_id=scope.agent_id)
    rows: list[Evaluation] = []

    def is_past_all() -> bool:
        # Ids sort by time, and no evaluation is older than its session.
        since = scope.window and scope.window.since
        is_old = bool(rows and since and rows[-1].created < since)
        return is_old and rows[-1].id < min(session.id for session in sessions)

    def is_wasteful() -> bool:
        return len(rows) > BULK_ROWS_PER_SESSION * len(sessions)

    async with aclosing(pages):
        async for page in pages:
            rows += page
            if is_past_all() or is_wasteful():
                await all_listed.wait()
                if is_past_all():
                    break
                if is_wasteful():
                    return None
    await all_listed.wait()
    members = {session.id for session in sessions}
    return await evaluations.with_params([row for row in rows if row.session_id in members])
