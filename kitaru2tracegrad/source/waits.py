"""Long waits, told to the log, so that a job that holds a lock is never silent."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LONG_SECONDS = 30


class Waits:
    """Many requests wait for one cause, so they share a line in each `LONG_SECONDS`."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._quiet_until = 0.0

    @contextmanager
    def watch(self, describe: Callable[[], str]) -> Iterator[None]:
        timer: asyncio.TimerHandle

        def tell(seconds: int) -> None:
            nonlocal timer
            timer = loop.call_later(LONG_SECONDS, tell, seconds + LONG_SECONDS)
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + LONG_SECONDS - 1
                self._note(f"Still waiting after {seconds} s for {describe()}")

        loop = asyncio.get_running_loop()
        timer = loop.call_later(LONG_SECONDS, tell, LONG_SECONDS)
        try:
            yield
        finally:
            timer.cancel()
