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
folder = click.argument("folder", metavar="DIR", type=PATH)
agent = click.option(
    "--agent", type=Name(), help="The agent of a window, or of a cohort whose name is shared."
)


def window(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets `since`, `until` and `tag` as typed, for `export.when.window_of`."""
    for flag, metavar, meaning in (
        ("--tag", "TAG", "Only sessions with this tag."),
        ("--until", "WHEN", "Only sessions before this time."),
        ("--since", "WHEN", "Only sessions from this time on: 24h, 7d, or an ISO date or time."),
    ):
        command = click.option(flag, type=Name(), metavar=metavar, help=meaning)(command)
    return command


def ledger(meaning: str, *, required: bool = False) -> Callable[..., Any]:
    def expand(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        """A shell leaves the ~ of `--ledger=~/ledger.jsonl` as it is."""
        return path and Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)

    return click.option(
        "--ledger", type=PATH, required=required, metavar="FILE", callback=expand, help=meaning
    )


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
