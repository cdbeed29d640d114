"""A Kitaru server as validated replies and whole listings, with every request retried."""

import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson
from pydantic import ValidationError

from kitaru2tracegrad import limits
from kitaru2tracegrad.errors import (
    CommandFailed,
    ServerError,
)
from kitaru2tracegrad.source import pacing, wire
from kitaru2tracegrad.source.access import Access, public_url
from kitaru2tracegrad.source.client import Client, Oversized, PassingServerError
from kitaru2tracegrad.wording import first_problem

OLDEST_SERVER = (0, 22)
REQUEST_TIMEOUT = 30.0
# Short, so that a server which accepts connections and never answers is given up on in time.
FIRST_REQUEST_TIMEOUT = 5.0
MAX_PAGE_SIZE = 1000
MAX_FILTER_VALUES = 100

ReplyT = TypeVar("ReplyT", bound=wire.Reply)


class SteadyCrash(Exception):
    """The server answers one request with HTTP 500 every time."""


@dataclass
class Paging:
    """A listing's page size, which shrinks while the server or a proxy chokes on large replies."""

    size: int = MAX_PAGE_SIZE
    # Set for one session's nodes: the bytes that all its pages together may still take.
    session_bytes_left: int | None = None


def where(**conditions: str | list[str]) -> dict[str, str]:
    """A listing's `filter`: each field equals its value, or is one of a list."""
    tests = [
        {"field": field, "op": "in" if isinstance(value, list) else "eq", "value": value}
        for field, value in conditions.items()
    ]
    return {"filter": orjson.dumps({"and": tests} if len(tests) > 1 else tests[0]).decode()}


class Connection:
    def __init__(self, client: Client, access: Access) -> None:
        self.url = client.url
        self.version = ""
        self.dashboard_url: str | None = None
        self._client = client
        self._access = access
        self._timeout = access.request_timeout or FIRST_REQUEST_TIMEOUT
        self._throttle = pacing.Throttle(access.jobs or pacing.MIN_JOBS)
        self._quickest = float("inf")

    async def greet(self) -> None:
        info = await self.get("/info", wire.Info)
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

    async def get(
        self,
        path: str,
        shape: type[ReplyT],
        params: Mapping[str, Any] | None = None,
        paging: Paging | None = None,
    ) -> ReplyT:
        is_session = paging is not None and paging.session_bytes_left is not None
        patience = pacing.Patience(watch_for_crash=is_session)
        try:
            # The slot is held while backing off, which is what relieves a struggling server.
            async with self._throttle.slot():
                retrying = patience.retrying()
                reply: Any = await retrying(self._attempt, path, params or {}, paging, patience)
            return shape.model_validate(reply)
        except PassingServerError as setback:
            if patience.saw_steady_crash:
                raise SteadyCrash from None
            raise self._gave_up(path, setback) from None
        except ValidationError as error:
            sender = f"Kitaru {self.version} at {self.url}" if self.version else self.url
            message = f"the reply of {sender} to GET {path} is not as expected"
            if not self.version:
                raise CommandFailed(
                    ServerError.SERVER_ERROR, f"{self.url} is not a Kitaru server"
                ) from None
            raise CommandFailed(
                ServerError.SERVER_UNSUPPORTED, message, first_problem(error)
            ) from None

    async def pages(
        self,
        path: str,
        shape: type[wire.Page[wire.RowT]],
        params: Mapping[str, Any] | None = None,
        paging: Paging | None = None,
    ) -> AsyncIterator[list[wire.RowT]]:
        """Every page of a listing. No row comes twice, so a repeating cursor cannot loop."""
        paging, params = paging or Paging(), dict(params or {})
        full_size = paging.size
        seen: set[str] = set()
        while True:
            page = await self.get(path, shape, params, paging)
            expected = len(seen) + len(page.items)
            seen.update(row.id for row in page.items)
            if len(seen) < expected or (page.next_cursor and not page.items):
                message = f"the pages of GET {path} repeat rows or make no progress"
                raise CommandFailed(ServerError.INCOMPLETE_COHORT, message)
            yield page.items
            if not page.next_cursor:
                return
            params["cursor"] = page.next_cursor
            paging.size = min(full_size, 2 * paging.size)

    async def rows(
        self, path: str, shape: type[wire.Page[wire.RowT]], params: Mapping[str, Any] | None = None
    ) -> list[wire.RowT]:
        return [row async for page in self.pages(path, shape, params) for row in page]

    async def _attempt(
        self, path: str, params: Mapping[str, Any], paging: Paging | None, patience: pacing.Patience
    ) -> Any:
        await self._throttle.wait_out_pause()
        bytes_left = paging.session_bytes_left if paging else None
        max_bytes = limits.SESSION_BYTES if bytes_left is None else bytes_left
        sized = {**params, "size": paging.size} if paging else params
        started = time.monotonic()
        try:
            reply, size = await self._client.get(path, sized, self._timeout, max_bytes)
        except (PassingServerError, Oversized) as error:
            if isinstance(error, Oversized) and bytes_left is not None:
                raise
            setback = (
                error
                if isinstance(error, PassingServerError)
                else PassingServerError("its reply is too large", 200)
            )
            patience.note(setback)
            self._throttle.slow_down(setback)
            if paging and setback.status != 429:
                paging.size = max(1, paging.size // 10)
            raise setback from None
        self._quickest = min(self._quickest, time.monotonic() - started)
        if paging and bytes_left is not None:
            paging.session_bytes_left = bytes_left - size
        return reply

    def _gave_up(self, path: str, setback: PassingServerError) -> CommandFailed:
        error = (
            ServerError.SERVER_UNREACHABLE if setback.status is None else ServerError.SERVER_ERROR
        )
        message = f"gave up on {self.url} at GET {path}: {setback}"
        if setback.retry_after:
            message += f" and asks for over {pacing.MAX_RETRY_AFTER_SECONDS} s of waiting"
        return CommandFailed(error, message)


@asynccontextmanager
async def connect(
    access: Access, note: Callable[[str], None] = lambda _: None
) -> AsyncIterator[Connection]:
    async with aclosing(Client(access.server, access.jobs or pacing.MAX_JOBS)) as client:
        connection = Connection(client, access)
        await connection.greet()
        try:
            yield connection
        except (
            ExceptionGroup
        ) as failures:  # Concurrent requests fail together; one cause is enough.
            raise _first(failures) from None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
