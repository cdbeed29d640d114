"""Run the benchmark and print its tables in Markdown. `--help` lists the parts."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tests.bench import cohorts
from tests.bench.large_snapshot import write_large_snapshot
from tests.harness.postgres import postgres
from tests.harness.programs import ROOT, python_environment
from tests.harness.proxy import proxy_for
from tests.harness.server import NEWEST, OLDEST, kitaru_server

HERE = Path(__file__).parent
LATENCY_SECONDS = 0.15
# A child's peak memory starts at its parent's, so a small process does the measuring.
MEASURE = """\
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1000)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    requests: int

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB, {self.requests:,} req"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


class Bench:
    def __init__(self, server, scratch, repeats):
        self.server, self.scratch, self.repeats = server, Path(scratch), repeats
        # A plain install, as a user has it, with the SDK that the baseline needs for this server.
        self.bin = python_environment(
            f"bench-{server.version}", f"kitaru=={server.version}", str(ROOT)
        )
        reinstall = ["install", "--quiet", ROOT]
        subprocess.run([self.bin / "pip", *reinstall], check=True)
        self.url = server.url
        self.agent_runs = cache(partial(cohorts.load, server, cohorts.runs(4, 1500)))

    def time(self, program, *arguments):
        environment = self.server.environment() | {"KITARU_API_URL": self.url}
        before = self.server.count_requests()
        command = [sys.executable, "-S", "-c", MEASURE, self.bin / program, *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, cwd=self.scratch, stdout=subprocess.PIPE, check=True
        )
        return Timing(*map(float, done.stdout.split()), self.server.count_requests() - before)

    def medians(self, *contestants):
        """Run the contestants in turn, several times over."""
        rounds = [[run() for run in contestants] for _ in range(self.repeats)]
        return [statistics.median_low(timings) for timings in zip(*rounds, strict=True)]

    def export(self, cohort, *flags, cold=True):
        if cold:
            shutil.rmtree(self.scratch / cohort, ignore_errors=True)
        selection = ["--cohort", cohort, "--evaluation", "quality", "-o", cohort]
        return self.time("kitaru2tracegrad", "export", "--quiet", *selection, *flags)

    def race(self, label, cohort, target="", jobs=8):
        url = self.url
        with proxy_for(self.server) as recorder:  # This run also warms the server's caches.
            self.url = recorder.url
            self.export(cohort)
        self.url = url
        (self.scratch / "paths").write_text("\n".join(recorder.paths))
        baseline, ours, floor = self.medians(
            partial(self.time, "python", HERE / "baseline.py", cohort),
            partial(self.export, cohort),
            partial(self.time, "python", HERE / "floor.py", "paths", jobs),
        )
        ratio = f"{baseline.seconds / ours.seconds:.1f}x"
        row(label, baseline, ours, ratio, target, f"{floor.seconds:.2f} s")
        return baseline


def fetch(bench):
    header("workload", "baseline", "export", "speed-up", "target", "floor")
    bench.race("1,000 one-call chats", cohorts.load(bench.server, cohorts.runs(0, 0), 1000), "2x")
    runs = bench.agent_runs(1000)
    baseline = bench.race("1,000 agent runs", runs, "2x")
    for label, flags, target in (("`--refresh`", ["--refresh"], "10x"), ("reuse", [], "50x")):
        [ours] = bench.medians(partial(bench.export, runs, *flags, cold=False))
        row(f"the same, {label}", "", ours, f"{baseline.seconds / ours.seconds:.1f}x", target, "")
    bench.race("the same, 30% judged", bench.agent_runs(1000, 0.3), "4x")
    with proxy_for(bench.server) as proxy:
        proxy.reset(lambda _: time.sleep(LATENCY_SECONDS))
        bench.url = proxy.url
        bench.race("the same, 150 ms away", runs, "3.5x", jobs=32)
        bench.url = bench.server.url
    bench.race("200 heavy runs", cohorts.load(bench.server, cohorts.runs(14, 6000), 200), "1.5x")


def shapes(bench):
    header("workload", "baseline", "export", "speed-up", "target", "floor")
    for label, pattern in (("LangGraph", "langgraph-*"), ("all producers", "*.json")):
        bench.race(
            f"1,000 fixtures, {label}", cohorts.load(bench.server, cohorts.recorded(pattern), 1000)
        )
    bench.race("50 agent runs", bench.agent_runs(50))


def scale(bench):
    header("agent runs", "export", "`--refresh`")
    for count in (1000, 10_000):
        cohort = bench.agent_runs(count)
        [cold] = bench.medians(partial(bench.export, cohort))
        row(
            f"{count:,}",
            cold,
            *bench.medians(partial(bench.export, cohort, "--refresh", cold=False)),
        )


def offline(bench):
    sizes = (10_000, 100_000)
    for size in sizes:
        write_large_snapshot(bench.scratch / str(size), size)
    header("command", *(f"{size:,} traces" for size in sizes))
    for command in ("--help", "verify {0}", "show {0}", "show {0} 4811", "cat {0}", "diff {0} {0}"):
        runs = (partial(bench.time, "kitaru2tracegrad", *command.format(n).split()) for n in sizes)
        cells = (f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in bench.medians(*runs))
        row(f"`{command.format('DIR')}`", *cells)


def jobs(bench):
    """What each `--jobs` gains, and what it costs another user of the server."""
    header("`--jobs`", "loopback", "another user waits", "150 ms away", "another user waits")
    cohort = bench.agent_runs(1000)
    with proxy_for(bench.server) as proxy, ThreadPoolExecutor() as pool:
        proxy.reset(lambda _: time.sleep(LATENCY_SECONDS))
        for count in (4, 8, 16, 32, 64, None):
            cells = []
            for url in (bench.server.url, proxy.url):
                bench.url = url
                export = pool.submit(bench.export, cohort, *(["--jobs", count] if count else []))
                waits = []
                while not export.done():
                    started = time.perf_counter()
                    bench.server.call("GET", "/agents?size=1")
                    waits.append(time.perf_counter() - started)
                    time.sleep(0.25)
                cells += [
                    f"{export.result().seconds:.1f} s",
                    f"{statistics.median(waits) * 1000:.0f} ms",
                ]
            row(count or "default", *cells)
    bench.url = bench.server.url


def main():
    parts = {part.__name__: part for part in (fetch, shapes, scale, offline, jobs)}
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("--part", action="append", choices=parts, help="default: all")
    parser.add_argument("--server", choices=(NEWEST, OLDEST), default=NEWEST)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with (
        postgres() as port,
        kitaru_server(port, options.server) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        bench = Bench(server, scratch, options.repeats)
        print(f"Kitaru {server.version}, {os.cpu_count()} cores, median of {options.repeats}")
        for name in options.part or parts:
            parts[name](bench)


main()
