"""Every recorded session, through a real server and the installed command."""

import json

import pytest

from tests.harness.cli import drops_in, hash_of, traces_in
from tests.harness.mapping import FIXTURES


def disagreement(expected, trace, reason, losses):
    """What is wrong with a session's outcome under `--multi-turn last-turn`, if anything."""
    if trace is None:
        return None if reason == expected.get("drop") or "disputed" in expected else reason
    if "drop" in expected:
        return "a trace where a drop is due"
    is_structured = "output_json" in expected
    found = {
        "input": trace["input"],
        "output_json" if is_structured else "output": (
            json.loads(trace["output"]) if is_structured else trace["output"]
        ),
        "system_prompt": trace["prompt_hash"],
        "model": trace.get("meta", {}).get("model"),
        "losses": sorted(losses),
    }
    due = expected | {
        "system_prompt": hash_of(expected["system_prompt"]),
        "losses": sorted(expected.get("losses", [])),
    }
    return {key: value for key, value in found.items() if value != due.get(key)}


@pytest.mark.both_servers
def test_each_recorded_session_gives_its_label(cli, agent, judged, snap):
    ids = {name: judged(record) for name, record in FIXTURES.items()}
    cli.export(agent.add_cohort(ids.values()), "--multi-turn", "last-turn")
    traces, drops = {trace["trace_id"]: trace for trace in traces_in(snap)}, drops_in(snap)
    losses = json.loads((snap / "drops.json").read_text())["losses"]
    wrong = {
        name: disagreement(
            FIXTURES[name]["expected"],
            traces.get(session_id),
            drops.get(session_id),
            [row["reason"] for row in losses if row["session_id"] == session_id],
        )
        for name, session_id in ids.items()
    }
    assert {name: what for name, what in wrong.items() if what} == {}
