"""Flags and argument types that several commands share."""

import math
import os
from collections.abc import Callable
from functools import reduce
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
    """A number within a range. Click's own would let `nan` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


NAME, SECONDS = Name(), Number(0, 3600, min_open=True)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def flag(usage: str, meaning: str, kind: Any = NAME, **more: Any) -> Decorator:
    """Define an option that takes a value. `usage` is as the help shows it: `--limit N`."""
    *names, metavar = usage.split()
    return click.option(*names, type=kind, metavar=metavar, help=meaning, show_default=True, **more)


def choice(name: str, meaning: str, *values: str) -> Decorator:
    """Define an option that takes one of `values`. The first is the default."""
    return flag(f"{name} [{'|'.join(values)}]", meaning, click.Choice(values), default=values[0])


def switch(name: str, meaning: str) -> Decorator:
    """Define `--name`, and `--no-name` to switch off what the settings file has switched on."""
    return click.option(f"--{name}/--no-{name}", help=meaning)


def together(*options: Decorator) -> Decorator:
    """Make one decorator of several."""
    return lambda command: reduce(lambda inner, each: each(inner), reversed(options), command)


def expanded(path: str | Path) -> Path:
    """The path with its home folder filled in, which a shell omits in `--ledger=~/ledger`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object to stdout.")
folder = click.argument("folder", metavar="DIR", type=PATH)
config = flag("--config FILE", "The settings. Default: kitaru2tracegrad.toml.", PATH)
agent = flag("--agent NAME", "The agent whose sessions or cohort to take.")
ledger = flag(
    "--ledger FILE",
    "The batches that tracegrad has finished, whose sessions an export leaves out.",
    PATH,
    callback=lambda _, __, path: path and expanded(path),
)
window = together(
    flag("--since WHEN", "Only sessions from this time on: 30m, 24h, 7d, or an ISO date or time."),
    flag("--until WHEN", "Only sessions before this time."),
    flag("--tag TAG", "Only sessions with this tag."),
)
server_access = together(
    flag("--server URL", "Kitaru's address. Default: Kitaru's own setting."),
    flag("--request-timeout SECONDS", "How long the server may stall. Default: 30.", SECONDS),
    flag("--jobs N", "Requests in flight. Default: 6 to 32, by distance.", click.IntRange(1, 128)),
)


def require(flags: dict[str, Any], *names: str) -> None:
    """Refuse to go on without these values, which click cannot require as a file may give them."""
    for param in click.get_current_context().command.params:
        if param.name in names and flags[param.name] is None:
            hint = "No kitaru2tracegrad.toml in this folder, or of --config, gives it either."
            raise click.MissingParameter(hint, param=param)


def require_scope(cohort: str | None, agent: str | None, since: str | None) -> None:
    if cohort is None and (agent is None or since is None):
        raise click.UsageError("Choose the sessions with --cohort, or with --agent and --since.")
