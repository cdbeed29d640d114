"""How hard the server and our memory are pressed: requests in flight, their rate, their bytes."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from kitaru2tracegrad import limits

MIN_JOBS, MAX_JOBS = 6, 32
SERVER_SECONDS_PER_REQUEST = 0.006
MIN_GAP_SECONDS = 0.05
# The widest gap, by status. A 503 is nginx's rate limit, but may as well be one session's fault.
MAX_GAP_SECONDS = {429: 15, 503: 2}


def jobs_for(round_trip: float) -> int:
    """Enough requests in flight to cover the time on the wire, with few queued at the server."""
    return min(MAX_JOBS, MIN_JOBS + int(round_trip / SERVER_SECONDS_PER_REQUEST))


@dataclass(eq=False)
class Slot:
    """The right to have one request in flight. `size` counts the bytes of replies that it keeps.

    All slots share `limits.SHARED_BYTES`. Only the one that has the turn may go past them, and as
    it never waits for memory, it ends and passes the turn on.
    """

    throttle: "Throttle"
    size: int = 0
    has_turn: bool = False

    @property
    def must_wait(self) -> bool:
        shared = sum(slot.size for slot in self.throttle.slots if not slot.has_turn)
        return shared > limits.SHARED_BYTES and not self.has_turn

    async def take_turn(self) -> None:
        await self.throttle.turn.acquire()
        self.has_turn = True


class Throttle:
    """Hands out slots: fewer after a failure, spaced out under a rate limit, and more again."""

    def __init__(self, jobs: int) -> None:
        self.slots: set[Slot] = set()
        self.turn = asyncio.Lock()
        self.paused_until = self._gap = self._last_start = self._last_widened = 0.0
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()
        self.set_jobs(jobs)

    def set_jobs(self, jobs: int) -> None:
        self.jobs = jobs
        self._allowed = float(jobs)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[Slot]:
        """Wait for a slot. First come, first served, or busy workers would starve a listing."""
        async with self._queue:
            while len(self.slots) >= int(self._allowed):
                self._freed.clear()
                await self._freed.wait()
            self.slots.add(slot := Slot(self))
        try:
            yield slot
        finally:
            self.slots.remove(slot)
            self._freed.set()
            if slot.has_turn:
                self.turn.release()

    async def start(self) -> float:
        """Wait until a request may start, and return that time. A pause or a gap is for all."""
        while (wait := max(self.paused_until, self._last_start + self._gap) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._last_start = time.monotonic()
        return self._last_start

    def speed_up(self) -> None:
        self._allowed = min(self.jobs, self._allowed + 1 / self._allowed)
        self._gap = 0.75 * self._gap if self._gap > 0.001 else 0

    def halve(self) -> None:
        self._allowed = max(min(2, self.jobs), self._allowed / 2)

    def slow_down(self, status: int, pause: float, started: float) -> None:
        """Pause as the server asks, or widen the gap: once for requests that flew together."""
        now, widest = time.monotonic(), MAX_GAP_SECONDS.get(status, 0)
        if pause:
            self.paused_until = max(self.paused_until, now + pause)
        elif self._gap < widest and started >= self._last_widened:
            self._gap = min(widest, max(MIN_GAP_SECONDS, 2 * self._gap))
            self._last_widened = now
