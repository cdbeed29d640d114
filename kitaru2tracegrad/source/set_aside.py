"""Reading many sessions, of which the server may fail to send some.

Such a session is set aside, and tried again in rounds after the others. Its failure may be its own
fault, which is a drop, or an outage, which must be an error. To tell them apart we read
*witnesses*: other sessions that ought to come. A session is at fault only if it fails while they
come, both before and after.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import cycle

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.phrases import count_of
from kitaru2tracegrad.reasons import Drop
from kitaru2tracegrad.records import Node, Session
from kitaru2tracegrad.source.connection import Connection, Paging
from kitaru2tracegrad.source.failures import PassingFailure
from kitaru2tracegrad.source.nodes import fetch_nodes, list_bare_nodes
from kitaru2tracegrad.source.retry import FOR_REQUEST, Patience

# A round takes only its pauses from this. The rounds end by the two limits below.
FOR_ROUND = Patience(1, math.inf, longest_pause=6)
# Once no session has come for this long, those that still fail get their last try.
LAST_TRY_SECONDS = FOR_REQUEST.seconds
# This long after the first failure, no further try begins. That failure and the try under way can
# each take a time-out of 30 s, so an export gives up within two minutes of its last progress.
OUTAGE_SECONDS = 55
# Past this many sessions that the server cannot send, it is the server that is at fault.
MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE = 3, 0.01
MAX_NUMBERS_SHOWN = 10


class SessionReader:
    """Fetches sessions' nodes with a pool of workers, and hands each to `deliver` as it comes.

    `failed_last_time` marks those that the last export lacked too. They are no sign of an outage.
    """

    def __init__(
        self,
        server: Connection,
        needs_tools: Callable[[Session], bool],
        failed_last_time: Callable[[Session], bool],
        deliver: Callable[[Session, list[Node] | Drop], None],
    ) -> None:
        self._server, self._jobs, self._asked = server, server.settle_jobs(), 0
        self._needs_tools = needs_tools
        self._failed_last_time = failed_last_time
        self._deliver = deliver
        # Each session that is set aside, with its last failure.
        self._unsent: dict[Session, str] = {}
        # The next try at a session goes on with the page size that the last one shrank to.
        self._paging: defaultdict[Session, Paging] = defaultdict(Paging)
        # The ids of all sessions that have failed and not come since, and did not fail last time.
        self._newly_unsent: set[str] = set()
        # The time of the first failure since a session last came.
        self._failing_since: float | None = None

    async def read(
        self, sessions: Sequence[Session], witnesses: Callable[[set[str]], list[set[Session]]]
    ) -> dict[Session, str]:
        """Deliver the sessions, and return those that cannot be sent, each with its failure.

        `witnesses` gets the ids of those set aside, and gives a group for each round in turn.
        """
        self._asked += len(sessions)
        await self._try_each(sessions)
        if self._unsent:
            groups = cycle(witnesses({session.id for session in self._unsent}) or [set()])
            retries = self._server.retries
            await retries.run(lambda: self._round(next(groups)), "/sessions", FOR_ROUND)
        if self._are_too_many():
            raise self._outage()
        unsent, self._unsent, self._failing_since = self._unsent, {}, None
        return unsent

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
            if not self._failed_last_time(session):
                self._newly_unsent.add(session.id)
                self._failing_since = self._failing_since or time.monotonic()
            # Workers check the time before they wait for a slot, which in an outage takes long.
            if self._are_too_many():
                self._require_time_left()
            return
        self._newly_unsent.discard(session.id)
        self._unsent.pop(session, None)
        self._paging.pop(session, None)
        self._failing_since = None
        self._deliver(session, nodes)

    async def _fetch(self, session: Session) -> list[Node] | Drop:
        with_tools = self._needs_tools(session)
        return await fetch_nodes(self._server, session, self._paging[session], with_tools)

    async def _round(self, witnesses: Collection[Session]) -> None:
        """One round of the sessions set aside. Raises `PassingFailure` unless it is the last."""
        self._require_time_left()
        await self._read_witnesses(witnesses)
        before = len(self._unsent)
        await self._try_each(list(self._unsent))
        if not self._unsent:
            return
        since = self._failing_since
        is_early = since and time.monotonic() - since < LAST_TRY_SECONDS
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

    def _require_time_left(self) -> None:
        # A large export may drop hundreds, and needs a second to try each.
        seconds = OUTAGE_SECONDS + (0 if self._are_too_many() else len(self._unsent))
        since = self._failing_since
        if since and self._server.retries.seconds_stalled(since) > seconds:
            raise self._outage()

    def _are_too_many(self) -> bool:
        tolerance = max(MAX_UNSENT_SESSIONS, MAX_UNSENT_SHARE * self._asked)
        return len(self._newly_unsent) > tolerance

    def _outage(self) -> CommandFailed:
        numbers = sorted(session.number for session in self._unsent)
        shown = ", ".join(map(str, numbers[:MAX_NUMBERS_SHOWN]))
        shown += ", ..." if len(numbers) > MAX_NUMBERS_SHOWN else ""
        sessions = count_of(len(numbers), "session")
        message = f"{self._server.url} cannot send the nodes of {sessions}: {shown}"
        return CommandFailed(ServerError.SERVER_ERROR, message, next(iter(self._unsent.values())))
