"""The docs say what the code does."""

import re
from dataclasses import fields

import pytest

from kitaru2tracegrad import limits
from kitaru2tracegrad.cli import program
from kitaru2tracegrad.mapping.producers import ADAPTERS, IMPORTERS
from kitaru2tracegrad.snapshot.format import Fingerprint, SessionLine
from kitaru2tracegrad.snapshot.summary import Summary
from tests.harness.programs import ROOT
from tests.manual import reasons_page


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def section(name, title):
    return page(name).split(f"\n## {title}\n")[1].split("\n## ")[0]


def rows(text):
    return [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| `")]


def first_column(text):
    return {name for row in rows(text) for name in re.findall("`(.+?)`", row[0])}


def test_the_page_of_reasons_is_current():
    assert page("reasons") == reasons_page(), "Run `make manual`."


def flags_of(name):
    params = program.commands[name].params
    return {flag for each in params for flag in each.opts + each.secondary_opts if flag[0] == "-"}


@pytest.mark.parametrize("name", program.commands)
def test_every_command_has_its_flags_and_no_others(name):
    inherited = flags_of("export") if name == "run" else set()
    assert (
        set(re.findall(r"`(--?[a-z-]+)", section("commands", name))) == flags_of(name) - inherited
    )


def test_the_tables_of_keys_producers_and_limits():
    added = {"reused", "sessions_fetched", "replaced", "ledger_exists", "warnings"}
    assert first_column(section("commands", "JSON")) == {f.name for f in fields(Summary)} | added
    stored = {*Fingerprint.model_fields, *SessionLine.model_fields}
    assert first_column(section("snapshot", "Files")) == stored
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


def test_each_link_leads_to_a_page_and_a_heading():
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "fixtures/README.md"]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            text = (path.parent / target if target else path).read_text()
            titles = re.findall(r"(?m)^#+ (.*)", text.lower())
            anchors = {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}
            assert anchor in {"", *anchors}, f"{path.name}: {target}#{anchor}"
