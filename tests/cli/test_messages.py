"""Line widths, and commands and numbers as they are shown."""

import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.report.layout import fit
from tests.harness.cli import export_arguments
from tests.harness.sessions import agent_run

LONG = "a-folder-with-a-name-that-is-longer-than-a-narrow-terminal"


@pytest.mark.parametrize("columns", [40, 60, 120])
@pytest.mark.parametrize("what", [[], ["#6"], ["judge-rationale-missing"]])
def test_text_fits_the_width_and_loses_no_word(offline, stored, columns, what):
    shown = offline.but(COLUMNS=str(columns)).run("show", "snap", *what).stdout
    too_long = [line for line in shown.splitlines() if len(line) > columns]
    # Only a command, or a single word beside its label, may stick out.
    assert [line for line in too_long if "tracegrad " not in line and len(line.split()) > 2] == []
    logged = offline.but(COLUMNS=None).run("show", "snap", *what).stdout
    assert re.sub(r"[\s|]", "", shown) == re.sub(r"[\s|]", "", logged)


@given(st.text("ab 日|`", max_size=200), st.integers(20, 60))
def test_each_piece_of_a_quoted_line_fits_and_keeps_its_bar(text, width):
    pieces = fit(f"  | {text}", width, 4)
    assert all(p.startswith("  |") and len(p) + p.count("日") <= width for p in pieces)
    assert "".join(piece[3:] for piece in pieces).replace(" ", "") == text.replace(" ", "")


def test_a_log_keeps_an_errors_first_line_whole(offline):
    arguments = ("snapshot-not-found", 4, "verify", LONG)
    first = f"error: snapshot-not-found: {LONG}"
    for columns in (None, "", "0", "wide"):
        assert offline.but(COLUMNS=columns).fails(*arguments).startswith(f"{first} is not a folder")
    assert offline.but(COLUMNS="30").fails(*arguments).startswith(f"{first}\n  is not a folder")


@pytest.mark.parametrize("name", ["-snap", "--my snap", LONG])
def test_suggested_commands_can_be_pasted(offline, stored, tmp_path, name):
    stored.rename(tmp_path / name)
    narrow = offline.but(COLUMNS="40")
    flags = ["--multi-turn", "collapse", "-o", f"./{name}"]
    report = narrow.run(*export_arguments("support-production", *flags)).stderr
    ours = re.findall(r"(?m)^ +(?:See: )?kitaru2tracegrad (.*)", report)
    assert {shlex.split(line)[0] for line in ours} >= {"show", "init"}
    for line in ours:
        if line != "run":
            offline.run(*shlex.split(line))


def test_diff_rounds_scores_but_never_to_one_number(cli, server, agent, judged):
    members = [judged(agent_run("Q", "A"), score=score) for score in (1 / 3, 0.5)]
    cohort = agent.add_cohort(members)
    cli.export(cohort, "-o", "old")
    for session, score in zip(members, (0.1 + 0.2, 0.50001234), strict=True):
        server.sql(
            "UPDATE evaluation SET numerical_value = %s WHERE session_id = %s", [score, session]
        )
    cli.export(cohort, "-o", "new")
    shown = cli.run("diff", "old", "new", code=1).stdout
    assert "0.333 -> 0.3\n" in shown and "0.5 -> 0.50001\n" in shown
