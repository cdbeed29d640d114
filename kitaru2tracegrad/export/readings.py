"""The text of the sessions that an export wants, fetched by a pool of workers or from the cache.

A session that the server fails to send is set aside, and tried again in rounds after the others.
Its failure may be its own fault, which is a drop, or an outage, which must be an error. To tell
them apart, the export reads *witnesses*: other sessions that ought to come. A session drops only if
it fails while they come, both before and after. `source/retry.py` says how long all this goes on.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import cycle

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Node, Session
from kitaru2tracegrad.source import retry
from kitaru2tracegrad.source.connection import Connection, Paging
from kitaru2tracegrad.source.failures import PassingFailure
from kitaru2tracegrad.source.nodes import fetch_nodes, list_bare_nodes

# Past this many sessions that the server cannot send, it is the server that is at fault.
MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE = 3, 0.01
MAX_NUMBERS_SHOWN = 10


class Readings:
    """`want` sessions, fetch them with `settle`, and `get` their text. This can be repeated."""

    def __init__(
        self, server: Connection, options: TextOptions, cache: ReadingCache, progress: Progress
    ) -> None:
        self.requested: set[str] = set()
        # Wanted or not, any of these may serve as a witness.
        self.listed: Sequence[Session] = ()
        self._server = server
        self._options = options
        self._cache = cache
        self._progress = progress
        self._jobs = server.settle_jobs()
        self._wanted: list[Session] = []
        # Each session that is set aside, with its last failure.
        self._unsent: dict[Session, str] = {}
        # The next try at a session goes on with the page size that the last one shrank to.
        self._paging: defaultdict[Session, Paging] = defaultdict(Paging)
        # The ids of those that count against the server, unlike those that it failed on last time.
        self._newly_unsent: set[str] = set()
        # The first failure since a session last came.
        self._failing_since: float | None = None

    def want(self, sessions: Iterable[Session]) -> None:
        new = [s for s in sessions if s.id not in self.requested and s not in self._cache]
        self.requested.update(session.id for session in new)
        self._wanted += new

    async def settle(self) -> None:
        """Fetch until every wanted session has come or is dropped."""
        wanted, self._wanted = self._wanted, []
        await self._try_each(wanted)
        if self._unsent:
            groups = cycle(self._witness_groups())
            await self._server.retries.run(
                lambda: self._try_again(next(groups)), "/sessions", retry.FOR_SET_ASIDE
            )
        if self._are_too_many():
            raise self._outage()
        for session in list(self._unsent):
            self._drop(session)

    def get(self, session: Session) -> Reading | Drop:
        return self._cache.get(session)

    async def _try_each(self, sessions: Iterable[Session]) -> None:
        async def work() -> None:
            for session in waiting:
                self._require_time_left()
                await self._try(session)

        waiting = iter(sessions)
        async with asyncio.TaskGroup() as group:
            for _ in range(self._jobs):
                group.create_task(work())

    async def _try(self, session: Session) -> None:
        try:
            nodes = await self._fetch(session)
        except PassingFailure as failure:
            self._unsent[session] = failure.what
            if not self._cache.was_unsent(session):
                self._newly_unsent.add(session.id)
                self._failing_since = self._failing_since or time.monotonic()
            # The other workers may be past their own check, in a long line for a slot.
            if self._are_too_many():
                self._require_time_left()
            return
        self._newly_unsent.discard(session.id)
        if isinstance(nodes, Drop):
            self._keep(session, nodes)
        else:
            rationale = self._cache.rationale(session)
            self._keep(session, read_session(session, nodes, self._options, rationale))

    async def _fetch(self, session: Session) -> list[Node] | Drop:
        with_tools = reads_tool_calls(session, self._options)
        return await fetch_nodes(self._server, session, self._paging[session], with_tools)

    def _keep(self, session: Session, result: Reading | Drop) -> None:
        self._cache.put(session, result)
        self._unsent.pop(session, None)
        self._paging.pop(session, None)
        self._failing_since = None
        self._server.retries.made_progress()
        self._progress.advance()

    async def _try_again(self, witnesses: Collection[Session]) -> None:
        """One round of the sessions set aside. Raises `PassingFailure` unless it is the last."""
        self._require_time_left()
        await self._read_witnesses(witnesses)
        before = len(self._unsent)
        await self._try_each(list(self._unsent))
        if not self._unsent:
            return
        since = self._failing_since
        is_early = since and time.monotonic() - since < retry.SET_ASIDE_SECONDS
        if is_early or len(self._unsent) < before:
            raise PassingFailure(next(iter(self._unsent.values())))
        await self._read_witnesses(witnesses)

    async def _read_witnesses(self, witnesses: Collection[Session]) -> None:
        """Read each of them whole. With none, ask for a failing session without its payloads."""
        try:
            if not witnesses:
                await list_bare_nodes(self._server, next(iter(self._unsent)))
            for session in witnesses:
                await self._fetch(session)
        except PassingFailure:
            self._failing_since = self._failing_since or time.monotonic()
            raise

    def _witness_groups(self) -> list[set[Session]]:
        """The witnesses of each round in turn.

        The largest sessions tell most, since only large payloads are in Kitaru's blob store. One
        that the server has never sent may have a fault of its own, so such sessions take turns.
        """

        def largest_sent(sessions: Iterable[Session]) -> list[set[Session]]:
            sent = {s: size for s in sessions if s.id not in unsent and (size := text_size(s))}
            return [{max(sent, key=sent.__getitem__), max(sent, key=_calls)}] if sent else []

        unsent, text_size = {session.id for session in self._unsent}, self._cache.text_size
        others = sorted((s for s in self.listed if s.id not in unsent), key=_calls, reverse=True)
        return (
            largest_sent(others)
            or [{session} for session in others]
            or largest_sent(self._cache.sessions_of_last_snapshot())
            or [set()]
        )

    def _require_time_left(self) -> None:
        # A large export may drop hundreds, and needs a second to try each.
        seconds = retry.OUTAGE_SECONDS + (0 if self._are_too_many() else len(self._unsent))
        since = self._failing_since
        if since and self._server.retries.seconds_stalled(since) > seconds:
            raise self._outage()

    def _are_too_many(self) -> bool:
        tolerance = max(MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE * len(self.requested))
        return len(self._newly_unsent) > tolerance

    def _drop(self, session: Session) -> None:
        """Drop a session that is never sent, unless the snapshot would lose its trace."""
        problem = self._unsent[session]
        if self._cache.had_trace(session):
            message = f"{self._server.url} cannot send session {session.number} ({session.id}), "
            message += "whose trace the snapshot holds"
            remedy = "Run it again once the server is mended, or export to another folder."
            raise CommandFailed(ServerError.SERVER_ERROR, message, problem, remedy=remedy)
        detail = {"problem": f"the server did not send the nodes: {problem}"}
        self._keep(session, Drop(SourceReason.SERVER_CANNOT_SEND, detail, provisional=True))

    def _outage(self) -> CommandFailed:
        numbers = sorted(session.number for session in self._unsent)
        shown = ", ".join(map(str, numbers[:MAX_NUMBERS_SHOWN]))
        shown += ", ..." if len(numbers) > MAX_NUMBERS_SHOWN else ""
        sessions = count_of(len(numbers), "session")
        message = f"{self._server.url} cannot send the nodes of {sessions}: {shown}"
        return CommandFailed(ServerError.SERVER_ERROR, message, next(iter(self._unsent.values())))


def _calls(session: Session) -> int:
    return session.llm_call_count + session.tool_call_count
