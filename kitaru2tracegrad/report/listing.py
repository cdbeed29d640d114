"""What `list` says."""

from collections.abc import Sequence

from kitaru2tracegrad.export.survey import Survey
from kitaru2tracegrad.phrases import command
from kitaru2tracegrad.records import CohortListing
from kitaru2tracegrad.report.layout import Heading, table, wrap
from kitaru2tracegrad.scores.advice import UNSEEN_LABELS
from kitaru2tracegrad.scores.coverage import Coverage, recommend
from kitaru2tracegrad.scores.scale import Labels

VERSIONS_LISTED = 10
LABELS_WIDTH = 32
NO_JUDGE = (
    "None of these can be recommended as it is. tracegrad needs a judge that grades each answer"
    " and says why in a sentence. Follow a note above, or run such an evaluator first."
)


def cohorts(found: Sequence[CohortListing], flags: Sequence[str]) -> list[str]:
    """`flags` are those that the user's next command needs again."""
    if not found:
        agent = [] if "--agent" in flags else ["--agent", "NAME"]
        following = command("list", *agent, *flags, "--since", "7d")
        return ["There are no cohorts. Look into an agent's recent sessions:", f"  {following}"]
    rows = [(each.name, each.agent, each.latest_version or "none") for each in found]
    header, *lines = table([("COHORT", "AGENT", "LATEST VERSION"), *rows], right=[2])
    first = next((each for each in found if each.latest_version), found[0])
    is_shared = sum(each.name == first.name for each in found) > 1
    agent = ["--agent", first.agent] if is_shared else []
    following = command("list", "--cohort", first.name, *agent, *flags)
    return [
        Heading(header),
        *lines,
        "",
        "See a cohort's versions and evaluations:",
        f"  {following}",
    ]


def export_command(survey: Survey, flags: Sequence[str]) -> str | None:
    """The export of the recommended judge. `flags` are those that chose the sessions."""
    if (best := recommend(survey.evaluations)) is None:
        return None
    has_rivals = sum(each.evaluation == best.evaluation for each in survey.evaluations) > 1
    judge = ["--evaluator", best.judge] if has_rivals else []
    scale = ["--scale", str(best.scales[0].scale)] if best.scales else []
    return command("export", *flags, "--evaluation", best.evaluation, *judge, *scale, "-o", "snap/")


def facts(survey: Survey) -> dict[str, object]:
    """The survey for `--json`, where a scale is the value to give to `--scale`."""

    def of_judge(judge: Coverage) -> dict[str, object]:
        scales = [{"scale": str(each.scale), "condition": each.condition} for each in judge.scales]
        return vars(judge) | {"scales": scales}

    return vars(survey) | {"evaluations": [of_judge(each) for each in survey.evaluations]}


def scope(survey: Survey, export: str | None) -> list[str]:
    lines = _versions(survey)
    if not survey.sessions:
        return [*lines, f"There is no session in {survey.scope}."]
    if not survey.evaluations:
        advice = "Run an evaluator on it first."
        return [*lines, f"No session of {survey.scope} has an evaluation. {advice}"]
    titles = ("EVALUATION", "JUDGE", "TYPE", "RESULTS", "COVERAGE", "EXPLAINED", "EXPORTABLE")
    rows = [_row(each, survey.sessions) for each in survey.evaluations]
    header, *judged = table([(*titles, "NOTE"), *rows], right=[4, 5, 6])
    lines += [f"Evaluations of {survey.scope}:", Heading(header), *judged, ""]
    if (best := recommend(survey.evaluations)) is None:
        return lines + wrap(NO_JUDGE)
    if best.scales and isinstance(best.scales[0].scale, Labels):
        lines += wrap(f"{UNSEEN_LABELS}.")
    if len(best.scales) < 2:
        return [*lines, "Export it:", f"  {export}"]
    likelier, other = best.scales
    doubt = f" ({best.doubt})" if best.doubt else ""
    instead = f"If {other.condition}, use `{other.scale.flag}` instead."
    lines += wrap(f"The results of {best.evaluation} don't show which end is better{doubt}.")
    return [*lines, *wrap(instead), f"If {likelier.condition}, export it:", f"  {export}"]


def _versions(survey: Survey) -> list[str]:
    if not survey.versions:
        return []
    rows = [(each.version, each.sessions, each.id) for each in survey.versions[:VERSIONS_LISTED]]
    header, *lines = table([("VERSION", "SESSIONS", "ID"), *rows], right=[0, 1])
    if (older := len(survey.versions) - VERSIONS_LISTED) > 0:
        lines.append(f"and {older:,} older")
    return [Heading(header), *lines, ""]


def _row(judge: Coverage, sessions: int) -> tuple[object, ...]:
    return (
        judge.evaluation,
        judge.judge,
        ",".join(judge.data_types),
        _results(judge),
        f"{judge.sessions}/{sessions} ({100 * judge.sessions // sessions}%)",
        judge.explained,
        judge.exportable,
        _note(judge),
    )


def _results(judge: Coverage) -> str:
    ends = dict.fromkeys(
        str(bool(end)).lower() if judge.data_types == ["bool"] else f"{end:g}"
        for end in (judge.lowest, judge.highest)
        if end is not None
    )
    labels = "free text" if judge.labels is None else ", ".join(judge.labels)
    labels = labels if len(labels) <= LABELS_WIDTH else f"{labels[: LABELS_WIDTH - 1]}…"
    return "; ".join(filter(None, [" to ".join(ends), labels]))


def _note(judge: Coverage) -> str:
    if not judge.is_judge:
        return "a measurement, not a judge"
    if len(judge.scales) == 1 and (condition := judge.scales[0].condition):
        return f"needs {judge.scales[0].scale.flag}, once {condition}"
    if judge.scales:
        return f"needs {' or '.join(each.scale.flag for each in judge.scales)}"
    return "counts by its verdicts" if judge.by_verdicts else ""
