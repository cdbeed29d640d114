"""Run the benchmark and print its table in Markdown. `--help` lists the workloads."""

import argparse
import os
import tempfile

from tests.bench.timing import Bench, print_row
from tests.bench.workloads import ON_REQUEST, USUAL
from tests.harness.postgres import postgres
from tests.harness.server import NEWEST, OLDEST, kitaru_server

TITLES = ("workload", "runs", "time", "memory", "requests", "compared with")


def main():
    workloads = {each.__name__: each for each in (*USUAL, *ON_REQUEST)}
    usual, others = (" ".join(each.__name__ for each in group) for group in (USUAL, ON_REQUEST))
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"default: {usual}. Also: {others}"
    )
    parser.add_argument("--runs", type=int, help="default: as many as each workload needs")
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    parser.add_argument("--server", choices=(NEWEST, OLDEST), default=NEWEST)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(workloads):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    with (
        postgres() as port,
        kitaru_server(port, options.server) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        bench = Bench(server, scratch, options.runs, options.shrink)
        print(f"Kitaru {server.version}, {os.cpu_count()} cores\n")
        print_row(*TITLES)
        print_row(*["---"] * len(TITLES))
        for workload in [workloads[name] for name in options.workloads] or USUAL:
            workload(bench)


main()
