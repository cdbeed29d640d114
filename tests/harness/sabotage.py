"""Run the command, and strike just before its Nth change to the disk.

Usage: python sabotage.py kill|fail|terminate N ARGUMENTS...  Each change is logged to stderr.
With no-directory-sync or no-locks, that operation always fails, and N is its errno.
"""

import errno
import fcntl
import os
import signal
import stat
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


def refuse(*_):
    raise OSError(int(step), os.strerror(int(step)))


def sync_files_only(descriptor, sync=os.fsync):
    (refuse if stat.S_ISDIR(os.fstat(descriptor).st_mode) else sync)(descriptor)


sys.dont_write_bytecode = True
if blow == "no-directory-sync":
    os.fsync = sync_files_only
elif blow == "no-locks":
    fcntl.flock = refuse
else:
    sys.addaudithook(watch)
main()
