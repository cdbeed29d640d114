"""Each SDK's reply: what is the answer's text, and what only looks like it."""

import json

import pytest

from tests.mapping.cases import (
    A2,
    AFTER_TOOLS,
    ASKED,
    EMPTY_REPLY,
    PLAIN,
    UNREAD_REPLY,
    WANTS_TOOL,
    A,
    P,
    Trace,
    bot,
    call,
    compact,
    imported,
    no_answer,
    outcome,
    said,
    table,
    text,
    user,
    uses,
)

START, END = "It is due ", "on Friday."
HALVES = [text(START), text(END)]
SEARCH = {"type": "web_search_call", "action": {"query": "due"}}
SEVERAL = no_answer("the reply has several messages, and none is shown to be the answer")


def gemini(*parts):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}}]}


def generation(content, **fields):
    return {"generations": [[{"message": {"type": "ai", "content": content, **fields}}]]}


READ = {
    "text alone": A,
    "a list of one text": [A],
    "a message": bot(),
    "a list of one message": [bot()],
    "the whole conversation": [*ASKED, bot()],
    "messages with a block's type": [user() | {"type": "text"}, bot() | {"type": "text"}],
    "llamaindex's blocks alone": [{"block_type": "text", "text": A}],
    "a completion": {"choices": [{"message": bot(tool_calls=[], refusal=None)}]},
    "choices alone": [{"index": 0, "message": bot()}],
    "a refusal": bot(None, refusal=A),
    "a refusal block": bot([{"type": "refusal", "refusal": A}]),
    "blocks alone": HALVES,
    "citations": bot([text(START, citations=[{"cited_text": "x"}]), text(END)]),
    "a space as a block": bot([text("It is due"), text(" "), text(END)]),
    "thinking": bot([{"type": "thinking", "thinking": "Hm."}, *HALVES]),
    "converse": {"output": {"message": bot([{"reasoningContent": {}}, {"text": A}])}},
    "converse citations": bot(
        [{"text": START}, {"citationsContent": {"content": [{"text": END}]}}]
    ),
    "responses": {"output": [{"type": "reasoning"}, bot([text(A, "output_text")])], "error": None},
    "a commentary message": [bot("One moment.", phase="commentary"), bot(phase="final_answer")],
    "a commentary block": generation([text("One moment.", phase="commentary"), text(A)]),
    "commentary in extras": generation([text("Hm.", extras={"phase": "commentary"}), text(A)]),
    "langchain strings": generation([START, END]),
    "langchain refusal": generation("", additional_kwargs={"refusal": A}),
    "gemini": gemini({"text": "Hm.", "thought": True}, {"text": START}, {"text": END}),
    "gemini signatures": gemini({"text": A, "thoughtSignature": "x"}, {"thought_signature": "x"}),
    "adk": {"content": {"parts": [{"text": A}]}},
    "llamaindex": {"message": {"role": "chatbot", "blocks": [{"block_type": "text", "text": A}]}},
    "autogen": {"finish_reason": "stop", "content": A, "thought": "Hm."},
    "autogen message": {"type": "AssistantMessage", "content": A},
    "blocks beside an ending": {"finish_reason": "stop", "content": HALVES},
    "vercel": {"finishReason": "stop", "content": [text("Hm.", "reasoning"), text(A)], "text": "x"},
    "vercel text": {"finishReason": "stop", "text": A, "usage": {}},
    "vercel message": bot([text(A)], finishReason="stop"),
    "vercel's parts": {"role": "assistant", "parts": [text(A)], "finishReason": "stop"},
    "mastra": {"text": A, "toolCalls": [], "reasoning": [text("Hm.")]},
    "opentelemetry": [{"role": "assistant", "parts": [{"type": "text", "content": A}]}],
}
AFTER_HOSTED_TOOLS = {
    "responses": {"output": [bot("Searching."), SEARCH, bot()]},
    "anthropic": bot(
        [
            text("Searching."),
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
            {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
            *HALVES,
        ]
    ),
    "gemini": gemini({"executableCode": {}}, {"codeExecutionResult": {}}, {"text": A}),
}
TOOL_CALLS = {
    "chat": uses(remark="Let me look."),
    "named like an output tool": uses("final_result"),
    "the older function call": bot("Let me look.", function_call={"name": "loans"}),
    "camel case": bot("Let me look.", toolCalls=[{"toolName": "loans"}]),
    "of no known shape": bot("Let me look.", tool_calls=["loans(7)"]),
    "anthropic": bot([text("Let me look."), {"type": "tool_use", "name": "loans"}]),
    "converse": {"output": {"message": bot([{"text": "Hm."}, {"toolUse": {"name": "loans"}}])}},
    "converse, one block": bot({"toolUse": {"name": "loans"}}),
    "gemini": gemini({"text": "Let me look."}, {"functionCall": {"name": "loans"}}),
    "langchain": generation("Let me look.", additional_kwargs={"tool_calls": [{"name": "loans"}]}),
    "responses": [{"type": "function_call", "name": "loans"}],
    "responses, text after": [{"type": "function_call"}, bot()],
    "responses, approval": {"output": [bot(), {"type": "mcp_approval_request"}]},
    "a search and no text": {"output": [bot("Searching."), SEARCH]},
    "a search after a call": {"output": [{"type": "function_call"}, SEARCH, bot()]},
    "a call after a search": [bot([SEARCH, {"type": "tool_use"}, text(A)])],
    "llamaindex": bot([text("Hm."), {"block_type": "tool_call", "tool_name": "loans"}]),
    "autogen": {"finish_reason": "stop", "content": [{"id": "1", "name": "loans"}]},
    "vercel": [{"toolCallId": "1", "toolName": "loans"}],
    "any-agent": [{"tool.name": "loans"}],
    "mastra": {"text": "Let me look.", "toolCalls": [{"toolName": "loans"}]},
    "mastra, no text": {"toolCalls": [{"toolName": "loans"}]},
    "openinference": [{"message.role": "assistant", "message.function_call_name": "loans"}],
}
UNREAD = {
    "unknown blocks": bot([{"sku": 1}, {"sku": 2}]),
    "an unknown block among text": bot([text(A), {"type": "hologram"}]),
    "an unknown block with a known key": bot([text(A), {"type": "hologram", "image": "x"}]),
    "an unknown item": {"output": [{"type": "hologram"}]},
    "someone's data": {"answer": A},
    "text among someone's data": {"text": A, "card": 7},
    "a number": 7,
    "a list that may have been decoded": bot(["red", "blue"]),
    "a message in a message": bot(bot()),
    "a blocked candidate": {"candidates": [{"finish_reason": "STOP"}]},
    "an encoded stream": {},
    "a stream's chunk": {"choices": [{"delta": {"content": A}}]},
}
OTHERS = {
    "nothing": (None, EMPTY_REPLY),
    "an empty candidate": ({"candidates": [{"content": {}, "finishReason": "STOP"}]}, EMPTY_REPLY),
    "an empty object, stored decoded": (bot({}), Trace(output="{}")),
    "blank": (bot(" \n"), EMPTY_REPLY),
    "only reasoning": (bot([{"type": "reasoning"}]), EMPTY_REPLY),
    "two texts": ([A, A2], SEVERAL),
    "two messages": ([bot(), bot(A2)], SEVERAL),
    "two choices": ({"choices": [{"message": bot()}, {"message": bot(A2)}]}, SEVERAL),
    "stored decoded": (bot({"role": "tutor"}), Trace(output='{"role":"tutor"}')),
    "mastra's object": ({"text": "", "object": {"due": 3}}, Trace(output='{"due":3}')),
    "an image too": (bot([text(A), {"type": "image"}]), Trace(losses="non-text-content")),
    "a huge number": (
        bot({"ids": [2.0**63]}),
        ("session-unreadable", "structured text holds a number that cannot be copied exactly"),
    ),
    "a huge integer": (
        bot({"id": 2**64}),
        (
            "session-unreadable",
            "structured text cannot be written as JSON: Integer exceeds 64-bit range",
        ),
    ),
    "deep": (
        bot(json.loads('{"a":' * 300 + "1" + "}" * 300)),
        ("session-too-large", "structured text is nested too deeply"),
    ),
}


def all_give(expected, replies, name):
    return {f"{name}: {key}": (each, expected) for key, each in replies.items()}


@table(
    "outputs, expected",
    all_give(PLAIN, READ, "read")
    | all_give(AFTER_TOOLS, AFTER_HOSTED_TOOLS, "hosted tools")
    | all_give(WANTS_TOOL, TOOL_CALLS, "a tool call")
    | all_give(UNREAD_REPLY, UNREAD, "unread")
    | OTHERS,
)
def test_a_reply(outputs, expected):
    assert outcome(imported(call(outputs=outputs))) == expected


@pytest.mark.parametrize(
    "stand_in",
    [
        "None",
        "undefined",
        "<Response [200]>",
        " <openai.Stream object at 0x7f00> with 3 chunks",
        "AIMessage(content='A')",
        "AIMessage('A')",
        "[Choice(finish_reason='stop')]",
        "ModelResponse(\n    id='1',\n)",
        "response:\nGenerateContentResponse(\n    done=True)",
        "content='A' additional_kwargs={}",
        "role=<MessageRole.ASSISTANT: 'assistant'> blocks=[]",
        "assistant: It is due.",
        "{'role': 'assistant'}",
        "('A', 12)",
        "b'A'",
        'candidates {\n  content {\n    role: "model"',
        "[object ReadableStream]",
        "[AsyncFunction: stream]",
        "ChatCompletion { id: '1' }",
        "{ role: 'assistant', content: 'A' }",
        'AIMessage {\n  "id": "1",\n  "content": "A"\n}',
        "Map(1) { 'text' => 'A' }",
        "Promise { <pending> }",
        "Object [AsyncGenerator] {}",
        "ChatResponse [metadata={}]",
        "dev.example.Reply@1b6d3586",
        'event: delta\ndata: {"text": "A"}',
        '[{"role": "assistant", "parts": [{"ty',
        compact(bot()),
        *(compact(said(role, A)) for role in ("model", "ai", "user", "system", "tool")),
        compact(compact(bot())),
        compact({"message": bot()}),
        compact({"output": [{"type": "reasoning"}, bot()]}),
        compact({"output": {"message": bot()}}),
        compact({"content": [{"text": A}]}),
        compact({"content": HALVES}),
        compact({"text": A, "usage": {"tokens": 3}}),
        compact([[{"type": "ai", "content": A}]]),
        compact([text(A, "output_text")]),
        compact([{"type": "custom_tool_call"}]),
        compact([{"text": A}]),
        compact({"content": A, "model": "small"}),
        compact([{"id": "1", "function": {"name": "loans"}}]),
        compact([{"id": "1", "name": "loans", "input": {}}]),
        compact([{"toolUse": {}}]),
        compact({"name": "loans", "arguments": {}}),
        compact({"name": "loans", "args": {}}),
        compact({"name": "loans", "parameters": {}}),
    ],
)
def test_a_printed_or_encoded_reply_is_no_text(stand_in):
    assert outcome(imported(call(outputs=stand_in))) == UNREAD_REPLY


@pytest.mark.parametrize(
    "words",
    [
        "None of your books is due.",
        "<b>Friday</b>",
        "(Sorry!) It is Friday.",
        "[1] Friday",
        "Book(s) due: 2",
        "x=5",
        "42",
        "[]",
        "{}",
        '{"question": "Which?", "choices": ["Emma", "Persuasion"]}',
        '{"choices": [{"text": "Emma"}], "parts": [{"sku": 1}]}',
        '"Friday"',
        '{"name": "Ann", "role": "librarian"}',
        '{"message": {"to": "Ann"}, "type": "reminder"}',
        '{"content": [{"title": "Emma"}]}',
        '[{"title": "Emma"}]',
        '{"type": "phone_call"}',
    ],
)
def test_words_that_only_resemble_one_are_text(words):
    assert outcome(imported(call(outputs=words))) == Trace(output=words)


DUE, AS_JSON = {"due": "3 May"}, {"response_format": {"type": "json_object"}}


@table(
    "fields, expected",
    {
        "in the request": ({"inputs": {"messages": ASKED} | AS_JSON}, Trace(output=compact(DUE))),
        "in the settings": ({"model_params": AS_JSON}, Trace(output=compact(DUE))),
        "generateObject": ({"name": "ai.generateObject.doGenerate"}, Trace(output=compact(DUE))),
        "streamObject": ({"name": "streamObject"}, Trace(output=compact(DUE))),
        "an empty one": ({"model_params": AS_JSON, "outputs": {}}, Trace(output="{}")),
        "a stream": ({"name": "streamObject", "outputs": {}}, UNREAD_REPLY),
        "text was": ({"model_params": {"response_format": {"type": "text"}}}, UNREAD_REPLY),
        "it is a message": ({"model_params": AS_JSON, "outputs": bot()}, PLAIN),
    },
)
def test_a_bare_object_is_the_answer_where_json_was_asked_for(fields, expected):
    assert outcome(imported(call(**{"outputs": DUE} | fields))) == expected


@table(
    "by, outputs, expected",
    {"langsmith": ("langsmith", A, PLAIN), "langfuse": ("langfuse", A, UNREAD_REPLY)},
)
def test_only_langsmith_wraps_a_reply(by, outputs, expected):
    assert outcome(imported(call(outputs={"output": outputs}), by=by)) == expected


@table(
    "content, expected",
    {"two": (HALVES, UNREAD_REPLY), "one": ([{"type": "thinking"}, text(A)], PLAIN)},
)
def test_text_blocks_that_lost_their_thought_flag(content, expected):
    inputs = {"messages": [user()], "config": {"system_instruction": P}}
    assert outcome(imported(call(inputs, bot(content)), by="langsmith")) == expected
