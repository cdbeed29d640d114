"""Finds what `show` was asked for: a reason, a session, a prompt or the batch."""

from dataclasses import dataclass

from kitaru2tracegrad.errors import (
    CommandFailed,
    UserError,
)
from kitaru2tracegrad.phrases import count_of, suggest
from kitaru2tracegrad.prompts.labels import HASH_PREFIX, short_hash
from kitaru2tracegrad.reasons import TABLES
from kitaru2tracegrad.report.layout import Heading, quoted
from kitaru2tracegrad.report.reason import ReasonView, reason_view
from kitaru2tracegrad.report.sessions import BatchView, SessionView, batch_view, session_view
from kitaru2tracegrad.snapshot.read import Snapshot


@dataclass(frozen=True)
class PromptView:
    prompt_hash: str
    traces: int
    in_batch: bool
    text: str

    def lines(self) -> list[str]:
        title = f"Prompt {short_hash(self.prompt_hash)}: {count_of(self.traces, 'trace')}"
        return [Heading(title + ", the batch" * self.in_batch), *quoted(self.text)]


def look_up(snapshot: Snapshot, what: str) -> BatchView | ReasonView | SessionView | PromptView:
    """Find `batch`, a reason, a session by number or id, or a prompt by its hash's start."""
    wanted = what.strip().removeprefix("#").lower()
    if wanted == "batch":
        return batch_view(snapshot)
    if reason := reason_view(snapshot.drops, wanted):
        return reason
    for entry in snapshot.entries.values():
        if wanted in (entry.id, str(entry.number)):
            return session_view(snapshot, entry)
    if view := _prompt_view(snapshot, what.strip().lower()):
        return view
    known = [row.reason for name in TABLES for row in snapshot.drops.table(name)]
    raise CommandFailed(
        UserError.USAGE,
        f"the snapshot has no session, reason or prompt {what!r}",
        *(
            []
            if wanted.isdigit() or HASH_PREFIX.fullmatch(wanted)
            else suggest(wanted, known, "reasons")
        ),
        remedy="Give `batch`, a session's number or id, a reason, or a prompt's hash.",
    )


def _prompt_view(snapshot: Snapshot, what: str) -> PromptView | None:
    prefix = HASH_PREFIX.fullmatch(what)
    fitting = [h for h in snapshot.prompt_offsets if prefix and h.startswith(f"sha256:{prefix[1]}")]
    if len(fitting) > 1:
        message = f"{what} fits several prompts:"
        raise CommandFailed(UserError.USAGE, message, *fitting, remedy="Give more of the hash.")
    for found in fitting:
        traces = sum(e.trace.prompt_hash == found for e in snapshot.entries.values() if e.trace)
        is_batch = found == snapshot.batch_prompt_hash
        return PromptView(found, traces, is_batch, snapshot.prompt(found))
    return None
