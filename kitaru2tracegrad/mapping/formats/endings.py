"""How a reply ended, by the finish reasons and statuses in the SDKs' own types."""

from typing import Any

from kitaru2tracegrad.mapping.model import Ending

REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
KEYS = (*REASON_KEYS, "status")
REASONS = {
    Ending.CUT_OFF: """length max_tokens model_length model_context_window_exceeded incomplete
        content_filter content_filtered guardrail_intervened refusal safety recitation language
        blocklist prohibited_content spii model_armor image_safety image_prohibited_content
        image_recitation image_other no_image escalation pup_limited_disabled continuation
        max_output_tokens""",
    Ending.WANTS_TOOL: """tool_calls tool_call tool_use function_call function_calls pause_turn
        compaction""",
    Ending.FAILED: """error failed cancelled canceled aborted interrupted suspended in_progress
        queued tripwire retry server_timeout schema_enforcement_failed malformed_function_call
        malformed_response malformed_tool_use malformed_model_output unexpected_tool_call
        too_many_tool_calls missing_thought_signature timeout insufficient_system_resource""",
}
ENDING_OF = {
    reason.replace("_", ""): ending
    for ending, reasons in REASONS.items()
    for reason in reasons.split()
}


def ending_for(reason: Any) -> Ending:
    """For `toolUse`, `FinishReason.MAX_TOKENS`, `["tool-calls"]` or `{"unified": "error"}`."""
    match reason:
        case str(name) | {"unified": str(name)} | [str(name), *_]:
            name = name.rpartition(".")[2].lower().replace("-", "").replace("_", "")
            return ENDING_OF.get(name, Ending.WHOLE)
    return Ending.WHOLE


def ending_in(*objects: Any) -> Ending:
    """The ending that the objects state, under whichever key their SDK uses."""
    ending = Ending.WHOLE
    for fields in objects:
        for key in KEYS if isinstance(fields, dict) else ():
            if key in fields:
                ending = max(ending, ending_for(fields[key]))
    return ending
