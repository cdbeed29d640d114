"""The recipes run as the manual prints them."""

import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from kitaru2tracegrad.snapshot.ledger import FinishedBatch
from tests.harness import tracegrad
from tests.harness.cli import PROGRAM, Cli, ingest, traces_in
from tests.harness.programs import ROOT, conda_program
from tests.nightly.job import TEMPLATE


def section(page, title):
    return (ROOT / f"docs/{page}.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]


def recipe(page, title, language="bash"):
    return section(page, title).split(f"```{language}\n")[1].split("```")[0]


@pytest.fixture
def shell(job):
    path = os.pathsep.join([str(PROGRAM.parent), job.cli.environment["PATH"]])
    return Cli(job.home, job.cli.environment | {"PATH": path}, ("bash", "-c"))


def test_the_settings_under_cron(job, shell):
    settings = recipe("nightly", "The settings", "toml")
    job.settings.write_text(settings.replace("support", job.agent.name))
    exports = "".join(f"export {name}='{value}'\n" for name, value in shell.environment.items())
    (job.home / "nightly.env").write_text(exports)
    line = recipe("nightly", "Cron", "crontab").split(maxsplit=5)[5]
    cron = Cli("/", {}, ("/bin/sh", "-c"))
    job.sessions(210)
    for _ in range(2):
        cron.run(line.replace("/srv/prompts", str(job.home)))
    assert job.recorded() == tracegrad.finished(job.home)["run-0001"]
    assert len(job.recorded()) == 200
    assert "A quiet night: the batch has 10 traces" in (job.home / "nightly.log").read_text()


def test_the_pipe(job, shell):
    batch = job.sessions(3)
    shell.run(recipe("recipes", "A pipe"))
    assert tracegrad.finished(job.home) == {"run-0001": batch}


def test_your_own_script_and_then_run(job, shell):
    script = recipe("nightly", "Your own script")
    batch = job.sessions(3)
    shell.but(STAND_IN="refuse").run(script, code=1)
    assert job.recorded() == set()
    shell.run(script)
    assert job.recorded() == batch
    assert "too-few-traces" in shell.run(script, code=1).stderr
    assert job.sessions(2) == job.night()


def test_the_round_after_an_edit(job, shell):
    """Without the deleted rule, the placeholder before it would fit the old sessions too."""
    job.sessions(4, age=2)
    job.cli.run("export")
    edited = TEMPLATE.replace("Be brief.\n", "")
    (job.home / "prompt.md").write_text(edited)
    deployed = (datetime.now(UTC) - timedelta(days=1)).strftime("%Y-%m-%dT%H:%MZ")
    new = job.sessions(2, edited)
    script = recipe("recipes", "After a prompt edit").replace("support", job.agent.name)
    # `diff` exits 1 when the snapshots differ.
    assert shell.run(script.replace("2026-03-01T14:00Z", deployed), code=1).stdout
    assert set(ingest(traces_in(job.home / "after"))) == new


def test_the_workflow_passes_actionlint():
    actionlint = shutil.which("actionlint") or conda_program("actionlint", "actionlint")
    assert actionlint, "Install actionlint: conda install --channel conda-forge actionlint"
    workflow = recipe("recipes", "GitHub Actions", "yaml")
    done = subprocess.run([actionlint, "-"], input=workflow, text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_manual_has_every_key_of_the_ledger():
    assert all(f"`{key}`" in section("nightly", "The ledger") for key in FinishedBatch.model_fields)
