import os
import sys
from pathlib import Path
from typing import Any

import click

from kitaru2tracegrad.cli import interrupts, options, terminal
from kitaru2tracegrad.cli.options import PATH, Name, Number
from kitaru2tracegrad.cli.output import tracegrad_command, try_show_json


@click.command(short_help="Freeze a cohort or a window as a snapshot, or reuse the one there.")
@click.option(
    "--cohort",
    type=Name(),
    metavar="NAME[@VERSION]",
    help="The cohort, or a cohort version's id. Default version: the latest.",
)
@click.option(
    "--evaluation",
    type=Name(),
    multiple=True,
    help="The evaluation that gives the scores. Repeat it for several criteria.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False, allow_dash=True),
    required=True,
    metavar="DIR",
    help="The snapshot's folder, or - to print the traces.",
)
@options.agent
@options.window
@click.option(
    "--evaluator",
    type=Name(),
    multiple=True,
    metavar="[NAME=]JUDGE",
    help="Choose one judge: NAME[@VERSION[+PARAMS]] or manual.",
)
@click.option(
    "--scale",
    type=Name(),
    multiple=True,
    metavar="[NAME=]SCALE",
    help="What the scores mean, worst first: 1..5, 1..0, bad,ok,good or passed.",
)
@click.option(
    "--combine",
    type=click.Choice(["lowest", "mean"]),
    default="lowest",
    help="How several criteria make one score. Default: lowest.",
)
@click.option("--reviews", is_flag=True, help="Read people's verdicts and notes.")
@click.option(
    "--label-rationales",
    is_flag=True,
    help="Put the criterion and the result before each explanation.",
)
@click.option(
    "--prompt",
    type=click.Path(readable=False),
    metavar="HASH|FILE",
    help="Keep only the traces of this prompt.",
)
@click.option(
    "--template",
    type=PATH,
    metavar="FILE",
    help="Keep only the traces whose prompt is a rendering of this template.",
)
@click.option(
    "--manifest", type=PATH, metavar="FILE", help="Check a tracegrad manifest against the snapshot."
)
@click.option(
    "--base-directory",
    type=PATH,
    metavar="DIR",
    help="Where the manifest's template is. Default: here.",
)
@click.option("--refresh", is_flag=True, help="Fetch what changed and replace the snapshot.")
@click.option("--no-cache", is_flag=True, help="Like --refresh, but fetch everything again.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Select the N highest-numbered sessions.",
)
@click.option(
    "--sample",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Take sessions in a fixed random order until the batch has N traces.",
)
@options.ledger("Leave out the sessions of batches that are done.")
@click.option(
    "--multi-turn",
    type=click.Choice(["own", "transcript", "collapse", "last-turn", "drop"]),
    default="transcript",
    help="What becomes of a conversation. Default: transcript.",
)
@click.option(
    "--multi-prompt",
    type=click.Choice(["drop", "answering", "chosen"]),
    default="drop",
    help="What becomes of a run that passed between prompts. Default: drop.",
)
@click.option("--with-tools", is_flag=True, help="Add the agent's tool calls and their results.")
@click.option(
    "--min-traces",
    type=click.IntRange(0),
    default=1,
    metavar="N",
    help="Fail if the batch is smaller. Default: 1.",
)
@click.option(
    "--max-drop-rate",
    type=Number(0, 1),
    metavar="R",
    help="Fail if a larger share of the sessions drops.",
)
@click.option(
    "--max-skew",
    type=Number(0, 1),
    default=0.2,
    metavar="R",
    help="Fail if lost rationales move the mean score by more. Default: 0.2.",
)
@options.server_access
@click.option("--quiet", "-q", is_flag=True, help="Print no progress and no report.")
@options.as_json
def export(
    *,
    output: str,
    manifest: Path | None,
    base_directory: Path | None,
    ledger: Path | None,
    refresh: bool,
    no_cache: bool,
    min_traces: int,
    max_drop_rate: float | None,
    server: str | None,
    request_timeout: float | None,
    jobs: int | None,
    quiet: bool,
    as_json: bool,
    **selected: Any,
) -> None:
    """Freeze a cohort version or a window as a snapshot, or reuse the one that is there.

    Every selected session becomes a trace or a named drop. If the export fails, the snapshot
    stays as it was, and the same command resumes.
    """
    options.require_scope(selected["cohort"], selected["agent"], selected["since"])
    if (selected["sample"] or min_traces) < min_traces:
        raise click.UsageError("--sample is below --min-traces, so no batch could ever pass.")
    if not output or output.startswith("--") or output.endswith(".jsonl"):
        raise click.UsageError(f"-o takes a folder, or - for standard output, not {output!r}.")
    if selected["prompt"] is not None and selected["template"] is not None:
        raise click.UsageError("--template takes the place of --prompt: give one of them.")
    if output == "-" and as_json:
        raise click.UsageError("-o - and --json both need standard output.")
    from kitaru2tracegrad.cli.progress import TerminalProgress
    from kitaru2tracegrad.export.gates import GateFailed, Gates
    from kitaru2tracegrad.export.inputs import load_inputs
    from kitaru2tracegrad.export.job import Export
    from kitaru2tracegrad.report import exported
    from kitaru2tracegrad.report.overview import overview
    from kitaru2tracegrad.source.access import Access

    inputs = load_inputs(manifest, base_directory, ledger, **selected)
    warnings = inputs.manifest.warnings if inputs.manifest else ()
    for warning in warnings:
        terminal.say(f"warning: {warning}")
    if inputs.ledger and not inputs.ledger.exists and not quiet:
        terminal.say(exported.missing_ledger(inputs.ledger.path))
    progress = TerminalProgress(quiet=quiet, is_sample=inputs.selection.sample is not None)
    access, gates = Access(server, request_timeout, jobs), Gates(min_traces, max_drop_rate)
    job = Export(inputs, access, gates, progress, use_cache=not no_cache)
    folder = None if output == "-" else Path(os.path.expanduser(output))  # noqa: PTH111 (never raises)
    try:
        if folder:
            result = job.to_folder(folder, interrupts.ignore, refresh=refresh or no_cache)
        else:
            result = job.to_stream(sys.stdout.buffer)
    except GateFailed as failure:
        terminal.say(*overview(failure.summary, None), "")
        raise
    summary = result.summary
    if not quiet:
        terminal.say(*exported.report(result, progress.fetched, folder))
        if folder and summary.in_batch and not as_json:
            run = tracegrad_command(folder, manifest or exported.DEFAULT_MANIFEST, base_directory)
            terminal.say(
                *exported.next_steps(summary, folder, run, ledger, has_manifest=bool(manifest))
            )
    if as_json:
        facts = {"reused": result.reused, "sessions_fetched": progress.fetched}
        found = {"ledger_exists": inputs.ledger and inputs.ledger.exists, "warnings": warnings}
        try_show_json(summary, facts, {"replaced": result.replaced}, found)
