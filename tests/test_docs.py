"""The docs say what the code does."""

import re
from dataclasses import fields

import pytest

from kitaru2tracegrad import limits
from kitaru2tracegrad.cli import program
from kitaru2tracegrad.errors import (
    EXIT_CODES,
)
from kitaru2tracegrad.mapping.producers import ADAPTERS, IMPORTERS
from kitaru2tracegrad.reasons import TABLES
from kitaru2tracegrad.snapshot.format import Fingerprint, SessionLine
from kitaru2tracegrad.snapshot.summary import Summary
from tests.harness.programs import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def section(name, title):
    return page(name).split(f"\n## {title}\n")[1].split("\n## ")[0]


def rows(text):
    return [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| `")]


def first_column(text):
    return {name for row in rows(text) for name in re.findall("`(.+?)`", row[0])}


def test_every_reason_and_error_has_its_row():
    reasons = [[f"`{r}`", r.meaning, r.remedy] for table in TABLES.values() for r in table]
    errors = [
        [f"`{f.label}`", str(f.exit_code), f.meaning, f.remedy]
        for group in EXIT_CODES
        for f in group
    ]
    assert rows(page("reasons")) == reasons + errors


@pytest.mark.parametrize("name", program.commands)
def test_every_command_has_its_flags_and_no_others(name):
    flags = {flag for each in program.commands[name].params for flag in each.opts if flag[0] == "-"}
    assert set(re.findall(r"`(--?[a-z-]+)", section("commands", name))) == flags


def test_the_tables_of_keys_producers_and_limits():
    added = {"reused", "sessions_fetched", "replaced", "ledger_exists", "warnings"}
    assert first_column(section("commands", "JSON")) == {f.name for f in fields(Summary)} | added
    assert first_column(section("snapshot", "fingerprint.json")) == set(Fingerprint.model_fields)
    assert first_column(section("snapshot", "sessions.jsonl")) == set(SessionLine.model_fields)
    assert first_column(page("producers").split("\n## ")[0]) == ADAPTERS.keys() | IMPORTERS.keys()
    assert re.findall(r"\| ([\d,]+)", section("reliability", "Limits")) == [
        f"{limit:,}"
        for limit in (
            limits.SESSION_BYTES // limits.MEBIBYTE,
            limits.SESSION_NODES,
            limits.JSON_DEPTH,
            limits.ANSWER_DEPTH,
            limits.USER_FILE_BYTES // limits.MEBIBYTE,
        )
    ]


def test_each_promise_names_a_test_that_exists():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", page("reliability")))
    assert named and named <= set(re.findall(r"def (test_\w+)", source))


def test_the_readme_shows_the_demos_report(offline, stored):
    tables = offline.run("show", "snap").stdout.split("\n\n")[0]
    assert f"```\n{tables}\n```" in (ROOT / "README.md").read_text()
