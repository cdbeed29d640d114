"""The text of the sessions that an export wants, fetched by a pool of workers or from the cache."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.export.witnesses import Witnesses
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.source.connection import Connection, Paging, SessionNotSent
from kitaru2tracegrad.source.nodes import fetch_nodes

# Once no session has come for this long, those that fail while others are sent drop.
RETRY_SECONDS, MAX_PAUSE_SECONDS = 30, 5
# After this long, nothing more is tried. With a time-out before and after, that is two minutes.
DEADLINE_SECONDS = 55
# Past this many sessions that the server cannot send, it is the server that is at fault.
MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE = 3, 0.01
MAX_NUMBERS_SHOWN = 10


@dataclass(frozen=True)
class _Unsent:
    paging: Paging
    problem: str


class Readings:
    """Within `fetching`: `want` sessions, wait with `settle`, and `get` them, in rounds."""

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
        self._queue: asyncio.Queue[Session] = asyncio.Queue()
        self._unsent: dict[Session, _Unsent] = {}
        self._newly_dropped = 0
        # The first failure since a session last came, and the log's watch on that wait.
        self._failing_since: float | None = None
        self._watch = ExitStack()

    @asynccontextmanager
    async def fetching(self) -> AsyncIterator[None]:
        with self._watch:
            async with asyncio.TaskGroup() as group:
                jobs = self._server.settle_jobs()
                workers = [group.create_task(self._work()) for _ in range(jobs)]
                yield
                for worker in workers:
                    worker.cancel()

    def want(self, sessions: Iterable[Session]) -> None:
        for session in sessions:
            if session.id not in self.requested and session not in self._cache:
                self.requested.add(session.id)
                self._queue.put_nowait(session)

    async def settle(self) -> None:
        """Wait until every wanted session has come or is dropped."""
        await self._queue.join()
        if not self._unsent:
            return
        await self._try_again()
        if self._are_too_many():
            raise self._outage()
        for session, unsent in self._unsent.items():
            self._drop(session, unsent.problem)
        self._unsent.clear()
        self._stop_clock()

    def get(self, session: Session) -> Reading | Drop:
        return self._cache.get(session)

    async def _work(self) -> None:
        while True:
            session = await self._queue.get()
            self._require_time_left()
            await self._try(session)
            self._queue.task_done()

    async def _try(self, session: Session) -> None:
        paging = self._unsent[session].paging if session in self._unsent else Paging()
        with_tools = reads_tool_calls(session, self._options)
        try:
            nodes = await fetch_nodes(self._server, session, paging, with_tools=with_tools)
        except SessionNotSent as failure:
            self._unsent[session] = _Unsent(paging, str(failure))
            if not self._cache.was_unsent(session):
                self._start_clock()
            # The other workers may be past their own check, in a long line for a slot.
            if self._overdue > 0 and self._are_too_many():
                raise self._outage() from None
            return
        rationale = self._cache.rationale(session)
        result = (
            nodes
            if isinstance(nodes, Drop)
            else read_session(session, nodes, self._options, rationale)
        )
        self._cache.put(session, result)
        self._unsent.pop(session, None)
        self._stop_clock()
        self._progress.advance()

    async def _try_again(self) -> None:
        """Until all have come, or the rest fail in a round with witnesses sent on both sides."""
        witnesses = Witnesses(self._server, self._options, self._cache, self.listed, self._unsent)
        pause = 1
        while True:
            if not await witnesses.are_sent():
                self._start_clock()
            else:
                before = len(self._unsent)
                for session in self._unsent:
                    self._queue.put_nowait(session)
                await self._queue.join()
                if not self._unsent:
                    return
                since = self._failing_since
                is_due = since is None or time.monotonic() - since >= RETRY_SECONDS
                if is_due and len(self._unsent) == before and await witnesses.are_sent():
                    return
            self._require_time_left()
            await asyncio.sleep(pause)
            pause = min(MAX_PAUSE_SECONDS, 2 * pause)

    def _start_clock(self) -> None:
        def describe() -> str:
            return f"{count_of(len(self._unsent), 'session')} from {self._server.url}: {self._why}"

        if self._failing_since is None:
            self._failing_since = time.monotonic()
            self._watch.enter_context(self._server.waits.watch(describe))

    def _stop_clock(self) -> None:
        if self._failing_since is not None:
            self._failing_since = None
            self._watch.close()

    @property
    def _overdue(self) -> float:
        """The seconds past the deadline."""
        since = self._failing_since
        return 0 if since is None else self._server.seconds_stalled(since) - DEADLINE_SECONDS

    def _require_time_left(self) -> None:
        # A large export may drop hundreds, and needs a second to try each.
        if self._overdue > len(self._unsent) or (self._overdue > 0 and self._are_too_many()):
            raise self._outage()

    def _are_too_many(self) -> bool:
        """Those that the last snapshot lacked too do not count."""
        new = sum(not self._cache.was_unsent(session) for session in self._unsent)
        tolerance = max(MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE * len(self.requested))
        return self._newly_dropped + new > tolerance

    def _drop(self, session: Session, problem: str) -> None:
        if self._cache.had_trace(session):
            raise CommandFailed(
                ServerError.SERVER_ERROR,
                f"{self._server.url} cannot send session {session.number} ({session.id}), "
                "whose trace the snapshot holds",
                problem,
                remedy="Run the same command once the server is mended. "
                "To go on without the session, export to another folder with `-o`.",
            )
        detail = {"problem": f"the server did not send the nodes: {problem}"}
        self._cache.put(session, Drop(SourceReason.SERVER_CANNOT_SEND, detail, provisional=True))
        self._newly_dropped += not self._cache.was_unsent(session)
        self._progress.advance()

    @property
    def _why(self) -> str:
        return next(iter(self._unsent.values())).problem

    def _outage(self) -> CommandFailed:
        numbers = sorted(session.number for session in self._unsent)
        shown = ", ".join(map(str, numbers[:MAX_NUMBERS_SHOWN]))
        shown += ", ..." if len(numbers) > MAX_NUMBERS_SHOWN else ""
        sessions = count_of(len(numbers), "session")
        message = f"{self._server.url} cannot send the nodes of {sessions}: {shown}"
        return CommandFailed(ServerError.SERVER_ERROR, message, self._why)
