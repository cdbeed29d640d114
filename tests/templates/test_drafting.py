import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.snapshot.prompt_families import PromptFamilies
from kitaru2tracegrad.snapshot.summary import summarise
from tests.harness.programs import ROOT
from tests.templates.snapshots import snapshot_of

RULES = "You are the assistant of Acme Bank.\n1. Be brief.\n2. Keep replies under 80 words.\n"
FIRST = ["Maya", "Tom", "Chen", "Priya", "Ines", "Sara", "Leo", "Ada"]
LAST = ["Okafor", "Reyes", "Wu", "Nair", "Costa", "Lind", "Marsh", "Byrne", "O'Neil"]
PROSE = "the a of to and parcel refund ship days late box item price card was not can will may"


def request_values(number):
    chance = random.Random(number)

    def prose(length, chance=chance):
        return " ".join(chance.choices(PROSE.split(), k=length)).capitalize() + "."

    first, last = FIRST[number % 8], LAST[number % 9]
    articles = [prose(25, random.Random(-n)) for n in range(1, 6)]
    return {
        "name": f"{first} {last}",
        "maya": f"Maya {last}",
        "email": f"{first}{number}@example.com".lower(),
        "date": f"Monday, January {number % 28 + 1}, 2027",
        "phone": f"+1 555 01{number:02}",
        "plan": ["free", "pro"][number % 2],
        "amount": f"{chance.random() * 2000:,.2f}",
        "language": ["English", "German"][number % 2],
        "context": "\n".join(prose(30) for _ in range(chance.randint(1, 4))),
        "articles": "\n\n".join(chance.sample(articles, 3)),
        "numbered": "\n".join(f"[{n}] {prose(14)}" for n in (1, 2, 3)),
        "xml": "\n".join(f'<doc id="{chance.random()}">\n{prose(20)}\n</doc>' for _ in range(3)),
        "notes": prose(9) * (number % 2),
        "id": 1000 + number,
    }


def rendered(template, count=12, start=0):
    return [template.format(**request_values(n)) for n in range(start, start + count)]


def drafted(prompts, forced=False):
    draft = PromptFamilies(snapshot_of(prompts)).draft(forced=forced)
    return draft and (draft.template.text, draft.traces_matched)


def reported(prompts, **request):
    summary = summarise(snapshot_of(prompts, **request))
    return [version.opening for version in summary.prompts], summary.varying_lines


@pytest.mark.parametrize("count", [5, 60])
@pytest.mark.parametrize(
    ("template", "draft"),
    [
        ("You talk to {maya} ({email}, {phone}).", "You talk to {name} ({email}, {phone})."),
        ("It is {date}. They are on the {plan} plan and owe ${amount}.", None),
        ("Reply in {language}.\nName: {name}", None),
        ("{name} is your customer.", None),
        ("Today is 2027-01-02.\nName: {name}", "Today is {date}.\nName: {name}"),
        ("\n{articles}\n\nAnswer from these.", "\n{context}\n\nAnswer from these."),
        ("<context>{context}</context>\nBe kind.", None),
        ('Context: "{context}". Judge it.', None),
        ("Context: {context}\nNotes: {notes}\nBe kind.", None),
        ("Sources:\n{numbered}", "Sources:\n{sources}"),
        ("## Sources\n{xml}\n## End", "## Sources\n{sources}\n## End"),
        ('Say {{"a": {{"b": 1}}}} or {{x}}. Id: {id}', 'Say {"a": {"b": 1}} or {x}. Id: {{ id }}'),
    ],
)
def test_the_draft_is_the_template(template, draft, count):
    assert drafted(rendered(RULES + template, count)) == (RULES + (draft or template), count)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("fixtures/deployments/template-*.json")), ids=lambda path: path.stem
)
def test_recorded_templates_are_found_again(path):
    cohort = json.loads(path.read_text())

    def render(truth):
        text = cohort["prompt"] if truth["belongs"] else cohort["other_prompts"][0]
        return re.sub(r"\$?\{+ *(\w+) *\}+", lambda m: truth["values"].get(m[1], m[0]), text)

    truths = [session["truth"] for session in cohort["sessions"]]
    prompts = list(map(render, truths))
    template = PromptFamilies(snapshot_of(prompts)).draft(forced=False).template
    assert [template.match(p) is not None for p in prompts] == [t["belongs"] for t in truths]
    shown = template.text + str(reported(prompts))
    for value in {value for truth in truths for value in truth["values"].values()}:
        assert not value or value in cohort["prompt"] or value not in shown


@pytest.mark.parametrize(
    "older",
    [
        RULES.replace("80", "60") + "Name: {name}\nContext:\n{context}\nCite what you used.",
        RULES + "3. Mention our app.\nName: {name}\nContext:\n{context}\nCite what you used.",
        RULES + "Name: {name}\nContext:\n{context}",
        "You book ferries for {name}.\nAsk for the port first, then the day.\nCite what you used.",
    ],
)
def test_another_version_or_agent_stays_out_of_the_draft(older):
    newer = RULES + "Name: {name}\nContext:\n{context}\nCite what you used."
    assert drafted(rendered(newer, 9) + rendered(older, 4, start=9)) == (newer, 9)


def test_a_value_too_rare_for_the_sample_is_found_by_the_check():
    template = RULES + "Id: {id}\nTier: %s"
    prompts = rendered(template % "Free", 2000) + rendered(template % "Gold", 1, start=2000)
    assert drafted(prompts) == (template % "{tier}", 2001)


@pytest.mark.parametrize(
    "prompts",
    [
        [RULES] * 3,
        [RULES, RULES + "3. Smile."],
        [RULES] * 4 + [RULES.replace("80", "60")] * 3,
        [RULES] * 4 + [RULES.replace("Acme", "Zenith")] * 3,
        [RULES] * 4 + [RULES.replace("80", "60")] * 3 + [RULES.replace("80", "99")] * 2,
        [RULES] * 3 + [RULES + "3. Smile."] * 2 + [RULES + "3. Smile.\n4. Wave."],
        [RULES, RULES + "\n", "Sell tents.", "Book ferry trips."],
        rendered("You are a helpful {context}", 5),
    ],
)
def test_versions_of_a_fixed_prompt_are_no_template(prompts):
    assert drafted(prompts) is None
    assert reported(prompts)[1] == []


def test_two_customers_who_came_back_are_no_two_versions():
    assert drafted(rendered("{name} | {email}\n" + RULES, 2) * 2)[1] == 4


def test_a_forced_draft_spans_two_versions():
    prompts = [RULES] * 4 + [RULES.replace("80", "60")] * 3 + ["Sell tents."]
    assert drafted(prompts, forced=True) == (RULES.replace("80", "{under}").strip(), 7)
    assert drafted([RULES] * 2, forced=True) == (RULES.strip(), 2)


def test_openings_leave_out_what_could_be_a_customers():
    greeting = "You are helping {name} at Acme Bank today.\nBe brief."
    openings, lines = reported(rendered(greeting, 4))
    assert set(openings) == {"You are helping {name} at Acme Bank today. Be brief."}
    assert lines == ['"You are helping {name} at Acme Bank today."']
    assert reported(["You are the billing agent for maya."])[0] == ["You are the billing agent…"]
    assert reported(["Maya has diabetes. Advise her."])[0] == [""]
    assert reported(["Sell tents."] * 2)[0] == ["Sell tents."]
    assert "Maya" not in str(reported(["Help Maya <maya@mail.example> with her bills."] * 2))


FIXED = st.sampled_from([" is here. ", "\n", "\n\n", ", and ", "\nLabel: ", ' "', "</a>", "{{x}}"])
VALUES = st.sampled_from(["{name}", "{email}", "{context}\n", "{notes}", "{xml}\n", "{id}"])


@given(st.lists(st.tuples(FIXED, VALUES), max_size=5), st.integers(3, 20))
def test_a_draft_matches_its_family_and_nothing_shown_has_a_customers_name(pieces, count):
    prompts = rendered("Customer: {name}\n" + RULES + "".join(map("".join, pieces)), count)
    family = PromptFamilies(snapshot_of(prompts)).varying
    assert all(family.template.match(member.text) is not None for member in family.members)
    shown = family.template.text + str(reported(prompts))
    assert not re.search("|".join([*FIRST, *LAST, "example"]), shown)


@pytest.mark.parametrize(
    ("start", "rule", "end"),
    [
        ("Name: {name}", "\nNever promise a refund.", "\nBe kind."),
        ("Name: {name}", "\nNo refunds.", ""),
        ("Id: {id}.", " Never promise a refund.", ""),
        ("## Sources\n{xml}", "\nNo refunds.", ""),
        ("Name: {name}\nNotes:{notes}", "\nNo refunds.", ""),
        ("Context:\n{context}", "\nNever promise a refund.", ""),
        ("Articles:\n{articles}", "\nNever promise a refund.", ""),
    ],
)
@pytest.mark.parametrize(("ruled", "plain"), [(8, 12), (120, 80)])
def test_the_draft_is_the_version_that_takes_in_no_other(start, rule, end, ruled, plain):
    prompts = rendered(RULES + start + rule + end, ruled)
    prompts += rendered(RULES + start + end, plain, start=ruled)
    draft = PromptFamilies(snapshot_of(prompts)).draft(forced=False)
    text = RULES + start.replace("xml", "sources") + rule + end
    assert draft == (Template(text), ruled, 0, plain * (plain > ruled))


def test_a_version_too_rare_for_the_sample_is_counted():
    template = RULES + "Id: {id}"
    prompts = rendered(template, 2000) + rendered(template + "\nNo refunds.", 1, start=2000)
    assert PromptFamilies(snapshot_of(prompts)).draft(forced=False)[1:] == (2001, 1, 0)


def test_a_line_that_one_customer_has_on_several_days_stays_out_of_the_draft():
    template = RULES + "Date: {date}\nName: {name}"
    noted = rendered(template.replace("{name}", "Zoe Park\nShe has diabetes."), 4, start=12)
    draft = PromptFamilies(snapshot_of(rendered(template) + noted)).draft(forced=False)
    assert draft == (Template(template), 16, 4, 0)


def test_articles_that_come_sorted_are_no_rule():
    pool = [f"{word} orders are {word.lower()} for {n} days." for n, word in enumerate(LAST)]
    found = ["\n".join(sorted(random.Random(n).sample(pool, 3))) for n in range(30)]
    assert drafted([f"{RULES}Id: {1000 + n}\nFound:\n{x}" for n, x in enumerate(found)])[1] == 30
