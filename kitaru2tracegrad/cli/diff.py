from pathlib import Path

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import show_json


@click.command(short_help="Say what moved between two snapshots.")
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.as_json
def diff(old: Path, new: Path, as_json: bool) -> int:
    """Say which sessions, scores, prompts, judges and models differ. Exit 1 if any do."""
    from kitaru2tracegrad.report.changes import changes
    from kitaru2tracegrad.snapshot.diff import compare
    from kitaru2tracegrad.snapshot.folder import open_snapshot

    with open_snapshot(old) as before, open_snapshot(new) as after:
        difference = compare(before, after)
    if as_json:
        show_json(difference)
    else:
        terminal.show(*changes(difference))
    return int(difference.differ)
