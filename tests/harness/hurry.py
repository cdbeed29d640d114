"""Run the command on a clock that is ten times as fast while the command only waits.

Usage: python hurry.py ARGUMENTS...  The command keeps its real time-outs and pauses. Its clock runs
at the usual speed while it works, and while the server works on a reply, so a busy machine causes
no more time-outs than it would anyway. Each request tells the proxy the time on this clock.
"""

import selectors
import time

import httpx

from kitaru2tracegrad.cli import main

SPEED = 10
real_time, real_send = time.monotonic, httpx.AsyncClient.send
skipped, unanswered = 0.0, 0


class HurriedSelector(selectors.DefaultSelector):
    def select(self, timeout=None):
        global skipped
        if unanswered or not timeout:
            return super().select(timeout)
        began = real_time()
        events = super().select(timeout / SPEED)
        skipped += (SPEED - 1) * min(real_time() - began, timeout / SPEED)
        return events


async def send(client, request, **options):
    global unanswered
    request.headers["X-Clock"] = str(time.monotonic())
    unanswered += 1
    try:
        return await real_send(client, request, **options)
    finally:
        unanswered -= 1


time.monotonic = lambda: real_time() + skipped
selectors.DefaultSelector = HurriedSelector
httpx.AsyncClient.send = send
main()
