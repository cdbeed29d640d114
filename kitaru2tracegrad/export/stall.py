"""Tells a quiet night from a broken pipeline. Both give an empty batch.

A night is quiet if one of the newest judged sessions could enter a batch. A finished session did,
so it counts. But if new sessions have another prompt than the selected one, the user may have
edited the prompt and not deployed it. Then a finished session counts only if it has the selected
prompt.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from kitaru2tracegrad.export.outcomes import Outcomes
from kitaru2tracegrad.reasons import NOT_JUDGED_YET, BatchReason, Drop, Reason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.snapshot.ledger import Ledger

NEWEST_JUDGED = 20

Causes = Mapping[Reason, int]


async def causes_of_stall(
    outcomes: Outcomes, selected: Sequence[Session], ledger: Ledger
) -> Causes:
    """Why the newest sessions cannot enter a batch, with counts. Empty if there is life."""
    if any(outcomes.why_left_out(session) is None for session in selected):
        return {}
    judged, waiting = _newest(outcomes)
    new = [session for session in judged if session.id not in ledger.session_ids]
    await outcomes.read(new)
    has_other_prompt = BatchReason.PROMPT_NOT_SELECTED in map(outcomes.why_left_out, new)
    if len(new) < len(judged) and not has_other_prompt:
        return {}
    await outcomes.read(judged)
    reasons = [outcomes.why_left_out(session) for session in (*judged, *waiting)]
    return Counter(filter(None, reasons)) if all(reasons) else {}


def _newest(outcomes: Outcomes) -> tuple[list[Session], list[Session]]:
    """The newest judged sessions, and the unjudged ones that came after the last of them."""
    judged: list[Session] = []
    waiting: list[Session] = []
    for session in reversed(outcomes.scoring.sessions):
        scored = outcomes.scoring.of(session)
        if not (isinstance(scored, Drop) and scored.reason in NOT_JUDGED_YET):
            judged.append(session)
        elif not judged:
            waiting.append(session)
        if len(judged) == NEWEST_JUDGED:
            break
    return judged, waiting
