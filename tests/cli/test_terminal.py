"""Pipes, terminals and mistakes on the command line."""

import json
import os
import pty
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.cli import export_arguments, traces_in


def on_a_terminal(cli, *arguments, columns=80):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    output = b""
    with cli.start(*arguments, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                output += chunk
    os.close(screen)
    assert process.returncode == 0
    return output.decode()


def test_a_terminal_gets_a_bar_and_bold_and_a_log_gets_neither(cli, cohort):
    arguments = export_arguments(cohort, "--refresh")
    shown = on_a_terminal(cli.but(NO_COLOR=None), *arguments)
    assert " left]" in shown and "\x1b[1m" in shown
    assert "\x1b" not in on_a_terminal(cli.but(NO_COLOR="1"), *arguments)
    logged = cli.run(*arguments, encoding=None).stderr
    assert b"\r" not in logged and b"\x1b" not in logged


@pytest.mark.parametrize("columns", [45, 70])
def test_prose_fills_the_terminals_width(offline, stored, columns):
    plain = offline.but(COLUMNS=None, NO_COLOR="1")
    shown = on_a_terminal(plain, "show", "snap", "multi-turn", columns=columns)
    assert columns - 15 < max(map(len, shown.splitlines())) <= columns


def test_a_closed_pipe_ends_quietly(cli, cohort):
    cli.export(cohort)
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in (
        ["--help"],
        ["cat", "snap"],
        ["show", "snap"],
        export_arguments(cohort, "-o", "-"),
    ):
        assert "rror" not in cli.run(*arguments, stdout=writer).stderr
    os.close(writer)


def test_output_that_cannot_be_written_fails_unless_a_snapshot_was(cli, cohort, snap, tmp_path):
    (tmp_path / "read-only").touch()
    with Path(tmp_path / "read-only").open() as unwritable:
        cli = cli.but(PYTHONUNBUFFERED=None)
        cli.export(cohort, "--json", stdout=unwritable, stderr=unwritable)
        assert len(traces_in(snap)) == 6
        cli.fails("write-failed", 4, "cat", "snap", stdout=unwritable)


@pytest.mark.parametrize(
    "flags",
    [
        "-o -",
        "-o --refresh",
        "-o traces.jsonl",
        "--limit 0",
        "--max-drop-rate nan",
        "--max-drop-rate 5",
        "--prompt gone.md",
        "--nope",
    ],
)
def test_a_usage_error_is_named_and_is_json_when_asked(offline, flags):
    done = offline.export("any", *flags.split(), "--json", code=2)
    assert done.stderr.startswith("error: usage: ")
    assert json.loads(done.stdout)["error"]["name"] == "usage"


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ("export --cohort c -o snap --evaluation e --tag a --tag b", "--tag"),
        ("export --cohort=c --evaluation e -o snap --cohort c", "--cohort"),
        ("export --cohort c --evaluation e -osnap --output=other", "-o or --output"),
        ("export --cohort c --evaluation e -o snap -qq", "--quiet or -q"),
        ("list --jobs 1 --jobs 2", "--jobs"),
        ("verify --json snap --json", "--json"),
    ],
)
def test_a_flag_given_twice_is_a_usage_error(offline, arguments, flag):
    assert f"{flag} is given more than once" in offline.fails("usage", 2, *arguments.split())


def test_a_value_that_looks_like_a_flag_is_no_repeat(offline):
    offline.fails("server-not-configured", 3, "list", "--cohort", "--cohort")
    offline.fails("snapshot-not-found", 4, "diff", "--json", "--", "--json", "--json")


def test_show_takes_a_number_an_id_or_a_reason(offline, stored):
    session_id = traces_in(stored)[0]["trace_id"]
    views = [offline.run("show", "snap", what, "--json").stdout for what in ("#1", "1", session_id)]
    assert len(set(views)) == 1
    assert json.loads(views[0])["drop"]["reason"] == "prompt-hash-partition"
    assert "(loss): 1 session" in offline.run("show", "snap", "multi-turn").stdout
    assert "output-unavailable" in offline.fails("usage", 2, "show", "snap", "output-unavailble")


def test_shell_completion(offline):
    words = {"COMP_WORDS": "kitaru2tracegrad show snap prompt-h", "COMP_CWORD": "3"}
    completing = offline.but(_KITARU2TRACEGRAD_COMPLETE="bash_complete", **words)
    assert completing.run().stdout == "plain,prompt-hash-partition\n"


def test_help_and_reuse_leave_the_slow_imports_out(offline, stored):
    profiled = offline.but(PYTHONPROFILEIMPORTTIME="1")
    assert "pydantic" not in profiled.run("--help").stderr
    assert "httpx" not in profiled.export("support-production", "--multi-turn", "collapse").stderr
