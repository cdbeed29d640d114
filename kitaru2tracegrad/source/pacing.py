"""How hard the server is pressed: requests in flight, and when a failed one is tried again."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from kitaru2tracegrad.source.client import PassingServerError

PATIENCE_SECONDS = 20
MIN_ATTEMPTS = 4
MAX_RETRY_AFTER_SECONDS = 300
# A session that the server cannot serialise fails alike every time. Chance does not.
STEADY_CRASH_ATTEMPTS = 8

MIN_JOBS, MAX_JOBS = 6, 32
SERVER_SECONDS_PER_REQUEST = 0.006


def jobs_for(round_trip: float) -> int:
    """Enough requests to cover the time on the wire, and only a few queued at the server."""
    return min(MAX_JOBS, MIN_JOBS + int(round_trip / SERVER_SECONDS_PER_REQUEST))


class Throttle:
    """Halves the requests in flight on a setback, and regains them slowly."""

    def __init__(self, jobs: int) -> None:
        self._in_flight = 0
        self._paused_until = 0.0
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
            self._allowed = min(self.jobs, self._allowed + 1 / self._allowed)
        finally:
            self._in_flight -= 1
            self._freed.set()

    def slow_down(self, setback: PassingServerError) -> None:
        self._allowed = max(min(2, self.jobs), self._allowed / 2)
        if setback.retry_after <= MAX_RETRY_AFTER_SECONDS:
            self._paused_until = max(self._paused_until, time.monotonic() + setback.retry_after)

    async def wait_out_pause(self) -> None:
        """`Retry-After` speaks for the whole server, so every request waits."""
        while (remaining := self._paused_until - time.monotonic()) > 0:
            await asyncio.sleep(remaining)


class Patience:
    """When to give up on one request. Time that the server asks for is counted apart."""

    def __init__(self, *, watch_for_crash: bool) -> None:
        self._watch_for_crash = watch_for_crash
        self._statuses: list[int | None] = []
        self._asked_to_wait = 0.0

    def retrying(self) -> AsyncRetrying:
        return AsyncRetrying(
            retry=retry_if_exception_type(PassingServerError),
            wait=wait_random_exponential(multiplier=0.1, max=2),
            stop=self._is_over,
            reraise=True,
        )

    def note(self, setback: PassingServerError) -> None:
        self._statuses.append(setback.status)
        self._asked_to_wait += setback.retry_after

    @property
    def saw_steady_crash(self) -> bool:
        recent = self._statuses[-STEADY_CRASH_ATTEMPTS:]
        return self._watch_for_crash and recent == [500] * STEADY_CRASH_ATTEMPTS

    def _is_over(self, state: RetryCallState) -> bool:
        if self.saw_steady_crash or self._asked_to_wait > MAX_RETRY_AFTER_SECONDS:
            return True
        spent = (state.seconds_since_start or 0) + state.upcoming_sleep - self._asked_to_wait
        return state.attempt_number >= MIN_ATTEMPTS and spent > PATIENCE_SECONDS
