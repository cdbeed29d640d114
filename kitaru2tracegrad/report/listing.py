"""What `list` says: a table of what it found, and the command to run next.

`flags` are those that the user gave to choose the server and the sessions, as the next command
needs them again.
"""

from collections.abc import Sequence
from datetime import date, timedelta

from kitaru2tracegrad.export.survey import RECENT_DAYS, WHOLE_WINDOW, Agent, Survey
from kitaru2tracegrad.phrases import Private, command, count_of
from kitaru2tracegrad.records import CohortListing
from kitaru2tracegrad.report.layout import Heading, and_more, table, wrap
from kitaru2tracegrad.scores.coverage import Coverage, recommend
from kitaru2tracegrad.scores.identity import MANUAL

VERSIONS_LISTED = 10
TITLES = ("EVALUATION", "JUDGE", "TYPE", "RESULTS", "COVERAGE", "EXPLAINED", "EXPORTABLE")
UNKNOWN_DIRECTION = "nothing shows which end is better"
NOTHING_YET = "Run an evaluator on it first, or review some sessions in Kitaru."
NO_JUDGE = (
    "None of these can be exported as it is. tracegrad needs a judge that grades each answer."
    " Follow a note above, run such an evaluator, or review some sessions in Kitaru."
)


def server(
    cohorts: Sequence[CohortListing], agents: Sequence[Agent], flags: Sequence[str]
) -> list[str]:
    """The agents without a cohort, and the cohorts. The last line is the likeliest next command."""
    of_agents = _agents(agents, flags) if agents else []
    if not cohorts:
        return ["There are no cohorts.", *of_agents]
    return [*of_agents, *([""] if agents else []), *_cohorts(cohorts, flags)]


def _cohorts(found: Sequence[CohortListing], flags: Sequence[str]) -> list[str]:
    rows = [(each.name, each.agent, each.latest_version or "none") for each in found]
    lines = _titled([("COHORT", "AGENT", "LATEST VERSION"), *rows], right=[2])
    first = next((each for each in found if each.latest_version), found[0])
    is_shared = sum(each.name == first.name for each in found) > 1
    agent = ["--agent", first.agent] if is_shared else []
    following = command("list", "--cohort", first.name, *agent, *flags)
    of_agent = [] if "--agent" in flags else ["--agent", first.agent]
    window = command("list", *of_agent, *flags, "--since", f"{RECENT_DAYS}d")
    lines += ["", "For a nightly job, look into an agent's recent sessions:", f"  {window}"]
    return [*lines, "See a cohort's versions and evaluations:", f"  {following}"]


def _agents(found: Sequence[Agent], flags: Sequence[str]) -> list[str]:
    titles = ("AGENT WITHOUT A COHORT", f"SESSIONS IN {RECENT_DAYS} DAYS", "LATEST")
    rows = [(each.name, _recent(each), (each.last_started or "")[:10]) for each in found]
    first, since = found[0], f"{RECENT_DAYS}d"
    if first.last_started and not first.recent_sessions:  # Offer its last week of work.
        since = str(date.fromisoformat(first.last_started[:10]) - timedelta(days=RECENT_DAYS))
    agent = [] if "--agent" in flags else ["--agent", first.name]
    following = command("list", *agent, *flags, "--since", since)
    lines = _titled([titles, *rows], right=[1])
    return [*lines, "", "See the evaluations of an agent's sessions:", f"  {following}"]


def _recent(agent: Agent) -> str:
    count = "unknown" if agent.recent_sessions is None else agent.recent_sessions
    return f"{count}+" if agent.has_more else str(count)


def facts(survey: Survey, flags: Sequence[str]) -> dict[str, object]:
    """The survey for `--json`, where a scale is the value to give to `--scale`."""

    def of_judge(judge: Coverage) -> dict[str, object]:
        scales = [{"scale": str(each.scale), "condition": each.condition} for each in judge.scales]
        labels = None if judge.labels is None else list[str]()
        doubt = None if judge.has_direction else UNKNOWN_DIRECTION
        return vars(judge) | {"scales": scales, "labels": labels, "doubt": doubt}

    judges = [of_judge(each) for each in survey.evaluations]
    export = _exports(survey, flags).get(None)
    return vars(survey) | {"evaluations": judges, "export_command": export}


def scope(survey: Survey, flags: Sequence[str]) -> list[str]:
    """The judges and reviews of a cohort or a window, ending in the export to run."""
    lines = _versions(survey)
    if survey.sessions == 0:
        return [*lines, f"There is no session in {survey.scope}."]
    if survey.evaluations:
        lines += _evaluations(survey)
    else:
        lines += [f"No session of {survey.scope} has an evaluation.", ""]
    if survey.reviews:
        counts = ", ".join(f"{n:,} {verdict}" for verdict, n in sorted(survey.reviews.items()))
        reviewed = count_of(sum(survey.reviews.values()), "session")
        lines += [*wrap(f"People have reviewed {reviewed}: {counts}."), ""]
    exports = _exports(survey, flags)
    if not exports:
        return lines + wrap(NO_JUDGE if survey.evaluations else NOTHING_YET)
    if len({each.evaluation for each in survey.evaluations if each.is_judge}) > 1:
        lines += wrap("Repeat `--evaluation` to export several criteria together.")
    for condition, export in exports.items():
        lines += [f"If {condition}, export it:" if condition else "Export it:", f"  {export}"]
    return lines


def _exports(survey: Survey, flags: Sequence[str]) -> dict[str | None, str]:
    """The commands that give a whole batch, each under what must be true for it to be right.

    There is one, under None, unless the best to export is a judge of unknown direction.
    """

    def export(*score_flags: object) -> str:
        return command("export", *flags, *score_flags, "-o", "snap/")

    best = recommend(survey.evaluations)
    verdicts = sum(n for verdict, n in survey.reviews.items() if verdict != "uncertain")
    # Verdicts stand in for a judge of unknown direction only if they give half as many traces.
    if verdicts and not (best and (best.has_direction or best.exportable > 2 * verdicts)):
        return {None: export("--reviews")}
    if best is None:
        return {}
    rivals = {e.judge for e in survey.evaluations if e.evaluation == best.evaluation} - {best.judge}
    chosen = ["--evaluation", best.evaluation]
    # Beyond a sample there may be rivals that it does not show.
    chosen += ["--evaluator", best.judge] if rivals or survey.sampled else []
    whole = ["--label-rationales"] if best.needs_label_rationales else []
    # Without it, a session drops where a person disagrees with the judge.
    whole += ["--reviews"] if verdicts or MANUAL in rivals else []
    scaled = {e.condition: export(*chosen, "--scale", e.scale, *whole) for e in best.scales}
    return scaled or {None: export(*chosen, *whole)}


def _versions(survey: Survey) -> list[str]:
    if not survey.versions:
        return []
    rows = [(each.version, each.sessions, each.id) for each in survey.versions[:VERSIONS_LISTED]]
    lines = _titled([("VERSION", "SESSIONS", "ID"), *rows], right=[0, 1])
    return [*lines, *and_more(len(survey.versions) - VERSIONS_LISTED), ""]


def _evaluations(survey: Survey) -> list[str]:
    """The table of judges. Their labels follow it, as recorded text that only a terminal shows."""
    lines = [f"Evaluations of {survey.scope}:"]
    if survey.sampled:
        lines = wrap(
            f"{survey.scope} has over {WHOLE_WINDOW:,} sessions, so this table is of a sample: the"
            f" newest {survey.sampled:,} that have an evaluation. A shorter window is read whole."
        )
    rows = [_row(each, survey.sessions or survey.sampled or 0) for each in survey.evaluations]
    lines += _titled([(*TITLES, "NOTE"), *rows], right=[4, 5, 6])
    for each in survey.evaluations:
        if each.labels:
            lines.append(Private(f"Labels of {each.evaluation}: {', '.join(each.labels)}"))
    return [*lines, ""]


def _titled(rows: Sequence[Sequence[object]], right: Sequence[int]) -> list[str]:
    """A table whose first row is its heading."""
    header, *lines = table(rows, right)
    return [Heading(header), *lines]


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
    """The span of the judge's numbers, and how many labels it has."""
    ends = dict.fromkeys(
        str(bool(end)).lower() if judge.data_types == ["bool"] else f"{end:g}"
        for end in (judge.lowest, judge.highest)
        if end is not None
    )
    labels = count_of(len(judge.labels), "label") if judge.labels else ""
    parts = [" to ".join(ends), "free text" if judge.labels is None else labels]
    return "; ".join(filter(None, parts))


def _note(judge: Coverage) -> str:
    """The last column: how the judge's results count, and the flags that it needs."""
    if not judge.is_judge:
        return "a measurement, not a judge"
    scale = " or ".join(each.scale.flag for each in judge.scales)
    if judge.labels and not judge.exportable:
        scale = scale or "--scale with its labels, worst first"
    needs = [scale] if scale else []
    needs += ["--label-rationales"] if judge.needs_label_rationales else []
    notes = ["counts by its verdicts"] if judge.by_verdicts else []
    notes += [f"crashed on {count_of(judge.crashed, 'session')}"] if judge.crashed else []
    return "; ".join([*notes, f"needs {', and '.join(needs)}"] if needs else notes)
