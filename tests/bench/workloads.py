"""What the benchmark measures. Each function is a workload, and prints a row or a few.

A workload runs more often where a small difference matters, and less where one run takes long.
"""

import json
import shutil
import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench import cohorts
from tests.bench.large_snapshot import write_large_snapshot
from tests.bench.timing import print_row

LATENCY_SECONDS = 0.15
WEEK = ("--since", "7d")


def chats(bench):
    count = bench.size(1000)
    bench.race(f"{count:,} one-call chats", bench.load(cohorts.runs(0, 0), count), runs=3)


def agents(bench):
    count = bench.size(1000)
    cohort = bench.agent_runs(count)
    bench.race(f"{count:,} agent runs", cohort, runs=5)
    for label, flags in (("`--refresh`", ["--refresh"]), ("reuse", [])):
        bench.compare(f"the same, {label}", partial(bench.export, cohort, *flags, cold=False))


def unjudged(bench):
    count = bench.size(1000)
    bench.race(f"{count:,} agent runs, 30% judged", bench.agent_runs(count, 0.3), runs=3)


def distant(bench):
    count = bench.size(1000)
    cohort = bench.agent_runs(count)
    with bench.through_proxy(LATENCY_SECONDS):
        bench.race(f"{count:,} agent runs, 150 ms away", cohort, runs=1, jobs=32)


def heavy(bench):
    count = bench.size(200)
    bench.race(f"{count:,} heavy runs", bench.load(cohorts.runs(14, 6000), count), runs=11)


def recorded(bench):
    records = cohorts.recorded()
    count = max(bench.size(1000), len(records))
    bench.race(f"{count:,} recorded fixtures", bench.load(records, count), runs=3)


def templated(bench):
    count = bench.size(1000)
    (bench.scratch / "template.md").write_text(cohorts.TEMPLATE)
    flags = ("--template", "template.md", "--with-tools", "--min-traces", count)
    cohort = bench.load(cohorts.templated_chats(), count)
    bench.race(f"{count:,} templated chats", cohort, *flags, runs=7)


def jinja(bench):
    """Every session has its own rendering, so no match can be answered from a cache."""
    count = bench.size(10_000)
    (bench.scratch / "prompt.j2").write_text(cohorts.JINJA_TEMPLATE)
    cohort = bench.load(cohorts.jinja_chats(), count)
    cohorts.number_the_renderings(bench.server, cohort)
    bench.compare(
        f"{count:,} Jinja renderings",
        partial(bench.export, cohort, "--template", "prompt.j2", "--min-traces", count),
        {"no `--template`": partial(bench.export, cohort, "--min-traces", 1)},
        runs=1,
    )


def criteria(bench):
    count = bench.size(1000)
    names = ("quality", "correctness", "helpfulness")
    plain = bench.agent_runs(count)
    reviewed = bench.load(cohorts.runs(4, 1500), count, criteria=names, investigations=30)
    flags = [word for name in names[1:] for word in ("--evaluation", name)]
    bench.compare(
        f"{count:,} agent runs, 3 criteria, 30 investigations",
        partial(bench.export, reviewed, *flags, "--reviews"),
        {"one criterion": partial(bench.export, plain)},
        runs=5,
    )


def window(bench):
    """`list` and a night's export, where 30% are judged and the ledger holds 100,000 others."""
    count = bench.size(50_000)
    agent = bench.load(cohorts.runs(0, 0), count, 0.3)
    ledger = bench.scratch / "ledger.jsonl"
    export = partial(bench.export, agent, *WEEK, "--sample", 200, "--ledger", ledger)
    export()
    bench.time("kitaru2tracegrad", "done", "--ledger", ledger, agent)
    line = json.loads(ledger.read_text())
    batches = ([str(uuid.uuid4()) for _ in range(200)] for _ in range(bench.size(500)))
    ledger.write_text("".join(json.dumps(line | {"session_ids": b}) + "\n" for b in batches))
    listing = partial(bench.time, "kitaru2tracegrad", "list", "--agent", agent, *WEEK)
    bench.compare(f"`list`, window of {count:,}", listing, {"`export --sample 200`": export})


def night(bench):
    """`run` against its own export, with a tracegrad that does nothing."""
    agent, project = bench.agent_runs(50), bench.scratch / "project"
    ours = partial(bench.time, "kitaru2tracegrad", folder=project)
    project.mkdir()
    ours("export", "--agent", agent, *WEEK, "--evaluation", "quality", "-o", "snap")
    ours("init", "snap")
    shutil.rmtree(project / "snap")
    untouched = shutil.copytree(project, bench.scratch / "untouched")

    def first_night(command):
        shutil.rmtree(project)
        shutil.copytree(untouched, project)
        return ours(command)

    export = partial(first_night, "export")
    bench.compare("`run`, 50 agent runs", partial(first_night, "run"), {"export": export}, runs=11)


def small(bench):
    bench.race("50 agent runs", bench.agent_runs(50), runs=5)


def sample(bench):
    """The baseline cannot sample, so it fetches them all."""
    count = bench.size(10_000)
    label = f"`--sample 200` of {count:,} agent runs"
    bench.race(label, bench.agent_runs(count), *WEEK, "--sample", 200, runs=1)


def memory(bench):
    """Once, as the peak hardly varies and the server needs minutes to send 3 GB."""
    nodes, megabytes = bench.size(25_000), bench.size(93)
    cohort = bench.load([cohorts.huge_session(nodes, megabytes)], 32)
    label = f"32 sessions of {megabytes} MB in {nodes:,} nodes, `--jobs 32`"
    bench.compare(label, partial(bench.export, cohort, "--jobs", 32), runs=1)


def offline(bench):
    count = bench.size(100_000)
    write_large_snapshot(bench.scratch / "DIR", count)
    for command in ("--help", "verify DIR", "show DIR", "show DIR 7", "cat DIR", "diff DIR DIR"):
        run = partial(bench.time, "kitaru2tracegrad", *command.split())
        bench.compare(f"`{command}`, {count:,} traces", run)


def jobs(bench):
    """What each `--jobs` gains, and what it costs another user of the server."""
    cohort = bench.agent_runs(bench.size(1000))

    def beside_another_user(label, *flags):
        with ThreadPoolExecutor() as pool:
            export, waits = pool.submit(bench.export, cohort, *flags), []
            while not export.done():
                started = time.perf_counter()
                bench.server.call("GET", "/agents?size=1")
                waits.append(time.perf_counter() - started)
                time.sleep(0.25)
        wait = f"another user waits {statistics.median(waits) * 1000:.0f} ms"
        print_row(label, 1, *export.result().cells(), wait)

    for count in (4, 8, 16, 32, 64, "default"):
        flags = [] if count == "default" else ["--jobs", count]
        beside_another_user(f"`--jobs` {count}", *flags)
        with bench.through_proxy(LATENCY_SECONDS):
            beside_another_user("the same, 150 ms away", *flags)


# The largest cohorts come last, so that the others are not timed against a fuller database.
USUAL = (
    *(chats, agents, unjudged, distant, heavy, small, recorded, templated),
    *(criteria, night, window, jinja),
)
ON_REQUEST = (sample, memory, offline, jobs)
