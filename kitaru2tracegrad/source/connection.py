"""A Kitaru server as checked replies and whole listings, with every request retried."""

import asyncio
import itertools
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson
from pydantic import ValidationError

from kitaru2tracegrad.errors import CommandFailed, ServerError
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
from kitaru2tracegrad.source.probe import CACHE_REMEDY, CacheProbe
from kitaru2tracegrad.source.waits import Waits
from kitaru2tracegrad.wording import first_problem

OLDEST_SERVER = (0, 22)
REQUEST_TIMEOUT, PATIENCE = 30.0, Patience(seconds=30, attempts=3)
# Short, so that a server which is down or silent from the start is given up on in time.
FIRST_REQUEST_TIMEOUT, FIRST_PATIENCE = 8.0, Patience(seconds=20, attempts=3)
# Enough for a page to shrink to one node. After that a session makes way for the others.
SESSION_ATTEMPTS, SESSION_SECONDS = 4, 5
MAX_PAGE_SIZE = 1000
MAX_FILTER_VALUES = 100

ReplyT = TypeVar("ReplyT", bound=wire.Reply)


class SessionNotSent(Exception):
    """The server failed on one session's nodes just now."""


class OddValue(Exception):
    """A session's nodes have every field, but one holds what it should not."""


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

    Without `patience` it is for a session, which can wait and be dropped. Then what is wrong with
    the session is raised as `SessionNotSent`, `Oversized` or `OddValue`.
    """

    claim: Claim
    patience: Patience | None
    last_failure: str = ""


def where(**conditions: str | list[str]) -> dict[str, str]:
    """A listing's `filter`: each field equals its value, or is one of a list."""
    tests = [
        {"field": field, "op": "in" if isinstance(value, list) else "eq", "value": value}
        for field, value in conditions.items()
    ]
    return {"filter": orjson.dumps({"and": tests} if len(tests) > 1 else tests[0]).decode()}


class Connection:
    def __init__(self, client: Client, access: Access, note: Callable[[str], None]) -> None:
        self.url = client.url
        self.version = ""
        self.dashboard_url: str | None = None
        self.waits = Waits(note)
        self._client = client
        self._access = access
        self._timeout = access.request_timeout or FIRST_REQUEST_TIMEOUT
        self._throttle = pacing.Throttle(access.jobs or pacing.MIN_JOBS)
        self._budget = Budget()
        self._quickest = float("inf")
        self._probe = CacheProbe(self._ask_aside)

    async def greet(self) -> None:
        async with self.errand(FIRST_PATIENCE) as errand:
            info = await self.get("/info", wire.Info, errand=errand)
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

    @asynccontextmanager
    async def errand(self, patience: Patience | None) -> AsyncIterator[Errand]:
        def describe() -> str:
            if claim.must_wait:
                return "large sessions, which are read one at a time"
            return f"{self.url}: {errand.last_failure or 'its reply is slow'}"

        # The slot is held while backing off, which is what relieves a struggling server.
        async with self._throttle.slot():
            with self._budget.claim() as claim, self.waits.watch(describe):
                errand = Errand(claim, patience)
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
        async with nullcontext(errand) if errand else self.errand(PATIENCE) as errand:
            began, held, attempts = time.monotonic(), errand.claim.size, itertools.count(1)
            while True:
                sized = {**(params or {}), **({"size": paging.size} if paging else {})}
                try:
                    await self._probe.check(path)
                    reply = self._validate(
                        await self._ask(path, sized, errand, self._timeout), shape, errand
                    )
                    check(reply)
                except PassingServerError as failure:
                    errand.claim.resize(held)
                    errand.last_failure = str(failure)
                    if paging and not (failure.is_rate_limit or isinstance(failure, WrongReply)):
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
            seen.update(new)

        while True:
            page = await self.get(path, shape, params, paging, errand, require_new_rows)
            yield page.items
            if not page.next_cursor:
                return
            params["cursor"] = page.next_cursor
            paging.grow()

    async def rows(
        self, path: str, shape: type[wire.Page[wire.RowT]], params: Mapping[str, Any] | None = None
    ) -> list[wire.RowT]:
        return [row async for page in self.pages(path, shape, params) for row in page]

    async def _ask(
        self, path: str, params: Mapping[str, Any], errand: Errand, timeout: float
    ) -> Any:
        started = await self._throttle.start()
        try:
            reply = await self._client.get(path, params, timeout, errand.claim)
        except PassingServerError as failure:
            self._throttle.heed(failure, started)
            raise
        except Oversized:
            if errand.patience:
                raise PassingServerError("its reply is too large", 200) from None
            raise
        except ServerRefusal as refusal:
            if refusal.status == 404 and "size" in params:  # Kitaru would send an empty page.
                raise ForeignReply("HTTP 404") from None
            raise
        self._quickest = min(self._quickest, time.monotonic() - started)
        if problem := mismatch(path, params, reply):
            raise WrongReply(f"its reply is to another request: {problem}", CACHE_REMEDY)
        self._probe.note_served(path)
        return reply

    async def _ask_aside(self, path: str, params: Mapping[str, Any]) -> object:
        """Outside the bound on memory, since the holder of its turn may be waiting for this."""
        return await self._ask(
            path, params, Errand(Claim(Budget()), PATIENCE), FIRST_REQUEST_TIMEOUT
        )

    def _validate(self, reply: Any, shape: type[ReplyT], errand: Errand) -> ReplyT:
        try:
            return shape.model_validate(reply)
        except ValidationError as error:
            problem = first_problem(error)
            lacks_fields = any(each["type"] == "missing" for each in error.errors())
        if not (self.version and isinstance(reply, dict) and reply.keys() & wire.KEYS_OF_KITARU):
            raise ForeignReply("JSON of another kind")
        if not (errand.patience or lacks_fields):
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
        if self._throttle.is_hopeless(failure, began, attempts, errand.patience or PATIENCE):
            if failure.retry_after:
                message += f" and asks for over {pacing.MAX_RETRY_AFTER_SECONDS} s of waiting"
            raise CommandFailed(failure.error, message, remedy=failure.remedy) from None
        if not (errand.patience or failure.is_rate_limit or isinstance(failure, WrongReply)):
            # One slow failure is no reason to throw away pages, or a turn that was long in coming.
            is_cheap_to_stop = attempts > 1 or not (errand.claim.size or errand.claim.has_turn)
            is_slow = time.monotonic() - began > SESSION_SECONDS
            if attempts >= SESSION_ATTEMPTS or (is_slow and is_cheap_to_stop):
                raise SessionNotSent(str(failure)) from None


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
