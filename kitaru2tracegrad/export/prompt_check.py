"""Whether the batch ran with the prompt that the user holds, and if not, how it differs."""

import shlex
from collections import Counter

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.reasons import BatchReason
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.tracegrad.manifest import UserManifest
from kitaru2tracegrad.tracegrad.plain import plain
from kitaru2tracegrad.tracegrad.prompts import short_hash
from kitaru2tracegrad.wording import count_of


def require_batch_prompt(manifest: UserManifest, snapshot: Snapshot) -> None:
    batch_hash = snapshot.batch_prompt_hash
    if batch_hash is None or not (difference := manifest.diff(snapshot.prompt(batch_hash))):
        return
    counts = Counter(e.trace.prompt_hash for e in snapshot.entries.values() if e.trace)
    matching = sum(n for h, n in counts.items() if plain(snapshot.prompt(h)) == manifest.template)
    flags = f"--refresh --prompt {shlex.quote(str(manifest.template_path))}"
    remedy = f"The template matches {count_of(matching, 'other trace')}: add `{flags}`."
    raise CommandFailed(
        UserError.PROMPT_MISMATCH,
        f"{manifest.template_path} (+) is not the batch's prompt {short_hash(batch_hash)} (-):",
        *difference,
        remedy=remedy if matching else "",
    )


def why_none_is_selected(snapshot: Snapshot, manifest: UserManifest | None) -> list[str]:
    """Evidence, where `--prompt` left out every trace."""
    entries = [entry for entry in snapshot.entries.values() if entry.trace]
    hashes = [
        e.trace.prompt_hash
        for e in entries
        if e.trace and e.drop and e.drop.reason is BatchReason.PROMPT_NOT_SELECTED
    ]
    if not hashes or len(hashes) != len(entries):
        return []
    evidence = ["No trace ran with the prompt that --prompt names."]
    if manifest and (lines := manifest.diff(snapshot.prompt(hashes[-1]))):
        evidence += ["The newest trace's prompt (-) and the template (+):", *lines]
    return evidence
