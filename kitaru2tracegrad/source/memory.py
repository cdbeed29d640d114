"""A bound on the bytes of all the replies that are held at once, whatever `--jobs` is."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from kitaru2tracegrad import limits


class Budget:
    """Claims share `limits.SHARED_BYTES`, and only the one that has the turn may go past them.

    That one never waits for memory, so it ends, and the next takes the turn.
    """

    def __init__(self) -> None:
        self.shared_bytes = 0
        self.turn = asyncio.Lock()

    @contextmanager
    def claim(self) -> Iterator["Claim"]:
        claim = Claim(self)
        try:
            yield claim
        finally:
            claim.resize(0)
            if claim.has_turn:
                self.turn.release()


class Claim:
    """The bytes of one session's pages, or of one other reply."""

    def __init__(self, budget: Budget) -> None:
        self.size = 0
        self.has_turn = False
        self._budget = budget

    def resize(self, size: int) -> None:
        if not self.has_turn:
            self._budget.shared_bytes += size - self.size
        self.size = size

    @property
    def must_wait(self) -> bool:
        return not self.has_turn and self._budget.shared_bytes > limits.SHARED_BYTES

    async def take_turn(self) -> None:
        await self._budget.turn.acquire()
        self._budget.shared_bytes -= self.size
        self.has_turn = True
