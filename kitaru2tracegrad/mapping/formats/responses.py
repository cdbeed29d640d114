"""OpenAI Responses. Its messages are chat messages, so list `CHAT` with it."""

from typing import Any

from kitaru2tracegrad.mapping.formats.blocks import tool_call, tool_result
from kitaru2tracegrad.mapping.formats.chat import request_under
from kitaru2tracegrad.mapping.formats.endings import ending_in
from kitaru2tracegrad.mapping.formats.translator import Fields, Format, Translator, ended
from kitaru2tracegrad.mapping.model import Ending, Kind, Message, Role, unrecorded
from kitaru2tracegrad.mapping.reading import Origin

ITEM_TYPES: dict[Kind | Role | None, str] = {
    Kind.TOOL_CALL: """function_call custom_tool_call computer_call shell_call local_shell_call
        apply_patch_call mcp_approval_request""",
    Kind.HOSTED_CALL: """web_search_call file_search_call code_interpreter_call mcp_call program
        image_generation_call tool_search_call clock_call video_metadata_call video_read_call
        hosted_tool_call""",
    Kind.TOOL_RESULT: """function_call_output function_call_result custom_tool_call_output
        computer_call_output shell_call_output local_shell_call_output apply_patch_call_output
        mcp_approval_response tool_search_output program_output clock_call_output
        video_metadata_call_output video_read_call_output""",
    Role.HELD: "compaction item_reference",
    None: """reasoning mcp_list_tools additional_tools reasoning_deadline current_time_reminder
        configuration_update compaction_trigger""",
}
MEANING_OF_TYPE = {name: meaning for meaning, names in ITEM_TYPES.items() for name in names.split()}
PREVIOUS_KEYS = ("previous_response_id", "previousResponseId", "previous_interaction_id")
# Where a traced function's arguments, and the SDKs' options, keep further settings.
NESTING_KEYS = frozenset({"args", "kwargs", "extra_body", "providerOptions", "openai"})
HELD_KEYS = NESTING_KEYS | {"prompt", "conversation", *PREVIOUS_KEYS}


def item(fields: Fields, at: Origin, _: Translator) -> list[Message] | None:
    name = fields.get("type")
    if not isinstance(name, str) or name not in MEANING_OF_TYPE:
        return None
    match MEANING_OF_TYPE[name]:
        case Kind.TOOL_RESULT:
            return [Message(Role.TOOL, [tool_result(fields, at)])]
        case Kind() as kind:
            has_result = kind is Kind.HOSTED_CALL and fields.get("output") is not None
            parts = [tool_call(fields, at, kind)] + [tool_result(fields, at)] * has_result
            return [Message(Role.ASSISTANT, parts)]
        case Role() as role:
            return [Message(role)]
    return []


def response(fields: Fields, at: Origin, translator: Translator) -> list[Message] | None:
    """A response, with the instructions that it echoes, which the request's record may lack."""
    if not isinstance(fields.get("output"), list):
        return None
    echoed = translator.system(fields.get("instructions"), at.at("instructions"))
    ending = Ending.FAILED if fields.get("error") else ending_in(fields)
    return ended(echoed + translator.messages(fields["output"], at.at("output")), ending)


def held_by_provider(settings: Any, at: Origin) -> list[Message]:
    """What a call's settings name, but only the provider has: a stored prompt, earlier turns."""
    if not isinstance(settings, dict) or HELD_KEYS.isdisjoint(settings):
        return []
    held = []
    if _has_id(settings.get("prompt"), "pmpt_"):
        problem = "the prompt is stored with the provider"
        held.append(Message(Role.SYSTEM, [unrecorded(at.at("prompt"), problem)]))
    if any(map(settings.get, PREVIOUS_KEYS)) or _has_id(settings.get("conversation"), "conv_"):
        held.append(Message(Role.HELD))
    for key in NESTING_KEYS & settings.keys():
        match settings[key]:
            case [inner, *_] | inner:
                held += held_by_provider(inner, at.at(key))
    return held


def _has_id(value: Any, prefix: str) -> bool:
    match value:
        case {"id": str(name)} | str(name):
            return name.startswith(prefix)
    return False


RESPONSES = Format(messages=[item], requests=[request_under("input")], replies=[response])
