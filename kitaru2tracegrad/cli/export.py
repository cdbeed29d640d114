import os
import sys
from pathlib import Path
from typing import Any

import click

from kitaru2tracegrad import terminal
from kitaru2tracegrad.cli import options
from kitaru2tracegrad.cli.options import PATH, Name, Number
from kitaru2tracegrad.cli.output import tracegrad_command, try_show_json
from kitaru2tracegrad.wording import command, count_of


@click.command(short_help="Freeze a cohort version as a snapshot, or reuse the one there.")
@click.option(
    "--cohort",
    type=Name(),
    required=True,
    metavar="NAME[@VERSION]",
    help="The cohort, or a cohort version's id. Default version: the latest.",
)
@click.option(
    "--evaluation", type=Name(), required=True, help="The evaluation that gives the scores."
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
@click.option(
    "--evaluator",
    type=Name(),
    metavar="JUDGE",
    help="Choose one judge: NAME[@VERSION[+PARAMS]] or manual.",
)
@click.option(
    "--prompt",
    type=click.Path(readable=False),
    metavar="HASH|FILE",
    help="Keep only the traces of this prompt.",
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
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Select the N highest-numbered sessions.",
)
@click.option(
    "--multi-turn",
    type=click.Choice(["collapse", "last-turn", "drop"]),
    default="collapse",
    help="What becomes of a conversation. Default: collapse.",
)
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
@options.server_access
@click.option("--quiet", "-q", is_flag=True, help="Print no progress and no report.")
@options.as_json
def export(
    *,
    output: str,
    prompt: str | None,
    manifest: Path | None,
    base_directory: Path | None,
    refresh: bool,
    min_traces: int,
    max_drop_rate: float | None,
    server: str | None,
    request_timeout: float | None,
    jobs: int | None,
    quiet: bool,
    as_json: bool,
    **selected: Any,
) -> None:
    """Freeze a cohort version as a snapshot, or reuse the one that is there.

    Every selected session becomes a trace or a named drop. If the export fails, the snapshot
    stays as it was, and the same command resumes.
    """
    if not output or output.startswith("--") or output.endswith(".jsonl"):
        raise click.UsageError(f"-o takes a folder, or - for standard output, not {output!r}.")
    if output == "-" and as_json:
        raise click.UsageError("-o - and --json both need standard output.")
    from kitaru2tracegrad.checks import Checks, GateFailure
    from kitaru2tracegrad.export import Export
    from kitaru2tracegrad.manifest import UserManifest
    from kitaru2tracegrad.progress import Progress
    from kitaru2tracegrad.prompts import prompt_label
    from kitaru2tracegrad.report.overview import overview
    from kitaru2tracegrad.request import Access, Selection

    loaded = UserManifest.load(manifest, base_directory or Path()) if manifest else None
    warnings = loaded.warnings if loaded else ()
    for warning in warnings:
        terminal.say(f"warning: {warning}")
    job = Export(
        Selection(**selected, prompt=None if prompt is None else prompt_label(prompt)),
        Access(server, request_timeout, jobs),
        Checks(loaded, min_traces, max_drop_rate),
        Progress(quiet=quiet),
    )
    folder = None if output == "-" else Path(os.path.expanduser(output))  # noqa: PTH111 (never raises)
    try:
        if folder:
            result = job.to_folder(folder, refresh=refresh)
        else:
            result = job.to_stream(sys.stdout.buffer)
    except GateFailure as failure:
        terminal.say(*overview(failure.summary, None), "")
        raise
    if not quiet:
        fetched = f"Fetched the nodes of {count_of(job.progress.fetched, 'session')}"
        done = f"{fetched}, and wrote {folder or 'the traces to standard output'}."
        reused = f"Reused {folder} without asking the server. Add --refresh to fetch what changed."
        terminal.say(reused if result.reused else done, "", *overview(result.summary, folder))
        if folder and result.summary.in_batch and not as_json:
            terminal.say(
                "", terminal.Heading("Next:"), *_next_steps(folder, manifest, base_directory)
            )
    if as_json:
        facts = {"reused": result.reused, "sessions_fetched": job.progress.fetched}
        try_show_json(result.summary, facts, {"warnings": warnings})


def _next_steps(folder: Path, manifest: Path | None, base_directory: Path | None) -> list[str]:
    default = Path("manifest.json")
    run = f"  {tracegrad_command(folder, manifest or default, base_directory)}"
    if manifest:
        return [run]
    if default.exists():
        return [run, f"Add --manifest {default} to this export to check that the two fit."]
    return [f"  {command('init', folder)}", run]
