"""Flags and argument types that several commands share."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

# Whether a path can be read is found out by reading it, which gives the error its proper name.
PATH = click.Path(path_type=Path, readable=False)


class Name(click.types.StringParamType):
    """A name on the server. Those from files and CI variables often end in a space or a CR."""

    name = "name"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        name = value.strip()
        if not name or not name.isprintable():
            self.fail("it is empty or holds control characters.", param, ctx)
        return name


class Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object to stdout.")
config = click.option(
    "--config", type=PATH, metavar="FILE", help="The settings. Default: kitaru2tracegrad.toml."
)
folder = click.argument("folder", metavar="DIR", type=PATH)
agent = click.option(
    "--agent", type=Name(), help="The agent of a window, or of a cohort whose name is shared."
)


def window(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets `since`, `until` and `tag` as typed, for `export.when.window_of`."""
    for flag, metavar, meaning in (
        ("--tag", "TAG", "Only sessions with this tag."),
        ("--until", "WHEN", "Only sessions before this time."),
        (
            "--since",
            "WHEN",
            "Only sessions from this time on: 30m, 24h, 7d, or an ISO date or time.",
        ),
    ):
        command = click.option(flag, type=Name(), metavar=metavar, help=meaning)(command)
    return command


def ledger(meaning: str) -> Callable[..., Any]:
    return click.option(
        "--ledger",
        type=PATH,
        metavar="FILE",
        callback=lambda _, __, path: path and expanded(path),
        help=meaning,
    )


def expanded(path: str | Path) -> Path:
    """The path with its home folder filled in, which a shell omits in `--ledger=~/ledger`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)


def require(flags: dict[str, Any], *names: str) -> None:
    """Refuse to go on without these values, which click cannot require as a file may give them."""
    for param in click.get_current_context().command.params:
        if param.name in names and flags[param.name] is None:
            hint = "Give it, or have `init` write kitaru2tracegrad.toml."
            raise click.MissingParameter(hint, param=param)


def require_scope(cohort: str | None, agent: str | None, since: str | None) -> None:
    if cohort is None and (agent is None or since is None):
        raise click.UsageError("Choose the sessions with --cohort, or with --agent and --since.")


def server_access(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--jobs",
            type=click.IntRange(1, 128),
            metavar="N",
            help="Requests in flight. Default: 6 to 32, by the server's distance.",
        ),
        click.option(
            "--request-timeout",
            type=Number(0, 3600, min_open=True),
            metavar="SECONDS",
            help="How long the server may stay silent, or only drip. Default: 30.",
        ),
        click.option("--server", type=Name(), metavar="URL", help="Default: Kitaru's own setting."),
    ):
        command = option(command)
    return command
