"""Progress of a fetch: a bar on a terminal, and a few plain lines in a log."""

import sys
import time
from typing import TYPE_CHECKING, NoReturn

from kitaru2tracegrad.cli import terminal
from kitaru2tracegrad.phrases import count_of

if TYPE_CHECKING:
    from tqdm import tqdm

LOG_LINES = 4
MIN_SECONDS_BETWEEN_LINES = 5
BAR = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} [{rate_noinv_fmt}, {remaining} left]"


class TerminalProgress:
    """Counts the sessions whose nodes are fetched. The rest are skipped, and leave the total."""

    def __init__(self, *, quiet: bool, is_sample: bool = False) -> None:
        self.fetched = 0
        self._verb = "Sampling from" if is_sample else "Exporting"
        self._quiet = quiet
        self._total = 0
        self._bar: tqdm[NoReturn] | None = None
        self._last_line = (0, time.monotonic())

    def start(self, what: str, sessions: int) -> None:
        self._total = sessions
        if self._quiet:
            return
        terminal.say(f"{self._verb} {count_of(sessions, 'session')} of {what}")
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(
                total=sessions, unit=" sessions", bar_format=BAR, leave=False, smoothing=0.05
            )

    def skip(self, sessions: int) -> None:
        self._total -= sessions
        if self._bar is not None:
            self._bar.total = self._total

    def advance(self) -> None:
        self.fetched += 1
        if self.fetched > self._total:  # A sample goes on until its batch is full.
            self.skip(-1)
        count, moment = self._last_line
        has_moved = self.fetched - count >= self._total / (LOG_LINES + 1)
        is_due = has_moved and time.monotonic() - moment >= MIN_SECONDS_BETWEEN_LINES
        if self._bar is not None:
            self._bar.update()
        elif is_due and not self._quiet:
            terminal.say(f"Fetched {self.fetched:,} of {self._total:,}")
            self._last_line = (self.fetched, time.monotonic())

    def note(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        terminal.say(line)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
