import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import show_json


@click.command("list", short_help="List the cohorts, or one cohort's versions and judges.")
@click.option(
    "--cohort", type=options.Name(), metavar="NAME[@VERSION]", help="Look into this cohort."
)
@options.agent
@options.server_access
@options.as_json
def list_command(
    cohort: str | None,
    agent: str | None,
    server: str | None,
    request_timeout: float | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """List the cohorts. With --cohort, list its versions, and each evaluation's judges."""
    from kitaru2tracegrad.export.survey import survey_cohort, survey_server
    from kitaru2tracegrad.report import listing
    from kitaru2tracegrad.source.access import Access, public_url

    access = Access(server, request_timeout, jobs)
    flags = ["--agent", agent] if agent else []
    flags += ["--server", public_url(server)] if server else []
    data: list[object]
    if cohort is None:
        found = survey_server(access, agent)
        data, lines = [{"cohorts": found}], listing.cohorts(found, flags)
    else:
        survey = survey_cohort(access, cohort, agent)
        following = listing.export_command(survey, cohort, flags)
        data, lines = [survey, {"export_command": following}], listing.cohort(survey, following)
    if as_json:
        show_json(*data)
    else:
        terminal.show(*lines)
