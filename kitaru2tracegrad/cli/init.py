import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import tracegrad_command
from kitaru2tracegrad.report.layout import Heading, wrap
from kitaru2tracegrad.wording import command, count_of

if TYPE_CHECKING:
    from kitaru2tracegrad.snapshot.format import Fingerprint


@click.command(short_help="Write the batch's prompt or template, and a manifest for tracegrad.")
@options.folder
@click.option(
    "--as-template", is_flag=True, help="Draft a template even where the prompt seems fixed."
)
def init(folder: Path, as_template: bool) -> None:
    """Write prompt.md and manifest.json here. Overwrites nothing.

    prompt.md is the batch's prompt or, where prompts vary per request, a draft of their template.
    """
    from kitaru2tracegrad.export.handover import MANIFEST, TEMPLATE, hand_over

    written = hand_over(folder, as_template=as_template)
    run = f"  {tracegrad_command(folder, MANIFEST)}"
    terminal.say(f"Wrote {TEMPLATE} and {MANIFEST}.")
    if draft := written.draft:
        names = ", ".join(draft.template.names) or "none"
        matched = f"{draft.traces_matched:,} of {count_of(written.traces_mapped, 'trace')}"
        files = ("--template", TEMPLATE, "--manifest", MANIFEST, "--refresh", "-o", folder)
        terminal.say(
            *wrap(f"{TEMPLATE} is a draft template that matches {matched}. Placeholders: {names}."),
            *wrap("Read it before you commit it: a value that all requests had stays as text."),
            "",
            Heading("Next:"),
            f"  {command('export', *_flags_of(written.made), *files)}",
            run,
        )
    elif written.in_batch == 1:
        advice = "Export more sessions before you run tracegrad."
        unchecked = f"The batch is one trace, so check {TEMPLATE} for its customer's values. "
        terminal.say(*wrap(advice if written.made.request.template else unchecked + advice))
    else:
        terminal.say("", Heading("Next:"), run, "Add --estimate to see the cost first.")


def _flags_of(made: "Fingerprint") -> Iterator[object]:
    """The flags that made a snapshot, but for its choice of prompt."""
    request = made.request.model_dump(exclude={"prompt"}, exclude_defaults=True, exclude_none=True)
    if os.environ.get("KITARU_API_URL", "").strip().rstrip("/") != made.server.url.rstrip("/"):
        request["server"] = made.server.url
    for name, value in request.items():
        flag = f"--{name.replace('_', '-')}"
        yield from [flag] if value is True else [flag, value]
