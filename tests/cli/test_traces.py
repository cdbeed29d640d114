"""Transcripts, tools, templates and handoffs, through the installed command."""

import json

from tests.demo import CHAT_STEPS, load_chat_cohort
from tests.harness.cli import contents, traces_in
from tests.harness.mapping import DEPLOYMENTS
from tests.harness.sessions import agent_run, chat


def test_the_demos_chat_agent_goes_from_a_batch_of_one_to_a_full_one(cli, server, snap):
    load_chat_cohort(server, count=9)
    first, _, second, shown = (cli.run(*step.split()) for step in CHAT_STEPS)
    assert "In batch:                            1" in first.stderr
    assert "The prompt varies" in first.stderr and "C1317" not in first.stderr
    assert "In batch:                            9" in second.stderr
    assert traces_in(snap)[1]["input"].splitlines() == [
        "[prompt value number] C1317",
        "[prompt value plan] Basic",
        "[turn 1] Hello, I have a question about an order.",
        "[turn 1 earlier reply] Of course. What is its number?",
        "[turn 2] It is 7101.",
        '[turn 2 lookup returned] {"status": "packed", "eta": null}',
    ]
    assert "input from node answer at /inputs/4/parts/0/content and 5 more" in shown.stdout
    origins = json.loads(cli.run("show", "snap", "2", "--json").stdout)["origins"]
    assert origins["output [turn 2]"][-1] == {
        "node": "answer",
        "pointer": "/outputs/parts/0/content",
    }


def test_the_report_counts_transcripts_selectors_and_replays(cli, agent, judged):
    replay = agent_run("Q", "A")
    replay["session"]["origin"] = "replay"
    members = [
        judged(agent_run("Q2", "A2", history=[("Q1", "A1")])),
        judged(chat()),
        judged(replay),
    ]
    done = cli.export(agent.add_cohort(members), "--json")
    summary = json.loads(done.stdout)
    assert (summary["transcripts"], summary["by_selectors"]) == (1, 1)
    assert summary["losses"] == {"replayed": 1}
    assert "1 transcript of" in done.stderr and "1 read by selectors alone" in done.stderr


def test_refresh_equals_a_cold_export_after_each_flag_changes(cli, agent, judged, tmp_path):
    names = ("chat-langfuse", "template-pydantic-ai", "handoff-openai-agents")
    records = [each for name in names for each in DEPLOYMENTS[name]["sessions"]]
    cohort = agent.add_cohort([judged(each) for each in [*records, chat()]])
    (tmp_path / "template.md").write_text(DEPLOYMENTS["template-pydantic-ai"]["prompt"])
    (tmp_path / "prompt.md").write_text(DEPLOYMENTS["handoff-openai-agents"]["prompt"])
    seen = []
    for number, flags in enumerate(
        [
            [],
            ["--with-tools"],
            ["--with-tools", "--template", "template.md"],
            ["--multi-prompt", "answering", "--prompt", "prompt.md"],
            ["--multi-prompt", "answering"],
            ["--multi-turn", "last-turn"],
        ]
    ):
        cli.export(cohort, "--refresh", *flags)
        cli.export(cohort, *flags, "-o", f"cold-{number}")
        assert contents(tmp_path / "snap") == contents(tmp_path / f"cold-{number}"), flags
        traces = traces_in(tmp_path / "snap")
        assert traces not in seen
        seen.append(traces)
