import copy

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.reasons import Drop
from tests.harness.mapping import FIXTURES, mapped, nodes_of, session_of
from tests.harness.sessions import llm, node

FOREIGN = "not the agent's text"
WORDS = """role content type text parts kind part_kind messages system instructions input output
user assistant tool_calls choices message generations kwargs contents config prompt items request
response tool_use function_call value truncated id message.role system_prompt structured_response"""

words = st.sampled_from(WORDS.split())
scalars = st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | words | st.just("\ud800")
payloads = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)
user_data = st.dictionaries(
    st.sampled_from(["instructions", "system", "system_prompt", "prompt", "text", "content"]),
    st.just(FOREIGN),
    min_size=1,
)
records = st.sampled_from(sorted(FIXTURES)).map(FIXTURES.get)
with_traces = st.sampled_from(
    [name for name, record in FIXTURES.items() if isinstance(mapped(record), Reading)]
).map(FIXTURES.get)
turn_rules = st.sampled_from(["collapse", "last-turn"])


def places(value):
    """Every container and key within a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@settings(max_examples=1500)
@given(records, st.randoms(), st.lists(payloads, min_size=1, max_size=3), turn_rules)
def test_no_payload_makes_the_mapping_raise(record, chance, oddities, rule):
    record = copy.deepcopy(record)
    for oddity in oddities:
        victim = chance.choice([n for n in record["nodes"] if n["node_type"] != "tool_call"])
        field = chance.choice(["inputs", "outputs", "attributes", "metadata"])
        container, key = chance.choice([(victim, field), *places(victim.get(field))])
        container[key] = oddity
    outcome = mapped(record, rule)
    assert isinstance(outcome, Reading | Drop)
    assert orjson.dumps(outcome, default=list, option=orjson.OPT_NON_STR_KEYS)


@settings(max_examples=300)
@given(with_traces, st.randoms(), st.sampled_from(["tool_call", "subagent_call"]), turn_rules)
def test_a_subagent_changes_nothing(record, chance, node_type, rule):
    top = record["nodes"][0]["external_id"]
    twin = chance.choice([each for each in record["nodes"] if each["node_type"] == "llm_call"])
    by_link = {"parent": top, "links": [{"external_id": "delegate", "kind": "parent"}]}
    added = [
        node(
            "delegate",
            node_type,
            top if record["nodes"][0]["node_type"] == "span" else None,
            outputs=FOREIGN,
        ),
        llm("inner", FOREIGN, FOREIGN, FOREIGN, **chance.choice([{"parent": "delegate"}, by_link])),
        twin | {"external_id": "twin", "parent_external_id": "inner", "model": FOREIGN},
    ]
    assert mapped(record | {"nodes": record["nodes"] + added}, rule) == mapped(record, rule)


@settings(max_examples=300)
@given(with_traces, user_data, turn_rules)
def test_tool_results_and_user_data_change_no_text(record, data, rule):
    changed = copy.deepcopy(record)
    for each in changed["nodes"]:
        each["metadata"] = data | each.get("metadata", {})
        if each["node_type"] == "tool_call":
            each["outputs"] = data
        for container, key in places(each["inputs"]):
            is_result = container[key] in ("tool", "tool-return", "tool_result")
            if is_result and key in ("role", "type", "part_kind") and "content" in container:
                container["content"] = data
    before, after = mapped(record, rule), mapped(changed, rule)
    assert (after.prompt, after.input, after.output) == (before.prompt, before.input, before.output)


@pytest.mark.parametrize(
    "name", [n for n, r in FIXTURES.items() if not reads_tool_calls(session_of(r), TextOptions())]
)
def test_a_reader_that_is_spared_the_tool_calls_does_not_miss_them(name):
    record = FIXTURES[name]
    others = [each for each in record["nodes"] if each["node_type"] != "tool_call"]
    assert mapped(record | {"nodes": others}) == mapped(record)


@given(records, st.randoms())
def test_the_order_in_which_nodes_arrive_changes_nothing(record, chance):
    nodes = nodes_of(record)
    assert mapped(record, nodes=chance.sample(nodes, len(nodes))) == mapped(record)
