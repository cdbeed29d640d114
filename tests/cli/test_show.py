import json

from tests.harness.sessions import agent_run


def test_the_batch_is_listed_worst_first(offline, stored):
    rows = json.loads(offline.run("show", "snap", "batch", "--json").stdout)["batch"]
    assert [row["score"] for row in rows] == sorted(row["score"] for row in rows)
    assert len(rows) == 23 and ["multi-turn"] in [row["losses"] for row in rows]
    assert offline.run("show", "snap", "batch").stdout.splitlines()[2:5] == [
        "#9  score 0.00",
        "  | asked: Has my refund for 6630 gone out?",
        "  | judge: Says the refund was sent, but the lookup shows it as pending.",
    ]


def test_a_session_leads_with_its_score_and_text(offline, stored):
    lines = offline.run("show", "snap", "#6").stdout.splitlines()
    assert [line for line in lines if line[:1].isalpha()][:3] == ["Score 1", "Input", "Output"]


def test_a_conversation_is_listed_by_its_newest_question(cli, agent, judged):
    question = "Is it\ninsured? " + "I ask for a friend. " * 20
    run = agent_run(question, "Yes.", history=[("Where is it?", "On its way.")] * 30)
    cli.export(agent.add_cohort([judged(run)]))
    assert "  | asked: Is it insured? I ask" in cli.run("show", "snap", "batch").stdout
    shown = cli.run("show", "snap", "1").stdout
    assert shown.count("from node") == 3


def test_each_prompt_has_the_days_on_which_it_was_first_and_last_seen(cli, agent, judged):
    def on(day, prompt):
        run = agent_run("Q", "A", prompt)
        run["session"]["started_at"] = f"2026-03-{day:02}T23:30:00-02:00"
        return judged(run)

    cohort = agent.add_cohort([on(9, "New."), on(1, "Old."), on(4, "New."), on(6, "New.")])
    done = cli.export(cohort, "--json")
    days = [
        (p["traces"], p["first_seen"], p["last_seen"]) for p in json.loads(done.stdout)["prompts"]
    ]
    assert days == [(3, "2026-03-05", "2026-03-10"), (1, "2026-03-02", "2026-03-02")]
    assert "3 traces  mean score 0.50  2026-03-05 to 2026-03-10  batch" in done.stderr
