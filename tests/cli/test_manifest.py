import json

import pytest

from fixtures.support_cohort import OLD_PROMPT, PROMPT
from tests.harness.cli import contents

COHORT = "support-production"
# The stored snapshot was made with `collapse`.
CHECK = ("--multi-turn", "collapse", "--manifest", "manifest.json")
GOOD = {"template_file": "prompt.md", "judge_fingerprint": "support-production-judge@1"}


@pytest.fixture
def save(tmp_path):
    def write(manifest=GOOD, template=PROMPT, encoding="utf-8", newline="\n"):
        text = manifest if isinstance(manifest, str) else json.dumps(manifest, indent=2)
        (tmp_path / "manifest.json").write_text(text, encoding, newline=newline)
        (tmp_path / "prompt.md").write_text(template, encoding, newline=newline)

    return write


def test_init_writes_the_prompt_byte_for_byte_and_a_manifest_that_passes(offline, stored, tmp_path):
    stderr = offline.run("init", "snap").stderr
    assert "kitaru2tracegrad run" in stderr
    assert (tmp_path / "prompt.md").read_bytes() == PROMPT.encode()
    assert json.loads((tmp_path / "manifest.json").read_text()) == GOOD | {"engine": "none"}
    offline.export(COHORT, *CHECK)


def test_init_overwrites_nothing_and_writes_neither_file(offline, stored, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    offline.fails("output-not-ours", 4, "init", "snap")
    assert (tmp_path / "manifest.json").read_text() == "mine"
    assert not (tmp_path / "prompt.md").exists()


@pytest.mark.parametrize(
    ("manifest", "error", "cause"),
    [
        (GOOD | {"engine": "format"}, "format-engine-refused", "--template prompt.md"),
        ('{"template_file": "prompt.md",}', "manifest-invalid", "line 1"),
        ("", "manifest-invalid", "JSON"),
        ("[" * 100_000, "manifest-invalid", "JSON"),
        (GOOD | {"extra": 1}, "manifest-invalid", "extra"),
        ({"template_file": "prompt.md"}, "manifest-invalid", "judge_fingerprint"),
        (GOOD | {"template_file": "gone.md"}, "manifest-invalid", "gone.md"),
        (GOOD | {"template_file": "../prompt.md"}, "manifest-invalid", "base directory"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_manifest_is_refused_before_a_server_is_needed(
    offline, save, snap, manifest, error, cause
):
    save(manifest)
    assert cause in offline.export_fails(error, 2, COHORT, *CHECK)
    assert not snap.exists()


def test_another_judge_is_refused_before_any_nodes(cli, proxy, cohort, save, snap):
    save()
    assert '"manual"' in cli.export_fails("judge-fingerprint-conflict", 2, cohort, *CHECK)
    assert (proxy.node_requests, snap.exists()) == ([], False)


def test_another_prompt_is_refused_on_a_first_export(cli, cohort, save, snap):
    save(GOOD | {"judge_fingerprint": "manual"})
    cli.export_fails("prompt-mismatch", 2, cohort, *CHECK)
    assert not snap.exists()


def test_another_prompt_is_refused_on_reuse_with_a_diff(offline, stored, save):
    before = contents(stored)
    save(template=PROMPT.replace("30 days", "60 days"))
    stderr = offline.export_fails("prompt-mismatch", 2, COHORT, *CHECK)
    assert "30 days" not in stderr and 'line 3: + "Returns are free for 60' in stderr
    assert "--prompt" not in stderr
    save(template=OLD_PROMPT)
    assert "--prompt prompt.md" in offline.export_fails("prompt-mismatch", 2, COHORT, *CHECK)
    assert contents(stored) == before


def test_files_as_windows_saves_them(offline, stored, save):
    save(template=f"\n{PROMPT}  \n", newline="\r\n")
    assert "warning" not in offline.export(COHORT, *CHECK).stderr
    save(encoding="utf-8-sig", newline="\r\n")
    assert "tracegrad will refuse manifest.json" in offline.export(COHORT, *CHECK).stderr
    save(template=PROMPT.replace("\n", " \n"))
    assert "only in whitespace" in offline.export_fails("prompt-mismatch", 2, COHORT, *CHECK)
    save(encoding="utf-16")
    assert "not UTF-8" in offline.export_fails("manifest-invalid", 2, COHORT, *CHECK)


def test_the_template_is_under_the_base_directory(offline, stored, save, tmp_path):
    save()
    (tmp_path / "my app").mkdir()
    (tmp_path / "prompt.md").rename(tmp_path / "my app/prompt.md")
    offline.export_fails("manifest-invalid", 2, COHORT, *CHECK)
    offline.export(COHORT, *CHECK, "--base-directory", "my app")
