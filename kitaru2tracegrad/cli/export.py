import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from kitaru2tracegrad.cli import interrupts, options, terminal
from kitaru2tracegrad.cli.options import PATH, Number, choice, flag, switch
from kitaru2tracegrad.cli.output import try_show_json
from kitaru2tracegrad.errors import CommandFailed

if TYPE_CHECKING:
    from kitaru2tracegrad.export.job import Export
    from kitaru2tracegrad.export.progress import Progress

COUNT, SHARE = click.IntRange(1, 10**9), Number(0, 1)
# A path that stays a string, as it may also be `-` or a hash.
TYPED_PATH = click.Path(readable=False, allow_dash=True)
TURN_RULES = ("own", "transcript", "collapse", "last-turn", "drop")
PROMPT_RULES = ("drop", "answering", "chosen")


@click.command(short_help="Freeze a cohort or a window as a snapshot, or reuse the one there.")
@flag("--cohort NAME[@VERSION]", "The cohort, or a cohort version's id. Default: its latest.")
@flag("--evaluation NAME", "What gives the scores. Repeat it for several criteria.", multiple=True)
@flag("-o --output DIR", "The snapshot's folder.", TYPED_PATH)
@options.agent
@options.window
@flag("--evaluator [NAME=]JUDGE", "The judge: NAME[@VERSION[+PARAMS]] or manual.", multiple=True)
@flag("--scale [NAME=]SCALE", "Scores, worst first: 1..5, 1..0, bad,good or passed.", multiple=True)
@choice("--combine", "How several criteria make one score.", "lowest", "mean")
@switch("reviews", "Read people's verdicts and notes.")
@switch("label-rationales", "Put the criterion and the result before each explanation.")
@flag("--prompt HASH|FILE", "Keep only the traces of this prompt.", TYPED_PATH)
@flag("--template FILE", "Keep only the traces whose prompt is a rendering of this template.", PATH)
@flag("--manifest FILE", "tracegrad's manifest, which is checked against the snapshot.", PATH)
@flag("--base-directory DIR", "Where the manifest's template is. Default: here.", PATH)
@click.option("--refresh", is_flag=True, help="Fetch what changed and replace the snapshot.")
@click.option("--no-cache", is_flag=True, help="Like --refresh, but fetch everything again.")
@flag("--limit N", "Select the N highest-numbered sessions.", COUNT)
@flag("--sample N", "Take sessions in a fixed random order until the batch has N traces.", COUNT)
@options.ledger
@choice("--multi-turn", "What becomes of a conversation.", *TURN_RULES)
@choice("--multi-prompt", "What becomes of a run that passed between prompts.", *PROMPT_RULES)
@switch("with-tools", "Add the agent's tool calls and their results.")
@flag("--min-traces N", "The fewest traces that make a batch.", click.IntRange(0), default=1)
@flag("--max-drop-rate R", "Fail if a larger share of the sessions drops.", SHARE)
@flag("--max-skew R", "Fail if lost rationales move the mean score by more.", SHARE, default=0.2)
@options.server_access
@options.config
@click.option("--quiet", "-q", is_flag=True, help="Print no progress and no report.")
@options.as_json
def export(config: Path | None, refresh: bool, as_json: bool, **given: Any) -> None:
    """Freeze a cohort version or a window as a snapshot, or reuse the one that is there.

    Every selected session becomes a trace or a named drop. If the export fails, the snapshot
    stays as it was, and the same command resumes. Without --cohort or --agent, the flags that
    you leave out come from kitaru2tracegrad.toml. `-o -` prints the traces and keeps no snapshot.
    """
    from kitaru2tracegrad.cli.progress import TerminalProgress
    from kitaru2tracegrad.project.settings import find_settings
    from kitaru2tracegrad.report import exported

    if not (given["cohort"] or given["agent"]):
        config = find_settings(config)
    flags = with_settings(config, given)
    check_flags(flags)
    if flags["output"] == "-" and as_json:
        raise click.UsageError("-o - and --json both need standard output.")
    folder = None if flags["output"] == "-" else options.expanded(flags["output"])
    progress = TerminalProgress(quiet=flags["quiet"], is_sample=bool(flags["sample"]))
    job = prepare(flags, progress)
    try:
        if folder:
            result = job.to_folder(folder, interrupts.ignore, refresh=refresh or not job.use_cache)
        else:
            result = job.to_stream(sys.stdout.buffer)
    except CommandFailed as failure:
        terminal.say(*exported.refused_batch(failure))
        raise
    if not flags["quiet"]:
        terminal.say(*exported.report(result, progress.fetched, folder))
        if folder and result.summary.in_batch and not as_json:
            files = (flags[name] for name in ("manifest", "base_directory", "ledger"))
            terminal.say(*exported.next_steps(result.summary, folder, config, *files))
    if as_json:
        ledger = job.inputs.ledger
        facts = {"reused": result.reused, "sessions_fetched": progress.fetched}
        found = {"ledger_exists": ledger and ledger.exists, "warnings": job.inputs.warnings}
        try_show_json(result.summary, facts, {"replaced": result.replaced}, found)


# The options that the settings file may hold, by key. The rest say how to act this once.
SETTABLE = {
    option.opts[-1].removeprefix("--"): option
    for option in export.params
    if isinstance(option, click.Option)
    and option.name not in ("config", "refresh", "no_cache", "quiet", "as_json")
}


def with_settings(config: Path | None, given: dict[str, Any]) -> dict[str, Any]:
    """Each flag's value: as it was typed, or else from the settings file, or else its default."""
    from kitaru2tracegrad.project.settings import read_settings

    source, default = click.get_current_context().get_parameter_source, ParameterSource.DEFAULT
    typed = {name: value for name, value in given.items() if source(name) is not default}
    return given | read_settings(config, SETTABLE, typed) if config else given


def check_flags(flags: dict[str, Any]) -> None:
    """Refuse flags that are missing or don't fit together."""
    options.require_scope(flags["cohort"], flags["agent"], flags["since"])
    options.require(flags, "output")
    output, prompts = flags["output"], {flags["prompt"], flags["template"]} - {None}
    if (flags["sample"] or flags["min_traces"]) < flags["min_traces"]:
        raise click.UsageError("--sample is below --min-traces, so no batch could ever pass.")
    if not output or output.startswith("--") or output.endswith(".jsonl"):
        raise click.UsageError(f"-o takes a folder, or - for standard output, not {output!r}.")
    if len(prompts) > 1:
        raise click.UsageError("--template takes the place of --prompt: give one of them.")
    if flags["multi_prompt"] == "chosen" and not prompts:
        raise click.UsageError("--multi-prompt chosen needs --prompt or --template.")


def prepare(flags: dict[str, Any], progress: "Progress") -> "Export":
    """Read the files that the flags name, say what is odd about them, and set up the export."""
    from kitaru2tracegrad.export.gates import Gates
    from kitaru2tracegrad.export.inputs import load_inputs
    from kitaru2tracegrad.export.job import Export
    from kitaru2tracegrad.report.exported import empty_ledger
    from kitaru2tracegrad.source.access import Access

    inputs = load_inputs(flags)
    for warning in inputs.warnings:
        terminal.say(f"warning: {warning}")
    if inputs.ledger and not inputs.ledger.latest and not flags["quiet"]:
        terminal.say(empty_ledger(inputs.ledger.path))
    access = Access(flags["server"], flags["request_timeout"], flags["jobs"])
    gates = Gates(flags["min_traces"], flags["max_drop_rate"])
    return Export(inputs, access, gates, progress, use_cache=not flags["no_cache"])
