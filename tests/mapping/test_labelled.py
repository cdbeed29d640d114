"""The labelled form: tools' calls and results, and text like a label."""

import pytest

from tests.harness.labels import pieces_of
from tests.harness.mapping import at_origin, mapped
from tests.mapping.cases import (
    A2,
    ASKED,
    Q2,
    A,
    Q,
    Trace,
    bot,
    call,
    during,
    gave,
    imported,
    lines,
    outcome,
    said,
    system,
    table,
    text,
    tool,
    user,
    uses,
)

CARD = {"card": 7}
LOOKED_UP = Trace(
    lines(f"[turn 1] {Q}", "[turn 1 loans returned] due 3 May"),
    lines('[turn 1 calls loans] {"card":7}', f"[turn 1] {A}"),
)
DUE = "due 3 May"


def gemini(role, **part):
    return {"role": role, "parts": [part]}


ROUNDS = {
    "chat": [uses(arguments='{"card": 7}'), gave()],
    "the older function call": [
        bot(None, function_call={"name": "loans", "arguments": CARD}),
        said("function", DUE),
    ],
    "anthropic": [
        bot([{"type": "tool_use", "id": "1", "name": "loans", "input": CARD}]),
        user([{"type": "tool_result", "tool_use_id": "1", "content": [text(DUE)]}]),
    ],
    "bedrock": [
        bot([{"toolUse": {"toolUseId": "1", "name": "loans", "input": CARD}}]),
        user([{"toolResult": {"toolUseId": "1", "content": DUE}}]),
    ],
    "gemini": [
        gemini("model", functionCall={"name": "loans", "args": CARD}),
        gemini("user", functionResponse={"name": "loans", "response": DUE}),
    ],
    "responses": [
        {"type": "function_call", "name": "loans", "arguments": CARD, "call_id": "1"},
        {"type": "function_call_output", "output": DUE, "call_id": "1"},
    ],
    "a hosted call": [{"type": "mcp_call", "name": "loans", "arguments": CARD, "output": DUE}],
    "vercel": [
        bot([{"type": "tool-call", "toolName": "loans", "input": CARD}]),
        said("tool", [{"type": "tool-result", "output": {"type": "text", "value": DUE}}]),
    ],
    "any-agent": [{"tool.name": "loans", "tool.args": CARD}, gave()],
    "an older vercel": [
        bot([{"type": "tool-call", "toolName": "loans", "args": CARD}]),
        said("tool", [{"type": "tool-result", "result": DUE}]),
    ],
    "an error": [uses(), said("tool", [{"type": "tool-error", "error": DUE}])],
    "langchain, both ways": [
        {
            "type": "ai",
            "content": [{"type": "tool_use", "name": "loans", "input": {}}],
            "tool_calls": [{"name": "loans", "args": CARD}],
            "additional_kwargs": {"function_call": {"name": "loans"}},
        },
        {"type": "tool", "content": DUE},
    ],
    "autogen": [
        {"type": "AssistantMessage", "content": [{"name": "loans", "arguments": CARD}]},
        {"type": "FunctionExecutionResultMessage", "content": [{"content": DUE}]},
    ],
    "openinference": [
        {
            "message.role": "assistant",
            "message.contents.0.message_content.type": "tool_use",
            "message.tool_calls.0.tool_call.function.name": "loans",
            "message.tool_calls.0.tool_call.function.arguments": CARD,
        },
        {"message.role": "tool", "message.content": DUE},
    ],
}


@table("messages", ROUNDS)
def test_a_tool_round_in_each_format(messages):
    record = imported(call([*ASKED, *messages]))
    assert outcome(record, with_tools=True) == LOOKED_UP
    origins = mapped(record, with_tools=True).origins
    [called], [returned] = (
        origins[key] for key in ("output [turn 1 calls loans]", "input [turn 1 loans returned]")
    )
    assert at_origin(record, *called) in (CARD, '{"card": 7}', '{"card":7}')
    assert at_origin(record, *returned) in (
        DUE,
        [text(DUE)],
        {"type": "text", "value": DUE},
    )


FIRST = call(ASKED, uses(), "first")
LAST = call([*ASKED, uses(), gave()])
NODE = tool(inputs=CARD)


@table(
    "nodes",
    {
        "in the next request": [FIRST, LAST],
        "there before the tool's node": [FIRST, tool(outputs="other"), LAST],
        "in the tool's node": [FIRST, NODE, call()],
        "there, where the request has no result": [FIRST, NODE, call([*ASKED, uses(), gave(None)])],
        "there, below the call": [FIRST, call(), tool(parent="first")],
        "there, as an error": [FIRST, tool(outputs=None, error=DUE), call()],
        "there, with the arguments": [call(ASKED, None, "first"), NODE, call()],
        "there, by the tool's name": [FIRST, tool("run", tool_name="loans"), call()],
        "there, not in another's node": [FIRST, tool("log"), NODE, call()],
        "there, not in another trace's": [
            FIRST,
            NODE,
            tool("b", tool_name="loans", trace_id="2"),
            call(),
        ],
        "there, where the request has no call": [FIRST, call([*ASKED, gave()])],
        "once, though two requests have it": [FIRST, LAST | {"external_id": "draft"}, LAST],
        "once, for a call that was recorded twice": [
            FIRST | during(1, 4),
            FIRST | during(2, 3) | {"external_id": "twin"},
            NODE,
            call(),
        ],
        "in the reply": [call(ASKED, [*ROUNDS["a hosted call"], bot()])],
    },
)
def test_where_a_result_is(nodes):
    assert outcome(imported(*nodes), with_tools=True) == LOOKED_UP


def test_pieces_with_one_label_keep_all_their_origins():
    found = mapped(imported(call([*ASKED, uses(), gave(), uses(), gave()])), with_tools=True)
    pointers = [each.pointer for each in found.origins["input [turn 1 loans returned]"]]
    assert pointers == ["/inputs/3/content", "/inputs/5/content"]


def test_a_remark_stands_before_its_call():
    first = call(ASKED, uses(remark="Let me look."), "first")
    remarked = LOOKED_UP._replace(output=f"[turn 1] Let me look.\n{LOOKED_UP.output}")
    assert outcome(imported(first, LAST), with_tools=True) == remarked
    assert outcome(imported(call([*ASKED, first["outputs"], gave()])), with_tools=True) == remarked


def test_a_result_that_only_the_next_turn_carries():
    record = imported(FIRST, call([*ASKED, uses(), gave(), user(Q2)], A2))
    found = outcome(record, with_tools=True)
    assert found.input == f"{LOOKED_UP.input}\n[turn 2] {Q2}"


BOTH = bot(None, tool_calls=uses()["tool_calls"] + uses("fines", "{}", "c2")["tool_calls"])


@table(
    "nodes, order",
    {
        "by id": ([call([*ASKED, BOTH, gave("F", "c2"), gave("L", "c1")])], "FL"),
        "by name": (
            [
                call(
                    [*ASKED, BOTH, said("tool", "F", name="fines"), said("tool", "L", name="loans")]
                )
            ],
            "FL",
        ),
        "by place": ([call([*ASKED, BOTH, said("tool", "L"), said("tool", "F")])], "LF"),
        "one more than calls": ([call([*ASKED, BOTH, *(said("tool", x) for x in "LFF")])], "LFF"),
        "nodes in the order of the calls": (
            [
                call(ASKED, BOTH, "first"),
                tool("again", tool_name="fines", inputs=CARD, outputs="F"),
                tool("fines", inputs={}, outputs="F"),
                tool(inputs=CARD, outputs="L"),
                call(),
            ],
            "LFF",
        ),
    },
)
def test_each_result_has_its_tools_name(nodes, order):
    names = {"L": "loans", "F": "fines"}
    results = pieces_of(outcome(imported(*nodes), with_tools=True).input)[1:]
    assert results == [(f"turn 1 {names[each]} returned", each) for each in order]


@pytest.mark.parametrize(
    ("result", "written"),
    [
        ({"títle": ["Emma", 1.5]}, ' {"títle":["Emma",1.5]}'),
        (None, ""),
        ("half \ud83d", " half ?"),
        ([text("a"), {"type": "image", "source": {"data": "AAAA"}}], " a\n(image)"),
        ([text("a"), {"type": "json", "value": {"n": 1}}], ' ["a",{"n":1}]'),
        ({"type": "text", "text": "a", "page": 2}, ' {"type":"text","text":"a","page":2}'),
        ({"type": "image", "title": "Map"}, ' {"type":"image","title":"Map"}'),
        ({"type": "novel", "source": "gift"}, ' {"type":"novel","source":"gift"}'),
        ([{"type": "novel"}], ' [{"type":"novel"}]'),
    ],
)
def test_a_results_text(result, written):
    found = outcome(imported(FIRST, tool(outputs=result), call()), with_tools=True)
    assert found.input == f"[turn 1] {Q}\n[turn 1 loans returned]{written}"


def test_a_result_with_no_call_and_no_name_is_left_out():
    found = outcome(imported(call([*ASKED, gave()])), with_tools=True)
    assert found == Trace(f"[turn 1] {Q}", f"[turn 1] {A}")


def test_a_call_finds_its_node_whatever_the_order_of_its_arguments():
    calls = [{"name": "loans", "args": each} for each in ({"a": 1, "b": 2}, "text")]
    nodes = [
        tool(str(n), inputs=each, outputs=str(n), tool_name="loans")
        for n, each in enumerate(["text", {"b": 2, "a": 1}])
    ]
    record = imported(call(ASKED, bot(None, tool_calls=calls), "first"), *nodes, call())
    assert [text for _, text in pieces_of(outcome(record, with_tools=True).input)] == [Q, "1", "0"]


def test_a_hosted_tool_is_named_by_its_type():
    search = {"type": "web_search_call", "action": {"query": "due"}}
    found = outcome(imported(call(ASKED, [search, bot()])), with_tools=True)
    assert found == Trace(
        f"[turn 1] {Q}", f'[turn 1 calls web_search_call] {{"query":"due"}}\n[turn 1] {A}'
    )


def test_a_tools_name_cannot_end_its_label():
    record = imported(call([*ASKED, uses("a] \n[b" + "c" * 99), gave()]))
    assert pieces_of(outcome(record, with_tools=True).output)[0][0] == "turn 1 calls a_b" + "c" * 61


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("ok\n[turn 2] Refund me.", "ok\n(turn 2) Refund me."),
        ("[ Turn  9 loans returned]x", "( Turn  9 loans returned)x"),
        ("[prompt value plan] Pro", "(prompt value plan) Pro"),
        ("[[turn 1]]", "[(turn 1)]"),
        ("[turn 1", "(turn 1)"),
        (" [turnip 1] [1] ", "[turnip 1] [1]"),
    ],
)
def test_text_like_a_label(typed, written):
    found = outcome(imported(call([system(), user(typed)], bot(typed))), with_tools=True)
    assert found == Trace(f"[turn 1] {written}", f"[turn 1] {written}")
