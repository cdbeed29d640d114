"""What is offered, shown and warned of, for judges whose results are easy to misread."""

import re

import pytest

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.scores.identity import require_same_judge
from tests.scores.judges import OUT_OF_RANGE, UNSUPPORTED, judge, row

EMAILS = [f"{name}@example.com" for name in ("alice", "bob", "carol")]


def rows_of(*results, **fields):
    pairs = (each if isinstance(each, tuple) else (each, None) for each in results)
    return [
        row(None, passed, value=result, **fields)
        if isinstance(result, str)
        else row(float(result), passed, **fields)
        for result, passed in pairs
    ]


@pytest.mark.parametrize(
    ("rows", "declared", "offered"),
    [
        (rows_of("positive", "negative", name="sentiment"), None, ["negative,positive"]),
        (
            rows_of("positive", "negative", name="toxicity"),
            None,
            ["positive,negative", "negative,positive"],
        ),
        (
            rows_of("success", "failure", evaluator_name="jailbreak"),
            None,
            ["success,failure", "failure,success"],
        ),
        (rows_of("toxic", "safe", name="toxicity"), None, ["toxic,safe"]),
        (rows_of("1", "3", "5", "n/a"), None, ["1..5", "5..1"]),
        (rows_of(*map(str, range(40, 90))), None, ["0..100", "100..0"]),
        (rows_of(35, 88, -1), None, ["0..100", "100..0"]),
        (rows_of(35, 88, -1, min_score=0.0, max_score=100.0), None, ["0..100", "100..0"]),
        (rows_of(1, 4, -1), None, ["1..5", "5..1"]),
        (rows_of(2, 4, -1), "0..10", []),
        (rows_of(-1, 0, 3), None, ["-1..3", "3..-1"]),
        (rows_of(-1, -3, 5), None, ["-3..5", "5..-3"]),
    ],
)
def test_the_scales_on_offer(rows, declared, offered):
    advice = judge(*rows, scale=declared)[0].rule.advice
    assert re.findall(r"`--scale ([^`]+)`", advice or "") == offered


def test_numbers_written_as_text_are_read_only_by_a_declared_scale():
    stars = rows_of("1", " 3", "5.0", "7", "five")
    assert judge(*stars, scale="1..5")[1] == [0, 0.5, 1, OUT_OF_RANGE, UNSUPPORTED]
    assert judge(*stars[:2], scale="1,3")[1] == [0, 1]
    assert judge(*rows_of("1", ("0.5", False)))[1] == [UNSUPPORTED, 0]


@pytest.mark.parametrize(
    ("values", "is_shown"),
    [
        (["good", "bad"], True),
        (["Needs Work", "Good", "Excellent"], True),
        (["refund", "Billing issue", "refund"], True),
        (["tier 1", "tier 2"] * 2, True),
        (EMAILS * 3, False),
        (["good", "bad", "ok", EMAILS[0]], False),
        (["example.com", "example.org"] * 3, False),
        (["+1 555 01", "+1 555 02"] * 3, False),
        (["4811", "4812"] * 3, False),
        (["Alice Smith", "Ludwig van Beethoven"] * 3, False),
        (["alice", "bob", "carol", "alice"], False),
        (["alice", "none"], False),
        (["alice", "bob", *["unknown"] * 9], False),
        (["call me at home today"] * 3, False),
    ],
)
def test_only_a_set_of_labels_is_shown(values, is_shown):
    ruling, _ = judge(*rows_of(*values))
    assert ruling.labels == {value.lower() for value in values if is_shown}
    assert bool(ruling.rule.advice) == is_shown


@pytest.mark.parametrize(
    ("rows", "scale", "warnings"),
    [
        (rows_of((0.9, False), (0.8, False), (0.4, False)), None, {"leans_against_verdicts"}),
        (rows_of((0.1, True), (0.2, True), (0.6, True)), None, {"leans_against_verdicts"}),
        (rows_of((0.9, False), (0.5, False), (0.2, False)), None, set()),
        (rows_of((0.1, True), (0.5, True), (0.9, True)), None, set()),
        (rows_of((0.4, True), (0.3, False)), None, set()),
        (rows_of((0.9, True), (0.8, False)), None, set()),
        (rows_of((0.9, False), (0.8, False)), "1..0", set()),
        (rows_of(0, 0.7, 1), "0..100", {"range_too_wide"}),
        (rows_of(0.2, 0.7), "3..0", {"range_too_wide"}),
        (rows_of(0.2, 1.5), "0..100", set()),
        (rows_of(-0.2, 0.5), "-5..5", set()),
        (rows_of(0.2, 0.7), "-1..1", set()),
        (rows_of("good"), "0..100", set()),
        (rows_of(2, 4), None, {"lacks_verdicts"}),
        (rows_of(2, (4, True)), None, set()),
    ],
)
def test_what_the_report_warns_of(rows, scale, warnings):
    rule = judge(*rows, scale=scale)[0].rule
    names = ("leans_against_verdicts", "range_too_wide", "lacks_verdicts")
    assert {name for name in names if getattr(rule, name)} == warnings


@pytest.mark.parametrize(
    ("held", "rows", "scale", "remedy"),
    [
        ("judge@1/1..5", rows_of(2, 4), None, "Add `--scale 1..5` to the export."),
        ("judge@1/1..0", rows_of(0.5), None, "Add `--scale 1..0` to the export."),
        (
            "judge@1",
            rows_of(0.5),
            "1..0",
            "If `--scale 0..1` is what the scores mean, export with that. Change.",
        ),
        (
            "judge@1",
            rows_of((2, False), (4, True)),
            None,
            "If `--scale 0..1` is what the scores mean, export with that. Change.",
        ),
        (
            "judge@1",
            rows_of(2, 4),
            None,
            "Declare what the scores mean: `--scale 1..5` fits the results if higher is better, "
            "and `--scale 5..1` if lower is better.",
        ),
        (
            "old@1/1..5",
            rows_of(2, 4),
            "1..5",
            "If old@1 still scores sessions, add `--evaluator old@1/1..5`. Change.",
        ),
        (
            "old@1/1..5",
            rows_of(2, 4),
            None,
            "If old@1 still scores sessions, add `--evaluator old@1/1..5`. "
            "Else declare the new `--scale` first.",
        ),
    ],
)
def test_the_remedy_for_another_fingerprint(held, rows, scale, remedy):
    ruling, _ = judge(*rows, scale=scale)
    require_same_judge(ruling.fingerprint, ruling.fingerprint, ruling.rule, "file", "Change.")
    with pytest.raises(CommandFailed) as refusal:
        require_same_judge(held, ruling.fingerprint, ruling.rule, "file", "Change.")
    assert (refusal.value.error.label, refusal.value.remedy) == (
        "judge-fingerprint-conflict",
        remedy,
    )
