"""What an export is given: its flags, and the files that they name."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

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

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.manifest.warnings if self.manifest else ()

    @property
    def finished_sessions(self) -> Set[str]:
        return self.ledger.session_ids if self.ledger else frozenset()

    def leaving_out(self, *session_ids: Set[str]) -> Self:
        """The same inputs, as if the ledger also held these sessions."""
        finished = set(self.finished_sessions).union(*session_ids)
        return replace(self, ledger=self.ledger and replace(self.ledger, session_ids=finished))


def load_inputs(flags: Mapping[str, Any]) -> Inputs:
    """Read the files and the clock that the flags of `export` refer to."""
    manifest, ledger, template = flags["manifest"], flags["ledger"], flags["template"]
    window = window_of(flags["since"], flags["until"], flags["tag"], late_arrivals=bool(ledger))
    loaded = UserManifest.load(manifest, flags["base_directory"] or Path()) if manifest else None
    parsed = Template.parse(read_text(template, UserError.TEMPLATE_INVALID)) if template else None
    selected = {name: flags[name] for name in Selection.model_fields}
    selected["prompt"] = None if flags["prompt"] is None else prompt_label(flags["prompt"])
    selected["template"] = parsed.hash if parsed else None
    selection = Selection.from_flags(**selected)
    finished = Ledger.load(ledger) if ledger else None
    earlier = finished.templates_besides(parsed) if finished and parsed else ()
    chosen = selection.prompt if selection.multi_prompt == "chosen" else None
    options = TextOptions(
        selection.multi_turn, selection.multi_prompt, selection.with_tools, parsed, earlier, chosen
    )
    return Inputs(selection, window, options, finished, loaded, flags["max_skew"])
