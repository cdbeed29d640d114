"""`run`, where a night is cut off or the user steps in between two nights."""

import os
import shutil
import signal
import tomllib

import pytest

from tests.harness import tracegrad
from tests.harness.cli import ingest, traces_in
from tests.harness.sessions import chat
from tests.nightly.job import EDITED, TEMPLATE


def test_the_quick_start_needs_no_flag_twice(cli, agent, judged):
    """The scores lie off the scale, so the verdicts count, and the settings must say so."""
    cli = cli.but(PATH=tracegrad.install(cli.cwd / "bin", cli.environment["PATH"]))
    first = {judged(chat(), score=stars, passed=stars > 3) for stars in (2, 4, 5)}
    cli.run("export", "--agent", agent.name, "--since", "7d", "--evaluation", "quality", "-o", "s")
    cli.run("init", "s")
    settings = tomllib.loads((cli.cwd / "kitaru2tracegrad.toml").read_text())
    assert settings["scale"] == "passed" and "server" not in settings
    cli.run("run")
    second = {judged(chat(), score=1, passed=False)}
    assert "failures: 1/3 -> 1/1" in cli.run("run").stdout
    assert tracegrad.finished(cli.cwd) == {"run-0001": first, "run-0002": second}


def test_a_kill_at_any_change_after_the_export_loses_and_repeats_nothing(job):
    everything = job.sessions(60)
    job.night("--sample", 1)
    said = job.cli.sabotaged("kill", 0).run("run", "--sample", 1).stderr
    changes = [line for line in said.splitlines() if line.startswith("change: ")]
    first = next(step for step, line in enumerate(changes, 1) if ".tracegrad/runs" in line)
    assert len(changes) - first > 8
    for step in range(first, len(changes) + 1):
        job.cli.sabotaged("kill", step).run("run", "--sample", 1, code=-signal.SIGKILL)
        assert len(job.night("--sample", 1)) == 1
    job.night()
    assert job.recorded() == everything


def test_a_refresh_or_done_after_a_failed_night_changes_nothing(job):
    failed = job.sessions(3)
    job.failed_night()
    newer = job.sessions(2)
    job.cli.run("export", "--refresh")
    assert "run-0001" in job.cli.fails("tracegrad-failed", 5, "done")
    shutil.rmtree(job.home / "snap")
    assert job.night("--server", job.cli.environment["KITARU_API_URL"] + "/nowhere") == failed
    assert job.night() == newer


def test_a_batch_is_not_blamed_on_a_prompt_that_was_edited_meanwhile(job):
    old = job.sessions(3)
    job.failed_night()
    (job.home / "prompt.md").write_text(EDITED)
    assert job.sessions(2, EDITED) == job.night()
    # The edit is taken back, and run-0001 has already counted the old sessions.
    (job.home / "prompt.md").write_text(TEMPLATE)
    assert job.sessions(2) == job.night()
    assert job.recorded().isdisjoint(old)


def test_a_batch_that_was_given_up_may_come_again_under_its_id(job):
    job.sessions(5)
    job.failed_night()
    (job.home / ".tracegrad/runs/run-0001/traces.jsonl").unlink()
    assert len(job.night("--sample", 2)) == 2
    assert job.sessions(1) == job.night()


def test_what_tracegrad_read_by_hand_is_left_out(job):
    job.sessions(3)
    job.cli.run("export")
    job.by_hand()
    newer = job.sessions(2)
    job.cli.run("export", "--refresh")
    assert job.night() == newer == job.recorded()
    assert job.night() == set()


def test_what_a_failed_run_by_hand_read_comes_only_under_its_id(job):
    job.sessions(4)
    job.cli.run("export")
    job.by_hand(fault="fail")
    assert len(job.night("--sample", 2)) == 2
    assert job.sessions(1) == job.night()


def test_a_run_by_hand_that_would_mislead_is_warned_of(job):
    job.sessions(2)
    job.cli.run("export")
    job.by_hand("--run-id trial")
    shutil.rmtree(job.home / ".tracegrad/distilled")
    said = job.cli.run("run").stderr
    assert "what trial read is not stored" in said and "trial sorts last" in said


def test_a_lost_ledger_or_another_one_repeats_nothing(job):
    job.sessions(2)
    job.failed_night()
    job.night("--ledger", "trial.jsonl")
    assert job.sessions(3) == job.night()
    (job.home / "ledger.jsonl").unlink()
    assert job.sessions(1) == job.night()


def test_a_run_by_hand_is_not_taken_for_the_failed_nights(job):
    job.sessions(3)
    job.failed_night(fault="refuse")
    job.sessions(1)
    job.cli.run("export", "--refresh", "--limit", 2)
    job.by_hand()
    job.cli.run("done")
    assert job.recorded() == set(ingest(traces_in(job.home / "snap")))
    assert job.sessions(2) == job.night()
    assert list(tracegrad.finished(job.home)) == ["run-0002", "run-0003"]


def test_an_estimate_records_nothing(job):
    batch = job.sessions(3)
    for flag in ("--estimate", "--est"):
        assert job.cli.run("run", "--", flag).stdout == "3 traces in the batch\n"
    assert not (job.home / "ledger.jsonl").exists()
    batch |= job.sessions(1)
    job.failed_night("--", "--no-such-flag")
    job.sessions(1)
    assert job.cli.run("run", "--", "--estimate").stdout == "4 traces in the batch\n"
    assert job.night("--", "--jobs", 8) == batch


def test_the_state_lies_beside_the_settings_unless_a_flag_moves_it(job):
    batch = job.sessions(2)
    elsewhere = job.cli.but()
    elsewhere.cwd = job.home / "bin"
    elsewhere.run("run", "--config", "../kitaru2tracegrad.toml")
    assert tracegrad.finished(job.home) == {"run-0001": batch} and job.recorded() == batch
    batch = job.sessions(2)
    elsewhere.run("run", "--config", "../kitaru2tracegrad.toml", "--", "--project=state")
    assert tracegrad.finished(job.home / "bin/state") == {"run-0001": batch}
    assert batch < job.recorded()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_tracegrad_and_the_next_night_tries_again(job, number):
    batch = job.sessions(2)
    process, child = job.start_night()
    process.send_signal(number)
    _, said = process.communicate(timeout=60)
    assert (process.returncode, "error: interrupted" in said) == (130, True)
    assert ("got SIGINT" in said) == (number == signal.SIGINT)
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
    assert job.night() == batch


def test_a_tracegrad_that_finishes_no_run_has_failed(job):
    job.sessions(2)
    (job.home / "bin/tracegrad").write_text("#!/bin/sh\n")
    job.failed_night()


def test_a_quiet_night_on_a_cohort_says_how_to_get_new_sessions(job):
    members = job.sessions(2)
    cohort = job.agent.add_cohort(members | job.sessions(1, evaluation=None))["name"]
    assert job.night("--cohort", cohort) == members
    assert job.night("--cohort", cohort, "--min-traces", 0) == set()
    said = " ".join(job.said.stderr.split())
    assert "score-unavailable: 1 session" in said and 'since = "7d"' in said
    assert "Nothing to fix" not in said and "error" not in said


FILES = ("--manifest", "manifest.json", "--ledger", "ledger.jsonl")
RUN = ("run", "--cohort", "any", "--evaluation", "quality", "-o", "snap", *FILES)


@pytest.mark.parametrize(
    "flags",
    [
        ["--run-id", "mine"],
        ["--run=mine"],
        ["--jobs=8", "--traces", "x"],
        ["--base", "."],
        ["x"],
    ],
)
def test_flags_that_change_what_tracegrad_reads_are_refused(offline, flags):
    offline.fails("usage", 2, *RUN, "--", *flags)
    assert not list(offline.cwd.iterdir())


def test_a_missing_tracegrad_says_how_to_install_it(offline):
    assert "pip install git+" in offline.but(PATH="").fails("tracegrad-not-found", 5, *RUN)
