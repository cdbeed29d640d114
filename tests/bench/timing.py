"""Timing whole processes against one server, and printing Markdown tables of the results."""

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

    def __str__(self):
        times = f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} CPU)"
        return f"{times}, {self.megabytes:.0f} MB, {self.requests:,} req"

    def speed_up(self, baseline):
        return f"{baseline.seconds / self.seconds:.1f}x"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


class Bench:
    def __init__(self, server, scratch, repeats, rows):
        self.server, self.scratch, self.repeats, self.rows = server, Path(scratch), repeats, rows
        # A plain install, as a user has it, with the SDK that the baseline needs for this server.
        self.bin = python_environment(
            f"bench-{server.version}", f"kitaru=={server.version}", str(ROOT)
        )
        subprocess.run([self.bin / "pip", "install", "--quiet", ROOT], check=True)
        self.url = server.url
        self.load = partial(cohorts.load, server)
        self.agent_runs = cache(partial(self.load, cohorts.runs(4, 1500)))

    def wants(self, label):
        return not self.rows or any(words in label for words in self.rows)

    @contextmanager
    def through_proxy(self, delay=0):
        url = self.url
        with proxy_for(self.server) as proxy:
            proxy.reset(lambda _: time.sleep(delay))
            self.url = proxy.url
            yield proxy
        self.url = url

    def time(self, program, *arguments):
        environment = self.server.environment() | {"KITARU_API_URL": self.url}
        before = self.server.count_requests()
        command = [sys.executable, "-S", "-c", MEASURE, self.bin / program, *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, cwd=self.scratch, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return Timing(*map(float, done.stdout.split()), self.server.count_requests() - before)

    def medians(self, *contestants):
        """Run the contestants in turn, several times over."""
        rounds = [[run() for run in contestants] for _ in range(self.repeats)]
        return [statistics.median_low(timings) for timings in zip(*rounds, strict=True)]

    def export(self, cohort, *flags, cold=True):
        """To a folder of the cohort's name. With `--since`, from its agent, who has that name."""
        if cold:
            shutil.rmtree(self.scratch / cohort, ignore_errors=True)
        scope = "--agent" if "--since" in flags else "--cohort"
        selection = [scope, cohort, "--evaluation", "quality", "-o", cohort]
        return self.time("kitaru2tracegrad", "export", "--quiet", *selection, *flags)

    def race(self, label, load_cohort, *flags, jobs=8):
        """Print one row, and return the baseline's timing. None if the row is not wanted."""
        if not self.wants(label):
            return None
        cohort = load_cohort()
        with self.through_proxy() as recorder:  # This run also warms the server's caches.
            self.export(cohort, *flags)
        (self.scratch / "paths").write_text("\n".join(recorder.paths))
        baseline, ours, floor = self.medians(
            partial(self.time, "python", HERE / "baseline.py", cohort),
            partial(self.export, cohort, *flags),
            partial(self.time, "python", HERE / "floor.py", "paths", jobs),
        )
        row(label, baseline, ours, ours.speed_up(baseline), f"{floor.seconds:.2f} s")
        return baseline
