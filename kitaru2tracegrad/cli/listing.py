"""The `list` command."""

import click

from kitaru2tracegrad.cli import options, terminal
from kitaru2tracegrad.cli.output import show_json


@click.command("list", short_help="List the cohorts, or the judges of a cohort or window.")
@click.option(
    "--cohort", type=options.Name(), metavar="NAME[@VERSION]", help="Look into this cohort."
)
@options.agent
@options.window
@options.server_access
@options.as_json
def list_command(
    cohort: str | None,
    agent: str | None,
    since: str | None,
    until: str | None,
    tag: str | None,
    server: str | None,
    request_timeout: float | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """List the cohorts and agents. With --cohort, or --agent and --since, list the judges."""
    from kitaru2tracegrad.export.when import window_of

    if window := window_of(since, until, tag):
        options.require_scope(cohort, agent, since)
    import asyncio

    from kitaru2tracegrad.export.survey import survey_scope, survey_server
    from kitaru2tracegrad.report import listing
    from kitaru2tracegrad.source.access import Access, public_url

    access = Access(server, request_timeout, jobs)
    given = {"--cohort": cohort, "--agent": agent, "--since": since, "--until": until, "--tag": tag}
    given["--server"] = public_url(server) if server else None
    flags = [word for flag, value in given.items() if value for word in (flag, value)]
    data: dict[str, object]
    if cohort is None and window is None:
        cohorts, agents = asyncio.run(survey_server(access, agent))
        data, lines = {"cohorts": cohorts, "agents": agents}, listing.server(cohorts, agents, flags)
    else:
        survey = asyncio.run(survey_scope(access, cohort, agent, window))
        data, lines = listing.facts(survey, flags), listing.scope(survey, flags)
    if as_json:
        show_json(data)
    else:
        terminal.show(*lines)
