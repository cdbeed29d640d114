import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kitaru2tracegrad.cli import interrupts, options, terminal
from kitaru2tracegrad.cli.options import PATH, Name, Number
from kitaru2tracegrad.cli.output import tracegrad_command, try_show_json
from kitaru2tracegrad.errors import UserError
from kitaru2tracegrad.report.layout import Heading
from kitaru2tracegrad.wording import command, count_of

if TYPE_CHECKING:
    from kitaru2tracegrad.export.job import Exported
    from kitaru2tracegrad.snapshot.summary import Summary


@click.command(short_help="Freeze a cohort or a window as a snapshot, or reuse the one there.")
@click.option(
    "--cohort",
    type=Name(),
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
@options.window
@click.option(
    "--evaluator",
    type=Name(),
    metavar="JUDGE",
    help="Choose one judge: NAME[@VERSION[+PARAMS]] or manual.",
)
@click.option(
    "--scale",
    type=Name(),
    metavar="SCALE",
    help="What the scores mean, worst first: 1..5, 1..0, bad,ok,good or passed.",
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
    type=click.Choice(["transcript", "collapse", "last-turn", "drop"]),
    default="transcript",
    help="What becomes of a conversation. Default: transcript.",
)
@click.option(
    "--multi-prompt",
    type=click.Choice(["drop", "answering"]),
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
@options.server_access
@click.option("--quiet", "-q", is_flag=True, help="Print no progress and no report.")
@options.as_json
def export(
    *,
    output: str,
    scale: str | None,
    prompt: str | None,
    template: Path | None,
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
    if prompt is not None and template is not None:
        raise click.UsageError("--template takes the place of --prompt: give one of them.")
    if output == "-" and as_json:
        raise click.UsageError("-o - and --json both need standard output.")
    from kitaru2tracegrad.cli.progress import TerminalProgress
    from kitaru2tracegrad.export.gates import GateFailed, Gates
    from kitaru2tracegrad.export.job import Export
    from kitaru2tracegrad.export.when import window_of
    from kitaru2tracegrad.mapping.options import TextOptions
    from kitaru2tracegrad.mapping.scores.scale import Scale
    from kitaru2tracegrad.report.overview import overview
    from kitaru2tracegrad.snapshot.ledger import Ledger
    from kitaru2tracegrad.snapshot.request import Selection
    from kitaru2tracegrad.source.access import Access
    from kitaru2tracegrad.tracegrad.manifest import UserManifest
    from kitaru2tracegrad.tracegrad.prompts import prompt_label, read_text
    from kitaru2tracegrad.tracegrad.template import Template

    window = window_of(selected["since"], selected["until"], selected["tag"])
    loaded = UserManifest.load(manifest, base_directory or Path()) if manifest else None
    warnings = loaded.warnings if loaded else ()
    for warning in warnings:
        terminal.say(f"warning: {warning}")
    parsed = Template.parse(read_text(template, UserError.TEMPLATE_INVALID)) if template else None
    selection = Selection(
        **selected,
        scale=None if scale is None else str(Scale.parse(scale)),
        prompt=None if prompt is None else prompt_label(prompt),
        template=parsed.hash if parsed else None,
    )
    finished = Ledger.load(ledger) if ledger else None
    if finished and not finished.exists and not quiet:
        terminal.say(f"The ledger {ledger} does not exist yet, so it is empty.")
    earlier = finished.templates_besides(parsed) if finished and parsed else ()
    progress = TerminalProgress(quiet=quiet, is_sample=selection.sample is not None)
    job = Export(
        selection,
        window,
        TextOptions(
            selection.multi_turn, selection.multi_prompt, selection.with_tools, parsed, earlier
        ),
        Access(server, request_timeout, jobs),
        Gates(loaded, min_traces, max_drop_rate, finished, parsed),
        progress,
        use_cache=not no_cache,
    )
    folder = None if output == "-" else Path(os.path.expanduser(output))  # noqa: PTH111 (never raises)
    try:
        if folder:
            result = job.to_folder(folder, interrupts.ignore, refresh=refresh or no_cache)
        else:
            result = job.to_stream(sys.stdout.buffer)
    except GateFailed as failure:
        terminal.say(*overview(failure.summary, None), "")
        raise
    if not quiet:
        terminal.say(*_what_happened(result, progress.fetched, folder))
        terminal.say("", *overview(result.summary, folder))
        if folder and result.summary.in_batch and not as_json:
            terminal.say(
                "",
                Heading("Next:"),
                *_next_steps(result.summary, folder, manifest, base_directory, ledger),
            )
    if as_json:
        facts = {"reused": result.reused, "sessions_fetched": progress.fetched}
        try_show_json(
            result.summary,
            facts,
            {
                "replaced": result.replaced,
                "ledger_exists": finished and finished.exists,
                "warnings": warnings,
            },
        )


def _what_happened(result: "Exported", fetched: int, folder: Path | None) -> list[str]:
    if result.reused:
        return [f"Reused {folder} without asking the server. Add --refresh to fetch what changed."]
    written = folder or "the traces to standard output"
    lines = [f"Fetched the nodes of {count_of(fetched, 'session')}, and wrote {written}."]
    if old := result.replaced:
        lines.append(
            f"It replaced a batch of {count_of(old.in_batch, 'trace')} with one of "
            f"{result.summary.in_batch:,}. They have {old.still_in_batch:,} in common."
        )
    return lines


def _next_steps(
    summary: "Summary",
    folder: Path,
    manifest: Path | None,
    base_directory: Path | None,
    ledger: Path | None,
) -> list[str]:
    from kitaru2tracegrad.report.traces import needs_template

    default = Path("manifest.json")
    if needs_template(summary):
        where = ["Run it in a folder without prompt.md and manifest.json."] * default.exists()
        return [f"  {command('init', folder.resolve() if where else folder)}", *where]
    if summary.in_batch == 1:
        return ["Export more sessions: tracegrad learns nothing from a batch of one."]
    run = [f"  {tracegrad_command(folder, manifest or default, base_directory)}"]
    run += [f"  {command('done', folder, '--ledger', ledger)}"] if ledger else []
    if manifest:
        return run
    if default.exists():
        return [*run, f"Add --manifest {default} to this export to check that the two fit."]
    return [f"  {command('init', folder)}", *run]
