from pathlib import Path

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import try_show_json
from kitaru2tracegrad.phrases import count_of


@click.command(short_help="Add a snapshot's batch to the ledger, once tracegrad has run it.")
@options.folder
@options.ledger("Created if it is missing.", required=True)
@options.as_json
def done(folder: Path, ledger: Path, as_json: bool) -> None:
    """Add a snapshot's batch to the ledger, so that `export --ledger` leaves its sessions out.

    Run it after tracegrad has finished. Running it twice changes nothing.
    """
    from kitaru2tracegrad.snapshot.folder import open_snapshot
    from kitaru2tracegrad.snapshot.ledger import record

    with open_snapshot(folder) as snapshot:
        added, in_batch = record(ledger, snapshot), snapshot.drops.in_batch
    known = f" It already held {in_batch - added:,} of this batch." if added < in_batch else ""
    terminal.say(f"Added {count_of(added, 'session')} to {ledger}.{known}")
    if as_json:
        try_show_json({"in_batch": in_batch, "sessions_added": added})
