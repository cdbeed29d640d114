"""The two files that tracegrad needs beside a snapshot."""

import os
from contextlib import ExitStack
from pathlib import Path

from kitaru2tracegrad.errors import (
    BatchError,
    CommandFailed,
    LocalError,
    writing_to,
)
from kitaru2tracegrad.snapshot.folder import open_snapshot
from kitaru2tracegrad.tracegrad.contract import Manifest, to_json

TEMPLATE = Path("prompt.md")
MANIFEST = Path("manifest.json")


def hand_over(folder: Path) -> None:
    """Write both files into the current folder, or neither."""
    with open_snapshot(folder) as snapshot:
        if (prompt_hash := snapshot.batch_prompt_hash) is None:
            message = f"the batch in {folder} is empty, so it has no prompt"
            raise CommandFailed(
                BatchError.TOO_FEW_TRACES, message, remedy="Export a batch with traces first."
            )
        judge = snapshot.fingerprint.judge_fingerprint
        manifest = Manifest(template_file=str(TEMPLATE), engine="none", judge_fingerprint=judge)
        contents = {
            TEMPLATE: snapshot.prompt(prompt_hash).encode(),
            MANIFEST: to_json(manifest.model_dump(exclude_unset=True), indent=True),
        }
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
