"""The text of the sessions that an export wants, fetched by a pool of workers or from the cache."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.source.connection import Connection, Paging, SessionNotSent
from kitaru2tracegrad.source.nodes import fetch_nodes, serves_others
from kitaru2tracegrad.wording import count_of

# How long a session is asked for again and again, before it is put off to the end.
RETRY_SECONDS, MAX_PAUSE_SECONDS = 30, 5
MAX_INCONCLUSIVE_TRIES = 3
# Past this many sessions that the server cannot send, it is the server that is at fault.
MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE = 3, 0.01
# After this long with nothing but failures, the sessions not yet tried are taken to fail too.
OUTAGE_SECONDS = 45


@dataclass(frozen=True)
class _Unsent:
    session: Session
    paging: Paging
    problem: str


class Readings:
    """Within `fetching`: `want` sessions, wait with `settle`, and `get` them, in rounds."""

    def __init__(
        self, server: Connection, options: TextOptions, cache: ReadingCache, progress: Progress
    ) -> None:
        self.requested: set[str] = set()
        self._server = server
        self._options = options
        self._cache = cache
        self._progress = progress
        self._queue: asyncio.Queue[Session] = asyncio.Queue()
        self._unsent: dict[str, _Unsent] = {}
        # The unsent sessions of every round, less those that the last snapshot lacked too.
        self._newly_unsent: set[str] = set()
        self._failing_since: float | None = None
        # A session that the server has sent, which tells an outage from one session's fault.
        self._witness: Session | None = None
        self._asking = asyncio.Lock()

    @asynccontextmanager
    async def fetching(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            jobs = self._server.settle_jobs()
            workers = [group.create_task(self._work(group)) for _ in range(jobs)]
            yield
            for worker in workers:
                worker.cancel()

    def want(self, sessions: Iterable[Session]) -> None:
        for session in sessions:
            if session.id in self.requested:
                continue
            if session not in self._cache:
                self.requested.add(session.id)
                self._queue.put_nowait(session)
            elif not self._witness and isinstance(self.get(session), Reading):
                self._witness = session

    async def settle(self) -> None:
        """Wait for every wanted session. One that the server still fails on gets a last try."""
        await self._queue.join()
        await self._try_a_last_time()
        if self._unsent and (not self._witness or len(self._newly_unsent) > self._tolerance):
            raise self._outage()
        for unsent in self._unsent.values():
            self._drop(unsent)
        self._unsent.clear()
        self._failing_since = None

    def get(self, session: Session) -> Reading | Drop:
        return self._cache.get(session)

    async def _work(self, group: asyncio.TaskGroup) -> None:
        while True:
            session, paging = await self._queue.get(), Paging()
            if await self._try(session, paging):
                self._queue.task_done()
            else:
                await self._wait_for_the_server()
                group.create_task(self._keep_trying(session, paging))

    async def _keep_trying(self, session: Session, paging: Paging) -> None:
        def describe() -> str:
            sessions = count_of(len(self._unsent), "session")
            return f"{sessions} from {self._server.url}: {self._unsent[session.id].problem}"

        until, pause = time.monotonic() + RETRY_SECONDS, 1
        with self._server.waits.watch(describe):
            while session.id in self._unsent and time.monotonic() < until:
                await asyncio.sleep(pause)
                await self._wait_for_the_server()
                await self._try(session, paging)
                pause = min(MAX_PAUSE_SECONDS, 2 * pause)
        self._queue.task_done()

    async def _try_a_last_time(self) -> None:
        """Failures count only if none of the sessions comes, and the server is well right after."""
        inconclusive = 0
        while self._unsent:
            await self._wait_for_the_server()
            async with asyncio.TaskGroup() as group:
                tries = [
                    group.create_task(self._try(each.session, each.paging))
                    for each in self._unsent.values()
                ]
            if any(each.result() for each in tries):
                continue
            if await serves_others(self._server, self._witness):
                return
            if (inconclusive := inconclusive + 1) == MAX_INCONCLUSIVE_TRIES:
                raise self._outage()

    async def _wait_for_the_server(self) -> None:
        """In an outage this holds the caller back, or ends the export. One request asks for all."""
        is_first = not self._asking.locked()
        async with self._asking:
            if is_first:
                await serves_others(self._server, self._witness)

    async def _try(self, session: Session, paging: Paging) -> bool:
        with_tools = reads_tool_calls(session, self._options)
        try:
            nodes = await fetch_nodes(self._server, session, paging, with_tools=with_tools)
        except SessionNotSent as failure:
            self._note_failure(_Unsent(session, paging, str(failure)))
            return False
        if isinstance(nodes, Drop):
            self._cache.put(session, nodes)
        else:
            self._cache.put(session, read_session(session, nodes, self._options))
            self._witness = session
        self._unsent.pop(session.id, None)
        self._newly_unsent.discard(session.id)
        self._failing_since = None
        self._progress.advance()
        return True

    def _note_failure(self, unsent: _Unsent) -> None:
        self._unsent[unsent.session.id] = unsent
        if not self._cache.was_unsent(unsent.session):
            self._newly_unsent.add(unsent.session.id)
        self._failing_since = self._failing_since or time.monotonic()
        failing = len(self._newly_unsent)
        is_wide = failing > MAX_UNSENT_SESSIONS and failing + self._queue.qsize() > self._tolerance
        if is_wide and time.monotonic() - self._failing_since > OUTAGE_SECONDS:
            raise self._outage()

    def _drop(self, unsent: _Unsent) -> None:
        session = unsent.session
        if self._cache.had_trace(session):
            raise CommandFailed(
                ServerError.SERVER_ERROR,
                f"{self._server.url} cannot send session {session.number} ({session.id}), "
                "whose trace the snapshot holds",
                unsent.problem,
                remedy="Run the same command once the server is mended. "
                "To go on without the session, export to another folder with `-o`.",
            )
        detail = {"problem": f"the server did not send the nodes: {unsent.problem}"}
        self._cache.put(session, Drop(SourceReason.SERVER_CANNOT_SEND, detail, provisional=True))
        self._progress.advance()

    @property
    def _tolerance(self) -> float:
        return max(MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE * len(self.requested))

    def _outage(self) -> CommandFailed:
        sessions = count_of(len(self._unsent), "session")
        message = f"{self._server.url} cannot send the nodes of {sessions}"
        problem = next(iter(self._unsent.values())).problem
        return CommandFailed(ServerError.SERVER_ERROR, message, problem)
