"""What a drop and a loss say beyond their names: `show` prints it, and users act on it."""

import json

from kitaru2tracegrad.tracegrad.contract import text_hash
from tests.harness.mapping import mapped
from tests.harness.sessions import llm, node, session
from tests.mapping.cases import (
    A2,
    ASKED,
    Q2,
    A,
    Q,
    bot,
    call,
    during,
    gave,
    imported,
    run,
    said,
    system,
    table,
    text,
    tool,
    user,
    uses,
)

AT_CALL = {"node": "call"}
TITLE = call([system("Write a title."), user()], "A due date", "title")
SEVEN = bot(None, tool_calls=[{"name": name} for name in "abcdefg"])
DEEP = json.loads('{"a":' * 300 + "1" + "}" * 300)


def pointing(pointer, **facts):
    return AT_CALL | {"pointer": pointer} | facts


def with_reply(outputs, **fields):
    return imported(call(outputs=outputs, **fields))


def claude(prompt):
    query = node("query", attributes={"options": {"system_prompt": prompt}})
    return session(query, call(parent="query"), framework="claude-agent-sdk")


DROPS = {
    "no call": (session(node("t", "tool_call"), llm(parent="t")), {"llm_calls": 1}),
    "one id twice": (session(llm("b"), llm("a"), llm("a")), {"node": "a"}),
    "missing parents": (
        session(*(llm(f"below {name}", parent=name) for name in "gfedcba")),
        {"node": "below g", "missing_parents": list("abcde")},
    ),
    "an unset selector": (session(llm(prompt=None)), AT_CALL | {"selector": None}),
    "no first question": (session(llm("a", None), llm("b")), {"node": "a", "selector": None}),
    "no prompt": (imported(call([user()])), AT_CALL),
    "a preset": (claude({"type": "preset"}), {"node": "query"}),
    "an unread role": (imported(call([said("narrator")])), pointing("/inputs/0", found="text")),
    "an unread request": (
        imported(call({"card": 7})),
        pointing("/inputs", found="an object"),
    ),
    "a changed prompt": (
        imported(call([*ASKED, bot(), system([text("Be"), text("curt.")])])),
        pointing("/inputs/3/content/0/text"),
    ),
    "many prompts": (
        session(*(llm(name, prompt=name.upper()) for name in "abcdef"), llm("g", prompt="A")),
        {"other_prompts": tuple(map(text_hash, "ABCDEF"))},
    ),
    "no question": (imported(call([system()])), AT_CALL),
    "no answer": (with_reply(None), AT_CALL),
    "an unread block": (
        with_reply(bot([text(A), {"type": "odd"}])),
        pointing("/outputs/content/1", found="an object"),
    ),
    "a list of texts": (
        with_reply(bot(["a", "b"])),
        pointing("/outputs/content", found="a list"),
    ),
    "a cut answer": (with_reply("<truncated due to size exceeding limit>"), pointing("/outputs")),
    "a huge number": (with_reply(bot({"n": 1e30})), pointing("/outputs/content")),
    "a huge integer": (with_reply(bot({"n": 2**64})), pointing("/outputs/content")),
    "deep": (with_reply(bot(DEEP)), pointing("/outputs/content", limit=255)),
    "a failure": (with_reply(A, status="failed"), AT_CALL | {"status": "failed"}),
    "tool calls": (with_reply(SEVEN), AT_CALL | {"tools": list("abcde")}),
    "the last round's": (
        with_reply([uses("a"), gave(), uses("b"), gave(), uses("c")]),
        AT_CALL | {"tools": ["c"]},
    ),
    "tools after": (imported(call(), *map(tool, "abcdefg")), AT_CALL | {"tools": list("abcde")}),
    "another result": (imported(*run("Sorry, no.", call())), AT_CALL),
    "an earlier reply": (
        imported(*run(A, call(), call([system(), user(Q2)], A2, "later"))),
        {"node": "later"},
    ),
    "at once": (
        imported(call(name="a", **during(1, 4)), call([system(), user(Q2)], **during(2, 3))),
        AT_CALL,
    ),
}


def facts(drop):
    return {key: value for key, value in drop.detail.items() if key != "problem"}


@table("record, expected", DROPS)
def test_a_drop(record, expected):
    assert facts(mapped(record)) == expected


@table(
    "nodes",
    {
        "no result": [call(), TITLE],
        "a closing trace": [call(), TITLE | {"trace_id": "2"}],
        "both returned": run({"a": A, "b": "A due date"}, call(), TITLE),
    },
)
def test_a_drop_names_the_side_call(nodes):
    assert facts(mapped(imported(*nodes), multi_prompt="answering")) == {"node": "title"}


def test_a_dropped_chat_counts_the_turn_that_the_provider_holds():
    record = imported(call([system(), {"type": "compaction"}, user(Q2), bot(A2), user()]))
    assert facts(mapped(record, "drop")) == {"turns": 3}


NAMES = list("abcdefghijkl")
IMAGES = [{"node": "call", "pointer": f"/inputs/1/content/{n}"} for n in range(10)]


@table(
    "record, expected",
    {
        "images": (
            imported(call([system(), user([*[{"type": "image"}] * 12, text(Q)])])),
            {"non-text-content": {"left_out": IMAGES}},
        ),
        "models": (
            session(*(llm(name, model=name) for name in reversed(NAMES))),
            {"mixed-models": {"models": NAMES[:10]}},
        ),
        "one model, and none": (session(llm("a", model=None), llm("b")), {}),
        "tools": (
            imported(
                call([*ASKED, *(m for name in reversed(NAMES) for m in (uses(name), gave()))])
            ),
            {"tools-left-out": {"tools": NAMES[:10]}},
        ),
        "a tool with no name": (
            imported(call([*ASKED, uses(None), gave()])),
            {"tools-left-out": {"tools": []}},
        ),
        "cut off": (with_reply(bot(stop_reason="max_tokens")), {"reply-cut-off": {}}),
        "a replay": (session(llm(), origin="replay"), {"replayed": {}}),
    },
)
def test_a_loss(record, expected):
    assert mapped(record).losses == expected
