"""A Kitaru server as checked replies and whole listings, with every request retried."""

import asyncio
import itertools
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.phrases import first_problem
from kitaru2tracegrad.source import pacing, wire
from kitaru2tracegrad.source.access import Access, public_url
from kitaru2tracegrad.source.client import (
    Client,
    ForeignReply,
    Oversized,
    PassingServerError,
    ServerRefusal,
    WrongReply,
)
from kitaru2tracegrad.source.matching import mismatch
from kitaru2tracegrad.source.memory import Budget, Claim
from kitaru2tracegrad.source.pacing import Patience
from kitaru2tracegrad.source.waits import Waits

OLDEST_SERVER = (0, 22)
REQUEST_TIMEOUT, PATIENCE = 30.0, Patience(seconds=30, attempts=3)
# Short, so that a server which is down or silent from the start is given up on in time.
FIRST_REQUEST_TIMEOUT, FIRST_PATIENCE = 8.0, Patience(seconds=20, attempts=3)
# Enough for a page to shrink to one node. After that a session makes way for the others.
SESSION_ATTEMPTS, SESSION_SECONDS = 4, 5
MAX_PAGE_SIZE = 1000
MAX_FILTER_VALUES = 100
# A session names no cohort, and a page of evaluations that is empty or partial fits any filter.
CONFIRMED_PATHS = ("/sessions", "/evaluations")
CONFIRMED_ROWS, CONFIRMING_ATTEMPTS = 100, 5
CACHE_REMEDY = "Turn off caching for `/api/` in the gateway, or go around it with `--server`."

ReplyT = TypeVar("ReplyT", bound=wire.Reply)


class SessionNotSent(Exception):
    """The server failed on one session's nodes just now."""


class OddValue(Exception):
    """A session's nodes have every field, but one holds what it should not."""


class GaveUp(CommandFailed):
    """A request failed for too long. `status` is that of its last attempt."""

    def __init__(self, failure: PassingServerError, message: str) -> None:
        super().__init__(failure.error, message, remedy=failure.remedy)
        self.status = failure.status


class Paging:
    """A listing's page size, which shrinks while the server or a proxy chokes on large replies."""

    def __init__(self, size: int = MAX_PAGE_SIZE) -> None:
        self.size = self._full_size = size

    def shrink(self) -> None:
        self.size = max(1, self.size // 10)

    def grow(self) -> None:
        self.size = min(self._full_size, 2 * self.size)


@dataclass
class Errand:
    """Requests in a row that share one slot and one claim on memory, such as a session's pages.

    A session can wait and be dropped, so what is wrong with it is raised as `SessionNotSent`,
    `Oversized` or `OddValue`. Any other errand ends the export if it fails.
    """

    claim: Claim
    is_for_session: bool
    last_failure: str = ""


class Connection:
    def __init__(self, client: Client, access: Access, note: Callable[[str], None]) -> None:
        self.url = client.url
        self.version = ""
        self.dashboard_url: str | None = None
        self.waits = Waits(note)
        self._client = client
        self._access = access
        self._timeout = access.request_timeout or FIRST_REQUEST_TIMEOUT
        self._patience = FIRST_PATIENCE
        self._throttle = pacing.Throttle(access.jobs or pacing.MIN_JOBS)
        self._budget = Budget()
        self._quickest = float("inf")
        self._probed: set[str] = set()
        self._probing = asyncio.Lock()

    async def greet(self) -> None:
        info = await self.get("/info", wire.Info)
        self._patience = PATIENCE
        self._timeout = self._access.request_timeout or REQUEST_TIMEOUT
        self.version = info.version
        if dashboard := info.dashboard_url or (info.ui_version and (info.server_url or self.url)):
            with suppress(CommandFailed):
                self.dashboard_url = public_url(dashboard)
        if (0, 1) <= self.release < OLDEST_SERVER:
            raise CommandFailed(
                ServerError.SERVER_UNSUPPORTED, f"{self.url} runs Kitaru {self.version}"
            )

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(int(number) for number in re.findall(r"\d{1,9}", self.version)[:2])

    def settle_jobs(self) -> int:
        """Choose the requests in flight, from the quickest round trip so far."""
        self._throttle.set_jobs(self._access.jobs or pacing.jobs_for(self._quickest))
        return self._throttle.jobs

    def seconds_stalled(self, since: float) -> float:
        return self._throttle.seconds_stalled(since)

    @asynccontextmanager
    async def errand(self, *, is_for_session: bool = False) -> AsyncIterator[Errand]:
        def describe() -> str:
            if claim.must_wait:
                return "large sessions, which are read one at a time"
            if self._throttle.is_paused:
                return f"{self.url}: it asked for a pause with Retry-After"
            return f"{self.url}: {errand.last_failure or 'its reply is slow'}"

        # The slot is held while backing off, which is what relieves a struggling server.
        async with self._throttle.slot():
            with self._budget.claim() as claim, self.waits.watch(describe):
                errand = Errand(claim, is_for_session)
                yield errand

    async def get(
        self,
        path: str,
        shape: type[ReplyT],
        params: Mapping[str, Any] | None = None,
        paging: Paging | None = None,
        errand: Errand | None = None,
        check: Callable[[ReplyT], None] = lambda _: None,
    ) -> ReplyT:
        """The reply, once one comes that answers the request and that `check` does not refuse."""
        async with nullcontext(errand) if errand else self.errand() as errand:
            began, held, attempts = time.monotonic(), errand.claim.size, itertools.count(1)
            while True:
                sized = {**(params or {}), **({"size": paging.size} if paging else {})}
                try:
                    reply = self._validate(await self._ask(path, sized, errand), shape, errand)
                    check(reply)
                except PassingServerError as failure:
                    errand.claim.resize(held)
                    errand.last_failure = str(failure)
                    if paging and failure.may_be_the_content:
                        paging.shrink()
                    if (attempt := next(attempts)) == 1:
                        self._throttle.halve()
                    self._give_up_if_due(path, failure, began, attempt, errand)
                else:
                    self._throttle.succeeded()
                    return reply
                await asyncio.sleep(pacing.backoff(attempt))

    async def pages(
        self,
        path: str,
        shape: type[wire.Page[wire.RowT]],
        params: Mapping[str, Any] | None = None,
        paging: Paging | None = None,
        errand: Errand | None = None,
    ) -> AsyncIterator[list[wire.RowT]]:
        """Every page of a listing. No row comes twice, so a repeating cursor cannot loop."""
        paging, params = paging or Paging(), dict(params or {})
        seen: set[str] = set()

        def require_new_rows(page: wire.Page[wire.RowT]) -> None:
            new = {row.id for row in page.items} - seen
            if len(new) < len(page.items) or (page.next_cursor and not new):
                what = "its pages repeat rows or make no progress"
                raise WrongReply(what, error=ServerError.INCOMPLETE_COHORT)

        while True:
            before: set[str] = set()
            for attempt in range(1, CONFIRMING_ATTEMPTS + 1):
                page = await self.get(path, shape, params, paging, errand, require_new_rows)
                ids = {row.id for row in page.items}
                # While a judge is at work, no two replies are the same, but each has the last.
                if (before and before < ids) or await self._is_confirmed(path, params, page):
                    break
                before = ids
                await asyncio.sleep(pacing.backoff(attempt))
            else:
                message = f"{self.url} gives other rows each time for GET {path}"
                raise CommandFailed(ServerError.INCOMPLETE_COHORT, message)
            seen.update(row.id for row in page.items)
            yield page.items
            if not page.next_cursor:
                return
            params["cursor"] = page.next_cursor
            paging.grow()

    async def rows(
        self, path: str, shape: type[wire.Page[wire.RowT]], params: Mapping[str, Any] | None = None
    ) -> list[wire.RowT]:
        return [row async for page in self.pages(path, shape, params) for row in page]

    async def _is_confirmed(
        self, path: str, params: Mapping[str, Any], page: wire.Page[wire.RowT]
    ) -> bool:
        """Whether a second reply starts with the same rows, and ends where this one does.

        Only the last page needs it: Kitaru refuses the cursor of another listing's page.
        """
        if page.next_cursor or path not in CONFIRMED_PATHS:
            return True
        await self._require_no_cache(path)
        ids = [row.id for row in page.items]
        paging = Paging(min(CONFIRMED_ROWS, len(ids) + 1))
        again = await self.get(path, wire.Page[wire.Row], {"size": paging.size, **params}, paging)
        is_same = [row.id for row in again.items] == ids[: paging.size]
        return is_same and bool(again.next_cursor) == (len(ids) > paging.size)

    async def _require_no_cache(self, path: str) -> None:
        """Kitaru refuses a page of no rows. Only a cache that ignores the query sends one."""

        def refuse(_: wire.Reply) -> None:
            raise WrongReply("something on the way ignores the query string", CACHE_REMEDY)

        async with self._probing:
            if path in self._probed:
                return
            try:
                await self.get(path, wire.Reply, {"size": 0}, check=refuse)
            except ServerRefusal as refusal:
                if refusal.status != 422:
                    raise
            self._probed.add(path)

    async def _ask(self, path: str, params: Mapping[str, Any], errand: Errand) -> Any:
        started = await self._throttle.start()
        try:
            reply = await self._client.get(path, params, self._timeout, errand.claim)
        except PassingServerError as failure:
            self._throttle.heed(failure, started)
            raise
        except Oversized:
            if not errand.is_for_session:
                raise PassingServerError("its reply is too large", 200) from None
            raise
        except ServerRefusal as refusal:
            if refusal.status == 404 and "size" in params:  # Kitaru would send an empty page.
                raise ForeignReply("HTTP 404") from None
            raise
        self._quickest = min(self._quickest, time.monotonic() - started)
        if problem := mismatch(path, params, reply):
            raise WrongReply(f"its reply is to another request: {problem}", CACHE_REMEDY)
        return reply

    def _validate(self, reply: Any, shape: type[ReplyT], errand: Errand) -> ReplyT:
        try:
            return shape.model_validate(reply)
        except ValidationError as error:
            problem = first_problem(error)
            # The place of a node's field is its list, its index, its dialect and its name.
            is_odd = all(len(e["loc"]) > 3 and e["type"] != "missing" for e in error.errors())
        if not (self.version and isinstance(reply, dict) and reply.keys() & wire.KEYS_OF_KITARU):
            raise ForeignReply("JSON of another kind")
        if errand.is_for_session and is_odd:
            raise OddValue(problem)
        what = f"the reply of Kitaru {self.version} is not as expected ({problem})"
        raise WrongReply(what, error=ServerError.SERVER_UNSUPPORTED)

    def _give_up_if_due(
        self, path: str, failure: PassingServerError, began: float, attempts: int, errand: Errand
    ) -> None:
        message = f"gave up on {self.url} at GET {path}: {failure}"
        if isinstance(failure, ForeignReply) and not self.version:
            remedy = (
                "Give the Kitaru server's own URL, without `/api/v1` or a login page before it. "
                "If it is right, the server may be under maintenance."
            )
            raise CommandFailed(failure.error, message, remedy=remedy) from None
        is_long_pause = failure.retry_after > pacing.MAX_RETRY_AFTER_SECONDS
        if errand.is_for_session and failure.may_be_the_content and not is_long_pause:
            # One slow failure is no reason to throw away pages, or a turn that was long in coming.
            is_cheap_to_stop = attempts > 1 or not (errand.claim.size or errand.claim.has_turn)
            is_slow = time.monotonic() - began > SESSION_SECONDS
            if attempts >= SESSION_ATTEMPTS or (is_slow and is_cheap_to_stop):
                raise SessionNotSent(str(failure)) from None
        elif self._throttle.is_hopeless(failure, began, attempts, self._patience):
            if failure.retry_after:
                message += f" and asks for over {pacing.MAX_RETRY_AFTER_SECONDS} s of waiting"
            raise GaveUp(failure, message) from None


@asynccontextmanager
async def connect(
    access: Access, note: Callable[[str], None] = lambda _: None
) -> AsyncIterator[Connection]:
    """`note` gets a line for the log when a wait is long."""
    async with AsyncExitStack() as cleanup:
        connection = Connection(Client(access.server, cleanup), access, note)
        await connection.greet()
        try:
            yield connection
        except ExceptionGroup as failures:
            # Concurrent requests fail together. One cause is enough.
            raise _first(failures.subgroup(MemoryError) or failures) from None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
