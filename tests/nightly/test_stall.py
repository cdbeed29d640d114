"""An empty batch under a ledger is a quiet night only while the newest sessions show life."""

import pytest

from tests.harness.sessions import PROMPT, chat

EDITED = f"{PROMPT}\nNever promise a date."


@pytest.fixture
def night(cli, judged, window):
    """A job that has finished one batch. Each call expects a named error, and returns its text."""
    (cli.cwd / "prompt.md").write_text(PROMPT)
    arguments = window("--refresh", "--ledger", "ledger.jsonl", "--prompt", "prompt.md")
    judged(chat())
    cli.run(*arguments)
    cli.run("done", "snap", "--ledger", "ledger.jsonl")
    return lambda name, *flags: " ".join(cli.fails(name, 1, *arguments, *flags).split())


def test_drops_stall_a_job_once_they_are_all_of_the_newest_twenty(agent, judged, night):
    agent.copy_session(judged(chat(answer=None)), 18)
    agent.copy_session(agent.add_session(chat()), 3)
    night("too-few-traces")
    judged(chat(answer=None))
    for flags in ([], ["--min-traces", 0], ["--limit", 2], ["--sample", 2]):
        assert "20 of 20 are output-unavailable" in night("pipeline-stalled", *flags)
    judged(chat())
    night("too-few-traces", "--min-traces", 2)


def test_another_prompts_trace_is_no_sign_of_life(cli, judged, night):
    judged(chat(prompt="Another feature's prompt."))
    night("too-few-traces")
    (cli.cwd / "prompt.md").write_text(EDITED)
    assert "deploy the edited prompt" in night("pipeline-stalled")


def test_a_first_night_with_nothing_usable_names_the_commonest_cause(cli, agent, judged, window):
    judged(chat(answer=None))
    agent.copy_session(agent.add_session(chat()), 2)
    said = cli.fails("pipeline-stalled", 1, *window("--ledger", "ledger.jsonl"))
    assert "3 of 4 are judge-score-unavailable" in said
    cli.fails("too-few-traces", 1, *window())
