"""Whether the batch ran with the prompt that the user holds, and if not, how it differs.

The evidence goes to logs, so it shows a recorded prompt only by its outline.
"""

import operator
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import count_of, shell_words
from kitaru2tracegrad.prompts.differences import NORMAL_FORM, invisible_difference, short_diff
from kitaru2tracegrad.prompts.labels import short_hash, text_label
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.reasons import BatchReason
from kitaru2tracegrad.snapshot.prompt_families import PromptFamilies
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.tracegrad.contract import text_hash
from kitaru2tracegrad.tracegrad.manifest import UserManifest
from kitaru2tracegrad.user_files import plain

# Of the newest distinct prompts, this many are searched for the nearest.
PROMPTS_COMPARED = 200


def require_batch_prompt(manifest: UserManifest, snapshot: Snapshot) -> None:
    if template_hash := snapshot.fingerprint.request.template:
        return _require_same_template(manifest, snapshot, template_hash)
    batch_hash, path, held = snapshot.batch_prompt_hash, manifest.template_path, manifest.template
    if batch_hash is None or plain(snapshot.prompt(batch_hash)) == held:
        return None
    prompts, template = PromptFamilies(snapshot), _with_placeholders(held)
    texts = ((plain(snapshot.prompt(h)), count) for h, count in prompts.traces.items())
    matching = sum(n for t, n in texts if t == held or (template and template.match(t)))
    flags = shell_words("--refresh", "--template" if template else "--prompt", path)
    instead = " in place of `--prompt`" if template and snapshot.fingerprint.request.prompt else ""
    remedy = f"It matches {count_of(matching, 'trace')}: add `{flags}`{instead}." * bool(matching)
    if template and template.match(snapshot.prompt(batch_hash)):
        message = f"{path} has placeholders, and the export was made without --template"
        raise CommandFailed(UserError.PROMPT_MISMATCH, message, remedy=remedy)
    message = f"{path} (+) is not the batch's prompt {short_hash(batch_hash)} (-):"
    evidence = _differences(snapshot, batch_hash, held)
    if prompts.varying and not template:
        remedy = "The prompt varies per request: run `init` in an empty folder for a template."
    raise CommandFailed(UserError.PROMPT_MISMATCH, message, *evidence, remedy=remedy)


def why_none_is_selected(
    snapshot: Snapshot, manifest: UserManifest | None, template: Template | None = None
) -> list[str]:
    """Evidence, where `--prompt` or `--template` left out every trace."""
    entries = [entry for entry in snapshot.entries.values() if entry.trace]
    hashes = [
        e.trace.prompt_hash
        for e in reversed(entries)
        if e.trace and e.drop and e.drop.reason is BatchReason.PROMPT_NOT_SELECTED
    ]
    if not hashes or len(hashes) != len(entries):
        return []
    newest = list(dict.fromkeys(hashes))[:PROMPTS_COMPARED]
    request = snapshot.fingerprint.request
    if request.template:
        evidence = _nearest(snapshot, newest, template) if template else []
        return ["No trace ran with a rendering of the template.", *evidence]
    evidence = ["No trace ran with the prompt that --prompt names."]
    for prompt_hash in newest:
        forms = (unicodedata.normalize(f, snapshot.prompt(prompt_hash)) for f in ("NFC", "NFD"))
        if any(text_label(form) == request.prompt for form in forms):
            return [*evidence, f"Prompt {short_hash(prompt_hash)} is nearest.", NORMAL_FORM]
    if PromptFamilies(snapshot, newest[:1]).family_of(newest[0]).varies:
        return [
            *evidence,
            "The prompt varies per request: give its template to --template instead.",
        ]
    if manifest and (lines := _differences(snapshot, newest[0], manifest.template)):
        evidence += ["The newest trace's prompt (-) and the template (+):", *lines]
    return evidence


def _require_same_template(manifest: UserManifest, snapshot: Snapshot, template_hash: str) -> None:
    held, path = manifest.template, manifest.template_path
    if text_hash(held) == template_hash:
        return
    is_stored = template_hash in snapshot.prompt_offsets
    raise CommandFailed(
        UserError.PROMPT_MISMATCH,
        f"{path} (+) is not the template {short_hash(template_hash)} (-) that --template names",
        *(_differences(snapshot, template_hash, held) if is_stored else []),
        remedy=f"Export with `{shell_words('--refresh', '--template', path)}`, "
        "or correct the manifest's `template_file`.",
    )


def _differences(snapshot: Snapshot, prompt_hash: str, held: str) -> list[str]:
    recorded = plain(snapshot.prompt(prompt_hash))
    if recorded == held:
        return []
    prompts = PromptFamilies(snapshot, [prompt_hash])
    invisible = invisible_difference(held, recorded, operator.eq)
    if prompt_hash != snapshot.fingerprint.request.template:
        family = prompts.family_of(prompt_hash)
        if family.varies and (template := _with_placeholders(held)):
            return _nearest(snapshot, [prompt_hash], template)
        if family.varies and family.template and family.template.match(held):
            return ["They are two renderings of one template, with other values."]
    known = f"{held} {recorded}" if invisible else held
    return short_diff(prompts.outline(prompt_hash, known), held) + invisible


def _nearest(snapshot: Snapshot, hashes: Sequence[str], template: Template) -> list[str]:
    differences = {}
    for prompt_hash in hashes:
        if not (difference := template.first_difference(snapshot.prompt(prompt_hash))):
            return [
                f"Prompt {short_hash(prompt_hash)} fits an earlier template in the ledger better."
            ]
        differences[prompt_hash] = difference
    nearest = max(differences, key=lambda prompt_hash: differences[prompt_hash].progress)
    return [
        f"The nearest prompt, {short_hash(nearest)}, first differs from the template at",
        str(differences[nearest]),
        *invisible_difference(template.text, snapshot.prompt(nearest), _is_rendering),
    ]


def _is_rendering(template: str, prompt: str) -> bool:
    return Template(template).match(prompt) is not None


def _with_placeholders(text: str) -> Template | None:
    with suppress(CommandFailed):
        if (template := Template.parse(text)).names:
            return template
    return None
