"""Run the benchmark and print its tables in Markdown. `--help` lists the parts."""

import argparse
import json
import os
import statistics
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench import cohorts
from tests.bench.large_snapshot import write_large_snapshot
from tests.bench.timing import Bench, header, row
from tests.harness.postgres import postgres
from tests.harness.server import NEWEST, OLDEST, kitaru_server

LATENCY_SECONDS = 0.15
RACE = ("workload", "baseline", "export", "speed-up", "floor")


def fetch(bench):
    header(*RACE)
    bench.race("1,000 one-call chats", partial(bench.load, cohorts.runs(0, 0), 1000))
    runs = partial(bench.agent_runs, 1000)
    if baseline := bench.race("1,000 agent runs", runs):
        for label, flags in (("`--refresh`", ["--refresh"]), ("reuse", [])):
            [ours] = bench.medians(partial(bench.export, runs(), *flags, cold=False))
            row(f"the same, {label}", "", ours, ours.speed_up(baseline), "")
    bench.race("the same, 30% judged", partial(runs, 0.3))
    with bench.through_proxy(LATENCY_SECONDS):
        bench.race("the same, 150 ms away", runs, jobs=32)
    bench.race("200 heavy runs", partial(bench.load, cohorts.runs(14, 6000), 200))
    bench.race("50 agent runs", partial(bench.agent_runs, 50))


def shapes(bench):
    header(*RACE)
    for label, pattern in (("LangGraph", "langgraph-*"), ("all producers", "*.json")):
        bench.race(f"1,000 fixtures, {label}", partial(bench.load, cohorts.recorded(pattern), 1000))
    (bench.scratch / "template.md").write_text(cohorts.TEMPLATE)
    bench.race(
        "1,000 templated chats, `--template --with-tools`",
        partial(bench.load, cohorts.templated_chats(), 1000),
        *("--template", "template.md", "--with-tools", "--min-traces", 1000),
    )


def sample(bench):
    """The baseline has no sample, so it fetches them all."""
    header(*RACE)
    runs = partial(bench.agent_runs, 10_000)
    bench.race("`--sample 200` of 10,000 agent runs", runs, "--since", "7d", "--sample", 200)


def nightly(bench):
    """A night's export and `done`, where 30% are judged and the ledger holds 100,000 others."""
    header("sessions in the window", "`export --sample 200`", "`done`", "`list`")
    ledger = bench.scratch / "ledger.jsonl"
    done = partial(bench.time, "kitaru2tracegrad", "done", "--ledger", ledger)
    for count in (50, 50_000):
        if not bench.wants(label := f"{count:,} sessions"):
            continue
        name = bench.agent_runs(count, 0.3)
        export = partial(bench.export, name, "--since", "7d", "--sample", 200, "--ledger", ledger)
        ledger.unlink(missing_ok=True)
        export()
        done(name)
        line = json.loads(ledger.read_text())
        batches = ([str(uuid.uuid4()) for _ in range(200)] for _ in range(500))
        ledger.write_text("".join(json.dumps(line | {"session_ids": b}) + "\n" for b in batches))
        listing = partial(bench.time, "kitaru2tracegrad", "list", "--agent", name, "--since", "7d")
        [exported, listed] = bench.medians(export, listing)
        row(label, exported, done(name), listed)


def scale(bench):
    header("workload", "export", "`--refresh`")
    for count in (1000, 10_000):
        if bench.wants(label := f"{count:,} agent runs"):
            export = partial(bench.export, bench.agent_runs(count))
            row(label, *bench.medians(export, partial(export, "--refresh", cold=False)))


def memory(bench):
    """Once, as the peak hardly varies and the server needs minutes to send 3 GB."""
    header("workload", "export, `--jobs 32`")
    cohort = bench.load([cohorts.huge_session(nodes=25_000, megabytes=93)], 32)
    row("32 sessions of 93 MB in 25,000 nodes", bench.export(cohort, "--jobs", 32))


def offline(bench):
    sizes = (10_000, 100_000)
    for size in sizes:
        write_large_snapshot(bench.scratch / str(size), size)
    header("command", *(f"{size:,} traces" for size in sizes))
    for command in ("--help", "verify {0}", "show {0}", "show {0} 4811", "cat {0}", "diff {0} {0}"):
        if not bench.wants(label := f"`{command.format('DIR')}`"):
            continue
        runs = (partial(bench.time, "kitaru2tracegrad", *command.format(n).split()) for n in sizes)
        row(label, *(f"{t.seconds:.2f} s, {t.megabytes:.0f} MB" for t in bench.medians(*runs)))


def jobs(bench):
    """What each `--jobs` gains, and what it costs another user of the server."""
    header("`--jobs`", "loopback", "another user waits", "150 ms away", "another user waits")
    cohort = bench.agent_runs(1000)

    def beside_another_user(*flags):
        with ThreadPoolExecutor() as pool:
            export, waits = pool.submit(bench.export, cohort, *flags), []
            while not export.done():
                started = time.perf_counter()
                bench.server.call("GET", "/agents?size=1")
                waits.append(time.perf_counter() - started)
                time.sleep(0.25)
        return f"{export.result().seconds:.1f} s", f"{statistics.median(waits) * 1000:.0f} ms"

    for count in filter(bench.wants, ("4", "8", "16", "32", "64", "default")):
        flags = [] if count == "default" else ["--jobs", count]
        nearby = beside_another_user(*flags)
        with bench.through_proxy(LATENCY_SECONDS):
            row(count, *nearby, *beside_another_user(*flags))


def main():
    every_part = (fetch, shapes, sample, nightly, scale, memory, offline, jobs)
    parts = {part.__name__: part for part in every_part}
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("--part", action="append", choices=parts, help="default: all")
    parser.add_argument("--row", action="append", help="only the rows whose label holds this text")
    parser.add_argument("--server", choices=(NEWEST, OLDEST), default=NEWEST)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.row and not options.part:
        parser.error("--row needs its --part")
    with (
        postgres() as port,
        kitaru_server(port, options.server) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        bench = Bench(server, scratch, options.repeats, options.row)
        print(f"Kitaru {server.version}, {os.cpu_count()} cores, median of {options.repeats}")
        for name in options.part or parts:
            parts[name](bench)


main()
