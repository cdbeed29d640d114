"""Chooses the prompt file of a project, and writes the files that tracegrad and `run` need."""

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from kitaru2tracegrad.errors import BatchError, CommandFailed, LocalError, UserError, writing_to
from kitaru2tracegrad.export.prompt_check import matching_prompts, mismatch, newest_first
from kitaru2tracegrad.export.prompt_files import read_prompt, read_template, valid_template
from kitaru2tracegrad.project.settings import MANIFEST, SETTINGS, Options, settings_text
from kitaru2tracegrad.prompts.draft import draft, prompts_to_compare
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.snapshot.folder import open_snapshot
from kitaru2tracegrad.snapshot.read import Snapshot
from kitaru2tracegrad.tracegrad.contract import Manifest, text_hash, to_json
from kitaru2tracegrad.tracegrad.manifest import TRACEGRADRC, is_within, never_delete, unprotected
from kitaru2tracegrad.user_files import plain

PROMPT_COPY = Path("prompt.md")
# Two prompts that differ could as well be two versions of a fixed one.
MIN_TO_DRAFT = 3
ASK_FOR_PROMPT = (
    "Name a fixed prompt with `init --prompt HASH`, insist on a draft with `--as-template`, or "
    "give your application's file to `--template`."
)


@dataclass(frozen=True)
class PromptFile:
    """The file that tracegrad will edit. `own` is its path, if it is the user's."""

    text: str
    template: Template | None = None
    own: Path | None = None

    @property
    def path(self) -> Path:
        return self.own or PROMPT_COPY


@dataclass(frozen=True)
class Written:
    """What `init` wrote. `matches` says of each trace, newest first, if it ran with that prompt."""

    files: list[Path]
    prompt: PromptFile
    matches: list[bool]
    is_cohort: bool
    warnings: tuple[str, ...]


def write_init_files(
    folder: Path, options: Options, *, prompt: str | None, template: Path | None, as_template: bool
) -> Written:
    """Writes all files into the current folder, or none. Settings that exist are left alone."""
    with open_snapshot(folder) as snapshot:
        if not (hashes := newest_first(snapshot)):
            message = f"{folder} has no trace, so it has no prompt"
            raise CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy="Export traces first.")
        if template:
            parsed = read_template(template)
            chosen = PromptFile(parsed.text, parsed, _within_project(template))
        elif prompt is not None:
            chosen = _named_prompt(snapshot, prompt)
        else:
            chosen = _recorded_prompt(snapshot, hashes, as_template=as_template)
        made, declared = snapshot.fingerprint, snapshot.fingerprint.request.template
        matching = matching_prompts(snapshot, plain(chosen.text), chosen.template)
        is_studied = text_hash(plain(chosen.text)) == declared if declared else bool(matching)
        if chosen.own and not is_studied:
            raise mismatch(snapshot, chosen.path, plain(chosen.text))
    manifest = Manifest(
        template_file=str(chosen.path), engine="none", judge_fingerprint=made.judge_fingerprint
    )
    files = {} if chosen.own else {PROMPT_COPY: chosen.text}
    files[MANIFEST] = to_json(manifest.model_dump(exclude_unset=True), indent=True).decode()
    if not os.path.lexists(SETTINGS):
        files[SETTINGS] = settings_text(
            made, options, folder=folder, prompt_file=chosen.path, is_template=bool(chosen.template)
        )
    markers = chosen.template.markers if chosen.template else ()
    if markers and not os.path.lexists(TRACEGRADRC):
        comment = "# tracegrad rejects an edit that removes one of these from the template."
        files[TRACEGRADRC] = f"{comment}\n{never_delete(markers)}\n"
    _write_new(files)
    matches, warnings = [each in matching for each in hashes], unprotected(TRACEGRADRC, markers)
    return Written(list(files), chosen, matches, bool(made.request.cohort), warnings)


def _named_prompt(snapshot: Snapshot, argument: str) -> PromptFile:
    label, text = read_prompt(argument)
    if text is not None:
        return _as_it_is(snapshot, text, _within_project(Path(argument)))
    fitting = [each for each in snapshot.prompt_offsets if each.startswith(label)]
    if len(fitting) != 1:
        message = f"--prompt {argument} fits {len(fitting)} prompts of the snapshot"
        remedy = "Give a hash from the report, with enough digits to fit one prompt."
        raise CommandFailed(UserError.USAGE, message, remedy=remedy)
    return _as_it_is(snapshot, snapshot.prompt(fitting[0]))


def _recorded_prompt(snapshot: Snapshot, hashes: list[str], *, as_template: bool) -> PromptFile:
    """The prompt that the export chose, or else the one that most traces have, or else a draft."""
    request = snapshot.fingerprint.request
    if request.template or (request.prompt and not as_template):
        if not snapshot.batch_prompt_hash:
            message = "the batch is empty, so no trace has the prompt that the export chose"
            raise CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy="Export traces first.")
        return _as_it_is(snapshot, snapshot.prompt(snapshot.batch_prompt_hash))
    [(commonest, traces)] = Counter(hashes).most_common(1)
    if traces > max(len(hashes) / 2, 1) and not as_template:
        return _as_it_is(snapshot, snapshot.prompt(commonest))
    return _drafted(snapshot, hashes, insist=as_template)


def _drafted(snapshot: Snapshot, hashes: list[str], *, insist: bool) -> PromptFile:
    newest, older, may_be_one_customers = prompts_to_compare(hashes, snapshot.prompt)
    if len(newest) < (1 if insist else MIN_TO_DRAFT):
        message = "no prompt has most of the traces, and too few resemble each other for a draft"
        raise CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy=ASK_FOR_PROMPT)
    template = valid_template(draft(newest, older))
    if not template or template.match(newest[0]) is None:
        message = "the prompts share too little text for a draft, or hold template logic"
        raise CommandFailed(UserError.TEMPLATE_INVALID, message, remedy=ASK_FOR_PROMPT)
    if may_be_one_customers and not insist:
        matching = matching_prompts(snapshot, template.text, template)
        if 2 * sum(each in matching for each in hashes) <= len(hashes):
            message = "the newest prompts have text that most lack: an edit, or one customer's note"
            raise CommandFailed(BatchError.TOO_FEW_TRACES, message, remedy=ASK_FOR_PROMPT)
    return PromptFile(f"{template.text}\n", template)


def _as_it_is(snapshot: Snapshot, text: str, own: Path | None = None) -> PromptFile:
    """A fixed prompt, unless the text is the template that the snapshot was made with."""
    is_template = text_hash(plain(text)) == snapshot.fingerprint.request.template
    return PromptFile(text, Template.parse(text) if is_template else None, own)


def _within_project(path: Path) -> Path:
    """The path from the current folder, which is tracegrad's base directory."""
    if not is_within(path, Path()):
        message = f"{path} is outside the current folder, where tracegrad would refuse to edit it"
        remedy = "Run `init` in a folder that holds the file, such as the root of your repository."
        raise CommandFailed(UserError.USAGE, message, remedy=remedy)
    return Path(os.path.relpath(path.parent.resolve() / path.name))


def _write_new(files: dict[Path, str]) -> None:
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        message = f"this folder already has {' and '.join(taken)}"
        remedy = "Move that away. To keep a prompt file, give it to `--prompt` or `--template`."
        raise CommandFailed(LocalError.OUTPUT_NOT_OURS, message, remedy=remedy)
    with writing_to("the current folder"), ExitStack() as undo:
        for path, text in files.items():
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(text.encode())
        undo.pop_all()
