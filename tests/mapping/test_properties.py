"""What holds for any session. The examples are seeded."""

import copy
import random
import re
from itertools import product

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.producers import reads_tool_calls
from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.prompts.labels import text_label
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.reasons import Drop
from tests.harness.labels import pieces_of
from tests.harness.mapping import (
    APPLICATIONS,
    DEPLOYMENTS,
    FIXTURES,
    mapped,
    nodes_of,
    options_for,
    session_of,
)
from tests.harness.sessions import llm, node
from tests.mapping.cases import (
    OTHER,
    P,
    bot,
    call,
    gave,
    imported,
    lines,
    run,
    system,
    tool,
    user,
    uses,
)

REQUEST = re.compile(r"/inputs|.*(input[._]messages|gen_ai\.prompt|input\.value)")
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
RULES = ["own", "transcript", "collapse", "last-turn"]
turn_rules = st.sampled_from(RULES)
TEMPLATE = Template.parse("You run the library desk.\nNotes: {notes}")
flags = st.fixed_dictionaries(
    {
        "multi_turn": turn_rules | st.just("drop"),
        "multi_prompt": st.sampled_from(["drop", "answering", "chosen"]),
        "with_tools": st.booleans(),
        "template": st.sampled_from([None, TEMPLATE]),
    }
)


def places(value):
    """Every container and key within a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def damaged(record, chance, oddities):
    record = orjson.loads(orjson.dumps(record))
    for oddity in oddities:
        victim = chance.choice(record["nodes"])
        field = chance.choice(["inputs", "outputs", "attributes", "metadata"])
        container, key = chance.choice([(victim, field), *places(victim.get(field))])
        container[key] = copy.deepcopy(oddity)
    return record


@settings(max_examples=150)
@given(st.integers(), st.lists(payloads, min_size=1, max_size=3), flags)
def test_no_payload_makes_the_mapping_raise(seed, oddities, options):
    """Drawing a payload costs more than mapping it, so each goes into many sessions."""
    chance = random.Random(seed)
    sessions = [(each, options) for each in chance.sample(list(FIXTURES.values()), 10)]
    for name in chance.sample(list(DEPLOYMENTS), 3):
        record = chance.choice(DEPLOYMENTS[name]["sessions"])
        sessions += [(record, options), (record, options_for(name))]
    for record, its_options in sessions:
        result = mapped(damaged(record, chance, oddities), **its_options)
        assert isinstance(result, Reading | Drop)
        assert orjson.dumps(result, default=list, option=orjson.OPT_NON_STR_KEYS)


def chat_with(notes, turns, is_one_call):
    """Each turn is a question, an answer, and a result for each tool, which has a subagent."""
    messages, nodes = [system(TEMPLATE.text.format(notes=notes))], []
    for question, answer, results in turns:
        messages.append(user(question))
        for name, result in results:
            number = len(nodes)
            nodes += [
                call(list(messages), uses(name), f"call {number}"),
                tool(f"tool {number}", outputs=result, tool_name=name),
                call(
                    [system(FOREIGN), user(FOREIGN)], FOREIGN, f"inner {number}", f"tool {number}"
                ),
            ]
            messages += [uses(name), gave(result)]
        nodes.append(call(list(messages), bot(answer), f"call {len(nodes)}"))
        messages.append(bot(answer))
    return imported(*nodes[-1:] if is_one_call else nodes)


LOANS = st.just("loans")


def chats(asked, answers, data, names=LOANS, most=4):
    results = st.lists(st.tuples(names, data), max_size=3)
    turns = st.lists(st.tuples(asked, answers, results), min_size=1, max_size=most)
    return st.tuples(data, turns, st.booleans())


def runs_of(letter):
    return st.sampled_from([1, 40, 300, 5000]).map(lambda length: letter * length)


@given(chats(runs_of("Ü"), runs_of("Å"), runs_of("Đ")), turn_rules, st.booleans())
def test_each_text_stays_on_its_side(chat, rule, with_tools):
    reading = mapped(chat_with(*chat), rule, with_tools=with_tools, template=TEMPLATE)
    assert set("ÜÅĐ") & set(reading.output) == {"Å"}
    has_earlier_replies = rule == "own" and chat[2] and len(chat[1]) > 1
    assert {"Ü", "Đ"} <= set(reading.input) and ("Å" not in reading.input or has_earlier_replies)
    assert FOREIGN not in reading.input + reading.output


def is_in_a_reply(record, origin):
    [holder] = [each for each in record["nodes"] if each["external_id"] == origin.node]
    return holder["node_type"] == "llm_call" and origin.pointer.startswith("/outputs")


AGENTS = st.sampled_from([P, OTHER])
# A turn is its replies, each with its prompt, whether it is recorded, and whether a tool ran.
scripts = st.lists(
    st.lists(st.tuples(AGENTS, st.booleans(), st.booleans()), min_size=1, max_size=3),
    min_size=1,
    max_size=4,
)


@settings(max_examples=300)
@given(scripts, st.sampled_from(["answering", "chosen"]), st.booleans())
def test_under_own_the_output_is_what_the_prompts_recorded_calls_wrote(script, rule, with_tools):
    """Two agents share one list of messages, and only some of their calls are recorded."""
    script[-1][-1] = (P, True, False)
    messages, nodes, own, others = [], [], [], []
    for number, replies in enumerate(script):
        messages.append(user(f"Question {number}?"))
        for prompt, is_recorded, uses_a_tool in replies:
            words = f"These are words number {len(messages)}."
            reply = uses(call_id=words, remark=words) if uses_a_tool else bot(words)
            if is_recorded:
                nodes.append(call([system(prompt), *messages], reply, words))
            (own if is_recorded and prompt == P else others).append(words)
            messages += [reply, gave(call_id=words)] if uses_a_tool else [reply]
    record = imported(*run(words, *nodes))
    flags = {"multi_prompt": rule, "chosen_prompt": text_label(P), "with_tools": with_tools}
    reading = mapped(record, "own", **flags)
    said = [text for label, text in pieces_of(reading.output) if "calls" not in label]
    assert set(said or [reading.output]) <= set(own) and reading.output.endswith(words)
    assert not any(each in reading.output for each in others)
    if len(script) > 1 or with_tools:
        assert [reading.input.count(each) for each in others] == [1] * len(others)
    for key, origins in reading.origins.items():
        if key.startswith("output"):
            assert all(is_in_a_reply(record, each) and each.node in own for each in origins)


def test_under_own_each_recorded_reply_has_its_origin_in_a_calls_reply():
    cohorts = (*DEPLOYMENTS.values(), *APPLICATIONS.values())
    checked = 0
    for record in (*FIXTURES.values(), *(each for c in cohorts for each in c["sessions"])):
        reading = mapped(record, "own", multi_prompt="answering")
        for key, origins in getattr(reading, "origins", {}).items():
            for node_id, pointer in origins if key.startswith("output") else ():
                assert not REQUEST.match(pointer) or "prefill" in record.get("about", ""), node_id
                checked += 1
    assert checked > 300


@settings(max_examples=40)
@given(
    chats(runs_of("q"), runs_of("a"), runs_of("r"), runs_of("t")),
    st.sampled_from([1, 8, 60]),
    st.sampled_from([1, 20, 300]),
)
def test_the_labelled_form_never_passes_the_limits(chat, repeats, values):
    value, turns, _ = chat
    template = Template.parse(lines(P, *(f"Note {n}: {{note_{n}}}." for n in range(values))))
    record = chat_with("", turns * repeats, True)
    record["nodes"][0]["inputs"][0] = system(re.sub(r"\{.*\}", value[:300], template.text))
    reading = mapped(record, with_tools=True, template=template)
    assert reading.prompt == template.text
    assert len(reading.input) <= 2000 and len(reading.output) <= 4000
    assert pieces_of(reading.output)[-1][0] == f"turn {len(turns) * repeats}"


BITS = [
    "[",
    "]",
    "\n",
    " ",
    "turn",
    "turn 1",
    "[turn 2]",
    "[prompt value a]",
    " calls x",
    "x" * 999,
]
like_labels = st.lists(st.sampled_from(BITS), max_size=8).map(lambda bits: "".join(bits) + ".")


@given(chats(like_labels, like_labels, like_labels, like_labels, most=2))
def test_recorded_text_cannot_pass_for_a_label(chat):
    reading = mapped(chat_with(*chat), with_tools=True, template=TEMPLATE)
    turns = chat[1]
    tools = sum(len(results) for _, _, results in turns)
    labels = [
        len(re.findall(r"\[(turn \d|prompt value)", t)) for t in (reading.input, reading.output)
    ]
    assert labels == [1 + len(turns) + tools, len(turns) + tools]


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_no_flag_lets_a_recorded_result_or_value_into_the_output(name):
    for each, rule, with_tools in product(DEPLOYMENTS[name]["sessions"], RULES, [True, False]):
        found = mapped(each, rule, **options_for(name) | {"with_tools": with_tools})
        if each["truth"]["belongs"]:
            assert [token for token in each["truth"]["never"] if token in found.output] == []


@settings(max_examples=150)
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


@settings(max_examples=150)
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


@pytest.mark.parametrize("rule", ["own", "transcript"])
def test_a_reading_shows_whether_it_depends_on_the_rationale(rule):
    """A refresh keeps any other text under a new rationale, so that must not change with it."""
    cohorts = [*DEPLOYMENTS.values(), *APPLICATIONS.values()]
    for record in [*FIXTURES.values(), *(each for c in cohorts for each in c["sessions"])]:
        first = mapped(record, rule, multi_prompt="answering")
        if isinstance(first, Drop) or "shortened" in first.losses:
            continue
        if first.quotes_earlier_reply is None:
            everything = orjson.dumps(record["nodes"]).decode()[:20_000]
            assert mapped(record, rule, multi_prompt="answering", rationale=everything) == first
