"""Why a session is dropped or a trace is incomplete."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, Self

Table = Literal["source", "batch", "losses"]


class Reason(StrEnum):
    """A reason with its meaning and remedy. The report, `show` and the docs all use these."""

    meaning: str
    remedy: str

    def __new__(cls, label: str, meaning: str = "", remedy: str = "") -> Self:
        reason = str.__new__(cls, label)
        reason._value_ = label
        reason.meaning = meaning
        reason.remedy = remedy
        return reason


class SourceReason(Reason):
    """The session could not become a trace."""

    NOT_COMPLETED = (
        "session-not-completed",
        "The session failed or is still running.",
        "Export again with `--refresh` once it ends, or leave it out of the cohort.",
    )
    SCORE_UNAVAILABLE = (
        "judge-score-unavailable",
        "The session lacks an evaluation from the chosen judge, or a person's clear verdict.",
        "Run the evaluator on these sessions, or review them, then export with `--refresh`.",
    )
    AMBIGUOUS_EVALUATION = (
        "ambiguous-evaluation",
        "Several judges scored the session.",
        "Choose one with `--evaluator`.",
    )
    SCORE_UNSUPPORTED = (
        "judge-score-unsupported",
        "The result is a label that the scale lacks, or has no verdict to go by.",
        "List the labels with `--scale`, worst first, as in `--scale bad,ok,good`. "
        "On a terminal, `list` shows them.",
    )
    SCORE_OUT_OF_RANGE = (
        "judge-score-out-of-range",
        "The score is outside the scale, which is 0 (worst) to 1 (best) unless you declare one.",
        "Declare the range with `--scale`, worst first, as in `--scale 1..5`.",
    )
    RATIONALE_MISSING = (
        "judge-rationale-missing",
        "The evaluation has no explanation.",
        "Add `--label-rationales`, which states the criterion and the result.",
    )
    JUDGE_FAILED = (
        "judge-failed",
        "The judge crashed, and stored its error as a score.",
        "Run the evaluator on these sessions again, then export with `--refresh`.",
    )
    OVERRULED = (
        "overruled-by-review",
        "A person's verdict or score says the opposite of the judge's score.",
        "Add `--reviews`, which takes the person's word.",
    )
    CHANGED_AFTER_JUDGING = (
        "changed-after-judging",
        "The session's nodes changed after it was scored, so the judge saw other text.",
        "Run the evaluator on these sessions again, then export with `--refresh`.",
    )
    SERVER_CANNOT_SEND = (
        "server-cannot-send",
        "The server kept failing on this session's nodes, while it served others.",
        "Export again with `--refresh`, which asks for these sessions again.",
    )
    TOO_LARGE = (
        "session-too-large",
        "The session is past a limit on bytes, nodes or nesting.",
        "Record smaller payloads, or leave the session out of the cohort.",
    )
    UNREADABLE = (
        "session-unreadable",
        "The record is malformed: a missing parent, a cycle, or data that is not valid JSON text.",
        "Record or import the session again.",
    )
    ROOT_LLM_UNAVAILABLE = (
        "root-llm-unavailable",
        "No model call of the agent itself is recorded.",
        "Record the agent's model calls as `llm_call` nodes, outside tools and subagents.",
    )
    PAYLOAD_TRUNCATED = (
        "payload-truncated",
        "The recorder cut or hid text that the trace needs.",
        "Raise the recorder's size limit, or shorten the text.",
    )
    PROMPT_UNAVAILABLE = (
        "system-prompt-unavailable",
        "A call's system prompt is not recorded, or not in a form that is read.",
        "If the prompt is sent as a user message, give it to `--template`. If only a side call "
        "lacks one, add `--multi-prompt answering`. A custom recorder must set "
        "`system_prompt_selector`. Kitaru's TypeScript adapters record none: import those runs.",
    )
    MULTIPLE_PROMPTS = (
        "multiple-system-prompts",
        "The agent's calls ran with different prompts, so no one prompt earned the score.",
        "Add `--multi-prompt answering` for the agent that answered, or `chosen` for any step. "
        "For a prompt that varies, as with a clock, add `--template`.",
    )
    INPUT_UNAVAILABLE = (
        "input-unavailable",
        "The user's input is not recorded as text.",
        "Send the question as a user message. A custom recorder must set `input_text_selector`.",
    )
    OUTPUT_UNAVAILABLE = (
        "output-unavailable",
        "No model call gave the answer: the last failed or called a tool, or its reply was unused.",
        "`show` says which. A score for a text that no model wrote teaches tracegrad nothing. "
        "A custom recorder must set `output_text_selector`.",
    )
    MULTI_TURN = (
        "multi-turn",
        "The session has several turns, and `--multi-turn drop` is set.",
        "Use `--multi-turn own` to keep it.",
    )


# Time alone may mend these.
NOT_JUDGED_YET = (SourceReason.NOT_COMPLETED, SourceReason.SCORE_UNAVAILABLE)


class BatchReason(Reason):
    """The trace is true, but is not part of the batch that tracegrad studies."""

    PROMPT_NOT_SELECTED = (
        "prompt-not-selected",
        "The trace ran with another prompt than `--prompt` or `--template` names.",
        "Sessions from before an edit belong here. If new ones do, deploy the edited prompt, "
        "or give the flag the prompt that production uses.",
    )
    BELOW_QUALITY_FLOOR = (
        "rationale-below-quality-floor",
        "The rationale has under 24 characters or no letter, so tracegrad ignores the trace.",
        "Add `--label-rationales`, which states the criterion and the result.",
    )
    PROMPT_PARTITION = (
        "prompt-hash-partition",
        "tracegrad studies only the commonest prompt, and this trace ran with another.",
        "Choose a prompt with `--prompt`. If it varies by request, `init` drafts a `--template`.",
    )


class Loss(Reason):
    """The trace is kept, but leaves something out."""

    MULTI_TURN = (
        "multi-turn",
        "Turns are missing: the turn rule left them out, or the record lacks them.",
        "Use `--multi-turn own` for all recorded turns, or `drop` to leave these out.",
    )
    TOOLS_LEFT_OUT = (
        "tools-left-out",
        "The agent used tools, and the judge may speak of their calls or results.",
        "Add `--with-tools`, if tracegrad's model may see the results.",
    )
    SHORTENED = (
        "shortened",
        "The text is longer than tracegrad reads, so either we cut it or tracegrad will.",
        "`--multi-turn own` and `transcript` keep the judge's evidence. `--with-tools` takes room.",
    )
    HANDOFF = (
        "handoff",
        "Other agents took part. What they wrote is at most context, in the input.",
        "Nothing to fix. Study each of them with `--multi-prompt chosen` and its own `--prompt`.",
    )
    SHARED_SCORE = (
        "shared-score",
        "The trace is one step of a run, and the score is the whole run's.",
        "Nothing to fix. Read tracegrad's edits knowing that another step may be to blame.",
    )
    REPLY_CUT_OFF = (
        "reply-cut-off",
        "A length limit or a filter stopped a reply. The trace has what the user saw.",
        "Leave these sessions out of the cohort if the prompt is not to blame.",
    )
    REPLAYED = (
        "replayed",
        "The session is a replay of another, perhaps with other settings.",
        "Select with `--agent` and `--since`, which leave replays out.",
    )
    NON_TEXT_CONTENT = (
        "non-text-content",
        "An image or a file was left out.",
        "Leave these sessions out of the cohort if the text alone misleads.",
    )
    MIXED_MODELS = (
        "mixed-models",
        "The agent's calls used several models, and the trace names the last.",
        "Leave these sessions out of the cohort if the model matters.",
    )


TABLES: Mapping[Table, type[Reason]] = {
    "source": SourceReason,
    "batch": BatchReason,
    "losses": Loss,
}

Detail = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Drop:
    """A session that is no trace. A `provisional` drop is asked for again on the next fetch."""

    reason: SourceReason
    detail: Detail
    provisional: bool = False
