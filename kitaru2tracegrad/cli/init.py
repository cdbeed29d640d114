import os
from pathlib import Path

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import tracegrad_command


@click.command(short_help="Write the batch's prompt or template, and a manifest for tracegrad.")
@options.folder
@click.option(
    "--as-template", is_flag=True, help="Draft a template even where the prompt seems fixed."
)
def init(folder: Path, as_template: bool) -> None:
    """Write prompt.md and manifest.json here. Overwrites nothing.

    prompt.md is the batch's prompt or, where prompts vary per request, a draft of their template.
    """
    from kitaru2tracegrad.project.init_files import MANIFEST, write_init_files
    from kitaru2tracegrad.report.init import next_steps, what_was_written

    written = write_init_files(folder, as_template=as_template)
    run, server = tracegrad_command(folder, MANIFEST), os.environ.get("KITARU_API_URL", "")
    terminal.say(*what_was_written(written), *next_steps(written, folder, run, server))
