"""Finding the scope that the flags name, and fetching its sessions, evaluations and reviews.

A request costs the server far more than a row does. So the evaluations of a large scope are read
in bulk, beside the sessions, and those of other sessions are thrown away.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from kitaru2tracegrad.records import Evaluation, Note, Review, Scope, Session, Window
from kitaru2tracegrad.source import cohorts
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.evaluations import Evaluations
from kitaru2tracegrad.source.reviews import Reviews
from kitaru2tracegrad.source.sessions import session_pages

# Up to this many sessions, asking for their evaluations by id takes only a few requests.
FEW_SESSIONS = 300
# Past this many rows for each session, a bulk listing costs more than asking by id.
BULK_ROWS_PER_SESSION = 2


@dataclass(frozen=True)
class Contents:
    """A scope's sessions by number, with their evaluations (reruns too), reviews and notes."""

    sessions: Sequence[Session]
    evaluations: Sequence[Evaluation]
    reviews: Sequence[Review]
    notes: Sequence[Note]


async def resolve(
    server: Connection, cohort: str | None, agent: str | None, window: Window | None
) -> Scope:
    """Look up the cohort version or the agent that the flags name."""
    if cohort is not None:
        version = await cohorts.resolve(server, cohort, agent)
        return Scope(version.label, version.agent_id, version, window)
    assert agent and window, "the command line requires a cohort, or an agent and a window"
    found = await cohorts.find_named(server, "agent", agent)
    return Scope(found.name, found.id, None, window)


async def contents(
    server: Connection,
    scope: Scope,
    evaluations: Evaluations,
    names: Sequence[str],
    keep_note: Callable[[str], str] | None = None,
) -> Contents:
    """The scope's sessions, their evaluations of these names, and people's verdicts on them.

    With `keep_note`, which stores a text and gives its hash, the reviewed sessions' notes too.
    """
    reviews = Reviews(server, keep_note)
    sessions: list[Session] = []
    all_listed = asyncio.Event()
    bulk: dict[str, asyncio.Task[list[Evaluation] | None]] = {}
    async with asyncio.TaskGroup() as group:
        verdicts = group.create_task(reviews.verdicts(scope.agent_id))
        async for page in session_pages(server, scope):
            sessions += page
            if not bulk and len(sessions) > FEW_SESSIONS:
                read = partial(_in_bulk, evaluations, scope, sessions, all_listed)
                bulk = {name: group.create_task(read(name)) for name in names}
        all_listed.set()
        rows = [row for task in bulk.values() for row in await task or ()]
        if by_id := [name for name in names if name not in bulk or bulk[name].result() is None]:
            rows += await evaluations.of(sessions, by_id)
    members = {session.id for session in sessions}
    reviewed = [each for each in verdicts.result() if each.session_id in members]
    notes = await reviews.notes({each.session_id for each in reviewed})
    sessions.sort(key=lambda session: (session.number, session.id))
    return Contents(sessions, rows, reviewed, notes)


async def _in_bulk(
    evaluations: Evaluations,
    scope: Scope,
    sessions: Sequence[Session],
    all_listed: asyncio.Event,
    name: str,
) -> list[Evaluation] | None:
    """Read the cohort's or the agent's evaluations of one name, while `sessions` is growing.

    Gives up with None if most rows are other sessions', as for a window long ago.
    """
    if scope.cohort:
        pages = evaluations.pages([name], cohort_id=scope.cohort.cohort_id)
    else:
        pages = evaluations.pages([name], agent_id=scope.agent_id)
    rows: list[Evaluation] = []

    def is_past_all() -> bool:
        # True once the listing, which is newest first, has nothing more of these sessions.
        # Ids sort by when Kitaru got the row, and no evaluation is older than its session.
        # That holds for a late import too, however long ago it started.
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
