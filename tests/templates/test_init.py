"""`init`, on snapshots of chosen prompts."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.harness.cli import hash_of, traces_in
from tests.templates.customers import RULES, TEMPLATE, names_in, rendered
from tests.templates.snapshots import save_snapshot

DRAFT = TEMPLATE.replace("{name}", "{customer}").replace("{email}", "{value}")
JINJA = (
    RULES + "Customer: {{ name }} <{{ email }}>\n"
    '{%- if a == "\\\\\x7f" %}!{% endif %}\nHelp them at the café.'
)
SETTINGS = "kitaru2tracegrad.toml"


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(offline, *flags):
    return " ".join(offline.run("init", "snap", *flags).stderr.split())


def toml(name):
    return tomllib.loads(Path(name).read_text("utf-8"))


def own_files():
    return {path.name for path in Path().iterdir() if path.is_file()}


def test_a_draft_with_its_settings_and_protection(offline, snap):
    save_snapshot(snap, rendered(TEMPLATE.replace("80", "60"), 30) + rendered(TEMPLATE, 20))
    said = init(offline)
    assert Path("prompt.md").read_text("utf-8") == DRAFT + "\n"
    assert "matches 20 of 50 traces, and 12 of the newest 12" in said and names_in(said) == []
    assert "Read it before you commit it" in said and "Next: kitaru2tracegrad run" in said
    assert "`agent = " in said
    assert toml(".tracegradrc") == {"neverDelete": ["{customer}", "{value}"]}
    assert toml(SETTINGS)["template"] == "prompt.md"


def test_the_prompt_of_most_traces_is_written_as_it_is(offline, snap):
    friendly = RULES + "Say {hello}.\r\nTone: friendly "
    save_snapshot(snap, [friendly] * 59 + [friendly.replace("friendly", "formal")])
    assert "matches 59 of 60 traces, and 11 of the newest 12" in init(offline)
    assert Path("prompt.md").read_bytes() == friendly.encode()
    assert own_files() == {"prompt.md", "manifest.json", SETTINGS}
    assert toml(SETTINGS)["prompt"] == "prompt.md"


@pytest.mark.parametrize("prompts", [rendered(TEMPLATE, 1), rendered(TEMPLATE, 2) * 6])
def test_too_few_prompts_to_tell(offline, snap, prompts):
    save_snapshot(snap, prompts)
    said = offline.fails("too-few-traces", 1, "init", "snap")
    assert "--prompt HASH" in said and "--as-template" in said
    assert names_in(said) == [] and not own_files()


MEMORY = "\nMaya has {}, and is afraid to tell her family about it."


@pytest.mark.parametrize(
    ("older", "newest"),
    [
        (RULES, [RULES + MEMORY.format("gout")] * 14),
        (RULES + "Customer: guest", [RULES + "Customer: Maya Okafor"] * 14),
        ("Book ferries.", [RULES + MEMORY.format(ill) for ill in ("gout", "flu", "asthma")] * 5),
    ],
)
def test_the_newest_prompts_could_all_be_one_customers(offline, snap, older, newest):
    prompts = [f"{text}\nNow: 10:{n:02}" for n, text in enumerate([older] * 40 + newest)]
    save_snapshot(snap, prompts)
    said = offline.fails("too-few-traces", 1, "init", "snap")
    assert "one customer's note" in said and names_in(said) == [] and not own_files()
    assert f"matches {len(newest)} of" in init(offline, "--as-template")


def test_a_prompt_with_only_a_clock(offline, snap):
    save_snapshot(snap, [f"{RULES}Now: 10:{n:02}" for n in range(20)])
    init(offline)
    assert Path("prompt.md").read_text() == RULES + "Now: {now}\n"


def test_a_draft_on_request(offline, snap):
    save_snapshot(snap, [RULES + "Tone: friendly"] * 9 + [RULES + "Tone: formal"])
    init(offline, "--as-template")
    assert Path("prompt.md").read_text() == RULES + "Tone: {tone}\n"


def test_a_prompt_by_its_hash(offline, snap):
    save_snapshot(snap, [RULES] * 3 + [RULES + "Smile."])
    offline.fails("usage", 2, "init", "snap", "--prompt", "0000")
    offline.fails("usage", 2, "init", "snap", "--prompt", hash_of(RULES), "--as-template")
    assert "1 of 4 traces" in init(offline, "--prompt", hash_of(RULES + "Smile.")[7:15])
    assert Path("prompt.md").read_text() == RULES + "Smile."


def test_prompts_that_hold_logic_give_no_draft_and_are_not_quoted(offline, snap):
    save_snapshot(snap, [f"{{% include Maya %}} {prompt}" for prompt in rendered(TEMPLATE)])
    assert names_in(offline.fails("template-invalid", 2, "init", "snap")) == []


def test_a_snapshots_own_template(offline, snap):
    save_snapshot(snap, rendered(TEMPLATE, 2) + rendered(RULES + "{id}"), template=TEMPLATE)
    assert "2 of 14 traces" in init(offline)
    assert Path("prompt.md").read_text("utf-8") == TEMPLATE


@pytest.mark.parametrize("exported", [{}, {"template": JINJA}])
def test_the_applications_own_template_is_not_copied(offline, snap, tmp_path, exported):
    save_snapshot(snap, rendered(TEMPLATE), **exported)
    Path("app").mkdir()
    Path("app/system.j2").write_text(JINJA, "utf-8-sig", newline="\r\n")
    said = init(offline, "--template", tmp_path / "app/system.j2")
    assert "12 of 12 traces" in said and "warning" not in said
    assert own_files() == {"manifest.json", SETTINGS, ".tracegradrc"}
    assert json.loads(Path("manifest.json").read_text())["template_file"] == "app/system.j2"
    assert toml(SETTINGS)["template"] == "app/system.j2"
    tags = ['{%- if a == "\\\\\x7f" %}', "{% endif %}"]
    assert toml(".tracegradrc")["neverDelete"] == ["{{ name }}", "{{ email }}", *tags]


def test_the_applications_own_prompt_is_not_copied(offline, snap):
    save_snapshot(snap, [RULES] * 2)
    Path("own.md").write_text(RULES)
    init(offline, "--prompt", "own.md")
    assert own_files() == {"own.md", "manifest.json", SETTINGS}
    assert toml(SETTINGS)["prompt"] == "own.md"


@pytest.mark.parametrize(
    ("flag", "text", "exported", "hint"),
    [
        ("--prompt", TEMPLATE, {}, "--template own.md"),
        ("--prompt", RULES, {}, "2 lines that the file lacks"),
        ("--template", TEMPLATE.replace("brief", "kind"), {}, '"1. Be kind."'),
        ("--template", DRAFT, {"template": TEMPLATE}, "--template own.md"),
    ],
)
def test_a_file_that_is_not_the_snapshots_prompt(offline, snap, flag, text, exported, hint):
    save_snapshot(snap, rendered(TEMPLATE), **exported)
    Path("own.md").write_text(text, "utf-8")
    said = offline.fails("prompt-mismatch", 2, "init", "snap", flag, "own.md")
    assert hint in said and names_in(said) == [] and own_files() == {"own.md"}


def test_a_file_outside_the_project(offline, snap, tmp_path_factory):
    save_snapshot(snap, [RULES] * 2)
    (outside := tmp_path_factory.mktemp("other") / "own.md").write_text(RULES)
    Path("link.md").symlink_to(outside)
    for path in (outside, "link.md"):
        assert "outside" in offline.fails("usage", 2, "init", "snap", "--prompt", path)


def test_settings_that_exist_are_left_alone(offline, snap):
    save_snapshot(snap, rendered(TEMPLATE))
    mine = {".tracegradrc": 'neverDelete = ["Be brief", "{value}"]\n', SETTINGS: "# mine\n"}
    for name, text in mine.items():
        Path(name).write_text(text)
    said = init(offline)
    assert 'neverDelete = ["Be brief", "{value}", "{customer}"]' in said
    assert f"{SETTINGS} is left as it was" in said
    assert {name: Path(name).read_text() for name in mine} == mine


def test_no_file_is_written_if_one_is_in_the_way(offline, snap):
    save_snapshot(snap, rendered(TEMPLATE))
    Path("manifest.json").write_text("mine")
    offline.fails("output-not-ours", 4, "init", "snap")
    assert own_files() == {"manifest.json"} and Path("manifest.json").read_text() == "mine"


def test_from_recorded_sessions_to_the_applications_jinja_file(cli, agent, snap):
    team = agent.add_team("jinja-prompt")
    Path("system.j2").write_text(team["prompt"])
    flags = ("--evaluation", "policy", "--label-rationales", "-o", "snap")
    cli.run("export", "--cohort", team["name"], *flags)
    assert "16 of 30 traces, and 12 of the newest 12" in init(cli, "--template", "system.j2")
    assert "may delete" not in cli.run("export", "--refresh").stderr

    truths = dict(zip(team["members"], (each["truth"] for each in team["records"]), strict=True))
    traces = traces_in(snap)
    assert [t["trace_id"] for t in traces] == [m for m in truths if truths[m]["belongs"]]
    for trace in traces:
        is_gold = truths[trace["trace_id"]]["values"]["tier"] == "gold"
        assert ('[prompt value if customer.tier == "gold"] taken' in trace["input"]) == is_gold
    assert "| - Apologise at most once." in cli.run("show", "snap", team["members"][0]).stdout

    Path(".tracegradrc").unlink()
    assert "may delete {{ today }}" in " ".join(cli.run("export").stderr.split())
