"""Two weeks of `run`, and the pipelines that must not pass for a quiet night."""

import pytest

from tests.harness import tracegrad
from tests.nightly.job import EDITED, TEMPLATE


@pytest.mark.both_servers
def test_fourteen_nights(job):
    nights = []

    def next_day():
        job.days_pass(1)
        nights.append(len(nights) + 1)

    # 1, 2: the judge reaches some sessions a day late.
    next_day()
    judged, late = job.sessions(6), job.sessions(3, evaluation=None)
    assert job.night() == judged
    next_day()
    job.score(late)
    assert job.sessions(2) | late == job.night()
    assert "failures: 6/6 -> 5/5" in job.said.stdout

    # 3: nothing is new.
    next_day()
    assert job.night() == set()
    assert "already read: 11 sessions" in job.said.stderr

    # 4: an import brings sessions that started long before the window.
    next_day()
    assert job.sessions(4, age=30) == job.night()

    # 5, 6: tracegrad fails, and the next night tries the same batch, whatever is new.
    next_day()
    failed = job.sessions(5)
    job.failed_night()
    next_day()
    waiting = job.sessions(3)
    assert job.night() == failed

    # 7, 8: `run` is killed, and its tracegrad lives on and finishes.
    next_day()
    process, _ = job.start_night()
    process.kill()
    process.wait()
    job.cli.fails("snapshot-locked", 4, "run")
    job.let_finish(process)
    assert job.recorded().isdisjoint(waiting)
    next_day()
    assert job.sessions(2) == job.night()
    assert waiting <= job.recorded()
    assert "failures: 5/5 -> 3/3" in job.said.stdout and "3/3 -> 2/2" in job.said.stdout

    # 9: a second job and a manual refresh come while tracegrad reads.
    next_day()
    first = job.sessions(4)
    process, _ = job.start_night()
    meanwhile = job.sessions(2)
    for command in (["run"], ["run", "-o", "another"], ["export", "--refresh"]):
        job.cli.fails("snapshot-locked", 4, *command)
    job.let_finish(process)
    assert process.returncode == 0
    assert first <= job.recorded() and job.recorded().isdisjoint(meanwhile)

    # 10, 11: an edit is applied, and deployed a day later.
    next_day()
    job.cli.under("sh", "-c", "tracegrad apply --all").run()
    assert (job.home / "prompt.md").read_text() == EDITED
    job.sessions(3)
    assert "prompt-not-selected" in job.cli.fails("pipeline-stalled", 1, "run")
    next_day()
    assert job.sessions(5, EDITED) == job.night()
    assert "failures: 4/4 -> 5/5" in job.said.stdout

    # 12, 13: too few for a batch, until the next day adds to them.
    next_day()
    few = job.sessions(2, EDITED)
    assert job.night("--min-traces", 3) == set()
    next_day()
    assert few | job.sessions(2, EDITED) == job.night("--min-traces", 3)

    # 14: nothing is new.
    next_day()
    assert job.night() == set()

    runs = tracegrad.finished(job.home)
    assert (len(nights), list(runs)) == (14, [f"run-{number:04d}" for number in range(1, 10)])
    assert job.recorded() == set().union(*runs.values())
    assert "customer-" not in (job.home / "ledger.jsonl").read_text()
    assert not list(job.home.glob(".tracegrad/runs/*/traces.jsonl"))


REWORDED = TEMPLATE.replace("Be brief", "Be thorough")
# What each day brings once the pipeline has broken, and the reason that the error must give.
BROKEN = {
    "a stopped judge": ({"evaluation": None}, "quality"),
    "a renamed evaluation": ({"evaluation": "helpfulness"}, "quality"),
    "a template that no longer matches": ({"template": REWORDED}, "prompt-not-selected"),
    "every session dropping": ({"answer": None}, "output-unavailable"),
    "all sessions failing": ({"status": "failed"}, "session-not-completed"),
    "an edit that was never deployed": ({}, "prompt-not-selected"),
    "no sessions": (None, "no sessions"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_pipeline_fails_by_name(job, fault):
    sessions, reason = BROKEN[fault]
    assert job.sessions(4) == job.night()
    if "never deployed" in fault:
        (job.home / "prompt.md").write_text(EDITED)
    job.days_pass(8)
    if sessions is not None:
        job.sessions(25, **sessions)
    error = job.cli.fails("pipeline-stalled", 1, "run").partition("error: ")[2]
    assert reason in " ".join(error.split())
    assert len(tracegrad.readings(job.home)) == 1
