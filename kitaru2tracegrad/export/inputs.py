"""What an export is given: its flags, and the files that they name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kitaru2tracegrad.errors import UserError
from kitaru2tracegrad.export.when import window_of
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.prompts.labels import prompt_label
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.records import Window
from kitaru2tracegrad.snapshot.ledger import Ledger
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.tracegrad.manifest import UserManifest
from kitaru2tracegrad.user_files import read_text


@dataclass(frozen=True)
class Inputs:
    selection: Selection
    window: Window | None
    options: TextOptions
    ledger: Ledger | None
    manifest: UserManifest | None
    max_skew: float


def load_inputs(
    manifest: Path | None,
    base_directory: Path | None,
    ledger: Path | None,
    *,
    max_skew: float,
    prompt: str | None,
    template: Path | None,
    **selected: Any,
) -> Inputs:
    """`selected` are the flags that a `Selection` stores as they were typed."""
    window = window_of(selected["since"], selected["until"], selected["tag"])
    loaded = UserManifest.load(manifest, base_directory or Path()) if manifest else None
    parsed = Template.parse(read_text(template, UserError.TEMPLATE_INVALID)) if template else None
    selection = Selection.from_flags(
        **selected,
        prompt=None if prompt is None else prompt_label(prompt),
        template=parsed.hash if parsed else None,
    )
    finished = Ledger.load(ledger) if ledger else None
    earlier = finished.templates_besides(parsed) if finished and parsed else ()
    chosen = selection.prompt if selection.multi_prompt == "chosen" else None
    options = TextOptions(
        selection.multi_turn, selection.multi_prompt, selection.with_tools, parsed, earlier, chosen
    )
    return Inputs(selection, window, options, finished, loaded, max_skew)
