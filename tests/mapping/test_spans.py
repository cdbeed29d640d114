"""Imported spans: payloads in attributes, wrappers around a call, and calls that are none."""

from dataclasses import replace

from tests.harness.mapping import mapped, nodes_of
from tests.harness.sessions import node
from tests.mapping.cases import (
    A2,
    AFTER_TOOLS,
    ASKED,
    EMPTY_INPUT,
    EMPTY_REPLY,
    NO_REQUEST,
    NO_SYSTEM,
    NOT_RETURNED,
    OTHER,
    PLAIN,
    Q2,
    UNREAD_PROMPT,
    UNREAD_REPLY,
    WANTS_TOOL,
    A,
    P,
    Q,
    Trace,
    bot,
    call,
    during,
    gave,
    imported,
    many_prompts,
    no_answer,
    numbered,
    outcome,
    system,
    table,
    text,
    tool,
    transcript,
    user,
    uses,
    with_attributes,
)

IN = {"gen_ai.input.messages": ASKED}
OUT = {"gen_ai.output.messages": [bot()]}
CHOICE = {"event.name": "gen_ai.choice", "message": bot()}
NO_CALL = "root-llm-unavailable", "every model call is a tool's, a subagent's or a side call"


def reply(**fields):
    return IN | numbered("gen_ai.completion", fields)


def inference(**fields):
    fields = {f"message.{key.replace('__', '.')}": value for key, value in fields.items()}
    return IN | numbered("llm.output_messages", fields)


def block(number, **fields):
    return {f"contents__{number}__message_content__{key}": v for key, v in fields.items()}


ATTRIBUTES = {
    "opentelemetry": (IN | OUT, PLAIN),
    "instructions apart": (
        {"gen_ai.system_instructions": [text(P)], "gen_ai.input.messages": [user()]} | OUT,
        PLAIN,
    ),
    "instructions in both places": ({"gen_ai.system_instructions": [text(P)]} | IN | OUT, PLAIN),
    "more instructions apart": (
        {"gen_ai.system_instructions": "Be brief."} | IN | OUT,
        Trace(prompt=f"{P}\n\nBe brief."),
    ),
    "instructions and no messages": ({"gen_ai.system_instructions": P} | OUT, EMPTY_INPUT),
    "instructions in the reply": (
        {"request_data": {"input": Q}, "response": {"instructions": P, "output": [bot()]}},
        PLAIN,
    ),
    "events": ({"events": [*ASKED, CHOICE]}, PLAIN),
    "events and no choice": ({"events": ASKED}, NO_REQUEST),
    "adk": (
        {
            "gcp.vertex.agent.llm_request": {"config": {"system_instruction": P}, "contents": Q},
            "gcp.vertex.agent.llm_response": {"content": {"parts": [{"text": A}]}},
        },
        PLAIN,
    ),
    "vercel": ({"ai.prompt": {"system": P, "prompt": Q}, "ai.response.text": A}, PLAIN),
    "vercel's object": (IN | {"ai.response.object": '{"due": 3}'}, Trace(output='{"due": 3}')),
    "vercel's remark": (
        IN
        | {"ai.response.text": A, "ai.response.toolCalls": [{"toolCallId": "1", "toolName": "x"}]},
        WANTS_TOOL,
    ),
    "any-agent": (IN | {"gen_ai.output": A}, PLAIN),
    "any-agent's list": (IN | {"gen_ai.output": "[1, 2]"}, Trace(output="[1, 2]")),
    "any-agent's tool call": (IN | {"gen_ai.output": [{"tool.name": "loans"}]}, WANTS_TOOL),
    "any-agent's printed reply": (IN | {"gen_ai.output": "Reply(text='A')"}, UNREAD_REPLY),
    "openllmetry": (reply(content=A), PLAIN),
    "openllmetry's refusal": (reply(role="assistant", content='""', refusal=A), PLAIN),
    "openllmetry's blocks": (reply(content=[{"type": "thinking"}, text(A)]), PLAIN),
    "openllmetry's JSON answer": (
        reply(content='[{"type":"novel"}]'),
        Trace(output='[{"type":"novel"}]'),
    ),
    "openllmetry's tool call": (reply(content=A, **{"tool_calls.0.name": "loans"}), WANTS_TOOL),
    "openllmetry's unknown role": (reply(role="narrator", content=A), UNREAD_REPLY),
    "openinference": (inference(role="model", content='"Friday"'), Trace(output='"Friday"')),
    "openinference, both ways": (inference(content=A, **block(0, type="text", text=A)), PLAIN),
    "openinference's reasoning": (inference(content=A, **block(0, type="reasoning")), PLAIN),
    "openinference's tool block": (inference(content=A, **block(0, type="tool_use")), WANTS_TOOL),
    "openinference's unknown block": (inference(content=A, **block(0, type="odd")), UNREAD_REPLY),
}


@table("attributes, expected", ATTRIBUTES)
def test_payloads_in_attributes(attributes, expected):
    for by in ("logfire", "phoenix", "mlflow"):
        assert outcome(with_attributes(attributes, by)) == expected


def test_stored_payloads_come_before_attributes():
    attributes = {"events": [system(OTHER), user(Q2), CHOICE], "output.value": A2}
    assert outcome(with_attributes(attributes, inputs=ASKED, outputs=A)) == PLAIN


def test_a_list_that_phoenix_decoded_is_json_again():
    reply = [{"message.role": "assistant", "message.content": ["red", "blue"]}]
    assert outcome(imported(call(outputs=reply), by="phoenix")) == Trace(output='["red","blue"]')


def nested(*nodes):
    """Each node within the one before."""
    parents = [None, *(each["external_id"] for each in nodes)]
    return [each | {"parent_external_id": p} for each, p in zip(nodes, parents, strict=False)]


def mastra(kind, name, **fields):
    return node(name, metadata={"mastra": {"spanType": kind}}, **fields)


EMPTY = call(None, None)
WRAPPER = call(name="ai.streamText")
AGENT = node("invoke_agent desk", inputs=ASKED)
GENERATION = call(name="llm: 'small'")


def step(inputs, number=0, outputs=A):
    return call(inputs, outputs, f"step: {number}", "llm: 'small'")


@table(
    "nodes, expected",
    {
        "a wrapper has both payloads": (nested(WRAPPER, node("retry"), EMPTY), PLAIN),
        "an unread inner request": (nested(WRAPPER, call({"odd": 1}, {"odd": 1})), PLAIN),
        "an unread inner message": (nested(WRAPPER, call([{"odd": 1}])), UNREAD_PROMPT),
        "an empty wrapper between": (nested(WRAPPER, call(None, None, "middle"), EMPTY), PLAIN),
        "the inner payloads come first": (
            nested(call([system(OTHER), user()], A2, "outer"), call()),
            NOT_RETURNED,
        ),
        "the inner prompt comes first": (
            nested(call([system(OTHER), user()], A, "o"), call()),
            PLAIN,
        ),
        "a failed wrapper's reply": (nested(WRAPPER | {"status": "failed"}, EMPTY), EMPTY_REPLY),
        "a wrapper's reply is its last call's": (
            [*nested(WRAPPER, EMPTY), call(ASKED, uses(), "last", "ai.streamText")],
            WANTS_TOOL,
        ),
        "an agent's span has the prompt": (nested(AGENT, call([user()])), PLAIN),
        "not for another question": (nested(AGENT, call([user("Write a title.")])), NO_SYSTEM),
        "for a call with no question": (nested(AGENT, call([uses(), gave()])), EMPTY_INPUT),
        "an agent's span has no reply": (nested(AGENT | {"outputs": A}, EMPTY), EMPTY_REPLY),
        "someone's span has no prompt": (
            nested(node("handle", inputs=ASKED), call([user()])),
            NO_SYSTEM,
        ),
        "a step has only a preview": ([GENERATION, step([system(), user("When is…")])], PLAIN),
        "a preview of a step's own prompt": (
            [GENERATION, step([system(OTHER), user("When is…")])],
            Trace(prompt=OTHER),
        ),
        "a preview around the call": (nested(GENERATION, step([user("When…")]), EMPTY), PLAIN),
        "a preview that joins the prompt's parts": (
            [
                call([system(), system("Be brief."), user()], A, "llm: 'small'"),
                step([system(f"{P}Be brief."), user()]),
            ],
            Trace(prompt=f"{P}\n\nBe brief."),
        ),
        "two steps with their own prompts": (
            [GENERATION, step([system(OTHER)], 0, uses()), step([system("Be brief.")], 1)],
            many_prompts("the root calls have 2 different prompts"),
        ),
        "vercel's tool span is a tool": (
            [call(), tool("ai.toolCall")],
            no_answer("a tool ran after the last call"),
        ),
        "or else no call": ([call(), call(None, None, "ai.toolCall")], PLAIN),
        "a chunk is no call": (nested(call(), call(None, "It is", "chunk: 'text'")), PLAIN),
        "an embedding by its model": ([call(), call(Q, [0.1], "e", model="embed-english")], PLAIN),
        "an embedding by its name": ([call(), call(Q, [0.1], "CreateEmbeddingResponse")], PLAIN),
        "no embedding": (nested(node("embedding search"), call(model="ft:embedded-help")), PLAIN),
        "recorded twice": ([call(**during(1, 4)), call(name="twin", **during(2, 3))], PLAIN),
        "recorded twice, once with no prompt": (
            [call([user()], **during(1, 4)), call(name="twin", trace_id="2", **during(2, 3))],
            PLAIN,
        ),
        "recorded twice, then with no prompt": (
            [call(**during(1, 4)), call([user()], name="twin", **during(2, 3))],
            PLAIN,
        ),
        "one call straight after another": (
            [call([system(), user(Q2)], A2, "first", **during(1, 2)), call(**during(2, 3))],
            transcript((Q2, A2), (Q, A)),
        ),
        "two agents that agree": (
            [call(**during(1, 4)), call([system(OTHER), user()], name="b", **during(2, 3))],
            many_prompts("the root calls have 2 different prompts"),
        ),
        "stored order where a time is missing": (
            [call(ASKED, uses(), "first", **during(5, 6)), call(started_at=None, ended_at=None)],
            AFTER_TOOLS,
        ),
        "no call": ([node("run")], ("root-llm-unavailable", "the session has no llm_call node")),
    },
)
def test_spans(nodes, expected):
    assert outcome(imported(*nodes, by="braintrust")) == expected


@table(
    "times, is_subagent",
    {
        "within": (during(4, 5), True),
        "as long": (during(3, 8), True),
        "an instant within": (during(5, 5), True),
        "within the longer of two": (during(7, 8), True),
        "before": (during(2, 3), False),
        "an instant at its start": (during(3, 3), False),
        "an instant at its end": (during(8, 8), False),
        "past its end": (during(7, 9), False),
        "with no end": (during(4, 5) | {"ended_at": None}, False),
    },
)
def test_a_call_within_a_tools_time_is_a_subagents(times, is_subagent):
    tools = [tool(**during(3, 8)), tool("b", **during(6, 7)), tool("c", ended_at=None)]
    inner = call([system(OTHER), user(Q2)], A2, "inner", **times)
    record = imported(call(ASKED, uses(), "first"), *tools, inner, call(**during(20, 21)))
    two = many_prompts("the root calls have 2 different prompts")
    assert outcome(record) == (AFTER_TOOLS if is_subagent else two)


@table(
    "by, mark",
    {
        "langfuse": ("langfuse", {"attributes": {"langfuse.type": "EVALUATOR"}}),
        "braintrust": ("braintrust", {"attributes": {"braintrust.type": "score"}}),
        "mlflow": (
            "mlflow",
            {"attributes": {"mlflow.attributes": {"mlflow.spanType": "GUARDRAIL"}}},
        ),
        "phoenix": ("phoenix", {"metadata": {"phoenix.span_kind": "GUARDRAIL"}}),
        "mastra": ("mastra", {"metadata": {"mastra": {"spanType": "scorer_run"}}}),
    },
)
def test_a_scorers_or_a_guards_call_is_not_the_agents(by, mark):
    aside = nested(node("judge", **mark), call([system(OTHER), user(Q2)], A2, "inner"))
    assert outcome(imported(call(), *aside, by=by)) == PLAIN
    assert outcome(imported(*aside, by=by)) == NO_CALL


def test_time_comes_before_the_stored_order():
    record = imported(call(ASKED, uses(), "first"), call())
    nodes = [replace(each, order=(-n,)) for n, each in enumerate(nodes_of(record))]
    assert mapped(record, nodes=nodes).output == A


def test_mastras_older_spans_are_calls():
    spans = nested(
        mastra("model_generation", "llm: 'small'", inputs={"messages": ASKED}),
        mastra("model_step", "step: 0", outputs={"text": A}),
    )
    assert outcome(imported(*spans, by="mastra")) == PLAIN


@table(
    "nodes, model",
    {
        "its own": (nested(WRAPPER | {"model": "alias"}, call(model="m-1")), "m-1"),
        "its wrapper's": (nested(WRAPPER | {"model": "m-1"}, call()), "m-1"),
        "not an agent span's": (nested(AGENT | {"model": "m-1"}, call()), None),
        "the alias that another call resolved": (
            [
                *nested(WRAPPER, call(ASKED, uses(), "first", model="m-1", requested_model="m")),
                call(None, None, "last", "ai.streamText", model="m", requested_model="m"),
            ],
            "m-1",
        ),
        "the name in its own reply": (
            [call(ASKED, uses(), "first", model="m-1", requested_model="m"), call(model="m")],
            "m",
        ),
    },
)
def test_the_model(nodes, model):
    assert mapped(imported(*nodes)).model == model
