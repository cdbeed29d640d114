from pathlib import Path
from typing import Any

import click

from kitaru2tracegrad.cli import export, options, terminal
from kitaru2tracegrad.cli.output import try_show_json
from kitaru2tracegrad.phrases import count_of


@click.command(short_help="Add a snapshot's batch to the ledger, once tracegrad has run it.")
@click.argument("output", metavar="[DIR]", type=options.PATH, required=False)
@options.ledger
@options.config
@options.as_json
def done(config: Path | None, as_json: bool, **given: Any) -> None:
    """Add a snapshot's batch to the ledger, so that `export --ledger` leaves its sessions out.

    It is for scripts that start tracegrad themselves. Running it twice changes nothing.
    """
    from kitaru2tracegrad.project.runs import Runs
    from kitaru2tracegrad.project.settings import find_settings
    from kitaru2tracegrad.snapshot.folder import open_snapshot
    from kitaru2tracegrad.snapshot.ledger import FinishedBatch, record

    if None in given.values():
        config = find_settings(config)
    flags = export.with_settings(config, given)
    options.require(flags, "output", "ledger")
    Runs(config.parent if config else Path()).require_no_failed_run()
    with open_snapshot(Path(flags["output"])) as snapshot:
        batch = FinishedBatch.of(snapshot)
    added, in_batch = record(flags["ledger"], batch), len(batch.session_ids)
    known = f" It already held {in_batch - added:,} of this batch." if added < in_batch else ""
    terminal.say(f"Added {count_of(added, 'session')} to {flags['ledger']}.{known}")
    if as_json:
        try_show_json({"in_batch": in_batch, "sessions_added": added})
