from pathlib import Path

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.export import SETTABLE


@click.command(short_help="Write the prompt file, the manifest and the settings for `run`.")
@options.folder
@click.option(
    "--template", type=options.PATH, metavar="FILE", help="Your application's own template."
)
@click.option(
    "--prompt",
    metavar="FILE|HASH",
    help="Your application's own fixed prompt, or the hash of a recorded one.",
)
@click.option(
    "--as-template", is_flag=True, help="Draft a template even from few prompts, or a fixed one."
)
def init(folder: Path, template: Path | None, prompt: str | None, as_template: bool) -> None:
    """Set up the current folder for `run`, from the snapshot in DIR. Overwrites nothing.

    It writes manifest.json, kitaru2tracegrad.toml and, for a template, .tracegradrc. Unless you
    name your own file, it also writes prompt.md: the prompt that most traces have, or else a draft
    of their template.
    """
    from kitaru2tracegrad.project.init_files import write_init_files
    from kitaru2tracegrad.report.init import what_was_written

    if (template is not None) + (prompt is not None) + as_template > 1:
        raise click.UsageError("Give only one of --template, --prompt and --as-template.")
    written = write_init_files(
        folder, SETTABLE, prompt=prompt, template=template, as_template=as_template
    )
    terminal.say(*what_was_written(written))
