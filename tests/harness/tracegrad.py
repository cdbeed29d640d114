"""A stand-in for tracegrad, which is not on PyPI. It asks no model.

It has tracegrad's `run`, `trends` and `apply`, with their flags, run ids and folders. Its one
finding is that a trace scored below 0.5 failed, and its one edit adds `RULE` to the prompt.

`STAND_IN` in the environment makes a run go wrong: `refuse` fails before it reads a trace, `fail`
fails after it has counted them, and `wait` stops there until the file `go-on` exists.
"""

import argparse
import hashlib
import json
import os
import shlex
import sys
import time
from collections import Counter
from pathlib import Path

RULE = "Look the order up before you give a delivery date."


def install(folder, path):
    """Put a `tracegrad` command into `folder`, and return `path` with that folder in front."""
    folder.mkdir(parents=True, exist_ok=True)
    command = folder / "tracegrad"
    command.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__])} "$@"\n')
    command.chmod(0o755)
    return f"{folder}{os.pathsep}{path}"


def readings(root):
    """Each attempt that counted a batch, in order, as its run id and its trace ids."""
    log = Path(root, ".tracegrad/ledgers/readings.jsonl")
    lines = log.read_text().splitlines() if log.exists() else []
    return [(run_id, set(ids)) for run_id, ids in map(json.loads, lines)]


def finished(root):
    """The trace ids of each run that has a proposal."""
    runs = Path(root, ".tracegrad/runs")
    return {run: ids for run, ids in readings(root) if (runs / run / "proposal.json").exists()}


def _write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def _ingest(path):
    traces = [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
    usable = [trace for trace in traces if len(trace["judge"]["rationale"].strip()) >= 24]
    votes = Counter(trace["prompt_hash"] for trace in usable)
    commonest = min(votes, key=lambda each: (-votes[each], each), default=None)
    return [trace for trace in usable if trace["prompt_hash"] == commonest]


def run(flags, state):
    template_file = json.loads(Path(flags.manifest).read_text())["template_file"]
    prompt = Path(flags.base_directory, template_file).read_text(encoding="utf-8")
    if flags.estimate:
        return print(f"{len(_ingest(flags.traces))} traces in the batch")
    numbers = [int(folder.name[4:]) for folder in state.glob("runs/run-[0-9]*")]
    run_id = flags.run_id or f"run-{max(numbers, default=0) + 1:04d}"
    fault = os.environ.get("STAND_IN")
    if fault == "refuse":
        sys.exit("tracegrad: invalid .tracegradrc")
    _write(state / "runs" / run_id / "resume.json", {"run_id": run_id})
    if not (batch := _ingest(flags.traces)):
        sys.exit("tracegrad: no traces survived ingest; nothing to analyse")
    for trace in batch:
        digest = hashlib.sha256(json.dumps(trace).encode()).hexdigest()
        kept = {key: trace[key] for key in ("trace_id", "input", "output", "prompt_hash")}
        _write(state / "distilled" / digest[:2] / f"{digest}.json", kept)
    with (state / "ledgers/readings.jsonl").open("a") as log:
        print(json.dumps([run_id, [trace["trace_id"] for trace in batch]]), file=log)
    if fault == "fail":
        sys.exit("tracegrad: the model did not answer")
    if fault == "wait":
        print(f"waiting as {os.getpid()}", flush=True)
        deadline = time.monotonic() + 120
        while not Path("go-on").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
    failed = sum(trace["judge"]["score"] < 0.5 for trace in batch)
    proposal = {"template_file": template_file, "prompt": prompt, "edits": [RULE] * bool(failed)}
    _write(state / "runs" / run_id / "proposal.json", proposal)
    _write(state / "reports" / f"{run_id}.json", {"failed": failed, "traces": len(batch)})
    return print(f"run {run_id}\n  {len(batch)} traces analysed, {failed} failed")


def trends(_, state):
    reports = [json.loads(path.read_text()) for path in sorted(state.glob("reports/*.json"))]
    if len(reports) < 2:
        return print("need at least two runs before trends mean anything")
    before, after = (f"{report['failed']}/{report['traces']}" for report in reports[-2:])
    return print(f"failures: {before} -> {after}")


def apply(flags, state):
    if not (proposals := sorted(state.glob("runs/*/proposal.json"))):
        sys.exit("no proposal to apply")
    proposal = json.loads(proposals[-1].read_text())
    template = Path(flags.base_directory, proposal["template_file"])
    if template.read_text(encoding="utf-8") != proposal["prompt"]:
        sys.exit("the proposal is stale")
    lines = [proposal["prompt"].rstrip("\n"), *proposal["edits"]]
    template.write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"applied {len(proposal['edits'])} edit(s) to {proposal['template_file']}")


def main():
    parser = argparse.ArgumentParser(prog="tracegrad")
    commands = parser.add_subparsers(required=True)
    for handler in (run, trends, apply):
        command = commands.add_parser(handler.__name__)
        command.set_defaults(handler=handler)
        command.add_argument("--project-root", default=".")
        command.add_argument("--base-directory", default=".")
    for flag in ("--traces", "--manifest", "--run-id", "--session-id", "--token-ceiling", "--jobs"):
        commands.choices["run"].add_argument(flag)
    commands.choices["run"].add_argument("--estimate", action="store_true")
    commands.choices["apply"].add_argument("--all", action="store_true")
    flags = parser.parse_args()
    state = Path(flags.project_root, ".tracegrad")
    for name in ("distilled", "ledgers", "reports", "runs"):
        (state / name).mkdir(parents=True, exist_ok=True)
    try:
        flags.handler(flags, state)
    except KeyboardInterrupt:
        sys.exit("tracegrad: got SIGINT")


if __name__ == "__main__":
    main()
