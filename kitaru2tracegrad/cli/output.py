"""Errors, JSON and next steps, as every command prints them."""

import dataclasses
import json
import re
import sys
from typing import Any

import click

from kitaru2tracegrad.cli import terminal
from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.report.layout import Heading, wrap

# A URL typed in the wrong place is echoed by the usage error.
URL_CREDENTIALS = re.compile(r"(?<=://)\S*@")


def show_json(*parts: Any) -> None:
    """Print one object, made of the fields of each of `parts`."""
    merged = {key: value for part in parts for key, value in _fields(part).items()}
    click.echo(json.dumps(merged, default=_fields))


def try_show_json(*parts: Any) -> None:
    """Like `show_json`, but only warn of a failure: the exit code is about the command's work."""
    try:
        show_json(*parts)
    except OSError as error:
        terminal.discard(sys.stdout)
        terminal.say(f"warning: cannot write to standard output: {error.strerror}")


def report_failure(failure: CommandFailed, *, as_json: bool) -> None:
    """Print an error with its evidence and remedy, and again as JSON if that was asked for."""
    name, message = failure.error.label, URL_CREDENTIALS.sub("", failure.message)
    evidence = [f"  {line}" for line in failure.evidence]
    terminal.say(Heading(f"error: {name}: {message}"), *evidence, *wrap(failure.remedy))
    if as_json:
        error = {
            "name": name,
            "message": message,
            "evidence": failure.evidence,
            "remedy": failure.remedy,
            "exit_code": failure.exit_code,
        }
        try_show_json({"error": error}, *failure.context)


def _fields(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value)  # A dictionary, or a pydantic model.
