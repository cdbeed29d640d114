"""What `list` says of each judge, and which export it recommends."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from kitaru2tracegrad.export.survey import Survey
from kitaru2tracegrad.phrases import Private
from kitaru2tracegrad.records import Evaluation, Session
from kitaru2tracegrad.report import listing
from kitaru2tracegrad.scores.coverage import Tally, kind_of

DONE = Session("id", 1, "completed", "2026-02-01T00:00:00+00:00")
REASON = "The reply promises a date that it never looked up."


def judge(name, *results, why=REASON, by="judge", session=DONE, **shared):
    """A result is a score, a label, or a row's fields."""
    tally = None
    for result in results:
        is_label = isinstance(result, str)
        fields = result if isinstance(result, dict) else {"value" if is_label else "score": result}
        fields = {"why": why} | shared | fields
        kind = {bool: "bool", float: "float", type(None): "str"}[type(fields.get("score"))]
        explanation = fields.pop("why")
        fields |= {"rationale_hash": explanation and kind_of(explanation)}
        fields |= {"evaluator_name": by, "evaluator_version": by and 1}
        row = Evaluation("e", "s", name, datetime(2026, 1, 1, tzinfo=UTC), kind, **fields)
        tally = tally or Tally(row)
        tally.add(session, row)
    return tally.coverage()


def survey(*judges, **reviews):
    return Survey("cohort@1", "cohort", 1, 20, None, [], judges, reviews)


def flags_for(found):
    export = listing.facts(found, [])["export_command"]
    return export and export.removeprefix("kitaru2tracegrad export ").removesuffix(" -o snap/")


QUALITY = judge("quality", 0.2, 0.9)
HANDOVERS = judge("needs_human", *[0.1, 0.8] * 10)
FAILED, PASSED = {"score": False, "passed": False}, {"score": True, "passed": True}
ASKED = {"questions": {"quality": {"instructions": "Is it right?", "pass_when": "yes"}}}


@pytest.mark.parametrize(
    ("coverage", "exportable", "flags"),
    [
        (QUALITY, 2, ""),
        (judge("quality", 2.0, 4.0), 2, "--scale 1..5"),
        (judge("quality", "2", "4"), 2, "--scale 1..5"),
        (judge("quality", 0.2, 0.9, 1.2), 2, ""),
        (judge("quality", *[1.0] * 7, *[-1.0] * 3), 10, "--scale -1..1"),
        (judge("quality", *[0.5] * 19, -1.0), 19, ""),
        (judge("quality", *[0.5] * 16, *[1.5] * 4), 20, "--scale 0..2"),
        (judge("risk", {"score": 0.2, "passed": True}, {"score": 0.9, "passed": False}), 2, ""),
        (judge("policy", FAILED, PASSED | {"why": None}), 2, "--label-rationales"),
        (judge("policy", FAILED, PASSED | {"why": "No violations."}), 2, "--label-rationales"),
        (judge("quality", 0.2, 0.9, evaluator_params=ASKED), 2, "--label-rationales"),
        (judge("quality", 0.2, 0.9, {"score": 0.0, "why": "Evaluator error: timeout"}), 2, ""),
    ],
)
def test_the_flags_that_a_judge_needs(coverage, exportable, flags):
    assert coverage.exportable == exportable
    assert flags_for(survey(coverage)) == f"--evaluation {coverage.evaluation} {flags}".strip()
    [row] = (line for line in listing.scope(survey(coverage), []) if "judge@1" in line)
    assert f"needs {flags}" in row if flags else "needs" not in row


@pytest.mark.parametrize(
    "coverage",
    [
        judge("quality", 0.2, 0.9, session=replace(DONE, status="failed")),
        judge("quality", 0.2, 0.9, session=replace(DONE, imported_from="langfuse")),
        judge("quality", 0.0, why="Evaluator error: timeout"),
        judge("tool_policy", FAILED, PASSED, by="kitaru/tool-policy"),
        judge("grade", "good", "poor"),
    ],
)
def test_what_gives_no_trace_or_only_measures_is_not_recommended(coverage):
    assert flags_for(survey(coverage)) is None
    assert not any(
        "kitaru2tracegrad export" in line for line in listing.scope(survey(coverage), [])
    )


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        (QUALITY, HANDOVERS),
        (judge("quality", 0.2, why=None), HANDOVERS),
        (judge("accuracy", 0.1, 0.2, 0.3), QUALITY),
        (QUALITY, judge("accuracy", 0.1, 0.2, 0.3, why="Fine.")),
        (judge("accuracy", *[0.5] * 5, why="Fine."), QUALITY),
        (QUALITY, judge("policy", FAILED, PASSED | {"why": None})),
        (QUALITY, judge("accuracy", 2.0, 4.0)),
    ],
)
def test_the_recommended_judge(better, worse):
    assert flags_for(survey(better, worse)) == flags_for(survey(better))
    assert flags_for(survey(worse, better)) == flags_for(survey(better))


def test_an_unknown_direction_is_left_to_the_user():
    assert flags_for(survey(HANDOVERS)) is None
    assert listing.scope(survey(HANDOVERS), [])[-4:] == [
        "If higher is better, export it:",
        "  kitaru2tracegrad export --evaluation needs_human --scale 0..1 -o snap/",
        "If lower is better, export it:",
        "  kitaru2tracegrad export --evaluation needs_human --scale 1..0 -o snap/",
    ]


@pytest.mark.parametrize(
    ("found", "flags"),
    [
        (survey(problematic=2, acceptable=3), "--reviews"),
        (survey(uncertain=2), None),
        (survey(HANDOVERS, problematic=4, acceptable=6), "--reviews"),
        (survey(QUALITY, problematic=1), "--evaluation quality --reviews"),
        (survey(QUALITY, uncertain=1), "--evaluation quality"),
        (
            survey(QUALITY, judge("quality", 0.1, by=None)),
            "--evaluation quality --evaluator judge@1 --reviews",
        ),
    ],
)
def test_what_people_found_is_exported_too(found, flags):
    assert flags_for(found) == flags


def test_a_few_verdicts_do_not_stand_in_for_a_judge():
    last = listing.scope(survey(HANDOVERS, problematic=1), [])[-1]
    assert last.endswith("--evaluation needs_human --scale 1..0 --reviews -o snap/")


def test_a_judges_crashes_are_noted():
    lines = listing.scope(survey(judge("quality", 0.0, 0.0, why="Evaluator error: timeout")), [])
    assert any(line.endswith("crashed on 2 sessions") for line in lines)


def test_labels_are_for_a_terminal_alone():
    found = survey(judge("customer", "Zora", "Ann"), QUALITY)
    lines, facts = listing.scope(found, []), listing.facts(found, [])
    assert "zora" not in json.dumps([lines, facts]).lower()
    assert facts["evaluations"][0]["labels"] == [] and any("2 labels" in line for line in lines)
    assert any("ann, zora" in line.text for line in lines if isinstance(line, Private))
