"""The installed tracegrad, as a child process."""

import argparse
import fcntl
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, LocalError, TracegradError, UserError
from kitaru2tracegrad.project.runs import Runs
from kitaru2tracegrad.snapshot.privacy import hide_from_git

# These say what tracegrad reads and under which id, so they are not the user's to pass on.
RESERVED_FLAGS = ("--traces", "--source", "--manifest", "--base-directory", "--run-id")
FORWARDED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Tracegrad:
    """tracegrad with the user's `flags`. It works in `home`, the folder of the settings file."""

    def __init__(self, flags: Sequence[str], home: Path, manifest: Path, base: Path) -> None:
        # argparse reads the flags as tracegrad will, abbreviations included.
        parser = argparse.ArgumentParser(add_help=False)
        # Like an estimate, the help finishes no run, so there is nothing to hand over or record.
        parser.add_argument("--estimate", "--help", "-h", nargs="?", const=True)
        parser.add_argument("--project-root", nargs="?", type=Path)
        parser.add_argument(*RESERVED_FLAGS, dest="reserved", nargs="*")
        given, _ = parser.parse_known_args(flags)
        if given.reserved is not None or (flags and not flags[0].startswith("-")):
            message = f"`run` passes on only tracegrad's flags, and not {', '.join(RESERVED_FLAGS)}"
            raise CommandFailed(UserError.USAGE, message)
        if not (program := shutil.which("tracegrad")):
            raise CommandFailed(TracegradError.TRACEGRAD_NOT_FOUND, "tracegrad is not on PATH")
        root = given.project_root or home
        self.runs = Runs(root)
        self.is_estimate = bool(given.estimate)
        self._program, self._home = Path(program).absolute(), home
        self._places = ("--project-root", root.absolute(), "--base-directory", base.absolute())
        self._flags = (*flags, "--manifest", str(manifest.absolute()))
        self._inherited: list[int] = []

    def lock(self) -> None:
        """Keep other jobs away from the runs until this process and its children have ended.

        A child inherits this lock, because it lives on if we are killed.
        """
        self.runs.state.mkdir(parents=True, exist_ok=True)
        hide_from_git(self.runs.state)
        self._inherited = [descriptor := os.open(self.runs.state, os.O_DIRECTORY)]
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"another `run`, or the tracegrad that it started, uses {self.runs.state}"
            raise CommandFailed(LocalError.SNAPSHOT_LOCKED, message) from None

    def run(self, traces: Path, run_id: str) -> None:
        self._call("run", *self._flags, "--traces", traces.absolute(), "--run-id", run_id)

    def trends(self) -> None:
        self._call("trends", remedy="The batch is recorded. Mend this, and run `tracegrad trends`.")

    def _call(self, name: str, *arguments: str | Path, remedy: str = "") -> None:
        """Run one of tracegrad's commands to its end, and pass on the signals that we get."""
        signals: list[int] = []
        child = None

        def forward(number: int, _: object) -> None:
            signals.append(number)
            if child:
                child.send_signal(number)

        # A signal that is ignored stays so, as SIGHUP under `nohup`.
        heeded = (each for each in FORWARDED_SIGNALS if signal.getsignal(each) != signal.SIG_IGN)
        handlers = {number: signal.signal(number, forward) for number in heeded}
        try:
            command = [self._program, name, *arguments, *self._places]
            child = subprocess.Popen(command, cwd=self._home, pass_fds=self._inherited)
            if signals:
                child.send_signal(signals[0])
            code = child.wait()
        except OSError as error:
            message = f"cannot start {self._program}: {error.strerror}"
            raise CommandFailed(TracegradError.TRACEGRAD_NOT_FOUND, message) from None
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        if signals:
            raise KeyboardInterrupt
        if code:
            ending = f"exit code {code}" if code > 0 else f"signal {-code}"
            message = f"`tracegrad {name}` ended with {ending}"
            raise CommandFailed(TracegradError.TRACEGRAD_FAILED, message, remedy=remedy)
