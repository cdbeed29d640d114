"""Finding a cache that ignores the query string, where a listing's rows could not show it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from kitaru2tracegrad.source.client import PassingServerError, ServerRefusal, WrongReply

# A session names no cohort, and a page of evaluations that is empty or partial fits any filter.
PROBED_PATHS = ("/sessions", "/evaluations")
CACHE_REMEDY = "Turn off caching for `/api/` in the gateway, or go around it with `--server`."


class CacheProbe:
    """Kitaru refuses a page of no rows, so only such a cache can answer with one.

    A path is probed twice at most: before our first reply could be stored, and after.
    """

    def __init__(self, ask: Callable[[str, Mapping[str, int]], Awaitable[object]]) -> None:
        self._ask = ask
        self._served: set[str] = set()
        self._probed: set[tuple[str, bool]] = set()
        self._lock = asyncio.Lock()

    def note_served(self, path: str) -> None:
        if path in PROBED_PATHS:
            self._served.add(path)

    async def check(self, path: str) -> None:
        if path not in PROBED_PATHS:
            return
        async with self._lock:
            if (state := (path, path in self._served)) in self._probed:
                return
            try:
                await self._ask(path, {"size": 0})
            except (ServerRefusal, PassingServerError) as failure:
                # A stored page would have hidden any failure, except a rate limit in front of it.
                if failure.status == 429:
                    raise
                self._probed.add(state)
            else:
                raise WrongReply("something on the way ignores the query string", CACHE_REMEDY)
