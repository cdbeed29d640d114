from pathlib import Path

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import tracegrad_command
from kitaru2tracegrad.report.layout import Heading


@click.command(short_help="Write the batch's prompt and a manifest for tracegrad.")
@options.folder
def init(folder: Path) -> None:
    """Write prompt.md (the batch's prompt) and manifest.json here. Overwrites nothing."""
    from kitaru2tracegrad.export.handover import MANIFEST, TEMPLATE, hand_over

    hand_over(folder)
    run = tracegrad_command(folder, MANIFEST)
    terminal.say(f"Wrote {TEMPLATE} and {MANIFEST}.", "", Heading("Next:"), f"  {run}")
    terminal.say("Add --estimate to see the cost first.")
