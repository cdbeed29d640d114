"""Checks that the traces ran with the prompt that the user holds, and says how they differ.

The evidence goes to logs. So it has counts, hashes, line numbers and lines of the user's own
file, and never a word of a recorded prompt.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.prompt_files import with_placeholders
from kitaru2tracegrad.phrases import count_of, shell_words
from kitaru2tracegrad.prompts.labels import TEXT_LABEL, short_hash
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.reasons import BatchReason
from kitaru2tracegrad.snapshot.read import Entry, Snapshot
from kitaru2tracegrad.tracegrad.contract import text_hash
from kitaru2tracegrad.tracegrad.manifest import UserManifest
from kitaru2tracegrad.user_files import plain

# This many of the newest distinct prompts are searched for the one nearest to a template.
PROMPTS_COMPARED = 50
LINES_COMPARED = 2_000
LINES_SHOWN = 8
SWALLOWED = (
    "fits only if a value takes in all of it, or a rule of an earlier template in the ledger. "
    "If that text is a value now, set `template` to null in the ledger's lines"
)
INVISIBLE = "They differ only in whitespace, or in the Unicode normal form of an accent."


def newest_first(snapshot: Snapshot) -> list[str]:
    """The hash of each trace's prompt, in the batch or not."""
    entries = sorted(snapshot.entries.values(), key=lambda e: (e.started or "", e.number))
    return [entry.trace.prompt_hash for entry in reversed(entries) if entry.trace]


def matching_prompts(snapshot: Snapshot, file_text: str, template: Template | None) -> set[str]:
    """The hashes of the traces' prompts that are `file_text`, or renderings of `template`."""
    texts = ((each, plain(snapshot.prompt(each))) for each in set(newest_first(snapshot)))
    return {h for h, t in texts if t == file_text or (template and template.match(t) is not None)}


def require_batch_prompt(manifest: UserManifest, snapshot: Snapshot) -> None:
    """Fails with `prompt-mismatch` unless the manifest's file is what the batch ran with."""
    wanted = snapshot.fingerprint.request.template or snapshot.batch_prompt_hash
    if wanted is None or wanted == text_hash(manifest.template):
        return
    if wanted in snapshot.prompt_offsets and plain(snapshot.prompt(wanted)) == manifest.template:
        return
    raise mismatch(snapshot, manifest.template_path, manifest.template)


def mismatch(snapshot: Snapshot, path: Path, file_text: str) -> CommandFailed:
    """The error for a file, with the text `file_text`, that is not the snapshot's prompt."""
    template, declared = with_placeholders(file_text), snapshot.fingerprint.request.template
    flags = shell_words("--refresh", "--template" if template or declared else "--prompt", path)
    if declared:
        message = f"{path} is not the template {short_hash(declared)} that --template names"
        is_stored = declared in snapshot.prompt_offsets
        evidence = _differences(file_text, snapshot.prompt(declared)) if is_stored else []
        remedy = f"To study that file, export with `{flags}`."
        return CommandFailed(UserError.PROMPT_MISMATCH, message, *evidence, remedy=remedy)
    hashes, matching = newest_first(snapshot), matching_prompts(snapshot, file_text, template)
    prompt_hash = snapshot.batch_prompt_hash or hashes[0]
    if template and matching:
        evidence = ["The file has placeholders, so it needs --template, in `export` and in `init`."]
    elif template:
        evidence = _nearest(snapshot, hashes, template)
    else:
        evidence = _differences(file_text, snapshot.prompt(prompt_hash))
    traces = count_of(sum(each in matching for each in hashes), "trace")
    remedy = f"It matches {traces}: export with `{flags}`." if matching else ""
    message = f"{path} is not the batch's prompt {short_hash(prompt_hash)}"
    return CommandFailed(UserError.PROMPT_MISMATCH, message, *evidence, remedy=remedy)


def why_no_trace_is_selected(snapshot: Snapshot, inputs: Inputs) -> tuple[list[str], str]:
    """Evidence and a remedy where `--prompt` or `--template` selects no trace, or else nothing."""
    request, entries = snapshot.fingerprint.request, snapshot.entries.values()
    wanted = request.template or (request.prompt or "").removeprefix(TEXT_LABEL)
    if not wanted or any(entry.trace and not is_unselected(entry) for entry in entries):
        return [], ""
    ran = sum(any(each.startswith(wanted) for each in _other_prompts(entry)) for entry in entries)
    if ran and request.multi_prompt != "chosen":
        evidence = [f"The prompt ran in {count_of(ran, 'session')}, beside other prompts."]
        return evidence, "Add `--multi-prompt chosen` to study its own calls."
    if not (hashes := newest_first(snapshot)):
        return [], ""
    remedy = (
        "Deploy the edited prompt, and wait for judged sessions of it. "
        "Or select the prompt that production uses."
    )
    if template := inputs.options.template:
        evidence = _nearest(snapshot, hashes, template)
        return ["No trace ran with a rendering of the template.", *evidence], remedy
    evidence = ["No trace ran with the prompt that --prompt names."]
    if (file_text := inputs.prompt_text) is None:
        return evidence, remedy
    if with_placeholders(file_text):
        remedy = "The file has placeholders: give it to `--template` in place of `--prompt`."
        return evidence, remedy
    evidence.append(f"The newest trace has the prompt {short_hash(hashes[0])}.")
    return evidence + _differences(file_text, snapshot.prompt(hashes[0])), remedy


def is_unselected(entry: Entry) -> bool:
    return entry.drop is not None and entry.drop.reason is BatchReason.PROMPT_NOT_SELECTED


def _other_prompts(entry: Entry) -> list[str]:
    of_drop = entry.drop.detail.get("other_prompts", ()) if entry.drop else ()
    return [*entry.other_prompts, *of_drop]


def _nearest(snapshot: Snapshot, hashes: Sequence[str], template: Template) -> list[str]:
    """Where the prompt that follows the template furthest leaves it."""
    misses = {}
    for each in islice(dict.fromkeys(hashes), PROMPTS_COMPARED):
        if (miss := template.miss(snapshot.prompt(each))) is None:
            return [f"Prompt {short_hash(each)} {SWALLOWED}."]
        misses[each] = miss
    nearest = max(misses, key=lambda each: misses[each].template_line)
    line, prompt_line = misses[nearest]
    evidence = [
        f"The nearest prompt, {short_hash(nearest)}, first differs on its line {prompt_line}.",
        f"The template has there, on line {line}: {_quoted(template.line(line))}",
    ]
    if Template(_evened(template.text)).match(_evened(snapshot.prompt(nearest))) is not None:
        evidence.append(INVISIBLE)
    return evidence


def _differences(file_text: str, recorded: str) -> list[str]:
    """The lines of a file that a prompt lacks, and how many others the prompt has there."""
    if _evened(file_text).split() == _evened(recorded).split():
        return [INVISIBLE]
    ours, theirs = (plain(text).split("\n")[:LINES_COMPARED] for text in (file_text, recorded))

    def lines() -> Iterator[str]:
        for tag, start, end, first, last in SequenceMatcher(None, ours, theirs).get_opcodes():
            if tag != "equal":
                yield from (f"line {n + 1}: + {_quoted(ours[n])}" for n in range(start, end))
            if tag in ("insert", "replace"):
                yield f"line {start + 1}: - {count_of(last - first, 'line')} that the file lacks"

    return ["+ is only in the file, and - only in the snapshot:", *islice(lines(), LINES_SHOWN)]


def _evened(text: str) -> str:
    """The text with one form for each accent, and single spaces between its words."""
    lines = unicodedata.normalize("NFC", plain(text)).split("\n")
    return "\n".join(" ".join(line.split()) for line in lines)


def _quoted(line: str) -> str:
    return f'"{line[:100]}{"…" * (len(line) > 100)}"'
