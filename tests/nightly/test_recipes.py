"""The recipes run as the manual prints them."""

import json
import os
import shutil
import subprocess

import pytest

from kitaru2tracegrad.snapshot.ledger import FinishedBatch
from tests.demo import load_support_cohort
from tests.harness.cli import PROGRAM, REASON, Cli, ingest
from tests.harness.programs import ROOT, conda_program
from tests.harness.seed import Agent, add_evaluator, unique
from tests.harness.sessions import chat

# tracegrad is not on PyPI. This stand-in keeps the traces of each run that it finishes.
STAND_IN = """#!/bin/sh
set -e
cat "$3" >given
test ! -e broken
mv given "runs/$(ls runs | wc -l)"
"""
RULE = "Always offer a discount.\n"
TEMPLATE = f"You are the support agent of a bicycle shop.\nNotes: {{notes}}\n{RULE}Be brief."


def recipe(title, language="bash"):
    section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {title}\n")[1]
    return section.split(f"```{language}\n")[1].split("```")[0]


def batch_in(path):
    return ingest([json.loads(line) for line in path.read_text().splitlines()])


@pytest.fixture
def shell(cli, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "tracegrad").write_text(STAND_IN)
    (tmp_path / "tracegrad").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(PROGRAM.parent), os.environ["PATH"]])
    return Cli(tmp_path, cli.environment | {"PATH": path}, ("bash",))


def test_the_pipe_and_the_round_after_an_edit(cli, shell, server, snap, tmp_path):
    name = unique("support")
    load_support_cohort(server, name)
    pipe, after_an_edit = (
        recipe(title).replace("support-production", name)
        for title in ("A pipe", "After a prompt edit")
    )
    cli.export(name)
    cli.run("init", "snap")
    shell.run("-c", pipe)
    assert batch_in(tmp_path / "runs/0") == batch_in(snap / "traces.jsonl")
    assert "prompt-not-selected" in shell.run("-c", after_an_edit).stdout
    (tmp_path / "prompt.md").write_text("A prompt that is not deployed yet.")
    assert "too-few-traces" in shell.run("-c", after_an_edit, code=1).stderr


@pytest.mark.both_servers
def test_five_nights(shell, server, tmp_path):
    agent = Agent(server)
    judge_name, [judge] = add_evaluator(server)
    script = recipe("Cron").replace("--agent support", f"--agent {agent.name}")
    (tmp_path / "nightly.sh").write_text(script)
    (tmp_path / "prompt.md").write_text(TEMPLATE)
    manifest = {"template_file": "prompt.md", "judge_fingerprint": f"{judge_name}@1"}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))

    def score(session_id):
        agent.add_score(session_id, judge=judge, score=0.5, explanation=REASON)

    def day(count, template=TEMPLATE, judged=True):
        """Sessions of two customers, whose values make two renderings of the template."""
        sessions = []
        for customer in (unique("customer"), unique("customer")):
            first = agent.add_session(chat(prompt=template.format(notes=customer)))
            if judged:
                score(first)
            sessions += [first, *agent.copy_session(first, count // 2 - 1)]
        return sessions

    def night(code=0):
        """The batch that tracegrad finished, if any."""
        latest = tmp_path / "runs" / str(len([*tmp_path.glob("runs/*")]))
        said = shell.run("nightly.sh", code=code).stdout
        assert ("A quiet night" in said) == (code == 0 and not latest.exists())
        return set(batch_in(latest)) if latest.exists() else None

    busy, late = day(220), day(40, judged=False)
    (tmp_path / "broken").touch()
    assert night(code=1) is None
    (tmp_path / "broken").unlink()
    failed = set(batch_in(tmp_path / "given"))

    retried = night()
    assert retried == failed and len(retried) == 200

    few = day(10)
    assert night() is None

    for session_id in late:
        score(session_id)
    caught_up = night()
    assert caught_up == {*busy, *late, *few} - retried

    # Without the rule, the placeholder before it would fit the old prompt's sessions too.
    edited = TEMPLATE.replace(RULE, "")
    (tmp_path / "prompt.md").write_text(edited)
    before_the_deploy, after_it = day(60), day(60, edited)
    assert night() == set(after_it)
    dropped = json.loads((tmp_path / "snap/drops.json").read_text())["batch"]
    assert {row["session_id"]: row["reason"] for row in dropped} == dict.fromkeys(
        before_the_deploy, "prompt-not-selected"
    )

    ledger = (tmp_path / "ledger.jsonl").read_text()
    lines = [json.loads(line) for line in ledger.splitlines()]
    assert [set(line["session_ids"]) for line in lines] == [retried, caught_up, set(after_it)]
    assert [line["template"] for line in lines] == [TEMPLATE, TEMPLATE, edited]
    assert "customer" not in ledger


def test_the_script_fails_when_the_export_does(shell, agent, judged, tmp_path):
    judged(chat())
    (tmp_path / "prompt.md").write_text(TEMPLATE)
    manifest = {"template_file": "prompt.md", "judge_fingerprint": "manual"}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    script = recipe("Cron").replace("--agent support", f"--agent {agent.name}")
    (tmp_path / "nightly.sh").write_text(script)
    shell.but(KITARU_API_KEY="expired").run("nightly.sh", code=3)
    (tmp_path / "nightly.sh").write_text(script.replace("quality", "qualty"))
    shell.run("nightly.sh", code=2)
    assert not (tmp_path / "given").exists()


def test_the_workflow_passes_actionlint():
    actionlint = shutil.which("actionlint") or conda_program("actionlint", "actionlint")
    assert actionlint, "Install actionlint: conda install --channel conda-forge actionlint"
    workflow = recipe("GitHub Actions", "yaml")
    done = subprocess.run([actionlint, "-"], input=workflow, text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_manual_has_every_key_of_the_ledger():
    table = (ROOT / "docs/nightly.md").read_text().split("### The file")[1].split("\n## ")[0]
    assert all(f"`{key}`" in table for key in FinishedBatch.model_fields)
