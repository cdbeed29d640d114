"""Long waits, told to the log, so that a job that holds a lock is never silent."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LONG_SECONDS = 30


class Waits:
    """Many requests wait for one cause, so they share a line in each `LONG_SECONDS`."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._since = self._last_told = float("-inf")

    @contextmanager
    def watch(self, describe: Callable[[], str]) -> Iterator[None]:
        timer: asyncio.TimerHandle

        def tell() -> None:
            nonlocal timer
            timer = loop.call_later(LONG_SECONDS, tell)
            if (now := loop.time()) - self._last_told < LONG_SECONDS - 1:
                return
            # A wait that takes over from the last one told of, as a retry does, goes on counting.
            if began > self._last_told + LONG_SECONDS:
                self._since = began
            self._last_told = now
            seconds = int(now - self._since + 1) // LONG_SECONDS * LONG_SECONDS
            self._note(f"Still waiting after {seconds} s for {describe()}")

        loop = asyncio.get_running_loop()
        began, timer = loop.time(), loop.call_later(LONG_SECONDS, tell)
        try:
            yield
        finally:
            timer.cancel()
