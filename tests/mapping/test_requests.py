"""Each SDK's request: where the prompt and the question are, and what is not read."""

from tests.mapping.cases import (
    A2,
    ASKED,
    EMPTY_INPUT,
    NO_REQUEST,
    NO_SYSTEM,
    PLAIN,
    Q2,
    UNREAD_INPUT,
    UNREAD_PROMPT,
    P,
    Q,
    Trace,
    bot,
    call,
    imported,
    many_prompts,
    outcome,
    said,
    system,
    table,
    text,
    user,
)

IMAGE = Trace(losses="non-text-content")
TWO_PARTS = Trace(prompt=f"{P}\n\nBe brief.")
PARTS = [{"text": Q}]


def serialised(name, **body):
    return {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": body}


def blocks(role, *each):
    return {"role": role, "blocks": list(each), "additional_kwargs": {}}


READ = {
    "a bare list": ASKED,
    "the system message last": [user(), system()],
    "a developer": {"messages": [said("developer", P), user()]},
    "roles in capitals": [said("SYSTEM", P), said("Human", Q)],
    "a batch of one": {"messages": [ASKED]},
    "a blank system message too": [system(" "), *ASKED],
    "a greeting first": [system(), bot("Welcome!"), user()],
    "a greeting before the prompt": [bot("Welcome!"), system(), user()],
    "anthropic": {"system": [text(P, cache_control={})], "messages": [user([text(Q)])]},
    "bedrock": {"system": [{"text": P}, {"cachePoint": {}}], "messages": [user(PARTS)]},
    "bedrock guarded": {"system": P, "messages": [user([{"guardContent": {"text": PARTS[0]}}])]},
    "cohere": {"preamble": P, "messages": [user()]},
    "strands": {"systemPrompt": P, "messages": [user()]},
    "system_prompt": {"system_prompt": P, "system": None, "messages": [user()]},
    "responses": {"instructions": P, "input": Q},
    "responses items": {"input": [system(), user([text(Q, "input_text")]) | {"type": "message"}]},
    "responses notes": {"input": [*ASKED, {"type": "additional_tools", "role": "developer"}]},
    "gemini": {"config": {"system_instruction": P}, "contents": Q},
    "gemini strings": {"config": {"system_instruction": [P]}, "contents": [Q]},
    "gemini parts": {"config": {"systemInstruction": P}, "contents": PARTS},
    "gemini one part": {"systemInstruction": {"text": P}, "contents": {"text": Q}},
    "gemini one content": {"system_instruction": P, "contents": {"role": "user", "parts": PARTS}},
    "gemini without roles": {
        "systemInstruction": {"role": "user", "parts": [{"text": P}]},
        "contents": [{"parts": [{"text": Q, "inline_data": None, "thought": False}], "role": None}],
    },
    "vercel": {"system": P, "prompt": Q},
    "vercel messages": {"prompt": ASKED},
    "vercel 7": {"instructions": P, "prompt": Q},
    "vercel 7 message": {"instructions": system(), "messages": [user()]},
    "vercel 7 messages": {"instructions": [system()], "prompt": [user()]},
    "arguments": {"args": [{"instructions": P, "input": Q}, {"timeout": 5}]},
    "a list as an argument": {"args": [ASKED], "kwargs": {}},
    "named arguments": {"args": [], "kwargs": {"messages": ASKED}},
    "named arguments alone": {"kwargs": {"messages": ASKED}},
    "langchain": [{"type": "system", "content": P}, {"type": "human", "content": Q}],
    "langchain stored": [system(), {"type": "human", "data": {"content": Q}}],
    "langchain serialised": [
        serialised("ChatMessage", role="system", content=P),
        serialised("HumanMessageChunk", content=Q),
    ],
    "autogen": [{"type": "SystemMessage", "content": P}, {"type": "UserMessage", "content": [Q]}],
    "llamaindex": [
        blocks("system", {"block_type": "text", "text": P}, {"block_type": "cache"}),
        blocks("user", {"block_type": "text", "text": Q}),
    ],
    "opentelemetry": [system(), {"role": "user", "parts": [{"type": "text", "content": Q}]}],
    "openinference": [
        {"message.role": "system", "message.content": P},
        {"message.role": "user", "message.contents.0.message_content.text": Q},
    ],
}
OTHERS = {
    "two system messages": ([system(), system("Be brief."), user()], TWO_PARTS),
    "two blocks": ([system([text(P), text("Be brief.")]), user()], TWO_PARTS),
    "beside a message": ({"instructions": P, "prompt": [system("Be brief."), user()]}, TWO_PARTS),
    "a question in two blocks": ([system(), user([text("Hi."), text(Q)])], Trace(f"Hi.\n\n{Q}")),
    "a question stored decoded": ([system(), user({"card": 7})], Trace('{"card":7}')),
    "an image": ([system(), user([{"type": "image_url"}, text(Q)])], IMAGE),
    "a gemini file": ({"system": P, "contents": [{"fileData": {}}, Q]}, IMAGE),
    "a llamaindex file": ([system(), blocks("user", {"block_type": "document"}, text(Q))], IMAGE),
    "an attachment apart": ([*ASKED, user([{"type": "input_file"}])], IMAGE),
    "only an image": ([system(), user([{"type": "image"}])], EMPTY_INPUT),
    "no question": ([system()], EMPTY_INPUT),
    "an unknown block": ([system(), user([text(Q), {"type": "hologram"}])], UNREAD_INPUT),
    "an unknown block with text": ([system(), user([text(Q, "hologram")])], UNREAD_INPUT),
    "a block with more keys": ([system(), user([{"text": Q, "odd": 1}])], UNREAD_INPUT),
    "a block with no keys": ([system(), user([text(Q), {}])], UNREAD_INPUT),
    "an object's name": ([system(), user("[object Object]")], UNREAD_INPUT),
    "a flat transcript": (f"system: {P}\nuser: {Q}", UNREAD_PROMPT),
    "someone's data": ({"card": 7, "system": P}, UNREAD_PROMPT),
    "an unknown role": ([system(), said("narrator", "More."), user()], UNREAD_PROMPT),
    "an unknown type": ([*ASKED, {"type": "remove", "content": ""}], UNREAD_PROMPT),
    "parts of something else": ([*ASKED, {"parts": PARTS, "sku": 1}], UNREAD_PROMPT),
    "a prompt stored decoded": ([system({"rule": 1}), user()], UNREAD_PROMPT),
    "no prompt": ([user()], NO_SYSTEM),
    "a blank prompt": ([system("\n"), user()], NO_SYSTEM),
    "nothing": (None, NO_REQUEST),
    "a new prompt in mid-conversation": (
        [*ASKED, bot(), system("Now be curt."), user(Q2)],
        many_prompts("a system message changes the instructions in mid-conversation"),
    ),
}


@table("inputs, expected", {name: (each, PLAIN) for name, each in READ.items()} | OTHERS)
def test_a_request(inputs, expected):
    assert outcome(imported(call(inputs))) == expected


@table(
    "inputs",
    {
        "after the history": [user(Q2), bot(A2), system(), user()],
        "and a blank one later": [system(), user(Q2), bot(A2), system(""), user()],
    },
)
def test_a_prompt_that_never_changed(inputs):
    assert outcome(imported(call(inputs)), "last-turn") == Trace(losses="multi-turn")
