"""The score flags, as a request stores them and gives them back."""

import pytest

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.scores.stored import ScoreRule
from kitaru2tracegrad.snapshot.request import Selection


def request(evaluation="", evaluator="", scale="", **flags):
    repeated = (evaluation.split(), evaluator.split(), scale.split())
    return Selection.from_flags(*repeated, cohort="c", **flags)


def test_one_evaluation_is_stored_as_plain_text_however_it_is_spelt():
    plain = request("tone", "judge@1", "1..5")
    assert (plain.evaluation, plain.evaluator, plain.scale) == ("tone", "judge@1", "1..5")
    assert request("tone tone", "tone=judge@1", "tone=1.0..5", combine="mean") == plain


@pytest.mark.parametrize(
    "made",
    [
        request("a", scale="a=x=1,y"),
        request("b a", "b=manual", "b=1..0 a=Bad,Good", combine="mean"),
        request("b a", scale="a=1..5"),
        request(reviews=True),
    ],
)
def test_a_request_comes_back_from_its_flags_in_any_order_and_from_its_json(made):
    flags = {k: v[::-1] if isinstance(v, list) else v for k, v in made.to_flags().items()}
    assert Selection.from_flags(**flags) == made
    assert Selection.model_validate_json(made.model_dump_json()) == made


def test_flags_can_declare_the_inferred_scales():
    rules = {
        name: ScoreRule(source="score", reason=None, inferred=scale)
        for name, scale in {"a": "passed", "b": "1..5", "c": None}.items()
    }
    flags = request("a b c", scale="b=1..5").to_flags(ScoreRule.of_all(rules, "lowest"))
    assert flags["scale"] == ["a=passed", "b=1..5"]
    assert request("a").to_flags(rules["a"])["scale"] == ["passed"]


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"evaluation": "a b", "scale": "1..0"},
        {"evaluation": "a b", "evaluator": "c=judge"},
        {"evaluation": "tone", "scale": "toen=bad,good"},
        {"evaluation": "a", "scale": "1..0 0..1"},
        {"reviews": True, "scale": "1..0"},
    ],
)
def test_a_flag_that_is_not_plainly_one_evaluations_is_refused(flags):
    with pytest.raises(CommandFailed) as refusal:
        request(**flags)
    assert refusal.value.error.label == "usage"
