"""Who gave a score: a judge's fingerprint, and the one judge that an export takes."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from kitaru2tracegrad.errors import CommandFailed, ErrorName, UserError
from kitaru2tracegrad.phrases import shell_words
from kitaru2tracegrad.records import Evaluation
from kitaru2tracegrad.scores.scale import AsGiven, Scale
from kitaru2tracegrad.scores.stored import REVIEWS

MANUAL = "manual"
WITH_SCALE = re.compile(rf"({MANUAL}|[^@]+@[^/]+)/(.+)")
COMBINED = re.compile(r"(lowest|mean)\((.+)\)")


def judge_of(row: Evaluation) -> str:
    """The judge's name, version and parameters, as in `tone@2+1a2b3c4d`, or `manual`."""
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
    """The judge with its scale, as in `judge@1/1..5`. The scale `0..1` adds nothing."""
    return judge if str(scale) == str(AsGiven()) else f"{judge}/{scale}"


def split_fingerprint(fingerprint: str) -> tuple[str, str | None]:
    """The judge and the scale, if there is one."""
    found = WITH_SCALE.fullmatch(fingerprint)
    return (found[1], found[2]) if found else (fingerprint, None)


def combined_fingerprint(by_name: Mapping[str, str], combine: str) -> str:
    """An export's fingerprint. That of several criteria is `lowest(a=judge@1, b=judge@2/1..5)`."""
    if len(by_name) < 2:
        return next(iter(by_name.values()), REVIEWS)
    return f"{combine}({', '.join(f'{name}={by_name[name]}' for name in sorted(by_name))})"


def criteria_of(fingerprint: str) -> dict[str, str]:
    """Each criterion's fingerprint by its prefix in a flag: `NAME=`, or nothing if it is alone."""
    if not (found := COMBINED.fullmatch(fingerprint)):
        return {"": fingerprint}
    parts = (part.partition("=") for part in found[2].split(", "))
    return {f"{name}=": its_own for name, _, its_own in parts}


def require_same_judge(held: str, found: str, holder: object, change: str) -> None:
    """Refuse scores from another judge than `held`, and name the flags that would keep that one.

    `holder` is the file that names `held`, and `change` says how to leave it for good.
    """
    if held == found:
        return
    was, now = COMBINED.fullmatch(held), COMBINED.fullmatch(found)
    flags = ["--combine", was[1]] if was and now and was[1] != now[1] else []
    for prefix, before in criteria_of(held).items():
        after = criteria_of(found).get(prefix, "")
        judge, scale = split_fingerprint(before)
        if judge != split_fingerprint(after)[0]:
            flags += ["--reviews"] if held == REVIEWS else ["--evaluator", prefix + before]
        elif before != after:
            flags += ["--scale", f"{prefix}{scale or AsGiven()}"]
    raise CommandFailed(
        UserError.JUDGE_FINGERPRINT_CONFLICT,
        f"{holder} names the judge {held!r}, but the scores are from {found!r}",
        "tracegrad would show the change as a trend.",
        remedy=f"If that judge still scores, export with `{shell_words(*flags)}`. {change}",
    )


def candidates_of(judges: Collection[str], wanted: str | None) -> frozenset[str]:
    """The judges that `--evaluator` means: the one of that fingerprint, or all that start so."""
    if wanted is None:
        return frozenset(judges)
    if wanted in judges:  # `name@2` must be able to pick the run without parameters.
        return frozenset({wanted})
    return frozenset(judge for judge in judges if judge.startswith((f"{wanted}@", f"{wanted}+")))


def choose(
    sessions: Collection[Collection[str]], wanted: str | None, prefix: str, people_correct: bool
) -> tuple[str, frozenset[str]]:
    """From each session's judges: the one to export, and all that could be meant.

    Where `people_correct`, manual scores beside an evaluator's are no rival to it.
    """
    counts = Counter(judge for judges in sessions for judge in judges)
    candidates = candidates_of(counts, wanted)
    if not candidates:
        message = f"the judge {wanted} scored no session; these judges did:"
        raise _choose_a_judge(UserError.EVALUATION_NOT_FOUND, message, counts, prefix)
    if people_correct:
        candidates = candidates - {MANUAL} or candidates
    # A session with several candidates is dropped. The other sessions must all have the same one.
    sole = {found for judges in sessions if len(found := candidates.intersection(judges)) == 1}
    if len(sole) != 1:
        contenders = {judge: counts[judge] for judge in candidates}
        message = f"the scores come from {len(contenders)} judges:"
        raise _choose_a_judge(UserError.AMBIGUOUS_EVALUATION, message, contenders, prefix)
    [[judge]] = sole
    return judge, candidates


def judge_after(held: str, wanted: str | None, new: Iterable[Collection[str]]) -> str:
    """The judge for an export whose ledger has the judge `held`. `new` has new sessions' judges.

    If another evaluator has scored new sessions in place of `held`, this picks that rival on
    purpose, so that the ledger refuses the export. Keeping `held` would drop them in silence.
    """
    counts = Counter(judge for judges in new if held not in judges for judge in judges)
    meant = candidates_of({held, *counts}, wanted)
    rivals = sorted(meant - {held, MANUAL})
    return max(rivals, key=counts.__getitem__, default=held if held in meant else wanted or held)


def _choose_a_judge(
    error: ErrorName, message: str, counts: Mapping[str, int], prefix: str
) -> CommandFailed:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    flags = [f"{shell_words('--evaluator', prefix + who)}  (sessions: {n:,})" for who, n in ranked]
    return CommandFailed(error, message, *flags, remedy="Add one of these flags.")
