"""The one policy for trying again.

Whatever fails with `PassingFailure` is tried again after a pause that doubles, until its `Patience`
runs out. Patience counts from the last success of any request, so a server that still answers some
is never given up on. The same loop serves a request, a listing whose last page must be confirmed,
and the rounds of `set_aside.py`, which has its own limits on time.

One session must not hold up the rest, and may be at fault itself. So a request for its nodes gets
only a few tries here. Its failure then goes to the caller, who sets the session aside for the end.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from kitaru2tracegrad.source.failures import PassingFailure, ServerRefusal, WrongReply
from kitaru2tracegrad.source.pacing import Slot, Throttle

T = TypeVar("T")


class Patience(NamedTuple):
    """Try at least `tries` times, and until no request has succeeded for `seconds`.

    `timeout` is how long one try waits for the server, unless `--request-timeout` says otherwise.
    """

    tries: int
    seconds: float
    longest_pause: float = 2
    timeout: float = 30


# Short, so that a server which is down or silent from the start is given up on in time.
FOR_FIRST_REQUEST = Patience(3, 20, timeout=8)
FOR_REQUEST = Patience(3, 30)
# Longer than the minute that most rate limits count in.
FOR_RATE_LIMIT = Patience(1, 90)
FOR_LAST_PAGE = Patience(5, 0)

# Each failure divides the page size by ten, so the fourth try asks for one node at a time.
SESSION_TRIES, SESSION_SECONDS = 4, 5
MAX_RETRY_AFTER_SECONDS = 300
SECONDS_BETWEEN_NOTES = 30


def may_be_the_content(failure: PassingFailure) -> bool:
    """Whether a smaller page, or another session, might fare better."""
    is_told_to_wait = failure.status == 429 or failure.retry_after > MAX_RETRY_AFTER_SECONDS
    return not (is_told_to_wait or isinstance(failure, WrongReply))


class Retries:
    """Tries things again, and keeps the times that say for how long."""

    def __init__(self, url: str, throttle: Throttle) -> None:
        self._url = url
        self._throttle = throttle
        self._last_success = 0.0
        self.made_progress()

    def made_progress(self) -> None:
        """Note that something came that the command needs: a page of a listing, or a session."""
        self._last_progress = time.monotonic()
        self._last_failure = "its reply is slow"

    async def run(
        self,
        attempt: Callable[[], Awaitable[T]],
        path: str,
        patience: Patience,
        slot: Slot | None = None,
    ) -> T:
        """Return the first result of `attempt`, or give up with `ServerRefusal`.

        `slot` is given when a session's nodes are read. What may be its own fault is passed on.
        """
        began, tries = time.monotonic(), 0
        while True:
            try:
                result = await attempt()
            except PassingFailure as failure:
                tries += 1
                self._last_failure = failure.what
                if tries == 1:
                    self._throttle.halve()
                if slot and may_be_the_content(failure):
                    if failure.drop or _must_step_aside(slot, tries, began):
                        raise
                elif self._is_hopeless(failure, patience, tries, max(began, self._last_success)):
                    what = f"gave up on {self._url} at GET {path}: {failure.what}"
                    if failure.retry_after:
                        what += f", which would make over {MAX_RETRY_AFTER_SECONDS} s in all"
                    raise ServerRefusal(what, failure) from None
            else:
                self._last_success = time.monotonic()
                return result
            share = min(1, 2 ** min(tries, 10) / 40)
            await asyncio.sleep(patience.longest_pause * share * random.uniform(0.5, 1))

    def seconds_stalled(self, since: float) -> float:
        """The time since then, less a pause that the server asked for, up to a point."""
        resumed = min(self._throttle.paused_until, since + MAX_RETRY_AFTER_SECONDS)
        return time.monotonic() - max(since, resumed)

    async def tell_of_waits(self, note: Callable[[str], None]) -> None:
        """Write a line now and then while there is no progress, so that no job hangs in silence."""
        while True:
            seconds = time.monotonic() - self._last_progress
            if waited := int(seconds // SECONDS_BETWEEN_NOTES * SECONDS_BETWEEN_NOTES):
                note(f"Still waiting after {waited} s for {self._url}: {self._last_failure}")
            await asyncio.sleep(SECONDS_BETWEEN_NOTES - seconds % SECONDS_BETWEEN_NOTES)

    def _is_hopeless(
        self, failure: PassingFailure, patience: Patience, tries: int, since: float
    ) -> bool:
        if patience is FOR_FIRST_REQUEST and isinstance(failure, WrongReply):
            return True  # The URL is likely wrong.
        if failure.retry_after:
            return time.monotonic() + failure.retry_after - since > MAX_RETRY_AFTER_SECONDS
        if failure.status == 429:
            patience = FOR_RATE_LIMIT
        return tries >= patience.tries and self.seconds_stalled(since) > patience.seconds


def _must_step_aside(slot: Slot, tries: int, began: float) -> bool:
    """Whether a session has had its share of tries or of time.

    Stepping aside loses the pages read so far, and the slot's turn to use much memory. A session
    that has either gets a second try, however slow the first one was.
    """
    is_cheap_to_stop = tries > 1 or not (slot.size or slot.has_turn)
    is_slow = time.monotonic() - began > SESSION_SECONDS
    return tries >= SESSION_TRIES or (is_slow and is_cheap_to_stop)
