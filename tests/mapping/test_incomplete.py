"""Records that lack something: cut by a recorder, or held by the provider."""

from tests.harness.sessions import llm, session
from tests.mapping.cases import (
    A2,
    ASKED,
    EMPTY_INPUT,
    PLAIN,
    Q2,
    A,
    P,
    Q,
    Trace,
    bot,
    call,
    cut,
    gave,
    imported,
    no_prompt,
    numbered,
    outcome,
    system,
    table,
    text,
    user,
    uses,
    with_attributes,
)

STORED = no_prompt("the prompt is stored with the provider")
EARLIER = Trace(losses="multi-turn")
REQUEST = {"instructions": P, "input": Q}
PROMPT_ID, PREVIOUS = {"prompt": {"id": "pmpt_9", "version": "2"}}, {"previous_response_id": "r_1"}


@table(
    "fields, expected",
    {
        "a stored prompt": ({"inputs": REQUEST | PROMPT_ID}, STORED),
        "in the settings": ({"model_params": PROMPT_ID}, STORED),
        "in the reply": ({"outputs": {"output": [bot()]} | PROMPT_ID}, STORED),
        "under args": ({"inputs": {"args": [REQUEST | PROMPT_ID]}}, STORED),
        "a tracer's own prompt id": ({"metadata": {"prompt": {"id": "7"}}}, PLAIN),
        "a previous response": ({"inputs": REQUEST | PREVIOUS}, EARLIER),
        "in the metadata": ({"metadata": PREVIOUS}, EARLIER),
        "under kwargs": ({"inputs": {"args": [], "kwargs": REQUEST | PREVIOUS}}, EARLIER),
        "in vercel's options": (
            {"model_params": {"providerOptions": {"openai": {"previousResponseId": "r_1"}}}},
            EARLIER,
        ),
        "no previous response": ({"inputs": REQUEST | {"previous_response_id": None}}, PLAIN),
        "a conversation": ({"inputs": REQUEST | {"conversation": {"id": "conv_1"}}}, EARLIER),
        "by its id alone": ({"model_params": {"conversation": "conv_1"}}, EARLIER),
        "a team's own conversation id": ({"metadata": {"conversation": "17"}}, PLAIN),
        "a reference": ({"inputs": [system(), {"type": "item_reference"}, user()]}, EARLIER),
        "a compaction": ({"inputs": [system(), {"type": "compaction"}, user()]}, EARLIER),
        "a summary": (
            {
                "inputs": [
                    system(),
                    user("So far: loans.") | {"additional_kwargs": {"lc_source": "summarization"}},
                    user(),
                ]
            },
            EARLIER,
        ),
        "only a tool's result": (
            {"inputs": REQUEST | PREVIOUS | {"input": [{"type": "function_call_output"}]}},
            EMPTY_INPUT,
        ),
    },
)
def test_what_the_provider_holds(fields, expected):
    assert outcome(imported(call(**fields))) == expected


@table(
    "name",
    {name: name for name in ("llm.invocation_parameters", "input.value", "output.value")},
)
def test_an_attribute_names_what_it_holds(name):
    assert outcome(with_attributes({name: PREVIOUS}, inputs=ASKED, outputs=A)) == EARLIER


@table(
    "name, value",
    {
        "request": ("request_data", REQUEST | PREVIOUS),
        "reply": ("response_data", {"output": [bot()]} | PREVIOUS),
    },
)
def test_a_payload_in_an_attribute_does(name, value):
    attributes = {"request_data": REQUEST, "response_data": bot()} | {name: value}
    assert outcome(with_attributes(attributes)) == EARLIER


def test_turns_that_it_holds_are_not_missing_where_each_has_its_call():
    second = call({"instructions": P, "input": Q2} | PREVIOUS, A2, "second", trace_id="2")
    assert outcome(imported(call(REQUEST), second)) == Trace(
        f"[turn 1] {Q}\n[turn 2] {Q2}", f"[turn 1] {A}\n[turn 2] {A2}"
    )


MARKERS = {
    "langfuse": "<truncated due to size exceeding limit>",
    "langsmith": "redacted-by-litellm",
    "braintrust": "[REDACTED]",
    "phoenix": "__REDACTED__",
    "logfire": "[Scrubbed due to 'password']",
    "mastra": "It is due on…[truncated]",
}


@table(
    "by, marker",
    {by: (by, each) for by, each in MARKERS.items()} | {"mastra's depth": ("mastra", "[MaxDepth]")},
)
def test_a_recorders_marker(by, marker):
    calls = [
        call([system(marker), user()]),
        call([system(), marker, user()]),
        call([system(), user([text(Q), marker])]),
        call(outputs=bot(marker)),
        call(outputs=marker),
    ]
    fields = ["prompt", "prompt", "input", "output", "output"]
    assert [outcome(imported(each, by=by)) for each in calls] == list(map(cut, fields))
    assert outcome(imported(call(outputs=bot(marker)), by="mlflow")) == cut("output")
    assert outcome(session(llm(answer=marker))) == cut("output")
    spoken_of = f"It says {marker} here."
    assert outcome(imported(call(outputs=spoken_of), by=by)) == Trace(output=spoken_of)


LONGER = [system(), user(Q2), bot(A2), user()]
FILLING = {f"tag.{n}": "x" for n in range(128 - 4)}


def listed(*messages, start=0):
    return numbered("gen_ai.prompt", *messages, start=start)


@table(
    "attributes, expected",
    {
        "whole": (listed(*LONGER), EARLIER),
        "past the tenth": (listed(system(), *LONGER[1:3] * 5, user()), EARLIER),
        "out of order": (dict(reversed(listed(*LONGER).items())), EARLIER),
        "the first are gone": (listed(*LONGER, start=3), cut("prompt")),
        "the last has only its role": (listed(*LONGER[:3], {"role": "user"}), cut("prompt")),
        "at the limit": (FILLING | listed(*LONGER[:2]), cut("prompt")),
        "past the limit, so it was raised": (FILLING | listed(*LONGER), EARLIER),
        "cut, with the raw request": (listed(*LONGER[:2]) | {"input.value": LONGER}, EARLIER),
        "a gap, with the raw request": (listed(user(), start=1) | {"input.value": ASKED}, PLAIN),
        "whole, with a raw request that lacks the prompt": (
            listed(*ASKED) | {"input.value": [user(" "), bot(), user()]},
            PLAIN,
        ),
        "cut, with a raw request that is not read": (
            listed(*ASKED, start=1) | {"input.value": [*ASKED, {"odd": 1}]},
            cut("prompt"),
        ),
        "cut, with no question in the raw request": (
            listed(*ASKED, start=1) | {"input.value": [system()]},
            cut("prompt"),
        ),
    },
)
def test_a_list_of_messages_in_attributes(attributes, expected):
    assert outcome(with_attributes(attributes, outputs=A), "last-turn") == expected


@table(
    "history, asked, replied",
    {
        "a question": ([user(MARKERS["langfuse"]), bot(A2)], "", f"[turn 1] {A2}\n"),
        "an answer": ([user(Q2), bot([{"type": "hologram"}])], f"[turn 1] {Q2}\n", ""),
        "no answer after a tool": ([user(Q2), uses(), gave()], f"[turn 1] {Q2}\n", ""),
    },
)
def test_an_earlier_turn_that_cannot_be_read_is_a_loss(history, asked, replied):
    found = outcome(imported(call([system(), *history, user()])))
    assert (found.input, found.output) == (f"{asked}[turn 2] {Q}", f"{replied}[turn 2] {A}")
    assert found.losses.split()[0] == "multi-turn"
