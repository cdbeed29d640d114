"""Who gave a score: a judge's fingerprint, and the one judge that `--evaluator` leaves."""

import hashlib
import json
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping

from kitaru2tracegrad.errors import CommandFailed, ErrorName, UserError
from kitaru2tracegrad.phrases import shell_words
from kitaru2tracegrad.records import Evaluation
from kitaru2tracegrad.scores.scale import AsGiven, Scale
from kitaru2tracegrad.scores.stored import ScoreRule

MANUAL = "manual"
WITH_SCALE = re.compile(rf"({MANUAL}|[^@]+@[^/]+)/(.+)")


def judge_of(row: Evaluation) -> str:
    if row.evaluator_name is not None:
        judge = f"{row.evaluator_name}@{row.evaluator_version}"
    elif row.evaluator_version_id is not None:
        # The id's tail is its random part. A deleted evaluator must not pass for a person.
        judge = f"deleted@{row.evaluator_version_id[-8:]}"
    elif row.task_id is not None:  # Kitaru 0.24 forgets even the id.
        judge = "deleted@unknown"
    else:
        return MANUAL
    if not row.evaluator_params:
        return judge
    params = json.dumps(row.evaluator_params, sort_keys=True, separators=(",", ":"))
    return f"{judge}+{hashlib.sha256(params.encode()).hexdigest()[:8]}"


def fingerprint_of(judge: str, scale: Scale) -> str:
    """`judge@1/1..5`. Scores that are read as they are add nothing."""
    return judge if str(scale) == str(AsGiven()) else f"{judge}/{scale}"


def split_fingerprint(fingerprint: str) -> tuple[str, str | None]:
    """The judge and the scale, if there is one."""
    found = WITH_SCALE.fullmatch(fingerprint)
    return (found[1], found[2]) if found else (fingerprint, None)


def require_same_judge(held: str, found: str, rule: ScoreRule, holder: object, change: str) -> None:
    """`holder` is the file that names the fingerprint `held`, and `change` how to leave that."""
    if held == found:
        return
    (judge, scale), (new_judge, _) = split_fingerprint(held), split_fingerprint(found)
    # Then `found` ends in a scale that nobody chose, and to adopt it could drop every session.
    needs_scale = not rule.scale and (scale or rule.lacks_verdicts)
    flag = f"`{shell_words('--scale', scale or AsGiven())}`"
    if judge != new_judge:
        keep = f"If {judge} still scores sessions, add `{shell_words('--evaluator', held)}`."
        remedy = f"{keep} {'Else declare the new `--scale` first.' if needs_scale else change}"
    elif not needs_scale:
        remedy = f"If {flag} is what the scores mean, export with that. {change}"
    elif scale:
        remedy = f"Add {flag} to the export."
    else:
        remedy = f"Declare what the scores mean: {rule.advice or 'add `--scale`'}."
    raise CommandFailed(
        UserError.JUDGE_FINGERPRINT_CONFLICT,
        f"{holder} names the judge {held!r}, but the scores are from {found!r}",
        "tracegrad would show the change as a trend.",
        remedy=remedy,
    )


def choose(sessions: Collection[Collection[str]], wanted: str | None) -> tuple[str, frozenset[str]]:
    """From each session's judges: the one to export, and all that answer to `wanted`."""
    counts = Counter(judge for judges in sessions for judge in judges)
    candidates = candidates_of(counts, wanted)
    if not candidates:
        message = f"the judge {wanted} scored no session; these judges did:"
        raise _choose_a_judge(UserError.EVALUATION_NOT_FOUND, message, counts)
    sole = {found for judges in sessions if len(found := candidates.intersection(judges)) == 1}
    if len(sole) != 1:
        contenders = {judge: counts[judge] for judge in candidates}
        message = f"the scores come from {len(contenders)} judges:"
        raise _choose_a_judge(UserError.AMBIGUOUS_EVALUATION, message, contenders)
    [[judge]] = sole
    return judge, candidates


def candidates_of(judges: Collection[str], wanted: str | None) -> frozenset[str]:
    if wanted is None:
        return frozenset(judges)
    if wanted in judges:  # `name@2` must be able to pick the run without parameters.
        return frozenset({wanted})
    return frozenset(judge for judge in judges if judge.startswith((f"{wanted}@", f"{wanted}+")))


def _choose_a_judge(error: ErrorName, message: str, counts: Mapping[str, int]) -> CommandFailed:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    choices = [f"--evaluator {shlex.quote(judge)}  (sessions: {n:,})" for judge, n in ranked]
    return CommandFailed(error, message, *choices, remedy="Add one of these flags.")
