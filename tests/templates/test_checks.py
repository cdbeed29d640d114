"""What the manifest check, the gates and `show` say of prompts."""

import json
import unicodedata
from dataclasses import replace

import pytest

from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.export.prompt_check import why_no_trace_is_selected
from kitaru2tracegrad.export.prompt_files import lost_placeholders
from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.prompts.labels import text_label
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.report.prompts import where_it_differs
from kitaru2tracegrad.tracegrad.manifest import UserManifest
from tests.harness.cli import hash_of
from tests.snapshot.test_write import trace
from tests.templates.customers import RULES, TEMPLATE, names_in, rendered
from tests.templates.snapshots import save_snapshot, snapshot_of

COHORT = ("support-production", "--multi-turn", "collapse", "--manifest", "manifest.json")


@pytest.fixture
def held(tmp_path):
    def save(text):
        manifest = {"template_file": "own.md", "judge_fingerprint": "support-production-judge@1"}
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        (tmp_path / "own.md").write_text(text, "utf-8")

    return save


def why(prompts, *, prompt_text=None, **request):
    if prompt_text:
        request["prompt"] = text_label(prompt_text)
    snapshot = snapshot_of(prompts, **request)
    template = Template.parse(request["template"]) if "template" in request else None
    inputs = Inputs(
        snapshot.fingerprint.request,
        None,
        TextOptions(template=template),
        None,
        None,
        0,
        prompt_text,
    )
    evidence, remedy = why_no_trace_is_selected(snapshot, inputs)
    return " ".join([*evidence, remedy]).strip()


@pytest.mark.parametrize(
    ("own", "said"),
    [
        (TEMPLATE, "`--refresh --template own.md`"),
        (TEMPLATE.replace("brief", "kind"), 'on line 2: "1. Be kind."'),
        (unicodedata.normalize("NFD", TEMPLATE), "Unicode normal form"),
        (RULES + "Smile.", 'line 4: + "Smile."'),
        (RULES, "line 4: - 2 lines that the file lacks"),
    ],
)
def test_a_mismatch_shows_no_customer(offline, snap, held, own, said):
    save_snapshot(snap, rendered(TEMPLATE))
    held(own)
    stderr = offline.export_fails("prompt-mismatch", 2, *COHORT)
    assert said in stderr and names_in(stderr) == []


@pytest.mark.parametrize("own", [unicodedata.normalize("NFD", "At the café."), "At\xa0the  café."])
def test_a_difference_that_no_eye_can_see(own):
    assert "only in whitespace, or in the Unicode" in why(["At the café."], prompt_text=own)


def test_a_template_that_matches_nothing_is_held_against_the_nearest_prompt():
    prompts = [*rendered(TEMPLATE, 1), "Sell tents to Tom."]
    said = why(prompts, template=TEMPLATE.replace("Help them", "Serve them"))
    assert hash_of(prompts[0])[7:15] in said and 'line 5: "Serve them at the café."' in said
    assert names_in(said) == []
    assert why(prompts, template=TEMPLATE) == ""


def test_a_template_given_to_prompt_is_sent_to_the_other_flag():
    assert "`--template`" in why(rendered(TEMPLATE), prompt_text=TEMPLATE)
    assert "--template" not in why(rendered(TEMPLATE), prompt_text=RULES)


def test_a_prompt_that_ran_but_never_answered():
    others = (hash_of("Route it."),)
    answered = replace(trace(RULES), reading=replace(trace(RULES).reading, other_prompts=others))
    dropped = Drop(SourceReason.MULTIPLE_PROMPTS, {"other_prompts": [*others]})
    for session in (answered, dropped):
        assert "`--multi-prompt chosen`" in why([session], prompt_text="Route it.")
        assert "chosen" not in why([session], prompt_text="Plan it.")


def test_show_gives_both_lines_where_a_session_leaves_the_template():
    prompts = rendered(TEMPLATE, 1) + rendered(TEMPLATE.replace("Help them", "Serve {name}"), 1)
    snapshot = snapshot_of(prompts, template=TEMPLATE)
    assert where_it_differs(snapshot, snapshot.entries["s1"]) == []
    assert where_it_differs(snapshot, snapshot.entries["s2"])[1:] == [
        "The template has, on line 5:",
        "  | Help them at the café.",
        "The prompt has, on line 5:",
        "  | Serve Maya Okafor at the café.",
    ]


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (None, 'neverDelete = ["{name}", "{email}"]'),
        (b'neverDelete = ["", "{name}"]', "may delete {email}"),
        (b'neverDelete = ["{name}", "<{email}>"]\r\n', None),
        (b'neverDelete = ["name", "email"]', "may delete {name}"),
        (b'[harness_presets.a]\nneverDelete = ["{name}", "{email}"]', "at the top"),
        (b'neverDelete = "{name}"', "will refuse"),
        (b'\xef\xbb\xbfneverDelete = ["{name}", "{email}"]', "BOM"),
    ],
)
def test_an_unprotected_placeholder(held, tmp_path, settings, warning):
    held(TEMPLATE)
    if settings:
        (tmp_path / ".tracegradrc").write_bytes(settings)
    markers = Template.parse(TEMPLATE).markers
    found = UserManifest.load(tmp_path / "manifest.json", tmp_path, markers).warnings
    assert [warning in each for each in found] == [True] * bool(warning)


def test_a_placeholder_that_the_ledgers_last_template_had():
    [warning] = lost_placeholders(TEMPLATE, Template.parse(RULES + "{name}"))
    assert "lacks: email." in warning
    assert lost_placeholders(TEMPLATE, Template.parse(RULES + "{{ email }} {{ name }} {a}")) == []


def test_digits_are_a_session_before_they_are_a_hash(offline, snap):
    prompts = [f"Prompt {n}" for n in range(3000)]
    starts = {hash_of(prompt)[7:11]: prompt for prompt in prompts}
    both = next(start for start in starts if start.isdigit() and 999 < int(start) < 3000)
    twice = next(hash_of(p)[7:11] for p in prompts if starts[hash_of(p)[7:11]] != p)
    save_snapshot(snap, prompts)
    assert offline.run("show", "snap", both).stdout.startswith(f"#{both} ")
    shown = json.loads(offline.run("show", "snap", f"sha256:{both}", "--json").stdout)
    assert (shown["text"], shown["traces"]) == (starts[both], 1)
    assert "several prompts" in offline.fails("usage", 2, "show", "snap", f"sha256:{twice}")
    offline.fails("usage", 2, "show", "snap", "sha256:abc")


def test_show_is_short_where_each_session_has_its_own_detail(offline, snap):
    prompts = [TEMPLATE, *rendered(RULES + "{id}", 100), *[RULES] * 20]
    save_snapshot(snap, prompts, template=TEMPLATE)
    shown = offline.run("show", "snap", "prompt-not-selected").stdout
    assert len(shown.splitlines()) < 25 and hash_of(RULES)[7:15] in shown
    assert "98 other details" in shown and shown.count("#") == 120
