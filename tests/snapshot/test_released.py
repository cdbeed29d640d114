"""Files that released versions wrote. Every later release must open them whole."""

import json
import shutil

import pytest

from fixtures.chat_cohort import TEMPLATE
from tests.harness.cli import contents, ingest, traces_in
from tests.harness.programs import ROOT

REQUESTS = {
    1: "--cohort support-production --multi-turn collapse",
    2: "--agent chat-production-agent --since 7d --template prompt.md --with-tools "
    "--multi-turn transcript --ledger ledger.jsonl",
}


@pytest.fixture
def ledger(tmp_path):
    (tmp_path / "prompt.md").write_text(TEMPLATE)
    return shutil.copy(ROOT / "fixtures/ledger-version-1.jsonl", tmp_path / "ledger.jsonl")


@pytest.mark.parametrize(
    ("version", "counts", "text"),
    [(1, [36, 29, 23], "Where is order 7712?"), (2, [8, 8, 8], "It is 71")],
)
def test_a_released_snapshot_opens_whole(offline, snap, ledger, version, counts, text):
    shutil.copytree(ROOT / f"fixtures/snapshot-format-{version}", snap)
    before = contents(snap)
    result = json.loads(offline.run("verify", snap, "--json").stdout)
    assert [result[key] for key in ("sessions_selected", "traces_mapped", "in_batch")] == counts
    assert offline.run("cat", snap, encoding=None).stdout == before["traces.jsonl"]

    batch = json.loads(offline.run("show", snap, "batch", "--json").stdout)["batch"]
    assert {row["session_id"] for row in batch} == set(ingest(traces_in(snap)))
    shown = offline.run("show", snap, min(row["number"] for row in batch)).stdout
    assert text in shown and "evaluation 01a2" in shown

    reuse = ["export", "--evaluation", "quality", "-o", "snap", *REQUESTS[version].split()]
    assert "Reused" in offline.run(*reuse).stderr
    offline.run("diff", snap, snap)
    assert contents(snap) == before


def test_a_released_ledger_goes_on(offline, snap, ledger):
    shutil.copytree(ROOT / "fixtures/snapshot-format-2", snap)
    before = ledger.read_text()
    for added in (8, 0):
        done = offline.run("done", snap, "--ledger", ledger, "--json")
        assert json.loads(done.stdout)["sessions_added"] == added
    assert ledger.read_text().startswith(before)
