"""What tells a quiet night from a broken one."""

import json

from tests.harness.cli import fingerprint_in
from tests.harness.seed import add_evaluator
from tests.harness.sessions import PROMPT, chat

LEDGER = ("--ledger", "ledger.jsonl")
DONE = ("done", "snap", *LEDGER)


def test_a_night_on_which_the_judged_all_drop_is_not_quiet(cli, agent, judged, window):
    gates = ("--min-traces", 2, "--max-drop-rate", 0.5)
    members = [agent.add_session(chat()) for _ in range(3)] + [judged(chat(answer=None))]
    members += [agent.add_session(chat(status="in_progress"))]
    cli.fails("too-few-traces", 1, *window(*gates))

    members += [judged(chat(answer=None))]
    assert "first is output-unavailable" in cli.fails("drop-rate-exceeded", 1, *window(*gates))
    cli.fails("too-few-traces", 1, *window("--min-traces", 2))
    cohort = agent.add_cohort(members)
    cli.export_fails("too-few-traces", 1, cohort, *gates)
    cli.export_fails("drop-rate-exceeded", 1, cohort, *gates, *LEDGER)


def test_the_drop_rate_does_not_rise_as_the_ledger_takes_the_traces(cli, agent, judged, window):
    agent.copy_session(judged(chat()), 5)
    agent.copy_session(judged(chat(answer=None)), 1)
    # However early the two drops rank, their share can only fall.
    night = window("--refresh", *LEDGER, "--sample", 2, "--max-drop-rate")
    for rate in (2 / 4, 2 / 6, 2 / 8):
        cli.run(*night, rate)
        cli.run(*DONE)
    cli.fails("too-few-traces", 1, *night, 0.25)
    assert "2 of 8 sessions" in cli.fails("drop-rate-exceeded", 1, *night, 0.24)
    assert "2 of 2 sessions" in cli.fails("drop-rate-exceeded", 1, *night, 0.25, "--limit", 2)


def test_a_forgotten_scale_is_the_remedy_for_the_manifest_and_the_ledger(cli, judged, window):
    for stars in (2, 5):
        judged(chat(), score=stars)
    manifest = {"template_file": "prompt.md", "judge_fingerprint": "manual/1..5"}
    (cli.cwd / "manifest.json").write_text(json.dumps(manifest))
    (cli.cwd / "prompt.md").write_text(PROMPT)
    cli.run(*window("--scale", "1..5", "--manifest", "manifest.json"))
    cli.run(*DONE)
    for holder in (("--manifest", "manifest.json"), LEDGER):
        said = cli.fails("judge-fingerprint-conflict", 2, *window("--refresh", *holder))
        assert "export with `--scale 1..5`" in " ".join(said.split())


def test_a_new_judge_beside_the_old_ones_leftovers_is_a_conflict(cli, server, judged, window, snap):
    name, (old, new) = add_evaluator(server, versions=2)
    for _ in range(3):
        judged(chat(), judge=old)
    cli.run(*window(*LEDGER, "--sample", 1))
    cli.run(*DONE)
    judged(chat(), judge=new)
    for flags in ([], ["--evaluator", name], ["--evaluator", f"{name}@2"]):
        said = cli.fails("judge-fingerprint-conflict", 2, *window("--refresh", *LEDGER, *flags))
        assert "start a new ledger" in " ".join(said.split())
    cli.run(*window("--refresh", *LEDGER, "--evaluator", f"{name}@1"))
    assert fingerprint_in(snap)["judge_fingerprint"] == f"{name}@1"
