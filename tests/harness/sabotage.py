"""Run the command, and strike just before its Nth change to the disk.

Usage: python sabotage.py kill|fail|terminate N ARGUMENTS...  Each change is logged to stderr.
"""

import errno
import os
import signal
import sys

from kitaru2tracegrad.cli import main

CHANGES = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir", "os.chmod", "os.truncate"}
_, blow, step, *sys.argv[1:] = sys.argv
remaining = int(step)


def watch(event, arguments):
    global remaining
    if event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        print(f"change: {event} {arguments[0]}", file=sys.stderr)
        remaining -= 1
        if remaining == 0 and blow == "fail":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if remaining == 0:
            os.kill(os.getpid(), signal.SIGKILL if blow == "kill" else signal.SIGTERM)


sys.dont_write_bytecode = True
sys.addaudithook(watch)
main()
