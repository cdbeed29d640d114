"""Without `--scale`: what is inferred, what is refused, and which flag is offered."""

import re

import pytest

from kitaru2tracegrad.errors import CommandFailed
from tests.scores.judges import OUT_OF_RANGE, REFUSED, judge, row

PASSES_ON_NO = {"questions": {"quality": {"pass_when": "no"}}}


def rows_of(*results, **fields):
    return [row(*each if isinstance(each, tuple) else [each], **fields) for each in results]


def labels(*values, **fields):
    return [row(value=value, **fields) for value in values]


@pytest.mark.parametrize(
    ("rows", "results"),
    [
        (rows_of((0.94, False), (0.88, False), 0.6), [0, 0, OUT_OF_RANGE]),
        (rows_of((0.04, True), (0.3, True)), [1, 1]),
        (rows_of((0.9, False), (0.1, True), name="toxicity"), [0, 1]),
        (rows_of((900.0, False), (100.0, False), name="latency"), [0, 0]),
        (rows_of((1.0, True), 1.0, evaluator_name="kitaru/output-contract"), [1, OUT_OF_RANGE]),
        (rows_of(0.02, name="cost", evaluator_name="kitaru/cost", min_score=0.0), [OUT_OF_RANGE]),
        (rows_of(1.0, 1.0, 4.5), [OUT_OF_RANGE] * 3),
    ],
)
def test_verdicts_replace_the_scores(rows, results):
    ruling, found = judge(*rows)
    assert found == results
    assert ruling.fingerprint.endswith("@1/passed")


@pytest.mark.parametrize(
    "rows",
    [
        rows_of((0.5, False), (0.7, False)),
        rows_of((0.5, True), (0.2, True)),
        rows_of(0.2, 0.9, min_score=0.0, max_score=1.0, target_score=0.8),
        rows_of(0.2, 0.9, name="no_hallucination", evaluator_name="hallucination-judge"),
        rows_of((0.9, True), (0.2, False), 0.5, name="hallucination", min_score=0.0),
        rows_of((True, True), False, name="toxicity_check"),
        rows_of((False, False), True, name="toxicity_check"),
    ],
)
def test_an_ordinary_judge_is_taken_as_it_is(rows):
    ruling, found = judge(*rows)
    assert found == [each["score"] for each in rows]
    assert ruling.fingerprint.endswith("@1")


@pytest.mark.parametrize(
    ("rows", "why", "flag"),
    [
        (rows_of(1.0, 0.1, name="hallucination"), "suggests harm", "1..0"),
        (rows_of(True, False, name="isToxic"), "suggests harm", "1..0"),
        (rows_of(0.9, evaluator_name="pii-leak-judge"), "pii-leak-judge suggests", "1..0"),
        (rows_of(0.9, name="bias", evaluator_name="no-bias"), "bias suggests", "1..0"),
        (rows_of((0.3, False), (0.1, False), name="error_rate"), "suggests harm", "1..0"),
        (rows_of((0.8, True), (0.6, True), name="latency"), "suggests a cost", "1..0"),
        (rows_of((0.1, True), (0.1, False), name="bias"), "suggests harm", "1..0"),
        (rows_of(120.5, 950.0, name="latency_ms"), "suggests a cost", "950..0"),
        (rows_of(0.3, 0.0, target_score=0.0), "target", "1..0"),
        (rows_of(2.0, min_score=1.0, max_score=4.0, target_score=1.0), "target", "4..1"),
        (rows_of(0.0, 0.0, min_score=0.0), "only a minimum", "1..0"),
        (rows_of(0.6, 0.4, evaluator_params=PASSES_ON_NO), "passes on a no", "1..0"),
    ],
)
def test_a_direction_is_never_guessed(rows, why, flag):
    with pytest.raises(CommandFailed) as refusal:
        judge(*rows)
    assert (refusal.value.error.label, refusal.value.exit_code) == (REFUSED, 2)
    assert why in refusal.value.message
    offered = re.findall(r"--scale (\S+)", " ".join(refusal.value.evidence))
    assert offered == [flag, "..".join(flag.split("..")[::-1])]
    down, up = (judge(*rows, scale=scale)[1] for scale in offered)
    assert [a + b for a, b in zip(down, up, strict=True)] == pytest.approx([1] * len(rows))


@pytest.mark.parametrize(
    ("rows", "declared", "offered"),
    [
        (rows_of(2.0, 4.0), None, ["1..5", "5..1"]),
        (rows_of(0.0, 7.5, 9.0), None, ["0..10", "10..0"]),
        (rows_of(35.0, 88.0), None, ["0..100", "100..0"]),
        (rows_of(-0.4, 0.3, 0.9), None, ["-1..1", "1..-1"]),
        (rows_of(0.4, 0.9, 1.2), None, ["0..2", "2..0"]),
        (rows_of(2.0, 3.0, min_score=1.0, max_score=7.0), None, ["1..7", "7..1"]),
        (rows_of((4.0, True), (2.0, False), 3.0), None, ["1..5"]),
        (rows_of((2.0, True), (4.0, False), 3.0), None, ["5..1"]),
        (rows_of(2.0, 9.0), "5..1", ["10..1"]),
        (rows_of(True, False), "1..5", ["0..1"]),
        (rows_of(2.0, 4.0), "bad,good", ["1..5", "5..1"]),
        (labels("Good", "bad", "OK"), None, ["bad,ok,good"]),
        (labels("good", "bad", "N/A"), None, ["bad,good"]),
        (labels("good", "bad"), "1..5", ["bad,good"]),
        (labels("great", "good"), "bad,good", ["bad,good,great"]),
        (labels("good", "n/a"), "bad,good", []),
        (labels("10", "9"), None, ["1..10", "10..1"]),
        (labels("yes", "no"), None, ["no,yes", "yes,no"]),
        (labels("high", "low", name="risk"), None, ["high,low", "low,high"]),
        (labels("so so", "$(wow)") * 2, None, ["'$(wow),so so'"]),
        (labels("Dear Ann, your order is late.", "good", "bad"), None, []),
        (labels(*"abcdefghijklm"), None, []),
        ([row(0.9, value="billing"), row(0.6, value="refund")] * 2, None, ["billing,refund"]),
        ([row(4.0, value="gold"), row(2.0, value="tin")], None, ["1..5", "5..1"]),
    ],
)
def test_a_drop_names_the_flag_that_fits(rows, declared, offered):
    advice = judge(*rows, scale=declared)[0].rule.advice
    assert re.findall(r"`--scale ([^`]+)`", advice or "") == offered


def test_labels_in_no_known_order_are_not_passed_off_as_ordered():
    assert "reorder" in judge(*labels("gold", "tin") * 2)[0].rule.advice
