"""The draft of a template, from prompts in the order in which they ran."""

import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitaru2tracegrad.prompts.draft import draft, prompts_to_compare
from kitaru2tracegrad.prompts.template import Template
from tests.harness.cli import hash_of
from tests.harness.programs import ROOT
from tests.templates.customers import FIRST, RULES, names_in, rendered


def drafted(prompts):
    hashes = [hash_of(prompt) for prompt in prompts]
    return draft(*prompts_to_compare(hashes[::-1], dict(zip(hashes, prompts, strict=True)).get)[:2])


def matched(prompts):
    template = Template.parse(drafted(prompts))
    return [template.match(prompt) is not None for prompt in prompts]


@pytest.mark.parametrize("count", [12, 60])
@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("You talk to {name} ({email}).", "You talk to {value} ({value_2})."),
        (
            "They are on the {plan} plan, and owe ${amount}.",
            "They are on the {value} plan, and owe ${value_2}.",
        ),
        ("Reply in {language}.\nName: {name}", "Reply in {value}.\nName: {name}"),
        ("{articles}\n\nAnswer from these.", "{value}\n\nAnswer from these."),
        ("<context>{context}</context>\nBe kind.", None),
        ('Context: "{context}". Judge it.', None),
        ("Context: {context}\nNotes: {notes}\nBe kind.", None),
        ("## Sources\n{context}\n## End", "## Sources\n{sources}\n## End"),
        ("Greet with {{name}}.\nName: {name}", "Greet with {name}.\nName: {name_2}"),
        ('Say {{"a": {{"b": 1}}}}. Id: {id}', 'Say {"a": {"b": 1}}. Id: {id}'),
    ],
)
def test_the_draft_is_the_template(template, expected, count):
    prompts = rendered(RULES + template, count)
    assert drafted(prompts) == RULES + (expected or template)
    assert all(matched(prompts))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("fixtures/deployments/template-*.json")), ids=lambda path: path.stem
)
def test_a_draft_of_recorded_prompts_holds_no_value(path):
    cohort = json.loads(path.read_text())
    filled = [s["truth"]["values"] for s in cohort["sessions"] if s["truth"]["belongs"]]
    prompts = [cohort["prompt"].format(**values) for values in filled]
    assert all(matched(prompts))
    text = drafted(prompts)
    assert not [v for values in filled for v in values.values() if v and v in text]


NEWER = RULES + "Name: {name}\nContext:\n{context}\nCite what you used."


@pytest.mark.parametrize(
    "older",
    [
        NEWER.replace("80", "60"),
        NEWER.replace("1. Be brief.\n", ""),
        NEWER.replace("Name:", "3. Mention our app.\nName:"),
        NEWER.replace("Be brief.", "Take all the time that you need."),
    ],
)
def test_the_draft_is_the_newest_version(older):
    prompts = rendered(older, 70) + rendered(NEWER, 30, start=70)
    assert drafted(prompts) == NEWER
    assert matched(prompts) == [False] * 70 + [True] * 30


def test_a_rule_added_below_a_value_is_kept():
    older = RULES + "Today is 2027-01-0{day}.\nName: {{name}}"
    newer = older.format(day=9) + "\nNever promise a refund."
    prompts = [p for day in range(1, 6) for p in rendered(older.format(day=day), 12, 12 * day)]
    expected = RULES + "Today is {value}.\nName: {name}\nNever promise a refund."
    assert drafted(prompts + rendered(newer, 30)) == expected


def test_a_date_that_changed_once_is_no_edit():
    prompts = [
        f"{RULES}Today is 2027-01-0{1 + n // 20}.\nName: {FIRST[n % 8]}{n}" for n in range(40)
    ]
    assert drafted(prompts) == RULES + "Today is {value}.\nName: {name}"


def test_text_without_spaces():
    template = "あなたは{value}様を担当する薬局の担当者として丁寧に回答してください。"
    assert drafted([template.format(value=name) for name in ("王伟", "李娜", "张敏")]) == template


def test_another_agent_stays_out():
    other = (
        "You book ferries for {name}.\nAsk for the port first, then the day.\nCite what you used."
    )
    assert drafted(rendered(NEWER, 20) + rendered(other, 4)) == NEWER


def test_a_prompt_that_was_written_anew():
    other = "Book ferries for {name}.\nAsk which port comes first, then which day."
    assert drafted(rendered(other, 70) + rendered(NEWER, 30)) == NEWER


@pytest.mark.parametrize("summary", ["\n\nSummary: {context}", " Summary: {name}"])
@pytest.mark.parametrize("newest", [0, 1])
def test_a_value_that_is_sometimes_absent_at_the_end(summary, newest):
    template = RULES + "Id: {id}\nBe kind."
    prompts = [rendered(template + summary * (n % 2 == newest), 1, n)[0] for n in range(20)]
    assert drafted(prompts).replace("\n{value}", "{value}") == template + "{value}"
    assert all(matched(prompts))


def secret(customer, count):
    """Words that only this customer has, among words that all have."""
    chance = random.Random(customer)
    words = [f"{FIRST[customer]}{chance.choice('xyz')}{chance.choice('klm')}" for _ in range(count)]
    return "".join(word + chance.choice([" has ", " ", ".\n", ", the "]) for word in words) + "."


@settings(max_examples=30)
@given(
    layout=st.sampled_from(
        [
            "{memory}\n" + RULES + "It is {clock}.",
            RULES + "It is {clock}.\n{memory}",
            "{clock} {name}\n" + RULES + "{note}Be kind.",
            RULES + "Now: {clock}, with {name}\n{note}<memory>{memory}</memory>",
        ]
    ),
    sessions=st.lists(st.integers(1, 20), min_size=3, max_size=8).filter(
        lambda counts: 2 * max(counts) < sum(counts)
    ),
    words=st.sampled_from([2, 20, 200]),
    clock=st.sampled_from(["noon", "2027-01-02T10:00:{:02}", "Monday {} January"]),
    order=st.none() | st.randoms(),
)
def test_no_customers_word_is_in_a_draft(layout, sessions, words, clock, order):
    customers = [customer for customer, count in enumerate(sessions) for _ in range(count)]
    if order:
        order.shuffle(customers)
    prompts = [
        layout.format(
            name=FIRST[customer],
            memory=secret(customer, words),
            note=f"Note: {secret(customer, 3)}\n" * (customer == customers[-1]),
            clock=clock.format(number),
        )
        for number, customer in enumerate(customers)
    ]
    assert names_in(drafted(prompts)) == []
    assert "1. Be brief." in drafted(prompts) and matched(prompts)[-1]


def test_the_newest_customer_has_nearly_half_of_many_sessions():
    customers = [1, 2, 3] * 170 + [0] * 490
    prompts = [f"{secret(c, 100)}\n{RULES}It is 10:{n}." for n, c in enumerate(customers)]
    assert drafted(prompts) == "{value}\n" + RULES + "It is {value_2}."


FIXED = st.sampled_from([" is here. ", "\n", "\n\n", ", and ", "\nLabel: ", ' "', "</a>", "{{x}}"])
VALUES = st.sampled_from(["{name}", "{email}", "{context}\n", "{notes}", "{xml}\n", "{id}"])


@settings(max_examples=30)
@given(st.lists(st.tuples(FIXED, VALUES), max_size=5), st.integers(3, 12))
def test_a_draft_matches_the_prompts_that_it_is_made_of(pieces, count):
    prompts = rendered("Customer: {name}\n" + RULES + "".join(map("".join, pieces)), count)
    assert all(matched(prompts))
    assert not re.search("|".join(FIRST), drafted(prompts))
