"""Reuse asks nothing, and `--refresh` asks little but gives a cold export's bytes."""

import json
import shutil

import pytest

from kitaru2tracegrad.snapshot.format import fingerprint_checksum
from tests.harness.cli import contents, drops_in, fingerprint_in, hash_of, traces_in
from tests.harness.sessions import PROMPT, chat, llm, session


@pytest.fixture
def refreshed(cli, proxy, snap):
    """Refresh, compare with a cold export, and return the sessions whose nodes were fetched."""

    def refresh(cohort, *flags):
        proxy.reset()
        cli.export(cohort, "--refresh", *flags)
        fetched = sorted(proxy.node_requests)
        shutil.rmtree(cli.cwd / "cold", ignore_errors=True)
        cli.export(cohort, "-o", "cold", *flags)
        assert contents(snap) == contents(cli.cwd / "cold")
        return fetched

    return refresh


@pytest.mark.both_servers
def test_refresh_equals_a_cold_export_after_each_kind_of_change(
    server, agent, judged, refreshed, snap
):
    growing, rescored, removed = members = [judged(chat(origin="imported")) for _ in range(3)]
    members += [
        judged(session(llm("a", "Q1"), llm("b", "Q2", model="large"))),
        judged(chat(answer=None)),
    ]
    unjudged = agent.add_session(chat())
    cohort = agent.add_cohort([*members, unjudged])
    assert refreshed(cohort) == members
    assert refreshed(cohort) == []

    agent.put_nodes(growing, session(llm(), llm("later", answer="Corrected."))["nodes"])
    assert refreshed(cohort) == []
    assert drops_in(snap)[growing] == "changed-after-judging"
    server.sql("UPDATE evaluation SET updated = now() WHERE session_id = %s", [growing])
    assert refreshed(cohort) == [growing]
    assert traces_in(snap)[0]["output"] == "Corrected."

    server.sql("UPDATE evaluation SET numerical_value = 0.9 WHERE session_id = %s", [rescored])
    agent.add_score(unjudged, score=0.1, explanation="Judged after the first export had run.")
    assert refreshed(cohort) == [unjudged]
    assert traces_in(snap)[1]["judge"]["score"] == 0.9

    newcomer = judged(chat())
    agent.add_version(cohort, add=[newcomer], remove=[removed])
    assert refreshed(cohort) == [newcomer]
    assert removed not in {trace["trace_id"] for trace in traces_in(snap)}

    assert len(refreshed(cohort, "--multi-turn", "drop")) == 6
    assert drops_in(snap)[members[3]] == "multi-turn"


def test_text_that_was_fitted_around_a_rationale_follows_a_new_one(
    server, agent, judged, refreshed, snap
):
    facts = [f"Locker {word} opens with the {word} key only." for word in map(str, range(100, 400))]
    long, short = members = [judged(chat(answer=" ".join(facts))), judged(chat())]
    cohort = agent.add_cohort(members)
    assert refreshed(cohort) == members
    assert facts[170] not in traces_in(snap)[0]["output"]

    rationale = f'It says "{facts[170]}" That is wrong. ' + "More. " * 400
    for session_id in members:
        statement = "UPDATE evaluation SET explanation = %s WHERE session_id = %s"
        server.sql(statement, [rationale, session_id])
    assert refreshed(cohort) == [long]
    assert facts[170] in traces_in(snap)[0]["output"]
    assert drops_in(snap, "losses") == {long: "shortened", short: "shortened"}
    assert refreshed(cohort) == []


def test_prompt_keeps_one_prompts_traces_and_refetches_none(cli, agent, judged, refreshed, snap):
    members = [judged(chat(prompt=prompt)) for prompt in (PROMPT, PROMPT, "New.\nPrompt.")]
    cohort = agent.add_cohort(members)
    (cli.cwd / "prompt.md").write_bytes(b"\xef\xbb\xbfNew.\r\nPrompt.\r\n")
    assert refreshed(cohort, "--prompt", "prompt.md") == members
    assert [trace["trace_id"] for trace in traces_in(snap)] == members[2:]
    assert drops_in(snap, "batch") == dict.fromkeys(members[:2], "prompt-not-selected")
    assert refreshed(cohort, "--prompt", hash_of(PROMPT)[7:15]) == []
    assert [trace["trace_id"] for trace in traces_in(snap)] == members[:2]
    cli.export_fails("too-few-traces", 1, cohort, "--refresh", "--prompt", "00000000")


def test_all_that_a_prompt_file_matches_is_one_batch(cli, agent, judged, refreshed, snap):
    prompts = [f"{PROMPT}\n", PROMPT, PROMPT.replace("\n", "\r\n"), "Other."]
    members = [judged(chat(prompt=prompt)) for prompt in prompts]
    cohort = agent.add_cohort(members)
    (cli.cwd / "prompt.md").write_text(PROMPT)
    refreshed(cohort, "--prompt", "prompt.md")
    assert [trace["prompt_hash"] for trace in traces_in(snap)] == [hash_of(prompts[0])] * 3
    assert refreshed(cohort, "--prompt", "prompt.md", "--limit", 3) == []
    assert [trace["prompt_hash"] for trace in traces_in(snap)] == [hash_of(PROMPT)] * 2
    assert refreshed(cohort) == members[:1]
    assert [trace["prompt_hash"] for trace in traces_in(snap)] == [*map(hash_of, prompts)]
    refreshed(cohort, "--prompt", "prompt.md", "--sample", 3)
    assert len(traces_in(snap)) == 3


def test_a_refresh_says_what_it_replaced(cli, cohort):
    assert json.loads(cli.export(cohort, "--json").stdout)["replaced"] is None
    done = cli.export(cohort, "--no-cache", "--limit", 2, "--json")
    assert json.loads(done.stdout)["sessions_fetched"] == 2
    assert "replaced a batch of 6 traces with one of 2" in done.stderr
    assert json.loads(done.stdout)["replaced"] == {"in_batch": 6, "still_in_batch": 2}


def test_a_copy_refreshes_from_another_url_without_nodes(cli, server, cohort, snap):
    cli.export(cohort)
    shutil.copytree(snap, cli.cwd / "copy")
    done = cli.export(cohort, "--refresh", "-o", "copy", "--server", server.url, "--json")
    assert json.loads(done.stdout)["sessions_fetched"] == 0


@pytest.mark.parametrize(
    "edit",
    [
        lambda made: made.update(mapping_version=0),
        lambda made: made["server"].update(version="0.27.1"),
    ],
    ids=["mapping version", "server version"],
)
def test_text_from_another_version_is_not_kept(cli, cohort, refreshed, snap, edit):
    cli.export(cohort)
    made = fingerprint_in(snap)
    edit(made)
    (snap / "fingerprint.json").write_text(
        json.dumps(made | {"checksum": fingerprint_checksum(made)})
    )
    cli.run("verify", snap)
    assert refreshed(cohort) == cohort["members"]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("traces.jsonl", lambda path: path.write_text(path.read_text().replace('"A1"', '"B1"'))),
        ("traces.jsonl", lambda path: path.write_text(path.read_text()[:300])),
        ("drops.json", lambda path: path.unlink()),
        ("fingerprint.json", lambda path: path.write_text(path.read_text()[:300])),
    ],
    ids=["edited", "truncated", "missing", "truncated fingerprint"],
)
def test_damage_is_caught_and_refresh_repairs_it(cli, cohort, refreshed, snap, name, damage):
    cli.export(cohort)
    damage(snap / name)
    assert name in cli.export_fails("snapshot-corrupt", 4, cohort)
    assert refreshed(cohort) == cohort["members"]


def test_reuse_makes_no_request(cli, offline, proxy, cohort):
    cli.export(cohort)
    proxy.reset()
    assert json.loads(cli.export(cohort, "--server", f"{proxy.url}/", "--json").stdout)["reused"]
    assert "Reused" in offline.export(cohort).stderr
    assert proxy.paths == []


@pytest.mark.parametrize(
    "flag",
    [
        "--cohort other",
        "--evaluation tone",
        "--agent other",
        "--evaluator manual",
        "--prompt abcd",
        "--limit 3",
        "--sample 3",
        "--since 7d",
        "--tag refunds",
        "--multi-turn drop",
        "--server http://127.0.0.1:1",
    ],
)
def test_another_request_is_a_mismatch(offline, stored, flag):
    stderr = offline.export_fails("snapshot-mismatch", 2, "support-production", *flag.split())
    assert f"{flag.split()[0]} was" in stderr
