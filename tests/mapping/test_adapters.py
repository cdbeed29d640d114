"""What is particular to each of Kitaru's four adapters, beyond their recorded sessions."""

from tests.harness.sessions import node, session
from tests.mapping.cases import (
    A2,
    AFTER_TOOLS,
    ASKED,
    CHAT,
    CUT_OFF,
    FAILED,
    NO_SYSTEM,
    NOT_RETURNED,
    OTHER,
    PLAIN,
    Q2,
    UNREAD_INPUT,
    UNREAD_PROMPT,
    UNREAD_REPLY,
    WANTS_TOOL,
    A,
    Earlier,
    P,
    Q,
    Trace,
    bot,
    call,
    compact,
    cut,
    lines,
    many_prompts,
    no_answer,
    no_prompt,
    outcome,
    run,
    system,
    table,
    text,
    tool,
    transcript,
    user,
)

DUE = {"title": "Emma", "days": 3}
STRUCTURED = Trace(output=compact(DUE))
SORRY = "Sorry, I can only help with loans."


def part(kind, content=None, **fields):
    return {"part_kind": kind, "content": content, **fields}


def request(*parts, instructions=P):
    return {"kind": "request", "parts": list(parts), "instructions": instructions}


def response(*parts, **fields):
    return {"kind": "response", "parts": list(parts), **fields}


def pydantic_ai(messages, reply=None, result=A, given=Q):
    nodes = run(result, call(messages, reply or SAYS), given=given)
    return session(*nodes, framework="pydantic_ai")


def asking(content, **fields):
    return request(part("user-prompt", content), **fields)


ASKS, SAYS = asking(Q), response(part("text", A))
LOOKS = response(part("tool-call", tool_name="loans", args={}, tool_call_id="1"))
FOUND = part("tool-return", "3 May", tool_name="loans")
TAKEN = part("tool-return", "Final result processed.", tool_call_id="2")


def reports(arguments):
    return response(part("tool-call", tool_name="final_result", args=arguments, tool_call_id="2"))


def replying(*parts, **fields):
    return pydantic_ai([ASKS], response(*parts, **fields), None)


NUDGED = [call([ASKS], response(part("text", A2)), "first"), call([asking("Be exact.")], SAYS)]
DEFERRED = [
    asking("Hi.") | {"run_id": "1"},
    LOOKS | {"run_id": "1"},
    request(FOUND, part("user-prompt", Q2)) | {"run_id": "2"},
]
PYDANTIC_AI = {
    "instructions follow the system prompt": (
        pydantic_ai([request(part("system-prompt", "Be brief."), part("user-prompt", Q))]),
        Trace(prompt=f"Be brief.\n\n{P}"),
    ),
    "instructions that ended": (
        pydantic_ai([asking(Q2), SAYS, asking(Q, instructions=None)]),
        NO_SYSTEM,
    ),
    "a tool's return has none": (
        pydantic_ai([ASKS, LOOKS, request(FOUND, instructions=None)], given=None),
        AFTER_TOOLS,
    ),
    "a tool's return has new ones": (
        pydantic_ai([asking(Q, instructions=OTHER), LOOKS, request(FOUND)], given=None),
        AFTER_TOOLS,
    ),
    "another agent's turn": (
        pydantic_ai([asking(Q2, instructions=OTHER), response(part("text", A2)), ASKS]),
        transcript((Q2, Earlier(A2)), (Q, A)),
    ),
    "a turn with unread instructions": (
        pydantic_ai([asking(Q2, instructions=7), response(part("text", A2)), ASKS]),
        transcript((Q2, Earlier(A2)), (Q, A)),
    ),
    "a structured turn": (
        pydantic_ai([asking(Q2), reports(DUE), request(TAKEN, part("user-prompt", Q))]),
        transcript((Q2, compact(DUE)), (Q, A)),
    ),
    "a tool's extra content": (
        pydantic_ai([ASKS, LOOKS, request(FOUND, part("user-prompt", "Scan."))], given=None),
        AFTER_TOOLS,
    ),
    "a question beside deferred results": (
        pydantic_ai([asking(Q2), LOOKS, request(FOUND, part("user-prompt", Q))]),
        transcript((Q2, None), (Q, A), losses="multi-turn tools-left-out"),
    ),
    "an earlier run's question beside deferred results": (
        pydantic_ai([*DEFERRED, response(part("text", A2), run_id="2"), ASKS | {"run_id": "3"}]),
        transcript(("Hi.", None), (Q2, A2), (Q, A), losses="multi-turn tools-left-out"),
    ),
    "extra content within an earlier run": (
        pydantic_ai([*(each | {"run_id": "1"} for each in DEFERRED), SAYS, ASKS]),
        transcript(("Hi.", A), (Q, A), losses="tools-left-out"),
    ),
    "a retry": (
        pydantic_ai(
            [ASKS, response(part("text", A2)), request(part("retry-prompt", "No."))], given=None
        ),
        PLAIN,
    ),
    "a history that was rewritten between calls": (
        session(
            call([asking(Q2, instructions=OTHER)], LOOKS, "first"),
            call([ASKS, LOOKS, request(FOUND, instructions=None)], SAYS),
            framework="pydantic_ai",
        ),
        many_prompts("the root calls have 2 different prompts"),
    ),
    "a later prompt in a run is the framework's": (
        session(*run(A, *NUDGED, given=Q), framework="pydantic_ai"),
        PLAIN,
    ),
    "even with no span": (session(*NUDGED, framework="pydantic_ai"), PLAIN),
    "two system prompts": (
        pydantic_ai(
            [
                request(
                    *(part("system-prompt", x) for x in (P, OTHER)),
                    *ASKS["parts"],
                    instructions=None,
                )
            ]
        ),
        Trace(prompt=f"{P}\n\n{OTHER}"),
    ),
    "two user prompts": (
        pydantic_ai([request(part("user-prompt", "Hi."), part("user-prompt", Q))]),
        Trace(f"Hi.\n\n{Q}"),
    ),
    "content in pieces": (
        pydantic_ai(
            [asking(["Hi.", {"kind": "cache-point"}, {"kind": "text-content", "content": Q}])]
        ),
        Trace(f"Hi.\n\n{Q}"),
    ),
    "an attachment": (
        pydantic_ai([asking([Q, {"kind": "uploaded-file"}])]),
        Trace(losses="non-text-content"),
    ),
    "unknown content": (pydantic_ai([asking([Q, {"kind": "hologram"}])]), UNREAD_INPUT),
    "a note on tools": (
        pydantic_ai([request(part("tool-availability-delta"), part("user-prompt", Q))]),
        PLAIN,
    ),
    "an unknown request part": (
        pydantic_ai([request(part("speech"), part("user-prompt", Q))]),
        UNREAD_PROMPT,
    ),
    "a request with no parts": (pydantic_ai([{"kind": "request"}]), UNREAD_PROMPT),
    "no list": (pydantic_ai(ASKS), PLAIN),
    "what the user never saw": (
        replying(
            part("thinking", "Hm."),
            part("compaction", "So far."),
            part("text", "One moment.", provider_details={"phase": "commentary"}),
            part("text", A),
        ),
        PLAIN,
    ),
    "a built-in tool": (
        replying(part("builtin-tool-call", tool_name="search"), part("text", A)),
        AFTER_TOOLS,
    ),
    "a file": (replying(part("text", A), part("file")), Trace(losses="non-text-content")),
    "an unknown reply part": (replying(part("text", A), part("speech")), UNREAD_REPLY),
    "a reply with no parts": (pydantic_ai([ASKS], {"kind": "response"}), UNREAD_REPLY),
    "cut off": (replying(part("text", A), finish_reason="length"), CUT_OFF),
    "interrupted": (replying(part("text", A), state="interrupted"), FAILED),
    "an output tool": (pydantic_ai([ASKS], reports(DUE), DUE | {"note": None}), STRUCTURED),
    "a wrapped list": (
        pydantic_ai([ASKS], reports({"response": [1]}), [1]),
        Trace(output='{"response":[1]}'),
    ),
    "a field called response": (
        pydantic_ai([ASKS], reports({"response": 1}), {"response": 1}),
        Trace(output='{"response":1}'),
    ),
    "an output function's other values": (
        pydantic_ai([ASKS], reports(DUE), DUE | {"days": 0}),
        WANTS_TOOL,
    ),
    "an output function's other text": (pydantic_ai([ASKS], result=SORRY), NOT_RETURNED),
    "its input again": (pydantic_ai([ASKS], result=SORRY, given=SORRY), PLAIN),
    "no span": (session(call([ASKS], SAYS), framework="pydantic_ai"), PLAIN),
}


def test_pydantic_ais_tools():
    searches = part("builtin-tool-call", tool_name="search", args={"q": 1})
    reply = response(searches, part("builtin-tool-return", "none"), *SAYS["parts"])
    messages = [ASKS, LOOKS, request(FOUND, part("user-prompt", "A scan."))]
    assert outcome(pydantic_ai(messages, reply, given=None), with_tools=True) == Trace(
        lines(
            f"[turn 1] {Q}",
            "[turn 1 loans returned] 3 May",
            "[turn 1 loans returned] A scan.",
            "[turn 1 search returned] none",
        ),
        lines("[turn 1 calls loans] {}", '[turn 1 calls search] {"q":1}', f"[turn 1] {A}"),
    )


def agents_call(items, reply=None, name="call", prompt=P):
    return call({"system_prompt": prompt, "items": items}, [reply or bot()], name)


def openai_agents(*nodes, result=A):
    return session(*run(result, *nodes, given="Ann asks."), framework="openai-agents")


MARKER = {"value": "It is", "_kitaru_truncated": True}
LOOKING = agents_call([user()], {"type": "function_call", "name": "loans"}, "first")
OPENAI_AGENTS = {
    "a later user item is the framework's": (
        openai_agents(LOOKING, agents_call([user(), user("Summary of the tool.")])),
        AFTER_TOOLS,
    ),
    "a cut tool loop": (openai_agents(LOOKING, agents_call([user(), MARKER])), AFTER_TOOLS),
    "a cut tool loop after a system item": (
        openai_agents(LOOKING, agents_call([user(), system(), MARKER], prompt=None)),
        AFTER_TOOLS,
    ),
    "a cut block": (openai_agents(agents_call([user([text(Q), MARKER])])), cut("input")),
    "a cut history": (openai_agents(agents_call([user(), MARKER])), cut("prompt")),
    "a cut answer": (openai_agents(agents_call([user()], bot([text(MARKER)]))), cut("output")),
    "a cut result": (openai_agents(agents_call([user()]), result=MARKER), PLAIN),
    "its input again": (openai_agents(agents_call([user()]), result="Ann asks."), PLAIN),
    "another result": (openai_agents(agents_call([user()]), result=SORRY), NOT_RETURNED),
    "a system item alone": (openai_agents(agents_call(ASKED, prompt=None)), PLAIN),
    "an agent with no instructions": (
        openai_agents(LOOKING, agents_call([], prompt=None)),
        no_prompt("an agent of the run has no instructions"),
    ),
    "no instructions, and an unknown item": (
        openai_agents(agents_call([{"odd": 1}], prompt=None)),
        UNREAD_PROMPT,
    ),
    "calls left out": (
        openai_agents(
            agents_call([user()]),
            node("openai_capture_truncated", attributes={"omitted_raw_responses": 2}),
        ),
        ("payload-truncated", "the adapter left out the run's last model calls"),
    ),
    "only items left out": (
        openai_agents(agents_call([user()]), node("openai_capture_truncated")),
        PLAIN,
    ),
    "no span": (session(agents_call([user()]), framework="openai-agents"), PLAIN),
}


def test_openai_agents_result_is_in_the_tools_node_where_the_request_is_cut():
    record = openai_agents(LOOKING, tool(), agents_call([user(), MARKER]))
    assert outcome(record, with_tools=True).input.endswith("[turn 1 loans returned] due 3 May")


def claude_call(words=A, name="call", **fields):
    return call(None, {"text": [words]}, name, **fields)


def claude(*nodes, result=A, prompt=P, given=Q):
    query, *within = run(result, *nodes, given=given)
    query["attributes"] = {"options": {"system_prompt": prompt}}
    return session(query, *within, framework="claude-agent-sdk")


def reporting(arguments, name="report", **fields):
    return [
        claude_call("Here.", name),
        tool(f"{name} tool", name, arguments) | {"name": "StructuredOutput"} | fields,
    ]


CLAUDE = {
    "a custom prompt": (claude(claude_call(), prompt={"type": "custom", "prompt": P}), PLAIN),
    "a preset": (
        claude(claude_call(), prompt={"type": "preset", "append": P}),
        no_prompt("a preset's or a file's text is not recorded"),
    ),
    "no prompt": (claude(claude_call(), prompt=None), no_prompt("no system_prompt option")),
    "a cut question": (
        claude(claude_call(), given={"value": "W", "truncated": True}),
        cut("input"),
    ),
    "a question with such a key": (
        claude(claude_call(), given={"truncated": True}),
        Trace('{"truncated":true}'),
    ),
    "cut off": (claude(claude_call(attributes={"stop_reason": "max_tokens"})), CUT_OFF),
    "a made-up reply": (claude(claude_call(model="<synthetic>")), FAILED),
    "one before the answer": (
        claude(claude_call("Error.", "first", model="<synthetic>"), claude_call(model="m")),
        PLAIN,
    ),
    "another result": (claude(claude_call(), result=SORRY), NOT_RETURNED),
    "a structure": (claude(*reporting(DUE), claude_call("Done."), result="Done."), STRUCTURED),
    "the last structure": (
        claude(*reporting({"days": 1}, "first"), *reporting(DUE)),
        STRUCTURED._replace(losses="tools-left-out"),
    ),
    "a refused structure": (claude(*reporting(DUE, status="failed"), claude_call()), AFTER_TOOLS),
    "a structure cut in depth": (
        claude(*reporting({"a": {"truncated": "max_depth"}})),
        cut("output"),
    ),
    "a structure cut in length": (
        claude(*reporting({"a": [{"truncated_items": 3}]})),
        cut("output"),
    ),
    "no call": (claude(), ("root-llm-unavailable", "the session has no llm_call node")),
}


def human(content=Q):
    return {"type": "human", "content": content}


def ai(content=A, message_id="m1", **fields):
    return {"type": "ai", "content": content, "id": message_id, **fields}


def graph_call(*messages, reply=None, name="call", prompt=P, **fields):
    inputs = [[{"type": "system", "content": prompt}, *(messages or [human()])]]
    return call(inputs, {"generations": [[{"message": reply or ai()}]]}, name, **fields)


def langgraph(given, state, *nodes, **metadata):
    top, *within = run(state, *nodes or [graph_call()], given=given)
    return session(top | {"metadata": metadata}, *within, framework="langgraph")


def chatting(*nodes, given=None, state=None, **metadata):
    messages = {"messages": given or [human()]}, {"messages": state or [human(), ai()]}
    return langgraph(*messages, *nodes, **metadata)


IN_A_TEMPLATE = graph_call(human(f"Context: 3 May.\nQuestion: {Q}"))
TEMPLATED = Trace(f"Context: 3 May.\nQuestion: {Q}")
TITLE = graph_call(reply=ai("A due date", "m9"), name="title", prompt="Write a title.")
NODES_LEFT_OUT = "payload-truncated", "the adapter left out some of the run's nodes"
WITH_A_CALL = ai("Let me look.", tool_calls=[{"name": "loans", "args": {}}])
LANGGRAPH = {
    "the words within a template": (chatting(IN_A_TEMPLATE), PLAIN),
    "given as a pair": (chatting(IN_A_TEMPLATE, given=[["user", Q]]), PLAIN),
    "given as a string": (chatting(IN_A_TEMPLATE, given=Q), PLAIN),
    "given, with no messages in the state": (
        langgraph({"messages": [Q]}, {}, IN_A_TEMPLATE),
        PLAIN,
    ),
    "given a thousand": (langgraph({"messages": [Q] * 1000}, {}, IN_A_TEMPLATE), TEMPLATED),
    "redacted in the state": (
        chatting(graph_call(), given=[human("I am ann@example.org")]),
        PLAIN,
    ),
    "earlier turns in the state": (
        chatting(
            graph_call(human(Q2), reply=ai(A2)),
            given=Q2,
            state=[human(), ai(A, "m0"), human(Q2), ai(A2)],
        ),
        CHAT,
    ),
    "the same words earlier in the state": (
        chatting(graph_call(reply=ai(A2)), state=[human(), ai(A, "m0"), human(), ai(A2)]),
        transcript((Q, A), (Q, A2)),
    ),
    "earlier turns that a summary took": (
        chatting(
            graph_call(human(Q2), reply=ai(A2)),
            given=[human(), ai(A, "m0"), human(Q2)],
            state=[human(Q2), ai(A2)],
        ),
        CHAT,
    ),
    "a sole question": (langgraph({"id": 7, "query": Q}, {"answer": A}, IN_A_TEMPLATE), PLAIN),
    "an id is none": (
        langgraph({"input": "B-17"}, {}, graph_call(human("Is B-17 due?"))),
        Trace("Is B-17 due?"),
    ),
    "a field that the call never saw is none": (langgraph({"query": Q2}, {}), PLAIN),
    "nor is one of several turns": (
        langgraph({"query": Q}, {}, graph_call(human(), ai(), human(Q2), reply=ai(A2))),
        CHAT,
    ),
    "a critic's note is no turn": (
        chatting(
            graph_call(reply=ai("Soon.", "m0"), name="first"),
            graph_call(human(), ai("Soon."), human("Be exact.")),
            state=[human(), ai("Soon.", "m0"), human("Be exact."), ai()],
        ),
        PLAIN,
    ),
    "nor is it after a sole question": (
        langgraph(
            {"query": Q},
            {},
            graph_call(reply=ai("Soon."), name="first"),
            graph_call(human("Be exact.")),
        ),
        PLAIN,
    ),
    "nor after a question that the state redacted": (
        chatting(
            graph_call(reply=ai("Soon."), name="first"),
            graph_call(human("Be exact.")),
            given=[human("I am ann@example.org")],
        ),
        PLAIN,
    ),
    "a state that repeats the input": (langgraph({"note": SORRY}, {"note": SORRY}), PLAIN),
    "given as a pair, with no state": (
        langgraph({"messages": [["user", Q]]}, {}, IN_A_TEMPLATE),
        PLAIN,
    ),
    "a side call with no id": (
        chatting(graph_call(), graph_call(reply=ai("A due date", None), name="b", prompt=OTHER)),
        PLAIN,
    ),
    "a structure after the last message": (
        langgraph(
            {"messages": [human()]},
            {"messages": [human(), ai()], "structured_response": DUE},
            graph_call(),
            graph_call(reply=ai(compact(DUE), "m2"), name="last"),
        ),
        STRUCTURED,
    ),
    "a side call": (chatting(graph_call(), TITLE), PLAIN),
    "a side call whose text a tool repeats": (
        chatting(
            TITLE, graph_call(), state=[human(), {"type": "tool", "content": "A due date"}, ai()]
        ),
        PLAIN,
    ),
    "only a side call": (
        chatting(TITLE),
        ("root-llm-unavailable", "every model call is a tool's, a subagent's or a side call"),
    ),
    "a reply with a footer in the state": (chatting(state=[human(), ai(f"{A} Bye!", None)]), PLAIN),
    "a reply that was replaced": (chatting(state=[human(), ai(SORRY)]), NOT_RETURNED),
    "a failed call": (chatting(graph_call() | {"outputs": None, "status": "failed"}), FAILED),
    "a tool call that only the state has": (
        chatting(graph_call(reply=ai("Let me look.")), state=[human(), WITH_A_CALL]),
        WANTS_TOOL,
    ),
    "a structure from a last call outside the messages": (
        langgraph(
            {"messages": [human()]},
            {"messages": [human()], "structured_response": DUE},
            graph_call(reply=ai(compact(DUE))),
        ),
        STRUCTURED,
    ),
    "a cut state shows nothing": (
        chatting(graph_call(), TITLE, recording_truncated=True),
        many_prompts("the root calls have 2 different prompts"),
    ),
    "a guard that stores its verdict": (
        langgraph(
            {"query": Q}, {"reply": SORRY, "label": "unsafe"}, graph_call(reply=ai("unsafe"))
        ),
        NOT_RETURNED,
    ),
    "a later step has the last word": (
        langgraph({}, {"a": A, "b": SORRY}, graph_call(), node("guard", outputs={"b": SORRY})),
        NOT_RETURNED,
    ),
    "a later step sets a flag": (
        langgraph({}, {"a": SORRY}, graph_call(), node("log", outputs={"is": "logged", "n": 1})),
        NOT_RETURNED,
    ),
    "an earlier step has not": (
        langgraph(
            {}, {"a": A}, node("fetch", outputs=SORRY), node("step"), graph_call(parent="step")
        ),
        PLAIN,
    ),
    "an earlier step beside the call has not": (
        langgraph({}, {"a": A}, node("fetch", outputs=SORRY), graph_call()),
        PLAIN,
    ),
    "paused": (chatting(interrupted=True), no_answer("the run is paused at an interrupt")),
    "dropped nodes": (chatting(dropped_nodes=1), NODES_LEFT_OUT),
    "dropped bytes": (chatting(dropped_bytes=1), NODES_LEFT_OUT),
    "a redacted prompt": (chatting(graph_call(prompt="[REDACTED]")), cut("prompt")),
    "a cut prompt": (chatting(graph_call(prompt={"__kitaru_capture__": {}})), cut("prompt")),
    "a history of a thousand": (langgraph({}, {}, graph_call(*[human()] * 999)), cut("input")),
}


def test_langgraphs_result_is_unwrapped_where_only_the_tools_node_has_it():
    wrapped = {"kind": "tool_message", "payload": {"content": "3 May", "status": "success"}}
    nodes = graph_call(reply=WITH_A_CALL, name="first"), tool(outputs=wrapped), graph_call()
    found = outcome(langgraph({}, {}, *nodes), with_tools=True)
    assert found.input == f"[turn 1] {Q}\n[turn 1 loans returned] 3 May"


@table("record, expected", PYDANTIC_AI)
def test_pydantic_ai(record, expected):
    assert outcome(record) == expected


@table("record, expected", OPENAI_AGENTS)
def test_openai_agents(record, expected):
    assert outcome(record) == expected


@table("record, expected", CLAUDE)
def test_claude_agent_sdk(record, expected):
    assert outcome(record) == expected


@table("record, expected", LANGGRAPH)
def test_langgraph(record, expected):
    assert outcome(record) == expected
