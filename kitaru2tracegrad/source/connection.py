"""A Kitaru server as checked replies and whole listings."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Set
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from pydantic import ValidationError

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.phrases import first_problem
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.source import pacing, retry, wire
from kitaru2tracegrad.source.access import Access, public_url
from kitaru2tracegrad.source.client import Client
from kitaru2tracegrad.source.failures import PassingFailure, ServerRefusal, WrongReply, not_kitarus
from kitaru2tracegrad.source.login import CLOUD_KEY_PREFIX
from kitaru2tracegrad.source.matching import why_not_asked_for

OLDEST_SERVER = (0, 22)
MAX_PAGE_SIZE = 1000
# The rows of these listings cannot show that a page is the right one: a session names no cohort,
# and a page of evaluations that is empty or partial fits any filter. So they are asked for twice.
CONFIRMED_PATHS, CONFIRMED_ROWS = ("/sessions", "/evaluations"), 100
CACHE_REMEDY = "Turn off caching for `/api/` in the gateway, or go around it with `--server`."

Params = Mapping[str, Any]
ReplyT = TypeVar("ReplyT", bound=wire.Reply)


class Paging:
    """A listing's page size, which shrinks while the server or a proxy chokes on large replies."""

    def __init__(self, size: int = MAX_PAGE_SIZE) -> None:
        self.size = self.full_size = size


class Connection:
    """Asks for objects and listings, and tries again until the reply answers the request.

    A session's nodes are read in a `slot` that the caller holds over all their pages. Only such a
    request can raise `PassingFailure`. Any other ends the command if it keeps failing.
    """

    def __init__(self, client: Client, access: Access) -> None:
        self.url = client.url
        self.version = self.auth_scheme = ""
        self.release: tuple[int, ...] = ()
        self.dashboard_url: str | None = None
        self.throttle = pacing.Throttle(access.jobs or pacing.MIN_JOBS)
        self.retries = retry.Retries(self.url, self.throttle)
        self._client = client
        self._access = access
        self._quickest = float("inf")
        self._probed: set[str] = set()
        self._probing = asyncio.Lock()

    async def greet(self) -> None:
        """Learn which Kitaru this is. A newer one than we know works while its replies validate."""
        info = await self.get("/info", wire.Info)
        self.version, self.auth_scheme = info.version, info.auth_scheme
        self.release = tuple(map(int, re.findall(r"\d{1,9}", info.version)[:2]))
        if dashboard := info.dashboard_url or (info.ui_version and (info.server_url or self.url)):
            with suppress(CommandFailed):
                self.dashboard_url = public_url(dashboard)
        if (0, 1) <= self.release < OLDEST_SERVER:
            message = f"{self.url} runs Kitaru {self.version}"
            raise CommandFailed(ServerError.SERVER_UNSUPPORTED, message)

    def settle_jobs(self) -> int:
        """Choose the requests in flight, from the quickest round trip so far."""
        self.throttle.set_jobs(self._access.jobs or pacing.jobs_for(self._quickest))
        return self.throttle.jobs

    async def get(
        self,
        path: str,
        shape: type[ReplyT],
        params: Params | None = None,
        paging: Paging | None = None,
        slot: pacing.Slot | None = None,
        check: Callable[[ReplyT], None] = lambda _: None,
    ) -> ReplyT:
        """Return the first reply that answers the request, and that `check` does not refuse."""

        async def attempt(slot: pacing.Slot) -> ReplyT:
            sized = {**(params or {}), **({"size": paging.size} if paging else {})}
            size_before, started = slot.size, await self.throttle.start()
            try:
                body = await self._client.get(path, urlencode(sized), timeout, slot)
                self._quickest = min(self._quickest, time.monotonic() - started)
                check(reply := self._validate(path, sized, body, shape))
            except PassingFailure as failure:
                slot.size = size_before
                self.throttle.slow_down(failure.status, failure.retry_after, started)
                if paging and retry.may_be_the_content(failure):
                    paging.size = max(1, paging.size // 10)
                raise
            self.throttle.speed_up()
            return reply

        patience = retry.FOR_REQUEST if self.version else retry.FOR_FIRST_REQUEST
        timeout = self._access.request_timeout or patience.timeout
        # The slot is kept during the pauses, which is what relieves a struggling server.
        async with nullcontext(slot) if slot else self.throttle.slot() as taken:
            reply = await self.retries.run(partial(attempt, taken), path, patience, slot)
        if not slot:
            self.retries.made_progress()
        return reply

    async def pages(
        self,
        path: str,
        shape: type[wire.Page[wire.RowT]],
        params: Params | None = None,
        paging: Paging | None = None,
        slot: pacing.Slot | None = None,
    ) -> AsyncIterator[list[wire.RowT]]:
        """Yield every page of a listing. No row comes twice, so a repeating cursor cannot loop."""
        paging, params = paging or Paging(), dict(params or {})
        seen: set[str] = set()

        def require_new_rows(page: wire.Page[wire.RowT]) -> None:
            new = {row.id for row in page.items} - seen
            if len(new) < len(page.items) or (page.next_cursor and not new):
                what = "its pages repeat rows or make no progress"
                raise WrongReply(what, error=ServerError.INCOMPLETE_COHORT)

        read = partial(self.get, path, shape, params, paging, slot, require_new_rows)
        while True:
            page = await (self._confirm(read, path, params) if path in CONFIRMED_PATHS else read())
            seen.update(row.id for row in page.items)
            yield page.items
            if not page.next_cursor:
                return
            params["cursor"] = page.next_cursor
            paging.size = min(paging.full_size, 2 * paging.size)

    async def rows(
        self, path: str, shape: type[wire.Page[wire.RowT]], params: Params | None = None
    ) -> list[wire.RowT]:
        return [row async for page in self.pages(path, shape, params) for row in page]

    async def _confirm(
        self, read: Callable[[], Awaitable[wire.Page[wire.RowT]]], path: str, params: Params
    ) -> wire.Page[wire.RowT]:
        """Read a page. The last one counts only if a second reply starts and ends as it does.

        The others need no such check, since Kitaru refuses the cursor of another listing's page.
        """
        earlier: Set[str] = set()

        async def attempt() -> wire.Page[wire.RowT]:
            nonlocal earlier
            page = await read()
            ids = [row.id for row in page.items]
            # While a judge is at work no two replies are the same, but each contains the last.
            if page.next_cursor or (earlier and earlier < set(ids)):
                return page
            await self._require_no_cache(path)
            earlier, start = set(ids), Paging(min(CONFIRMED_ROWS, len(ids) + 1))
            again = await self.get(path, wire.Page[wire.Row], params, start)
            ends_alike = bool(again.next_cursor) == (len(ids) > start.size)
            if not ends_alike or [row.id for row in again.items] != ids[: start.size]:
                raise WrongReply("its rows differ each time", error=ServerError.INCOMPLETE_COHORT)
            return page

        return await self.retries.run(attempt, path, retry.FOR_LAST_PAGE)

    async def _require_no_cache(self, path: str) -> None:
        """Ask for a page of no rows. Kitaru refuses, but a cache that ignores the query answers."""

        def refuse(_: wire.Reply) -> None:
            raise WrongReply("something on the way ignores the query string", remedy=CACHE_REMEDY)

        async with self._probing:
            try:
                if path not in self._probed:
                    await self.get(path, wire.Reply, {"size": 0}, check=refuse)
            except ServerRefusal as refusal:
                if refusal.status != 422:
                    raise
                self._probed.add(path)

    def _validate(self, path: str, params: Params, body: Any, shape: type[ReplyT]) -> ReplyT:
        """Turn JSON into a reply of this shape, or say whose fault it is that it does not fit."""
        if isinstance(body, dict) and (problem := why_not_asked_for(path, params, body)):
            raise WrongReply(f"its reply is to another request: {problem}", remedy=CACHE_REMEDY)
        try:
            return shape.model_validate(body)
        except ValidationError as error:
            why = first_problem(error)
            # The place of a node's field is its list, its index, its dialect and its name.
            is_odd = all(len(e["loc"]) > 3 and e["type"] != "missing" for e in error.errors())
        if not (self.version and isinstance(body, dict) and body.keys() & wire.KEYS_OF_KITARU):
            raise not_kitarus("JSON of another kind")
        what = f"the reply of Kitaru {self.version} is not as expected ({why})"
        if is_odd:
            drop = Drop(SourceReason.UNREADABLE, {"problem": f"a node has an odd value ({why})"})
            raise PassingFailure(what, error=ServerError.SERVER_UNSUPPORTED, drop=drop)
        raise WrongReply(what, error=ServerError.SERVER_UNSUPPORTED)


@asynccontextmanager
async def connect(
    access: Access, note: Callable[[str], None] = lambda _: None
) -> AsyncIterator[Connection]:
    """Reach the server. `note` gets a line for the log when a wait is long."""
    async with AsyncExitStack() as cleanup:
        client = Client(access.server, cleanup)
        connection = Connection(client, access)
        cleanup.callback(asyncio.create_task(connection.retries.tell_of_waits(note)).cancel)
        try:
            await connection.greet()
            yield connection
        except Exception as error:
            # Requests that run side by side fail together. One cause is enough.
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, CommandFailed) and isinstance(error.error, ServerError):
                if variable := client.proxy_variable():
                    error.evidence += (f"Requests go through the proxy in {variable}.",)
                is_cloud = connection.auth_scheme == "control_plane"
                if is_cloud and error.error is ServerError.NOT_AUTHENTICATED:
                    error.evidence += (f"Kitaru's cloud takes only a {CLOUD_KEY_PREFIX} key.",)
            raise error from error.__context__  # It may show that memory ran out.
