import shlex
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.scores.scale import Scale
from tests.scores.judges import OUT_OF_RANGE, UNSUPPORTED, judge, row, rows_of


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        (" 1.0 .. 5.00\r", "1..5"),
        ("-0..1E2", "0..100"),
        ("+1..-1", "1..-1"),
        ("0.0000001..0", "0.0000001..0"),
        ("PASSED", "passed"),
        ("Bad, So  So ,GOOD", "bad,so so,good"),
        ("failed,passed", "failed,passed"),
        ("1,2,3", "1,2,3"),
    ],
)
def test_a_scale_has_one_spelling(typed, canonical):
    scale = Scale.parse(typed)
    assert str(scale) == canonical
    assert Scale.parse(canonical) == scale
    assert shlex.split(scale.flag) == ["--scale", canonical]


@pytest.mark.parametrize(
    "typed",
    ["", "good", "1-5", "1...5", "1..", "1..1.0", "0..inf", "nan..1", "1..3..5", "0,5..1", "a,,b",
     "a,A", "bad..good"],
)  # fmt: skip
def test_a_scale_that_cannot_be_read_is_a_usage_error(typed):
    with pytest.raises(CommandFailed) as refusal:
        Scale.parse(typed)
    assert refusal.value.error.label == "usage"


@pytest.mark.parametrize(
    ("scale", "rows", "results"),
    [
        ("1..5", [row(1.0), row(4.0), row(0.0), row(5.5)], [0, 0.75, OUT_OF_RANGE, OUT_OF_RANGE]),
        ("1..0", [row(0.9), row(1.0), row(False), row(True)], [0.1, 0, 1, 0]),
        ("0..100", [row(True), row(passed=True, value="yes")], [OUT_OF_RANGE, UNSUPPORTED]),
        ("0..1", [row(0.9, False), row(0.2, True)], [0.9, 0.2]),
        ("1..5", [row(2.0, value="good")], [0.25]),
        ("bad,good", [row(2.0, value=" GOOD\n"), row(value="meh", passed=True)], [1, UNSUPPORTED]),
        ("bad,good", [row(1.0)], [UNSUPPORTED]),
        ("passed", [row(0.9, False), row(0.9), row(value="x")], [0, OUT_OF_RANGE, UNSUPPORTED]),
    ],
)
def test_a_declared_scale_replaces_every_other_rule(scale, rows, results):
    ruling, found = judge(*rows, scale=scale)
    assert found == results
    assert ruling.fingerprint == ("judge@1" if scale == "0..1" else f"judge@1/{scale}")


def test_a_scale_against_the_verdicts_is_noticed():
    rows = row(5.0, True), row(1.0, False)
    assert judge(*rows, scale="5..1")[0].rule.contradicts_verdicts
    assert not judge(*rows, scale="1..5")[0].rule.contradicts_verdicts


numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-2, 12).map(float)
verdicts = st.none() | st.booleans()
names = st.sampled_from(["quality", "toxicity", "cost"])


@given(
    st.lists(numbers, min_size=2, max_size=2, unique=True),
    st.lists(st.tuples(numbers | st.booleans(), verdicts), min_size=1),
    names,
)
def test_a_better_number_never_scores_lower(ends, results, name):
    worst, best = ends
    scale = "..".join(f"{Decimal(repr(end)):f}" for end in ends)
    results = sorted(
        [*results, (worst, None), (best, None)], key=lambda r: r[0], reverse=worst > best
    )
    _, found = judge(*(row(*result, name=name) for result in results), scale=scale)
    scores = [score for score in found if isinstance(score, float)]
    assert scores == sorted(scores)
    assert (scores[0], scores[-1]) == (0, 1)


@given(st.lists(st.text("abcé/", min_size=1), min_size=2, unique=True), verdicts, names)
def test_a_better_label_always_scores_higher(labels, passed, name):
    rows = [row(passed=passed, value=label.upper(), name=name) for label in labels]
    _, scores = judge(*rows, scale=",".join(labels))
    assert scores == sorted(set(scores))
    assert (scores[0], scores[-1]) == (0, 1)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_declaring_0_to_1_changes_nothing(scores):
    rows = [row(score) for score in scores]
    assert judge(*rows, scale="0..1")[1] == judge(*rows)[1] == scores


def test_numbers_written_as_text_are_read_only_by_a_declared_scale():
    stars = rows_of("1", " 3", "5.0", "7", "five")
    assert judge(*stars, scale="1..5")[1] == [0, 0.5, 1, OUT_OF_RANGE, UNSUPPORTED]
    assert judge(*stars[:2], scale="1,3")[1] == [0, 1]
    assert judge(*rows_of("1", ("0.5", False)))[1] == [UNSUPPORTED, 0]
