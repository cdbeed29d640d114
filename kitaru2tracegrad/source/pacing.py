"""How hard the server is pressed: requests in flight, their spacing, and when to give up."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from kitaru2tracegrad.source.client import PassingServerError

MAX_RETRY_AFTER_SECONDS = 300
# Longer than the minute that most limits count in.
RATE_LIMIT_SECONDS = 90
MIN_GAP_SECONDS = 0.05
# The widest gap, by status. A 503 is nginx's rate limit, but may as well be one session's fault.
MAX_GAP_SECONDS = {429: 15, 503: 2}

MIN_JOBS, MAX_JOBS = 6, 32
SERVER_SECONDS_PER_REQUEST = 0.006


class Patience(NamedTuple):
    """A request is tried `attempts` times, and until no request has succeeded for `seconds`."""

    seconds: float
    attempts: int


def jobs_for(round_trip: float) -> int:
    """Enough requests to cover the time on the wire, and only a few queued at the server."""
    return min(MAX_JOBS, MIN_JOBS + int(round_trip / SERVER_SECONDS_PER_REQUEST))


def backoff(attempts: int) -> float:
    return random.uniform(0, min(2, 0.05 * 2 ** min(attempts, 10)))


class Throttle:
    """Halves the requests in flight on a failure, spaces them under a rate limit, and recovers."""

    def __init__(self, jobs: int) -> None:
        self._in_flight = 0
        self._gap = 0.0
        self._paused_until = self._last_start = self._last_success = self._last_widened = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self.set_jobs(jobs)

    def set_jobs(self, jobs: int) -> None:
        self.jobs = jobs
        self._allowed = float(jobs)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        # First come, first served: else the workers would keep the listing waiting to the end.
        async with self._queue:
            while self._in_flight >= int(self._allowed):
                self._freed.clear()
                await self._freed.wait()
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._freed.set()

    async def start(self) -> float:
        """Wait until a request may start. `Retry-After` and a rate limit hold for them all."""
        while (now := time.monotonic()) < (
            due := max(self._paused_until, self._last_start + self._gap)
        ):
            await asyncio.sleep(due - now)
        self._last_start = now
        return now

    def succeeded(self) -> None:
        self._last_success = time.monotonic()
        self._allowed = min(self.jobs, self._allowed + 1 / self._allowed)
        self._gap = 0.75 * self._gap if self._gap > 0.001 else 0

    def halve(self) -> None:
        self._allowed = max(min(2, self.jobs), self._allowed / 2)

    def heed(self, failure: PassingServerError, started: float) -> None:
        """Slow down as the server asks. Requests that were in flight together count once."""
        now, widest = time.monotonic(), MAX_GAP_SECONDS.get(failure.status or 0, 0)
        if 0 < failure.retry_after <= MAX_RETRY_AFTER_SECONDS:
            self._paused_until = max(self._paused_until, now + failure.retry_after)
        elif self._gap < widest and started >= self._last_widened:
            self._gap = min(widest, max(MIN_GAP_SECONDS, 2 * self._gap))
            self._last_widened = now

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def seconds_stalled(self, since: float) -> float:
        """The time since then, less a pause that the server asked for, up to a point."""
        resumed = min(self._paused_until, since + MAX_RETRY_AFTER_SECONDS)
        return time.monotonic() - max(since, resumed)

    def is_hopeless(
        self, failure: PassingServerError, began: float, attempts: int, patience: Patience
    ) -> bool:
        now, progressed = time.monotonic(), max(began, self._last_success)
        if failure.retry_after:
            return now + failure.retry_after - progressed > MAX_RETRY_AFTER_SECONDS
        stalled = self.seconds_stalled(progressed)
        if failure.is_rate_limit:
            return stalled > RATE_LIMIT_SECONDS
        return attempts >= patience.attempts and stalled > patience.seconds
