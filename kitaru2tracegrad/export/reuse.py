"""Whether the snapshot that is there answers this request."""

from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.score_gates import check_reused_scores
from kitaru2tracegrad.prompts.labels import TEXT_LABEL, short_hash
from kitaru2tracegrad.snapshot.format import Fingerprint
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.source.access import Access, public_url


def require_reusable(snapshot: Snapshot, inputs: Inputs, access: Access, folder: Path) -> None:
    _require_same_request(snapshot.fingerprint, inputs.selection, access, folder)
    _require_same_ledger(snapshot, inputs, folder)
    check_reused_scores(snapshot.fingerprint, inputs, folder)


def _require_same_request(
    made: Fingerprint, selection: Selection, access: Access, folder: Path
) -> None:
    stored, asked = made.request.model_dump(), selection.model_dump()
    if access.server is not None:
        stored["server"], asked["server"] = made.server.url, public_url(access.server)
    differences = [
        f"--{name.replace('_', '-')} was {_shown(stored[name])}, and is now {_shown(value)}"
        for name, value in asked.items()
        if value != stored[name]
    ]
    if differences:
        message = f"{folder} holds a snapshot of another request:"
        raise CommandFailed(UserError.SNAPSHOT_MISMATCH, message, *differences)


def _require_same_ledger(snapshot: Snapshot, inputs: Inputs, folder: Path) -> None:
    made, ledger, options = snapshot.fingerprint, inputs.ledger, inputs.options
    if ledger and (done := len(ledger.session_ids & set(snapshot.batch_ids))):
        message = f"the batch in {folder} is done: {ledger.path} holds {done:,} of its sessions"
    elif made.sessions_done and not ledger:
        message = f"{folder} leaves out a ledger's sessions, and --ledger is now unset"
    elif options.template and made.text_options != options.key:
        message = f"{folder} was made with other earlier templates than the ledger now gives"
    else:
        return
    raise CommandFailed(UserError.SNAPSHOT_MISMATCH, message)


def _shown(value: object) -> str:
    if isinstance(value, str) and value.startswith(TEXT_LABEL):
        return f"the text {short_hash(value.removeprefix(TEXT_LABEL))}"
    return "unset" if value is None else str(value)
