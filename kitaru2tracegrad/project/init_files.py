"""What `init` writes: the two files that tracegrad needs beside a snapshot."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from kitaru2tracegrad.errors import (
    BatchError,
    CommandFailed,
    LocalError,
    UserError,
    writing_to,
)
from kitaru2tracegrad.phrases import command
from kitaru2tracegrad.prompts.drafting.words import is_personal
from kitaru2tracegrad.snapshot.folder import open_snapshot
from kitaru2tracegrad.snapshot.format import Fingerprint
from kitaru2tracegrad.snapshot.prompt_families import Draft, PromptFamilies
from kitaru2tracegrad.tracegrad.contract import Manifest, to_json

TEMPLATE = Path("prompt.md")
MANIFEST = Path("manifest.json")


@dataclass(frozen=True)
class Written:
    """`draft` is None where the batch's own prompt or template was written.

    `masked_lines` are the lines of the file that could be a customer's, by number.
    """

    made: Fingerprint
    draft: Draft | None
    masked_lines: list[int]
    traces_mapped: int
    in_batch: int


def write_init_files(folder: Path, *, as_template: bool) -> Written:
    """Write both files into the current folder, or neither."""
    with open_snapshot(folder) as snapshot:
        made, drops = snapshot.fingerprint, snapshot.drops
        if (prompt_hash := snapshot.batch_prompt_hash) is None:
            message = f"the batch in {folder} is empty, so it has no prompt"
            raise CommandFailed(
                BatchError.TOO_FEW_TRACES, message, remedy="Export a batch with traces first."
            )
        prompts = PromptFamilies(snapshot)
        draft = None if made.request.template else prompts.draft(forced=as_template)
        if as_template and not draft and not made.request.template:
            message = f"the prompts in {folder} hold template logic, or share too little text"
            remedy = "Give the export your application's own template with `--template`."
            raise CommandFailed(UserError.TEMPLATE_INVALID, message, remedy=remedy)
        prompt = f"{draft.template.text}\n" if draft else snapshot.prompt(prompt_hash)
        masked = prompts.masked_lines(prompt)
    if masked and (draft.traces_matched if draft else drops.in_batch) == 1 and is_personal(prompt):
        message = "only one trace has this prompt, and it seems to name a customer"
        remedy = f"Export more sessions, or read it with `{command('show', folder, prompt_hash)}`."
        raise CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy=remedy)
    judge = made.judge_fingerprint
    manifest = Manifest(template_file=str(TEMPLATE), engine="none", judge_fingerprint=judge)
    manifest_json = to_json(manifest.model_dump(exclude_unset=True), indent=True)
    _write_new({TEMPLATE: prompt.encode(), MANIFEST: manifest_json})
    return Written(made, draft, masked, drops.traces_mapped, drops.in_batch)


def _write_new(contents: dict[Path, bytes]) -> None:
    if taken := [str(path) for path in contents if os.path.lexists(path)]:
        message = f"this folder already has {' and '.join(taken)}"
        remedy = "Run `init` in another folder, or check your own files with `export --manifest`."
        raise CommandFailed(LocalError.OUTPUT_NOT_OURS, message, remedy=remedy)
    with writing_to("the current folder"), ExitStack() as undo:
        for path, content in contents.items():
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(content)
        undo.pop_all()
