"""What `list` says."""

from collections.abc import Sequence

from kitaru2tracegrad.export.survey import CohortSurvey
from kitaru2tracegrad.records import CohortListing
from kitaru2tracegrad.report.layout import Heading, table
from kitaru2tracegrad.wording import command

VERSIONS_LISTED = 10


def cohorts(found: Sequence[CohortListing], flags: Sequence[str]) -> list[str]:
    """`flags` are those that the user's next command needs again."""
    if not found:
        return ["There are no cohorts. Create one in Kitaru first."]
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


def cohort(survey: CohortSurvey, export_command: str | None) -> list[str]:
    rows = [(each.version, each.sessions, each.id) for each in survey.versions[:VERSIONS_LISTED]]
    header, *lines = table([("VERSION", "SESSIONS", "ID"), *rows], right=[0, 1])
    lines = [Heading(header), *lines]
    if (older := len(survey.versions) - VERSIONS_LISTED) > 0:
        lines.append(f"and {older:,} older")
    label = f"{survey.cohort}@{survey.version}"
    if export_command is None:
        return [
            *lines,
            "",
            f"No session of {label} has an evaluation. Run an evaluator on it first.",
        ]
    coverage = [
        (
            each.evaluation,
            each.judge,
            ",".join(each.data_types),
            f"{each.sessions}/{survey.sessions} ({100 * each.sessions // survey.sessions}%)",
            each.explained,
        )
        for each in survey.evaluations
    ]
    titles = ("EVALUATION", "JUDGE", "TYPE", "COVERAGE", "EXPLAINED")
    header, *judged = table([titles, *coverage], right=[3, 4])
    lines += ["", f"Evaluations of {label}:", Heading(header), *judged]
    return [*lines, "", "Export it:", f"  {export_command}"]


def export_command(survey: CohortSurvey, reference: str, flags: Sequence[str]) -> str | None:
    """The export that keeps the most sessions: a trace needs a number and an explanation."""
    if not survey.evaluations:
        return None
    best = max(
        survey.evaluations,
        key=lambda each: (
            bool(each.explained and {"float", "bool"} & set(each.data_types)),
            each.explained,
        ),
    )
    has_rivals = sum(each.evaluation == best.evaluation for each in survey.evaluations) > 1
    judge = ["--evaluator", best.judge] if has_rivals else []
    selection = ["--cohort", reference, "--evaluation", best.evaluation, *judge]
    return command("export", *selection, *flags, "-o", "snap/")
