"""Timing whole processes against one server, and printing rows of a Markdown table."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tests.bench import cohorts
from tests.harness.programs import ROOT, python_environment
from tests.harness.proxy import proxy_for

HERE = Path(__file__).parent
# The baseline is slow, and far enough behind that the quicker of two runs settles the ratio.
BASELINE_RUNS = 2
# A tracegrad that does nothing but leave the sign of a finished run.
IDLE_TRACEGRAD = '#!/bin/sh\n[ "$1" = trends ] || : > .tracegrad/runs/run-0001/proposal.json\n'
# A child's peak memory starts at its parent's, so a small process does the measuring.
MEASURE = """\
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    requests: int

    def cells(self):
        times = f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} CPU)"
        return times, f"{self.megabytes:.0f} MB", f"{self.requests:,}"

    def beside(self, name, other):
        """The other's time, and ours as a speed-up over the baseline or else as a difference."""
        if name == "baseline":
            return f"{name} {other.seconds:.2f} s (**{other.seconds / self.seconds:.1f}x**)"
        return f"{name} {other.seconds:.2f} s ({self.seconds / other.seconds - 1:+.0%})"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Bench:
    """`runs`, if given, replaces each workload's own number. Sizes are divided by `shrink`."""

    def __init__(self, server, scratch, runs, shrink):
        self.server, self.scratch, self.runs, self.shrink = server, Path(scratch), runs, shrink
        # A plain install, as a user has it, with the SDK that the baseline needs for this server.
        self.bin = python_environment(
            f"bench-{server.version}", f"kitaru=={server.version}", str(ROOT)
        )
        subprocess.run([self.bin / "pip", "install", "--quiet", ROOT], check=True)
        stand_in = self.scratch / "stand-ins/tracegrad"
        stand_in.parent.mkdir()
        stand_in.write_text(IDLE_TRACEGRAD)
        stand_in.chmod(0o755)
        self.path = f"{stand_in.parent}{os.pathsep}{os.environ['PATH']}"
        self.url = server.url
        self.load = partial(cohorts.load, server)
        self.agent_runs = cache(partial(self.load, cohorts.runs(4, 1500)))

    def size(self, full):
        return max(1, full // self.shrink)

    @contextmanager
    def through_proxy(self, delay=0):
        url = self.url
        with proxy_for(self.server) as proxy:
            proxy.reset(lambda _: time.sleep(delay))
            self.url = proxy.url
            yield proxy
        self.url = url

    def time(self, program, *arguments, folder=None):
        environment = self.server.environment() | {"KITARU_API_URL": self.url, "PATH": self.path}
        before = self.server.count_requests()
        command = [sys.executable, "-S", "-c", MEASURE, self.bin / program, *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, cwd=folder or self.scratch, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return Timing(*map(float, done.stdout.split()), self.server.count_requests() - before)

    def export(self, cohort, *flags, cold=True):
        """To a folder of the cohort's name. With `--since`, from its agent, who has that name."""
        if cold:
            shutil.rmtree(self.scratch / cohort, ignore_errors=True)
        scope = "--agent" if "--since" in flags else "--cohort"
        selection = [scope, cohort, "--evaluation", "quality", "-o", cohort]
        return self.time("kitaru2tracegrad", "export", "--quiet", *selection, *flags)

    def race(self, label, cohort, *flags, runs, jobs=8):
        """Compare a cold export with the baseline, and with its own requests sent bare."""
        # This run also warms the server's caches.
        with self.through_proxy() as recorder:
            self.export(cohort, *flags)
        (self.scratch / "paths").write_text("\n".join(recorder.paths))
        rivals = {
            "floor": partial(self.time, "python", HERE / "floor.py", "paths", jobs),
            "baseline": partial(self.time, "python", HERE / "baseline.py", cohort),
        }
        self.compare(label, partial(self.export, cohort, *flags), rivals, runs)

    def compare(self, label, ours, rivals=None, runs=3):
        """Run ours and its rivals in turn, several times over, and print a row of the medians."""
        runs, contestants = self.runs or runs, {"ours": ours} | (rivals or {})
        timings = {name: [] for name in contestants}
        for turn in range(runs):
            for name, run in contestants.items():
                if name != "baseline" or turn < BASELINE_RUNS:
                    timings[name].append(run())
        medians = {name: statistics.median_low(each) for name, each in timings.items()}
        median = medians.pop("ours")
        others = ", ".join(median.beside(name, other) for name, other in medians.items())
        print_row(label, runs, *median.cells(), others)
