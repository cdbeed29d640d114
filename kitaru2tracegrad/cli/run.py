from functools import partial
from pathlib import Path
from typing import Any

import click

from kitaru2tracegrad.cli import export, options, terminal
from kitaru2tracegrad.errors import BatchError, CommandFailed


@click.command(
    short_help="Do a whole night: export, run tracegrad, record the batch, show the trends.",
    params=[each for each in export.export.params if each.name not in ("refresh", "as_json")],
)
@click.argument("tracegrad_flags", nargs=-1, metavar="[-- TRACEGRAD FLAGS]")
def run(config: Path | None, tracegrad_flags: tuple[str, ...], **given: Any) -> None:
    """Refresh the snapshot, run tracegrad on it, record the batch, and show the trends.

    A batch that tracegrad did not finish is tried again first. A night with too few new sessions
    is no error. `run -- --estimate` shows the cost and records nothing.
    """
    from kitaru2tracegrad.cli.progress import TerminalProgress
    from kitaru2tracegrad.project.night import Night
    from kitaru2tracegrad.project.process import Tracegrad
    from kitaru2tracegrad.project.settings import find_settings
    from kitaru2tracegrad.report import exported

    config = find_settings(config)
    flags = export.with_settings(config, given)
    options.require(flags, "manifest", "ledger", "output")
    export.check_flags(flags)
    if flags["output"] == "-":
        raise click.UsageError("`run` needs a folder for -o.")
    flags["min_traces"] = max(1, flags["min_traces"])  # tracegrad fails on an empty batch.
    home, base = config.parent if config else Path(), flags["base_directory"] or Path()
    tracegrad = Tracegrad(tracegrad_flags, home, flags["manifest"], base)
    folder = options.expanded(flags["output"])
    progress = TerminalProgress(quiet=flags["quiet"], is_sample=bool(flags["sample"]))
    say = (lambda *_: None) if flags["quiet"] else terminal.say
    try:
        Night(
            tracegrad,
            folder,
            flags["ledger"],
            prepare=partial(export.prepare, flags, progress),
            report=lambda result: say(*exported.report(result, progress.fetched, folder), ""),
            say=say,
        ).run()
    except CommandFailed as failure:
        if failure.error is not BatchError.TOO_FEW_TRACES:
            terminal.say(*exported.refused_batch(failure))
            raise
        say(*exported.quiet_night(failure, is_cohort=bool(flags["cohort"])))
