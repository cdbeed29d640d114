import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.prompts.template import Template
from tests.harness.cli import hash_of

RULE = "You are a support agent.\n"
BULLETS = "{% for m in memories %}\n- {{ m }}\n{% endfor %}\n"
STYLES = ["{%s}", "{{ %s }}", "{{%s}}", "${%s}"]


def values(template, prompt):
    found = Template.parse(RULE + template).match(RULE + prompt)
    return found if found is None else dict(found)


@pytest.mark.parametrize(
    ("template", "prompt", "expected"),
    [
        ("{a}, {{ b }}, ${c}.", "1, 2, 3.", {"a": "1", "b": "2", "c": "3"}),
        ("Hi {user.name} {u[id]}.", "Hi Al 7.", {"user.name": "Al", "u.id": "7"}),
        (
            "{n:.2f} {d:%Y-%m} {s!r}.",
            "1.00 2027-01 'x'.",
            {"n": "1.00", "d": "2027-01", "s": "'x'"},
        ),
        ('{{ tags | join(", ") }}.', "a, b.", {"tags": "a, b"}),
        ("{{ a }} is {{ a|upper }}.", "al is AL.", {"a": "AL"}),
        (
            "{a?}, {user:name}, {{Two Words}}.",
            ", Al, 2.",
            {"a": "", "user:name": "Al", "Two Words": "2"},
        ),
        ("Name: {a}\n{b}\nBye", "Name: \nx\nBye", {"a": "", "b": "x"}),
        ("{a}\n\n{b}\nBye", "x\ny\n\nz\nBye", {"a": "x\ny", "b": "z"}),
        ("Hi.\n{summary}\nBye", "Hi.\nBye", {"summary": ""}),
        ("Hi {a}.", "Hiking is banned.", None),
        ("A\n  {{- a -}}\n B", "AxB", {"a": "x"}),
        ("{{{ html }}}.", "<b>.", {"html": "<b>"}),
        ("{# {% if %} #}\nHi {{ a }}.", "\nHi x.", {"a": "x"}),
        ("  {# note #}\nHi {{ a }}.", "Hi x.", {"a": "x"}),
        ('{"a": {"b": 1}} {} {x}.', '{"a": {"b": 1}} {} y.', {"x": "y"}),
        ('{"a": {"b": 1}} {x}.', '{"a": {"b": 2}} y.', None),
        ("{a: 1} {x}.", "{a: 2} y.", None),
        ('{{"a": {{"b": {x}}}}}', '{"a": {"b": 1}}', {"x": "1"}),
        ('{"a": {{ x }}}', '{"a": 1}', {"x": "1"}),
        ("Write {{name}} for {name}.", "Write {name} for Al.", {"name": "Al"}),
        ("Write {name} for {{ name }}.", "Write {name} for Al.", {"name": "Al"}),
        ("{a} owes ${b}, yes {b}.", "Al owes $5, yes 5.", {"a": "Al", "b": "5"}),
        ("$$5 for ${a}.", "$5 for Al.", {"a": "Al"}),
        ("{a}{b}.", "xy.", {"a": "", "b": "xy"}),
        ("{a}{b}: {a}.", "xyz: xy.", {"a": "xy", "b": "z"}),
        ("{a} {b}: {a}.", "Mary Ann Lee: Mary Ann.", {"a": "Mary Ann", "b": "Lee"}),
        ("{a} and {a}.", "x and y.", None),
        ("Notes:\n{a}\n\n{b}", "Notes:", {"a": "", "b": ""}),
        ("{a}. End.", "x. End. y. End.", {"a": "x. End. y"}),
        ("{a}\nTo: {b}.", "x\nTo: y\nTo: z.", {"a": "x\nTo: y", "b": "z"}),
        ("Hi {a}.", "Hi x\ny.", None),
        ("Hi <{a}>.", "Hi <x\ny>.", None),
        ("Hi {a} \nBye", "Hi x\ny \nBye", {"a": "x\ny"}),
        ('<doc id="1">{a}</doc>.', '<doc id="1">x\ny</doc>.', {"a": "x\ny"}),
        ('Hi "{a}".', 'Hi "x\ny".', {"a": "x\ny"}),
        ('<doc id="{i}">{a}</doc>.', '<doc id="1">x\ny</doc>.', {"i": "1", "a": "x\ny"}),
        (
            "{{ a - 1 }}; {{ '-' * 2 }}; {{ n[:3] }}.",
            "1; --; x.",
            {"a": "1", "'-' * 2": "--", "n[:3]": "x"},
        ),
        ('Say {{ "a": 1 }}, ${b:-x}.', 'Say {{ "a": 1 }}, y.', {"b": "y"}),
        ('Say {{ "a": 1 }}.', 'Say { "a": 2 }.', None),
        ("Hi.", "Hi.", {}),
        ("Hi.", "Hi. Hi.", None),
    ],
)
def test_values(template, prompt, expected):
    assert values(template, prompt) == expected


def test_a_long_prompt_with_a_name_that_is_used_twice():
    text = "\n\n".join(f"Paragraph {n} goes on." for n in range(200))
    template = "{context}\n\n{question}\n\n{history}\nAgain: {question}"
    assert values(template, template.format(context=text, question="Why?", history=text))


def test_an_empty_value_at_the_start():
    template = Template.parse("{greeting}\n\n" + RULE)
    assert template.match("\n\n" + RULE) == (("greeting", ""),)
    assert template.match("Hi\n\n" + RULE) == (("greeting", "Hi"),)


def test_what_editors_add_changes_nothing():
    clean, saved = (
        Template.parse(RULE + "{a}."),
        Template.parse(f"\ufeff\r\n{RULE[:-1]}\r\n{{a}}. "),
    )
    assert {clean} == {saved} and saved.hash == hash_of(RULE + "{a}.")
    assert clean.match(RULE.replace("\n", "\r\n") + "x.\r\n") == (("a", "x"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            RULE + '{% include "tone.j2" %}',
            'line 2 that cannot be followed: {% include "tone.j2" %}',
        ),
        ('{% extends "base.j2" %}' + RULE, "logic on line 1"),
        ("\n\n" + RULE + "{% macro a() %}{% endmacro %}", "logic on line 4"),
        (RULE + "{% if a %}\nBe kind.", "not valid Jinja on line"),
        (RULE + "{% endfor %}", "not valid Jinja on line 2"),
        (RULE + "{% if a %}" * 21 + "{% endif %}" * 21, "more than 20 blocks on line 2"),
        (RULE + "{% set a = " + "(" * 5000 + "1" + ")" * 5000 + " %}", "too large"),
        ("\n" + RULE + "{{#each docs}}x{{/each}}", "logic on line 3"),
        ("{prompt}", "fewer than 12 letters"),
        ("You are {a}.\n\n------------\n{b}", "fewer than 12 letters"),
        (" \n", "empty"),
        (RULE + "{a} " * 1001, "more than 1,000 placeholders"),
        ("a" * 1_000_001, "longer than"),
    ],
    ids=lambda value: value[-20:],
)
def test_refusals(text, cause):
    with pytest.raises(CommandFailed, match=re.escape(cause)) as raised:
        Template.parse(text)
    assert raised.value.error is UserError.TEMPLATE_INVALID


@pytest.mark.parametrize(
    ("prompt", "line", "prompt_line"),
    [
        ("Hi Al, on Pro plan.\nBe kind.\nBye Al.", 4, 3),
        ("Hi Al; on Pro plan.\nBe brief.\nBye Al.", 3, 2),
        ("Hi Al, on Pro plan.\nBe brief.", 5, 3),
        ("Hi Al, on Pro plan.\nSmile.\nBe brief.\nBye Al.", 4, 3),
        ("Hi Al, on Pro plan.\nBe brief. Smile.\nBye Al.", 4, 3),
        ("Hi Al, on Pro plan.\nBe brief.\nBye Al.\nSmile.", 5, 5),
        ("Hi Al, on Pro plan.\nBe brief.\nBye Bo.", 5, 4),
    ],
)
def test_where_a_prompt_first_differs(prompt, line, prompt_line):
    template = Template.parse(f"\n{RULE}Hi {{name}}, on {{plan}} plan.\nBe brief.\nBye {{name}}.")
    assert template.miss(RULE + prompt) == (line, prompt_line)


@pytest.mark.parametrize(
    ("earlier", "current", "prompt", "is_current"),
    [
        (
            "Customer: {c} ({plan} plan)\nBye",
            "Customer: {c}\nBye",
            "Customer: Al (Pro plan)\nBye",
            True,
        ),
        ("On the Pro plan.\n{a}", "On the {plan} plan.\n{a}", "On the Pro plan.\nx", True),
        ("Docs:\n[{id}] {docs}\nBye", "Docs:\n{docs}\nBye", "Docs:\n[1] a\n[2] b\nBye", True),
        ("To: {c}\nNo refunds.\nBye", "To: {c}\nBye", "To: Al\nNo refunds.\nBye", False),
        ("To: {c}\nNo refunds.\nBye", "To: {c}\nBye", "To: Al\nBye", True),
        ("To: {c}\nOffer {n} off.\nBye", "To: {c}\nBye", "To: Al\nOffer 5% off.\nBye", True),
        ("{a} has {b}.\nBye", "{memory}\nBye", "Al has gout.\nBye", True),
        ("Name: {a}\nPlan: {b}\nBye", "{profile}\nBye", "Name: Al\nPlan: Pro\nBye", True),
        ("1. {a}\n2. {b}\nBye", "{docs}\nBye", "1. x\n2. y\nBye", True),
        ("To: {c}. No refunds.\nBye", "To: {c}.\nBye", "To: Al. No refunds.\nBye", False),
        (BULLETS + "- No refunds.", BULLETS, "- x\n- No refunds.", False),
        (BULLETS + "- No refunds.", BULLETS, "- No refunds.\n- x", True),
        ('{a}\nSay {{"ok": 1}}.', "{a}", 'x\nSay {"ok": 1}.', False),
        ("No refunds.\n{a}", "{a}", "No refunds.\nx", False),
        ("No refunds.\nDocs: {a}", "Docs: {a}", "Docs: x\nNo refunds.", True),
        ("{{ a }}\n{% if b %}\nNo refunds.\n{% endif %}", "{{ a }}", "x\nNo refunds.", False),
    ],
)
def test_an_earlier_template_wins_only_for_a_whole_rule(earlier, current, prompt, is_current):
    template = Template.parse(RULE + current)
    assert template.match(RULE + prompt) is not None
    found = template.match(RULE + prompt, [Template.parse(RULE + earlier)])
    assert (found is not None) == is_current


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("".join(f"{{v{n}}} a " for n in range(200)) + "b{z}.", "a " * 20_000 + "."),
        ("{d}\n" + "".join(f"a{{v{n}}}b\n" for n in range(200)) + "c", "ab\n" * 9_999 + "x\nc"),
        ("{a} {b} {c} {a} {b} {c}.", " ".join(map(str, range(5_000))) + "!"),
        ("{{ a|" * 20_000 + "{# " * 20_000 + "{% a" * 20_000 + " " * 99_999 + "{a" * 20_000, "x"),
        ("{% for a in b %}{% for c in a %}{{ c }} {{ d }}{% endfor %}{% endfor %}!", "x " * 20_000),
    ],
    ids=["many gaps", "many lines", "repeated names", "unclosed", "nested loops"],
)
def test_input_that_would_keep_a_backtracking_matcher_for_hours(template, prompt):
    assert values(template, prompt) is None


LINE = st.text(' ab.,{}$"<>', max_size=8)


@st.composite
def renderings(draw):
    """A template and a rendering. Each `wordN` is fixed text that no value holds."""
    style = draw(st.sampled_from(STYLES))
    chosen = {name: draw(LINE) for name in "abc"}
    template, prompt = [], []
    for index in range(draw(st.integers(1, 7))):
        glue = draw(st.sampled_from(["", " ", "\n", ", ", " a ", "\n\n", f" word{index} "]))
        name = draw(st.sampled_from(["a", "b", "c", f"lines{index}"]))
        value, end = chosen.get(name), ""
        if value is None:
            value, end = "\n".join(draw(st.lists(LINE, max_size=3))), "\n"
        template.append(glue + style % name + end)
        prompt.append(glue + value + end)
    place = draw(st.integers(0, len(template)))
    for pieces in (template, prompt):
        pieces.insert(place, " word9 is a long enough rule ")
    return Template.parse("".join(template)), "".join(prompt)


@given(renderings())
def test_any_rendering_matches(rendering):
    template, prompt = rendering
    assert [name for name, _ in template.match(prompt)] == list(template.names)
    assert template.miss(prompt) is None


@given(renderings(), st.data())
def test_none_matches_after_a_fixed_word_changes(rendering, data):
    template, prompt = rendering
    word = data.draw(st.sampled_from(re.findall(r"word\d", prompt)))
    changed = prompt.replace(word, "other")
    assert template.match(changed) is None
    assert template.line(template.miss(changed).template_line)
