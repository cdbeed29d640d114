"""`kitaru2tracegrad.toml`: what it may hold, who reads it, and what `init` puts in it."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.cli.export import SETTABLE
from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.project.settings import read_settings, settings_text
from kitaru2tracegrad.snapshot.folder import open_snapshot
from tests.harness.programs import ROOT

FILE = "kitaru2tracegrad.toml"
# The request of the stored snapshot.
STORED = """
cohort = "support-production"
evaluation = "quality"
multi-turn = "collapse"
output = "snap"
ledger = "ledger.jsonl"
"""


@pytest.fixture
def read(tmp_path):
    def values(text, **typed):
        (tmp_path / FILE).write_bytes(text.encode())
        found = read_settings(tmp_path / FILE, SETTABLE, typed)
        assert found.pop("base_directory") == tmp_path
        return found

    return values


@pytest.fixture(scope="module")
def made():
    with open_snapshot(ROOT / "fixtures/snapshot-format-1") as snapshot:
        return snapshot.fingerprint


def written(made, **request):
    made = made.model_copy(update={"request": made.request.model_copy(update=request)})
    return settings_text(
        made, SETTABLE, folder=Path("snap"), prompt_file=Path("prompt.md"), is_template=True
    )


def test_values_are_read_as_their_flags_are(read, tmp_path):
    text = """
        agent = 2024
        since = 2026-03-01
        evaluation = ["tone", " policy "]
        scale = "tone=1..5"
        sample = "200"
        max-skew = 1
        with-tools = true
        template = "prompts/agent.j2"
        ledger = "/var/ledger.jsonl"
    """
    expected = {
        "agent": "2024",
        "since": "2026-03-01",
        "evaluation": ("tone", "policy"),
        "scale": ("tone=1..5",),
        "sample": 200,
        "max_skew": 1.0,
        "with_tools": True,
        "template": tmp_path / "prompts/agent.j2",
        "ledger": Path("/var/ledger.jsonl"),
    }
    assert read(text) == expected
    assert read("\ufeff" + text.replace("\n", " \r\n")) == expected
    assert read('prompt = "3fa9c1d2"') == {"prompt": "3fa9c1d2"}
    assert read('prompt = "prompt.md"') == {"prompt": str(tmp_path / "prompt.md")}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("min_traces = 5", "Did you mean min-traces"),
        ("evalution = 'quality'", "Did you mean evaluation"),
        ("[export]\nsample = 5", "unknown key 'export'"),
        ("refresh = true", "unknown key 'refresh'"),
        ("sample = 0", "sample: 0 is not in the range"),
        ("sample = 2.5", "wrong value for sample"),
        ("sample = true", "wrong value for sample"),
        ("max-skew = nan", "wrong value for max-skew"),
        ("multi-turn = 'all'", "is not one of"),
        ("with-tools = 'sometimes'", "wrong value for with-tools"),
        ("agent = ['a', 'b']", "must be one value"),
        ("evaluation = [['a']]", "must be one value"),
        ("output = ''", "wrong value for output"),
        ('ledger = "a\\u0000b"', "wrong value for ledger"),
        ("agent = 'a'\nsince = 7d", "line 2"),
        ("tag = 'a'\ntag = 'b'\n", "line 2"),
        ("tag =\xa0'a'\r\n", r"invisible character '\xa0'"),
        pytest.param("tag = " + "[" * 50_000, "is not TOML", id="deep"),
    ],
)
def test_what_is_wrong_is_named(read, text, said):
    with pytest.raises(CommandFailed) as raised:
        read(text)
    assert raised.value.error is UserError.CONFIG_INVALID
    assert said in " ".join([raised.value.message, *raised.value.evidence])


def test_a_flag_voids_the_settings_that_went_with_its_old_value(read):
    assert read('template = "a.md"', prompt="b.md") == {"prompt": "b.md"}
    assert read('cohort = "old"', agent="a", since="7d") == {"agent": "a", "since": "7d"}
    judge = 'evaluation = "quality"\nscale = "0..1"\nevaluator = "judge@1"'
    assert read(judge, evaluation=("harm",)) == {"evaluation": ("harm",)}
    assert read(judge, evaluation=("quality",))["scale"] == ("0..1",)
    assert read(judge, scale=("1..5",))["scale"] == ("1..5",)


def test_export_and_done_need_no_arguments_and_paths_follow_the_file(offline, stored, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    shutil.move(stored, project)
    (project / FILE).write_text(STORED)
    said = offline.run("export", "--config", f"project/{FILE}").stderr
    assert "Reused project/snap" in said and f"run --config project/{FILE}" in said
    offline.cwd = project
    assert offline.run("export").stderr.endswith("Next:\n  kitaru2tracegrad run\n")
    assert json.loads(offline.run("done", "--json").stdout)["sessions_added"] == 23
    assert (project / "ledger.jsonl").exists()
    assert "Added 23 sessions to other" in offline.run("done", "--ledger", "other").stderr


def test_a_flag_overrides_its_key_even_with_the_default_value(offline, stored, tmp_path):
    (tmp_path / FILE).write_text(f"{STORED}with-tools = true\nmin-traces = 500")
    assert "--with-tools" in offline.fails("snapshot-mismatch", 2, "export")
    offline.fails("too-few-traces", 1, "export", "--no-with-tools")
    offline.run("export", "--no-with-tools", "--min-traces", 1)


def test_scripts_that_name_everything_ignore_the_file(offline, stored, tmp_path):
    (tmp_path / FILE).write_text("not TOML")
    offline.export("support-production", "--multi-turn", "collapse")
    offline.run("done", "snap", "--ledger", "ledger.jsonl")
    for command in ("export", "run", "done"):
        offline.fails("config-invalid", 2, command)
    offline.export_fails("config-invalid", 2, "support-production", "--config", "missing.toml")


def test_an_empty_ledger_gets_the_notice_of_a_missing_one(offline, stored, tmp_path):
    (tmp_path / FILE).write_text(STORED)
    missing = offline.run("export").stderr
    (tmp_path / "ledger.jsonl").write_text("\n")
    assert "does not exist yet" in missing and offline.run("export").stderr == missing


def test_each_written_setting_has_a_comment_and_defaults_are_left_out(made, monkeypatch):
    monkeypatch.setenv("KITARU_API_URL", made.server.url.replace("//", "//user:secret@") + "/")
    text = written(made, with_tools=True, sample=50)
    files = {"template": "prompt.md", "manifest": "manifest.json"}
    assert tomllib.loads(text) == tomllib.loads(STORED) | files | {"with-tools": True, "sample": 50}
    assert all(block.startswith("# ") for block in text.split("\n\n"))
    monkeypatch.setenv("KITARU_API_URL", "https://another.example")
    assert tomllib.loads(written(made))["server"] == made.server.url


@given(name=st.text(min_size=1) | st.sampled_from(['a"\nb = 1', "C:\\x", "\x7f", "\U0001f600"]))
def test_any_name_is_written_as_valid_toml(made, name):
    table = tomllib.loads(written(made, tag=name, evaluation=(name, "other")))
    assert (table["tag"], table["evaluation"]) == (name, [name, "other"])
