"""The text of the sessions that an export wants, fetched by a pool of workers or from the cache."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.export.cache import ReadingCache
from kitaru2tracegrad.export.progress import Progress
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.nodes import fetch_nodes

# Past this many sessions that the server cannot send, it is the server that is at fault.
MAX_UNSERVED_SESSIONS, MAX_UNSERVED_SHARE = 3, 0.01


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
        self._unserved = 0

    @asynccontextmanager
    async def fetching(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            workers = [group.create_task(self._work()) for _ in range(self._server.settle_jobs())]
            yield
            for worker in workers:
                worker.cancel()

    def want(self, sessions: Iterable[Session]) -> None:
        for session in sessions:
            if session.id not in self.requested and session not in self._cache:
                self.requested.add(session.id)
                self._queue.put_nowait(session)

    async def settle(self) -> None:
        await self._queue.join()

    def get(self, session: Session) -> Reading | Drop:
        return self._cache.get(session)

    async def _work(self) -> None:
        while True:
            await self._read(await self._queue.get())
            self._progress.advance()
            self._queue.task_done()

    async def _read(self, session: Session) -> None:
        nodes = await fetch_nodes(self._server, session, with_tools=reads_tool_calls(session))
        if not isinstance(nodes, Drop):
            self._cache.put(session, read_session(session, nodes, self._options))
            return
        self._cache.put(session, nodes)
        self._unserved += nodes.provisional
        if self._unserved > max(MAX_UNSERVED_SESSIONS, MAX_UNSERVED_SHARE * len(self.requested)):
            message = f"{self._server.url} cannot send the nodes of {self._unserved} sessions"
            raise CommandFailed(ServerError.SERVER_ERROR, message, nodes.detail["problem"])
