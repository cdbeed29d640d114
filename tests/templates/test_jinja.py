"""Templates with Jinja logic, held against Jinja's own renderings."""

import itertools
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import Environment

from kitaru2tracegrad.prompts.template import Template
from tests.harness.mapping import mapped
from tests.harness.programs import ROOT

RULE = "You are a support agent.\n"
ENVIRONMENTS = [
    Environment(trim_blocks=trim, lstrip_blocks=lstrip)
    for trim, lstrip in itertools.product([False, True], repeat=2)
]
CHOICE = "{% if a %}\nBe kind.\n{% elif b %}\nBe brief.\n{% else %}\nBe calm.\n{% endif %}\nBye"
DOCS = "{% for d in docs %}\n  [{{ d[0] }}] {{ d[1] }}\n{% else %}\nNothing.\n{% endfor %}\nBye"


@pytest.mark.parametrize(
    ("text", "variables", "expected"),
    [
        (CHOICE, {"a": 1}, {"if a": "taken"}),
        (CHOICE, {"b": 1}, {"if a": "not taken", "elif b": "taken"}),
        (CHOICE, {}, {"if a": "not taken", "elif b": "else taken"}),
        (
            DOCS,
            {"docs": [(1, "x\ny"), (2, "")]},
            {"d.0 #1": "1", "d.1 #1": "x\ny", "d.0 #2": "2", "d.1 #2": ""},
        ),
        (DOCS, {"docs": []}, {"for d in docs": "else taken"}),
        (
            "{% for m in chat %}\n{{ m.role }}: {{ m.text }}\n{% endfor %}\nNote: be kind.",
            {"chat": [{"role": "user", "text": "hi"}, {"role": "bot", "text": "ho"}]},
            {"m.role #1": "user", "m.text #1": "hi", "m.role #2": "bot", "m.text #2": "ho"},
        ),
        (
            "{% for g in gs %}\n# {{ g.n }}\n"
            "{% for i in g.i %}\n- {{ i }}\n{% endfor %}\n{% endfor %}",
            {"gs": [{"n": "A", "i": ["well-known"]}, {"n": "B", "i": ["y"]}]},
            {"g.n #1": "A", "i #1": "well-known", "g.n #2": "B", "i #2": "y"},
        ),
        (
            "Tags: {% for t in tags %}{{ t }}{% if not loop.last %}, {% endif %}{% endfor %}.",
            {"tags": ["a b", "c"]},
            {"t #1": "a b", "if not loop.last #1": "taken", "t #2": "c"}
            | {"if not loop.last #2": "not taken"},
        ),
        (
            "{{ context }}\n{% if strict %}\nCite it.\n{% endif %}\n{{ question }}",
            {"context": "x\ny", "strict": 1, "question": "Why?"},
            {"context": "x\ny", "if strict": "taken", "question": "Why?"},
        ),
        (
            "{% if notes %}\n{{ notes }}\n{% else %}\nNo notes.\n{% endif %}",
            {},
            {"if notes": "else taken"},
        ),
        (
            "To: {{ name }}\n{% for d in docs %}\n{{ d }}\n{% endfor %}\nBye",
            {"name": "Al", "docs": ["x", "y"]},
            {"name": "Al", "d #1": "x", "d #2": "y"},
        ),
        (
            "{% if vip %}{% set fee = 0 %}{% endif %}{% set a %}Fee{% endset %}{{ a }}: {{ fee }}.",
            {"vip": 1},
            {"a": "Fee", "fee": "0"},
        ),
        ("{% raw %}{{ a }} {% if %}{% endraw %} {# note #}{x} {{ b -}}  !", {"b": 1}, {"b": "1"}),
        ("Hi.{# note #}\n\n  {# note #}\n{{ a }}.", {"a": "x"}, {"a": "x"}),
        (
            '{% set x = 1 %}Be {{ "kind" if vip else "brief" }}.',
            {},
            {'"kind" if vip else "brief"': "brief"},
        ),
    ],
)
def test_branches_rounds_and_values(text, variables, expected):
    template = Template.parse(RULE + text)
    for environment in ENVIRONMENTS:
        prompt = environment.from_string(RULE + text).render(variables)
        assert template.match(prompt) == tuple(expected.items())


def test_a_branch_without_fixed_text_takes_in_no_prompt():
    template = Template.parse("{% if own %}{{ own }}{% else %}" + RULE + "{% endif %}")
    assert template.match(RULE) == (("if own", "else taken"),)
    assert template.match("You book ferries.") is None


def test_thousands_of_rounds_on_one_line():
    template = Template.parse(RULE + "Tags: {% for t in tags %}{{ t }}, {% endfor %}and no more.")
    assert len(template.match(RULE + "Tags: " + "a tag, " * 9000 + "and no more.")) == 9000


def test_a_template_is_never_run():
    template = Template.parse(RULE + "{% for n in range(10**99) %}{{ 1 / 0 }};{% endfor %}")
    assert template.match(RULE + "x;") == (("1 / 0 #1", "x"),)


def test_jinja_is_imported_only_for_logic():
    code = (
        "import sys; from kitaru2tracegrad.prompts.template import Template;"
        f"Template.parse({RULE + '{{ a }}'!r}).match('x'); print('jinja2' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_applications_own_file_gives_the_sessions_after_the_edit():
    cohort = json.loads((ROOT / "fixtures/teams/jinja-prompt.json").read_text())
    template = Template.parse(cohort["prompt"])
    for session in cohort["sessions"]:
        truth, prompt = session["truth"], mapped(session).prompt
        assert (mapped(session, template=template).prompt == template.text) == truth["belongs"]
        if not truth["belongs"]:
            assert template.line(template.miss(prompt).template_line) == "- Apologise at most once."
            continue
        found, known = dict(template.match(prompt)), truth["values"]
        assert found["customer.tier"] == known["tier"]
        assert (found['if customer.tier == "gold"'] == "taken") == (known["tier"] == "gold")
        assert found.get("open_ticket") == (known.get("open_ticket") or None)
        ids = [value for name, value in found.items() if name.startswith("d.id")]
        assert ids == re.findall(r"^\[(.+?)\]", prompt, re.M) != []


SPACE = st.sampled_from(["", " ", "\n", "\n  ", "\n\n"])
WORDS = st.text("ab -,:[", max_size=6)


@st.composite
def templates(draw):
    """A template and its variables. Each `RuleN.` is fixed text that no value holds.

    Each value lies between fixed text of its own, so that none can take in a changed rule.
    """
    count, variables = itertools.count(), {}

    def tag(words):
        start, end = draw(st.sampled_from(["", "", "-", "+"])), draw(st.sampled_from(["", "", "-"]))
        return f"{draw(SPACE)}{{%{start} {words} {end}%}}{draw(SPACE)}"

    def variable(strategy):
        variables[name := f"v{next(count)}"] = draw(strategy)
        return name

    def body(depth):
        return "".join(piece(depth) for _ in range(draw(st.integers(0, 3))))

    def piece(depth):
        kinds = ["rule", "value", "lines", "set", "raw", "comment"] + ["if", "for"] * 2 * (
            depth < 3
        )
        match draw(st.sampled_from(kinds)):
            case "rule":
                return f"Rule{next(count)}.{draw(SPACE)}"
            case "value":
                return f"Say{next(count)} {{{{ {variable(WORDS)} }}}} now{next(count)};"
            case "lines":
                lines = variable(st.lists(WORDS, max_size=3).map("\n".join))
                return f"Notes{next(count)}:\n{{{{ {lines} }}}}\nEnd{next(count)};"
            case "set":
                return tag("set unused = 1")
            case "raw":
                return "{% raw %}" + f"{{{{ raw{next(count)} }}}}" + tag("endraw")
            case "comment":
                return "{# note #}" + draw(SPACE)
            case "if":
                text = tag(f"if {variable(st.booleans())}") + body(depth + 1)
                if draw(st.booleans()):
                    text += tag(f"elif {variable(st.booleans())}") + body(depth + 1)
                return text + otherwise(depth) + tag("endif")
        text = tag(f"for item in {variable(st.lists(WORDS, max_size=3))}")
        text += draw(st.sampled_from(["", f"Item{next(count)} {{{{ item }}}}!"])) + body(depth + 1)
        return text + otherwise(depth) + tag("endfor")

    def otherwise(depth):
        return tag("else") + body(depth + 1) if draw(st.booleans()) else ""

    pieces = [body(0), "Rule999. It is long enough.", body(0), tag("set unused = 1")]
    return "".join(pieces), variables


@given(templates())
def test_every_rendering_matches(generated):
    text, variables = generated
    template = Template.parse(text)
    for environment in ENVIRONMENTS:
        assert template.match(environment.from_string(text).render(variables)) is not None


@given(templates(), st.sampled_from(ENVIRONMENTS), st.data())
def test_no_rendering_matches_once_a_rule_is_added_or_reworded(generated, environment, data):
    text, variables = generated
    prompt = environment.from_string(text).render(variables)
    # In a loop, a value could take in the rules between its own round and the next.
    rules = [rule for rule in re.findall(r"Rule\d+\.", prompt) if prompt.count(rule) == 1]
    rule = data.draw(st.sampled_from(rules))
    changed = text.replace(rule, data.draw(st.sampled_from(["Other.", f"{rule}\nAdded."])))
    assert Template.parse(text).match(environment.from_string(changed).render(variables)) is None
