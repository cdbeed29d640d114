"""How a reply ended, by the finish reasons and statuses in the SDKs' own types.

A reply is whole only if it states no ending or one that is listed as whole. So a reason that no
list here knows marks the reply as cut off.
"""

from typing import Any

from kitaru2tracegrad.mapping.model import Ending

REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
KEYS = frozenset({*REASON_KEYS, "amazon-bedrock-guardrailAction"})
# Gemini's enum is also stored by its number. Where a guardrail intervened, the text is its own.
REASONS = {
    Ending.WHOLE: """stop end_turn stop_sequence completed complete eos eos_token end_sequence
        none null finish_reason_unspecified 0 1""",
    Ending.WANTS_TOOL: """tool_calls tool_call tool_use function_call function_calls pause_turn
        compaction""",
    Ending.FAILED: """error failed cancelled canceled aborted interrupted suspended in_progress
        queued tripwire retry server_timeout schema_enforcement_failed malformed_function_call
        malformed_response malformed_tool_use malformed_model_output unexpected_tool_call
        too_many_tool_calls missing_thought_signature timeout insufficient_system_resource
        guardrail_intervened intervened model_armor""",
}
ENDING_OF = {
    reason.replace("_", ""): ending
    for ending, reasons in REASONS.items()
    for reason in reasons.split()
}


def ending_for(reason: Any) -> Ending:
    """The ending that a reason names, such as `toolUse`, `FinishReason.STOP` or `["stop"]`."""
    match reason:
        case {"raw": "guardrail_intervened" as name} | {"unified": name} | [name, *_]:
            reason = name
    name = str(reason or None).rpartition(".")[2].lower().replace("-", "").replace("_", "")
    return ENDING_OF.get(name, Ending.CUT_OFF)


def ending_in(*objects: Any) -> Ending:
    """The worst ending that the objects state, under whichever key their SDK uses.

    `status` counts only on a Responses API message or response. Elsewhere it may be an order's.
    """
    reasons = []
    for fields in objects:
        if isinstance(fields, dict):
            reasons += [fields[key] for key in KEYS.intersection(fields)]
            if "status" in fields and ("role" in fields or type(fields.get("output")) is list):
                reasons.append(fields["status"])
    return max(map(ending_for, reasons), default=Ending.WHOLE)
