"""What an export is given: its flags, and the files that they name."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kitaru2tracegrad.export.prompt_files import lost_placeholders, read_prompt, read_template
from kitaru2tracegrad.export.when import window_of
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.records import Window
from kitaru2tracegrad.snapshot.ledger import Ledger
from kitaru2tracegrad.snapshot.request import Selection
from kitaru2tracegrad.tracegrad.manifest import UserManifest


@dataclass(frozen=True)
class Inputs:
    selection: Selection
    window: Window | None
    options: TextOptions
    ledger: Ledger | None
    manifest: UserManifest | None
    max_skew: float
    # The text of `--prompt FILE`.
    prompt_text: str | None = None

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        last = self.ledger.latest if self.ledger else None
        lost = lost_placeholders(last.template if last else None, self.options.template)
        return (*(self.manifest.warnings if self.manifest else ()), *lost)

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
    parsed = read_template(template) if template else None
    base, markers = flags["base_directory"] or Path(), parsed.markers if parsed else ()
    loaded = UserManifest.load(manifest, base, markers) if manifest else None
    label, prompt_text = (None, None) if flags["prompt"] is None else read_prompt(flags["prompt"])
    selected = {name: flags[name] for name in Selection.model_fields}
    selected |= {"prompt": label, "template": parsed.hash if parsed else None}
    selection = Selection.from_flags(**selected)
    finished = Ledger.load(ledger) if ledger else None
    earlier = finished.templates_besides(parsed) if finished and parsed else ()
    chosen = selection.prompt if selection.multi_prompt == "chosen" else None
    options = TextOptions(
        selection.multi_turn, selection.multi_prompt, selection.with_tools, parsed, earlier, chosen
    )
    return Inputs(selection, window, options, finished, loaded, flags["max_skew"], prompt_text)
