"""The recorded sessions and cohorts against their labels, with no server."""

import pytest

from kitaru2tracegrad.reasons import Drop
from tests.harness.labels import against_label, against_truth
from tests.harness.mapping import DEPLOYMENTS, FIXTURES, mapped, nodes_of, options_for
from tests.mapping.cases import outcome


@pytest.mark.parametrize("name", FIXTURES)
def test_a_session_gives_its_label(name):
    result = mapped(FIXTURES[name], "last-turn")
    if isinstance(result, Drop):
        found = {"reason": result.reason}
    else:
        found = {key: getattr(result, key) for key in ("input", "output", "model", "losses")}
        found["system_prompt"] = result.prompt
    assert against_label(name, FIXTURES[name], **found) == {}


@pytest.mark.parametrize("name", FIXTURES)
def test_a_sessions_origins_lead_to_its_text(name):
    assert outcome(FIXTURES[name], "last-turn")


@pytest.mark.parametrize(
    "name",
    [
        n
        for n, r in FIXTURES.items()
        if r["session"].get("imported_from") and r["session"].get("metadata")
    ],
)
def test_an_import_is_read_alike_under_any_name(name):
    """Its metadata says which importer wrote it."""
    record = FIXTURES[name]
    nodes, found = nodes_of(record), mapped(record)
    for provider in ("our-gateway", None):
        renamed = record | {"session": record["session"] | {"imported_from": provider}}
        assert mapped(renamed, nodes=nodes) == found


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_a_deployment_gives_its_truth(name):
    cohort = DEPLOYMENTS[name]
    options = options_for(name)
    for each in cohort["sessions"]:
        truth = each["truth"]
        reading = mapped(each, **options)
        assert (reading.prompt == cohort["prompt"]) == truth["belongs"], each["about"]
        if truth["belongs"]:
            assert against_truth(truth, reading.input, reading.output, with_tools=True) == {}
            assert "multi-turn" not in reading.losses


@pytest.mark.parametrize(
    "name", [name for name in DEPLOYMENTS if name.startswith(("chat", "tools"))]
)
def test_default_flags_keep_the_words_and_leave_out_the_tools(name):
    for each in DEPLOYMENTS[name]["sessions"]:
        reading, turns = mapped(each), each["truth"]["turns"]
        if len(turns) == 1:
            assert (reading.input, reading.output) == (turns[0]["user"], turns[0]["assistant"])
        else:
            assert (
                against_truth(each["truth"], reading.input, reading.output, with_tools=False) == {}
            )
        assert list(reading.losses) == ["tools-left-out"] * any(turn["tools"] for turn in turns)
