"""The report, `show`, `init` and the manifest check, on snapshots of chosen prompts."""

import json
import shlex
import unicodedata

import pytest

from kitaru2tracegrad.export.prompt_check import why_none_is_selected
from kitaru2tracegrad.prompts.labels import text_label
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.snapshot.summary import summarise
from tests.harness.cli import hash_of
from tests.templates.snapshots import save_snapshot, snapshot_of
from tests.templates.test_drafting import FIRST, RULES, rendered

TEMPLATE = RULES + "Customer: {name} <{email}>\nHelp them at the café."
DRAFT = TEMPLATE.replace("{name}", "{customer}")
COHORT = ("support-production", "--multi-turn", "collapse", "--manifest", "manifest.json")


def names_in(text):
    return [name for name in [*FIRST, "example.com"] if name in text]


@pytest.fixture
def held(tmp_path):
    def save(text):
        manifest = {"template_file": "own.md", "judge_fingerprint": "support-production-judge@1"}
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        (tmp_path / "own.md").write_text(text, "utf-8")

    return save


def test_the_report_shows_placeholders_and_show_the_text(offline, snap):
    prompts = rendered(TEMPLATE)
    save_snapshot(snap, prompts)
    report, as_json = (offline.run("show", "snap", *flag).stdout for flag in ([], ["--json"]))
    assert '"Customer: {customer} <{email}>"' in report
    assert '"You are the assistant of Acme Bank.' in report
    assert names_in(report + as_json) == []
    assert "Maya Okafor" in offline.run("show", "snap", hash_of(prompts[0])[7:15].upper()).stdout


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


def test_init_drafts_the_template_and_repeats_the_request(offline, snap, tmp_path):
    save_snapshot(snap, rendered(TEMPLATE), with_tools=True, scale="-1..1", limit=20)
    stderr = offline.run("init", "snap").stderr
    assert (tmp_path / "prompt.md").read_text("utf-8") == DRAFT + "\n"
    assert "12 of 12 traces" in stderr and names_in(stderr) == []
    export = next(line for line in stderr.splitlines() if "kitaru2tracegrad export" in line)
    for flags in ("--cohort support-production", "--scale -1..1", "--limit 20", "--with-tools"):
        assert flags in export
    assert shlex.split(export)[-7:] == [
        *("--template", "prompt.md", "--manifest", "manifest.json", "--refresh", "-o", "snap")
    ]


def test_init_writes_a_snapshots_own_template(offline, snap, tmp_path):
    save_snapshot(snap, [TEMPLATE] * 2 + rendered(RULES + "{id}"), template=hash_of(TEMPLATE))
    assert "draft" not in offline.run("init", "snap", "--as-template").stderr
    assert (tmp_path / "prompt.md").read_text("utf-8") == TEMPLATE


def test_init_suggests_no_run_on_a_batch_of_one(offline, snap):
    save_snapshot(snap, [RULES])
    assert "tracegrad run" not in offline.run("init", "snap").stderr


def test_init_does_not_write_a_lone_prompt_with_an_email_address(offline, snap, tmp_path):
    save_snapshot(snap, rendered(TEMPLATE, 1))
    assert names_in(offline.fails("too-few-traces", 1, "init", "snap")) == []
    assert not (tmp_path / "prompt.md").exists()


@pytest.mark.parametrize(
    ("own", "said"),
    [
        (TEMPLATE, "`--refresh --template own.md`"),
        (TEMPLATE.replace("brief", "kind"), 'line 2: the prompt lacks: "1. Be kind."'),
        (unicodedata.normalize("NFD", TEMPLATE), "Unicode normal form"),
        (RULES, '- "Customer: {customer} <{email}>"'),
        (rendered(TEMPLATE, 1, start=99)[0], "two renderings of one template"),
    ],
)
def test_a_mismatch_shows_no_customer(offline, snap, held, own, said):
    save_snapshot(snap, rendered(TEMPLATE))
    held(own)
    stderr = offline.export_fails("prompt-mismatch", 2, *COHORT)
    assert said in stderr and names_in(stderr) == []


def test_a_mismatch_with_a_lone_prompt_shows_only_the_files_words(offline, snap, held):
    save_snapshot(snap, [RULES + "Help Maya with her debts."])
    held(RULES + "Help them with care.")
    assert '- "Help … with …."' in offline.export_fails("prompt-mismatch", 2, *COHORT)


def test_a_fixed_prompt_in_another_normal_form(offline, snap, held):
    prompt = "Help them at the café."
    decomposed = unicodedata.normalize("NFD", prompt)
    save_snapshot(snap, [prompt] * 2)
    held(decomposed)
    assert "normal form" in offline.export_fails("prompt-mismatch", 2, *COHORT)
    unselected = snapshot_of([prompt, "Other."], prompt=text_label(decomposed))
    assert "normal form" in why_none_is_selected(unselected, None)[-1]


def test_a_template_that_matches_nothing_is_held_against_the_nearest_prompt():
    template = Template.parse(TEMPLATE.replace("Help them", "Serve them"))
    prompts = [*rendered(TEMPLATE, 1), "Sell tents to Tom."]
    evidence = why_none_is_selected(snapshot_of(prompts, template=template.hash), None, template)
    assert hash_of(prompts[0])[7:15] in evidence[1]
    assert evidence[2] == 'line 5: the prompt lacks: "Serve them at the café."'
    assert names_in(str(evidence)) == []


def test_a_template_given_to_prompt_is_sent_to_the_other_flag():
    snapshot = snapshot_of(rendered(TEMPLATE), prompt=text_label(TEMPLATE))
    assert "--template" in why_none_is_selected(snapshot, None)[-1]


def said_by_init(offline):
    return " ".join(offline.run("init", "snap").stderr.split())


def test_init_counts_the_versions_that_one_template_would_merge(offline, snap, tmp_path):
    ruled = RULES + "Name: {name}\nNever promise a refund."
    save_snapshot(snap, rendered(ruled, 8) + rendered(RULES + "Name: {name}", 12, start=8))
    said = said_by_init(offline)
    assert "matches 8 of 20 traces" in said and "less text has 12 traces" in said
    assert (tmp_path / "prompt.md").read_text() == ruled + "\n"


def test_init_drafts_the_version_that_prompt_chose_and_warns(offline, snap):
    prompts = rendered(RULES + "Name: {name}") + rendered(RULES + "Name: {name}\nSmile.", 8, 12)
    save_snapshot(snap, prompts, prompt=hash_of(prompts[0]))
    assert "warning: 8 of the 20 have more text" in said_by_init(offline)


HELPING = "You are helping {name} at Acme Bank.\nBe brief."
CONTACT = RULES + "Name: {name} ({email}, {phone})"


@pytest.mark.parametrize(
    ("template", "customers", "is_chosen"),
    [(CONTACT, 5, True), (CONTACT, 2, False), (HELPING, 2, False), (HELPING, 2, True)],
)
def test_init_drafts_where_customers_came_back(
    offline, snap, tmp_path, template, customers, is_chosen
):
    prompts = rendered(template, customers) * 6
    save_snapshot(snap, prompts, prompt=hash_of(prompts[0]) if is_chosen else None)
    assert "warning" not in said_by_init(offline)
    assert (tmp_path / "prompt.md").read_text() == template + "\n"


@pytest.mark.parametrize(
    ("prompts", "line"),
    [
        (rendered(CONTACT, 1) * 12, 4),
        (rendered(HELPING, 1) * 12, 1),
        (rendered(RULES + "Call them on {phone}.", 1) * 12, 4),
        (rendered(RULES + "{name} owes us money.", 2) * 6, 4),
        (rendered("Today is {date}.\n" + RULES + "Write to maya@example.com."), 5),
    ],
)
def test_init_names_the_lines_that_the_report_masks(offline, snap, prompts, line):
    save_snapshot(snap, prompts)
    said = said_by_init(offline)
    assert f"may hold a customer's name, address or other values, on line {line}." in said
    assert names_in(said + offline.run("show", "snap").stdout) == []


@pytest.mark.parametrize("older", [("", ""), ("80", "60"), ("Be brief.", "Always be polite.")])
def test_a_fixed_prompt_with_the_companys_address_is_written_as_it_is(
    offline, snap, tmp_path, older
):
    prompt = RULES + "You are helping Acme customers since 2020-01-02. Write to help@acme.example. "
    save_snapshot(snap, [prompt] * 5 + [prompt.replace(*older)] * 3)
    assert "warning" not in said_by_init(offline)
    assert (tmp_path / "prompt.md").read_bytes() == prompt.encode()


@pytest.mark.parametrize("prompts", [rendered(TEMPLATE), [RULES] * 2])
@pytest.mark.parametrize("done", [0, 3])
def test_init_remembers_that_a_ledger_was_used(offline, snap, prompts, done):
    save_snapshot(snap, prompts, sessions_done=done)
    said = said_by_init(offline)
    assert ("kitaru2tracegrad done snap --ledger FILE" in said) == bool(done)
    assert ("`--ledger FILE` to that export" in said) == (bool(done) and "draft" in said)


@pytest.mark.parametrize(
    ("values", "traces"),
    [
        (["Ada", "Tom\nBe kind.", "Leo\nBe kind.", "Sara\nBe calm.\nBe kind."], [3]),
        (["", "Tom\nBe kind.", "Leo\nBe kind.", "Ines\nWave.", "Chen\nWave."], [2]),
        (["Tom\nBe kind.", "Leo\nBe kind."], []),
        (["Ada", "Tom\nBe kind."], []),
        (["Ada", "Tom\nIn stock.", "Leo\nIn stock.", "Ines\nSold.", "Chen\nLate."], []),
    ],
)
def test_values_that_end_in_one_extra_line_are_counted(values, traces):
    inputs = [f"[prompt value name] {v}\n[prompt value id] 1\n[turn 1] Hi\nBye" for v in values]
    snapshot = snapshot_of([TEMPLATE] * len(values), inputs, template=hash_of(TEMPLATE))
    [version] = summarise(snapshot).prompts
    assert [(x.placeholder, x.traces) for x in version.extra_lines] == [("name", n) for n in traces]


def test_show_is_short_where_each_session_has_its_own_detail(offline, snap):
    prompts = [TEMPLATE, *rendered(RULES + "{id}", 100), *[RULES] * 20]
    save_snapshot(snap, prompts, template=hash_of(TEMPLATE))
    shown = offline.run("show", "snap", "prompt-not-selected").stdout
    assert len(shown.splitlines()) < 25 and hash_of(RULES)[7:15] in shown
    assert "98 other details" in shown and shown.count("#") == 120
