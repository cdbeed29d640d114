import json
import os
import resource
import shutil

import pytest

from tests.harness.cli import REASON, ingest, traces_in
from tests.harness.seed import add_evaluator
from tests.harness.sessions import PROMPT, chat

LEDGER = ("--ledger", "ledger.jsonl")
DONE = ("done", "snap", *LEDGER)


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.jsonl"


def lines_of(ledger):
    return [json.loads(line) for line in ledger.read_text(encoding="utf-8-sig").splitlines()]


def with_ids(line, ids):
    return json.dumps(line | {"session_ids": ids})


def test_done_adds_the_batch_of_a_first_release_snapshot_once(offline, stored, ledger):
    added = json.loads(offline.run(*DONE, "--json").stdout)
    [line], before = lines_of(ledger), ledger.read_bytes()
    assert line["session_ids"] == ingest(traces_in(stored))
    assert added == dict.fromkeys(("in_batch", "sessions_added"), len(line["session_ids"]))
    assert "Added 0 sessions" in offline.run(*DONE).stderr
    assert ledger.read_bytes() == before


def test_a_batch_comes_until_it_is_done_and_then_never(cli, offline, judged, window, snap, ledger):
    members = [judged(chat("A secret question")) for _ in range(5)]
    export = window("--sample", 3, *LEDGER)
    assert "does not exist yet" in cli.run(*export).stderr
    first = ingest(traces_in(snap))
    cli.run(*export, "--refresh")
    offline.run(*export)
    assert (ingest(traces_in(snap)), ledger.exists()) == (first, False)
    cli.run(*DONE)
    assert not any(text in ledger.read_text() for text in ("secret", PROMPT[:9], REASON))
    assert "is done" in offline.fails("snapshot-mismatch", 2, *export)

    assert "left out 3 sessions" in cli.run(*export, "--refresh").stderr
    assert sorted(first + ingest(traces_in(snap))) == members
    offline.fails("snapshot-mismatch", 2, *window("--sample", 3))
    cli.run(*DONE)
    cli.fails("too-few-traces", 1, *export, "--refresh")
    cli.run(*export, "--refresh", "--min-traces", 0, "--max-drop-rate", 0)
    cli.run(*DONE)
    assert len(lines_of(ledger)) == 2


def test_limit_counts_what_the_ledger_leaves(cli, cohort, snap):
    for newest in (cohort["members"][4:], cohort["members"][2:4]):
        cli.export(cohort, "--limit", 2, "--refresh", *LEDGER)
        assert ingest(traces_in(snap)) == newest
        cli.run(*DONE)


def test_another_evaluation_judge_or_scale_is_a_conflict(
    cli, proxy, server, agent, judged, window, ledger
):
    _, (old, new) = add_evaluator(server, versions=2)
    agent.add_score(judged(chat(), judge=old), "clarity", score=0.5, explanation=REASON)
    cli.run(*window(*LEDGER))
    cli.run(*DONE)
    before = ledger.read_bytes()
    cli.run(*window("--evaluation", "clarity", "-o", "clarity"))
    cli.fails("judge-fingerprint-conflict", 2, "done", "clarity", *LEDGER)
    proxy.reset()
    for flags in (["--evaluation", "clarity"], ["--scale", "1..0"]):
        cli.fails("judge-fingerprint-conflict", 2, *window("--refresh", *LEDGER, *flags))
    judged(chat(), judge=new)
    cli.fails("judge-fingerprint-conflict", 2, *window("--refresh", *LEDGER))
    assert (proxy.node_requests, ledger.read_bytes()) == ([], before)


def test_a_nights_few_scores_do_not_flip_the_scale(cli, server, judged, window, snap, ledger):
    """A night with verdicts of one kind goes on as the ledger's nights did."""

    def night(tag, *results):
        members = [judged(chat(), score=score, passed=passed) for score, passed in results]
        agent_id = server.call("GET", f"/sessions/{members[0]}")["agent_id"]
        earlier = "UPDATE session SET started_at = '2020-01-01' WHERE agent_id = %s AND id < %s"
        server.sql(earlier, [agent_id, members[0]])
        return window("--refresh", "--min-traces", 2, "--ledger", tag)

    cli.run(*night("numbers", (0.9, True), (0.7, False)))
    cli.run("done", "snap", "--ledger", "numbers")
    cli.run(*night("numbers", (0.7, False), (0.6, False)))
    assert [trace["judge"]["score"] for trace in traces_in(snap)] == [0.7, 0.6]

    cli.run(*night("verdicts", (0.1, True), (0.9, False)))
    cli.run("done", "snap", "--ledger", "verdicts")
    cli.run(*night("verdicts", (0.5, True), (0.5, False)))
    assert [trace["judge"]["score"] for trace in traces_in(snap)] == [1, 0]


def test_earlier_templates_are_part_of_what_is_reused_or_kept(cli, judged, window, snap):
    old = "You are the support agent of a shop.\nNotes: {notes}\nOffer a discount.\nBe brief."
    new = old.replace("Offer a discount.\n", "")
    members = [judged(chat(prompt=text.format(notes="none"))) for text in (old, old, new)]
    template = cli.cwd / "prompt.md"
    export = window("--template", template, *LEDGER)
    template.write_text(old)
    cli.run(*window("--template", template, "--sample", 1, "-o", "first"))
    template.write_text(new)
    cli.run(*export)
    assert ingest(traces_in(snap)) == members
    cli.run("done", "first", *LEDGER)
    cli.run(*export, "--refresh")
    assert ingest(traces_in(snap)) == members[2:]
    cli.run(*export)
    (cli.cwd / "ledger.jsonl").unlink()
    assert "earlier templates" in cli.fails("snapshot-mismatch", 2, *export)


def test_a_ledger_as_editors_save_it_and_behind_a_link(offline, stored, ledger, tmp_path):
    offline.run(*DONE)
    [line], real = lines_of(ledger), tmp_path / "real"
    first, second, *rest = line["session_ids"]
    real.write_text(f"\ufeff{with_ids(line, [first])}\r\n {with_ids(line, [second])}")
    real.chmod(0o640)
    ledger.unlink()
    ledger.symlink_to(real)
    offline.but(HOME=str(tmp_path)).run("done", "snap", "--ledger=~/ledger.jsonl")
    assert [each["session_ids"] for each in lines_of(real)] == [[first], [second], rest]
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("error", "damage"),
    [
        ("ledger-corrupt", lambda line: line[:-30]),
        ("ledger-corrupt", lambda line: b"\xff\x00\n"),
        ("ledger-corrupt", lambda line: b'{"input": "A secret question"}\n'),
        ("ledger-corrupt", lambda line: b"[" * 100_000),
        ("ledger-unsupported", lambda line: b'{"version": 2}\n'),
    ],
    ids=["cut short", "binary", "another file", "deep", "newer"],
)
def test_damage_is_named_and_left_alone(offline, stored, ledger, error, damage):
    offline.run(*DONE)
    content = ledger.read_bytes() + damage(ledger.read_bytes())
    ledger.write_bytes(content)
    said = offline.fails(error, 4, *DONE) + offline.export_fails(error, 4, "any", *LEDGER)
    assert said.count("line 2") == 2 and "secret" not in said
    assert ledger.read_bytes() == content


def test_another_kind_of_file_is_not_a_ledger_with_a_bad_line(offline, stored):
    said = offline.fails("ledger-corrupt", 4, "done", "snap", "--ledger", "snap/traces.jsonl")
    assert "is not a ledger" in said and "delete" not in said


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_no_file_is_no_ledger(offline, stored, ledger, make):
    make(ledger)
    offline.fails("ledger-corrupt", 4, *DONE)


def test_a_write_that_is_cut_off_leaves_the_ledger_whole(offline, stored, ledger):
    offline.run(*DONE)
    ledger.write_text(with_ids(lines_of(ledger)[0], ["earlier"]) + "\n")
    before, room = ledger.read_bytes(), ledger.stat().st_size + 100

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    offline.fails("write-failed", 4, *DONE, preexec_fn=fill_the_disk)
    assert ledger.read_bytes() == before
    (ledger.parent / ".ledger.jsonl.new").write_text("what a kill leaves")
    offline.run(*DONE)
    assert len(lines_of(ledger)) == 2
    assert sorted(path.name for path in ledger.parent.iterdir()) == ["ledger.jsonl", "snap"]


def test_writers_at_once_lose_nothing(cli, agent, cohort, snap, ledger):
    for count in range(1, 7):
        cli.export(cohort, "--refresh", "--limit", count)
        shutil.copytree(snap, cli.cwd / str(count))
    writers = [cli.start("done", count, *LEDGER) for count in [*range(1, 7)] * 2]
    assert [(writer.communicate(), writer.returncode)[1] for writer in writers] == [0] * 12
    held = [each for line in lines_of(ledger) for each in line["session_ids"]]
    assert sorted(held) == cohort["members"]
