"""`kitaru2tracegrad.toml`: the flags of `export`, kept in a file so that each is typed once.

A key is a flag's name. The flag's own click option checks the value and gives the comment, so
this module knows little about any one setting. Paths in the file are relative to the file.
"""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import PROGRAM, suggest
from kitaru2tracegrad.prompts.labels import HASH_PREFIX
from kitaru2tracegrad.snapshot.format import Fingerprint
from kitaru2tracegrad.source.access import public_url
from kitaru2tracegrad.tracegrad.manifest import toml_value
from kitaru2tracegrad.user_files import read_text

SETTINGS = Path(f"{PROGRAM}.toml")
MANIFEST = Path("manifest.json")
FROM_COHORT_TO_WINDOW = (
    "Nothing grows a cohort. To study each night's new sessions, replace `cohort` in "
    f'{SETTINGS} with `agent = "NAME"` and `since = "7d"`. `{PROGRAM} list` has the name.'
)
# The settings that most nightly jobs want next, which `init` writes as comments.
SUGGESTED = {"sample": 200, "min-traces": 50}
# A flag that changes one of these settings also voids the stored ones that went with it.
VOIDS = {
    "cohort": ("agent",),
    "agent": ("cohort",),
    "prompt": ("template",),
    "template": ("prompt",),
    "evaluation": ("evaluator", "scale"),
}

# The options that the file may set, by key.
Options = Mapping[str, click.Option]


def find_settings(given: Path | None) -> Path | None:
    """The file of `--config`, or else the one in the current folder, if there is one."""
    return given or (SETTINGS if os.path.lexists(SETTINGS) else None)


def read_settings(path: Path, options: Options, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The file's values, overridden by the flags in `typed`, under the options' Python names."""
    stored: dict[str, Any] = {"base_directory": path.parent}
    for key, value in _load(path).items():
        if key not in options:
            message = f"{path} has the unknown key {key!r}"
            raise CommandFailed(UserError.CONFIG_INVALID, message, *suggest(key, options, "keys"))
        try:
            stored[key.replace("-", "_")] = _checked(options[key], value, path.parent)
        except click.BadParameter as error:
            message = f"{path} has a wrong value for {key}: {error.message}"
            raise CommandFailed(UserError.CONFIG_INVALID, message) from None
    changed = [name for name, value in typed.items() if value != stored.get(name)]
    void = {other for name in changed for other in VOIDS.get(name, ())}
    return {name: value for name, value in stored.items() if name not in void} | dict(typed)


def _load(path: Path) -> dict[str, Any]:
    text = read_text(path, UserError.CONFIG_INVALID).removeprefix("\ufeff")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # TOML takes only plain spaces and line ends, and the others cannot be seen in an editor.
        odd = re.findall(r"(?!\r\n)[^\S \t\n]", text)[:1]
        hint = [f"It has the invisible character {each!a}." for each in odd]
        message = f"{path} is not TOML: {error}"
        raise CommandFailed(UserError.CONFIG_INVALID, message, *hint) from None


def _checked(option: click.Option, value: object, folder: Path) -> object:
    """Convert a value as if it had been typed after its flag. A list stands for repeats."""
    if option.multiple:
        values = value if isinstance(value, list) else [value]
        return tuple(option.type(_as_typed(option, each, folder)) for each in values)
    return option.type(_as_typed(option, value, folder))


def _as_typed(option: click.Option, value: object, folder: Path) -> str:
    text = str(value).strip()
    if isinstance(value, list | dict) or not text or "\0" in text:
        raise click.BadParameter("it must be one value, and not an empty one.")
    is_hash = option.name == "prompt" and HASH_PREFIX.fullmatch(text.lower())
    if isinstance(option.type, click.Path) and not is_hash:
        return str(folder / os.path.expanduser(text))  # noqa: PTH111 (never raises)
    return text


def settings_text(
    made: Fingerprint, options: Options, *, folder: Path, prompt_file: Path, is_template: bool
) -> str:
    """The file for a nightly job that goes on from this snapshot."""
    flags = made.request.to_flags(made.score_rule) | {"prompt": None, "template": None}
    flags["template" if is_template else "prompt"] = prompt_file
    flags |= {"manifest": MANIFEST, "ledger": "ledger.jsonl", "output": folder}
    if not _is_default_server(made.server.url):
        flags["server"] = made.server.url
    lines = [f"# Settings for `{PROGRAM} run`, `export` and `done`. A flag overrides its key."]
    for key, option in options.items():
        value = flags.get(key.replace("-", "_"))
        if isinstance(value, list) and len(value) == 1:
            [value] = value
        if value and value != option.default:
            lines += ["", f"# {option.help}", f"{key} = {toml_value(value)}"]
        elif key in SUGGESTED:
            lines += ["", f"# {option.help}", f"# {key} = {SUGGESTED[key]}"]
    return "\n".join([*lines, ""])


def _is_default_server(url: str) -> bool:
    """Whether Kitaru's own setting names this server. Finding out imports its slow client."""
    from kitaru2tracegrad.source.login import default_url

    with suppress(CommandFailed):
        return public_url(default_url()) == url
    return False
