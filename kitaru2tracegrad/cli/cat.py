import sys
from pathlib import Path

import click

from kitaru2tracegrad.cli import options


@click.command(short_help="Verify a snapshot, then print its traces.")
@options.folder
def cat(folder: Path) -> None:
    """Verify a snapshot, then print its traces. A damaged one prints nothing."""
    from kitaru2tracegrad.snapshot.folder import open_snapshot

    with open_snapshot(folder) as snapshot:
        snapshot.copy_traces(sys.stdout.buffer)
