from datetime import UTC, datetime

import pytest

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.scores.identity import require_same_judge
from tests.scores.judges import judge, row, rows_of, session


@pytest.mark.parametrize(
    ("rows", "result"),
    [
        (row(0.25), 0.25),
        (row(0.0), 0.0),
        (row(True), 1.0),
        (row(False), 0.0),
        (row(passed=True), 1.0),
        (row(passed=False), 0.0),
        (row(), "judge-score-unsupported"),
        (row(0.9, data_type="categorical"), "judge-score-unsupported"),
        (row(0.9, False, data_type="categorical"), 0.0),
        (row(1.5), "judge-score-out-of-range"),
        (row(1.5, True), "judge-score-out-of-range"),
        (row(-0.1), "judge-score-out-of-range"),
        (row(0.0, False, rationale_hash="crash"), "judge-failed"),
        ([row(0.0, rationale_hash="crash"), row(0.9, day=2)], 0.9),
        ([], "judge-score-unavailable"),
        ([row(0.9, day=2), row(0.1, day=1)], 0.9),
        ([row(0.9), row(0.1, version=2)], "ambiguous-evaluation"),
        ([row(0.9), row(0.1, version=None)], "ambiguous-evaluation"),
    ],
)
def test_one_sessions_score(rows, result):
    ruling, results = judge(rows, row(0.5), row(0.6))
    assert (ruling.fingerprint, results[0]) == ("judge@1", result)


@pytest.mark.parametrize(
    ("passing", "failing", "sign"),
    [
        (row(0.9, True, min_score=-1.0), row(0.1, False), "minimum"),
        (row(0.9, True, max_score=10.0), row(0.1, False), "maximum"),
        (row(7.5, True), row(2.5, False), "most scores"),
        (row(2.0, True), row(0.0, False), "whole numbers"),
        (row(0.2, True), row(0.8, False), "average below"),
        (row(False, True), row(True, False), "average below"),
    ],
)
def test_a_scale_that_is_not_quality_uses_the_verdicts(passing, failing, sign):
    ruling, results = judge(passing, failing, failing | {"passed": None})
    assert sign in ruling.rule.reason
    assert ruling.fingerprint == "judge@1/passed"
    assert results == [1.0, 0.0, "judge-score-out-of-range"]


def test_verdicts_of_one_kind_can_show_the_scale():
    assert judge(row(0.0, True), row(0.0, True))[1] == [1.0, 1.0]
    assert judge(row(1.0, False), row(True, False))[1] == [0.0, 0.0]
    assert judge(row(0.0, False), row(0.8, True, min_score=0.0, max_score=1.0))[1] == [0.0, 0.8]


@pytest.mark.parametrize(
    "sessions",
    [[row(0.5), row(0.5, version=2)], [[row(0.5), row(0.5, version=2)]]],
    ids=["two judges remain", "no session remains"],
)
def test_mixed_judges_are_refused_with_their_flags(sessions):
    with pytest.raises(CommandFailed) as refusal:
        judge(*sessions)
    assert refusal.value.error.label == "ambiguous-evaluation"
    assert refusal.value.evidence == (
        "--evaluator judge@1  (sessions: 1)",
        "--evaluator judge@2  (sessions: 1)",
    )


def test_parameters_are_part_of_a_judge():
    strict = row(0.1, evaluator_params={"b": 1, "a": 2})
    fingerprint = judge(strict, row(0.2, evaluator_params={"a": 2, "b": 1}))[0].fingerprint
    assert fingerprint == "judge@1+d3626ac3"
    both = [strict, row(0.9, evaluator_params={})]
    assert judge(both, evaluator="judge@1")[1] == [0.9]
    assert judge(both, evaluator=fingerprint)[1] == [0.1]
    assert judge(strict, evaluator="judge@1")[1] == [0.1]


def test_evaluator_chooses_a_judge():
    rows = [row(0.1), row(0.2, version=12), row(0.3, version=None)]
    assert judge(rows, evaluator="judge@1")[1] == [0.1]
    assert judge(rows, evaluator="judge@12/1..0")[1] == [0.8]
    assert judge(rows, row(0.5), evaluator="manual")[1] == [0.3, "judge-score-unavailable"]
    assert judge(rows[1:], evaluator="judge")[1] == [0.2]
    with pytest.raises(CommandFailed) as refusal:
        judge(rows, evaluator="jud")
    assert refusal.value.error.label == "evaluation-not-found"


def test_a_deleted_evaluator_is_not_manual():
    ruling, _ = judge(row(0.5, version=None, evaluator_version_id="0000-12345678"))
    assert ruling.fingerprint == "deleted@12345678"


def test_a_row_from_a_task_is_not_manual():
    orphan, manual = row(0.1, version=None, task_id="task"), row(0.9, version=None)
    assert judge([orphan, manual], evaluator="manual")[1] == [0.9]
    ruling, results = judge([orphan, manual], evaluator="deleted")
    assert (ruling.fingerprint, results) == ("deleted@unknown", [0.1])


@pytest.mark.parametrize("scale", [None, "0..1", "-1..1", "1..0", "passed", "n/a,a@b,so so"])
@pytest.mark.parametrize(
    "who",
    [
        {},
        {"version": None},
        {"version": None, "task_id": "task"},
        {"evaluator_name": "manual"},
        {"evaluator_name": "team/tool-policy", "evaluator_params": {"a": 1}},
    ],
)
def test_evaluator_takes_back_every_fingerprint(who, scale):
    wanted, rival = row(0.75, True, **who), row(0.1, version=7)
    ruling, results = judge(wanted, scale=scale)
    for again in (scale, None):
        chosen, found = judge([wanted, rival], evaluator=ruling.fingerprint, scale=again)
        assert (chosen.fingerprint, found) == (ruling.fingerprint, results)


@pytest.mark.parametrize(
    ("rationales", "is_same"), [("aab", True), ("abb", False), ((None, None, "b"), False)]
)
@pytest.mark.parametrize(
    "results", [[(0.9, True), (0.2, False), (0.1, False)], [(True,), (False,), (False,)]]
)
def test_a_rationale_that_serves_both_verdicts_is_noticed(results, rationales, is_same):
    rows = [row(*each, rationale_hash=why) for each, why in zip(results, rationales, strict=True)]
    assert judge(*rows)[0].rule.same_rationale is is_same


@pytest.mark.parametrize(
    ("rows", "scale", "warnings"),
    [
        (rows_of(0, 0.7, 1), "0..100", {"range_too_wide"}),
        (rows_of(0.2, 1.5), "0..100", set()),
        (rows_of(0.2, 0.7), "-1..1", set()),
        (rows_of("good"), "0..100", set()),
        (rows_of(2, 4), None, {"lacks_verdicts"}),
        (rows_of(2, (4, True)), None, set()),
    ],
)
def test_what_the_report_warns_of(rows, scale, warnings):
    rule = judge(*rows, scale=scale)[0].rule
    names = ("range_too_wide", "lacks_verdicts")
    assert {name for name in names if getattr(rule, name)} == warnings


@pytest.mark.parametrize(
    ("held", "found", "flags"),
    [
        ("judge@1/1..5", "judge@1/passed", "--scale 1..5"),
        ("judge@1", "judge@1/1..0", "--scale 0..1"),
        ("old@1/bad,so so", "judge@1", "--evaluator 'old@1/bad,so so'"),
        ("reviews", "manual", "--reviews"),
        ("mean(a=j@1, b=j@1)", "lowest(a=j@1, b=j@1)", "--combine mean"),
        (
            "lowest(a=j@1, b=j@1/1..0, c=manual)",
            "lowest(a=j@2, b=j@1, c=manual)",
            "--evaluator a=j@1 --scale b=1..0",
        ),
    ],
)
def test_a_conflict_names_the_flags_that_keep_the_judge(held, found, flags):
    require_same_judge(held, held, "file", "Change.")
    with pytest.raises(CommandFailed) as refusal:
        require_same_judge(held, found, "file", "Change.")
    assert refusal.value.error.label == "judge-fingerprint-conflict"
    assert f"`{flags}`" in refusal.value.remedy


def test_only_an_imported_session_changes_after_it_was_judged():
    february = datetime(2026, 2, 1, tzinfo=UTC)
    criterion, _ = judge(row(0.5), row(0.5, updated=february))
    changed = {"updated": february.isoformat(), "origin": "imported"}
    assert criterion.grade(session(0, **changed)).reason == "changed-after-judging"
    assert criterion.grade(session(1, **changed)).score == 0.5
    assert criterion.grade(session(0, updated=february.isoformat())).score == 0.5


@pytest.mark.parametrize("scale", [None, "bad,good", "1..5", "passed"])
def test_no_label_is_in_a_rule_or_a_drop_unless_it_is_declared(scale):
    criterion, _ = judge(
        *rows_of("zora", "zora", "good", ("bad", False), "4815162342"), scale=scale
    )
    drops = [criterion.grade(session(index)) for index in (0, 4)]
    assert [drop.reason for drop in drops] == ["judge-score-unsupported"] * 2
    assert not any(text in f"{criterion.rule} {drops}" for text in ("zora", "4815"))
