"""Finding what the user named: an agent, a tag or a cohort version."""

import uuid
from collections.abc import Mapping

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.phrases import shell_words, suggest
from kitaru2tracegrad.records import CohortListing, CohortVersion
from kitaru2tracegrad.source import wire
from kitaru2tracegrad.source.connection import Connection
from kitaru2tracegrad.source.failures import ServerRefusal
from kitaru2tracegrad.source.filters import where


async def find_named(server: Connection, kind: str, wanted: str) -> wire.Named:
    """The agent or the tag of this name or id. `kind` says which, and is also its flag."""
    known = await server.rows(f"/{kind}s", wire.Page[wire.Named])
    for each in known:
        if wanted in (each.name, each.id):
            return each
    raise CommandFailed(
        UserError.COHORT_NOT_FOUND,
        f"{server.url} has no {kind} named {wanted}",
        *suggest(wanted, (each.name for each in known), f"{kind}s"),
        remedy=f"Correct `--{kind}`.",
    )


async def list_cohorts(
    server: Connection, agent: str | None, names: Mapping[str, str]
) -> list[CohortListing]:
    """The cohorts of one agent or of all, by name. `names` is what `agent_names` gives."""
    cohorts = await _of_agent(server, await server.rows("/cohorts", wire.Page[wire.Cohort]), agent)
    listed = [
        CohortListing(c.name, names.get(c.agent_id, c.agent_id), c.latest_version) for c in cohorts
    ]
    return sorted(listed, key=lambda cohort: (cohort.name, cohort.agent))


async def resolve(server: Connection, reference: str, agent: str | None) -> CohortVersion:
    """Turn `NAME`, `NAME@VERSION` or a version's id into the one version that serves the run."""
    if by_id := await _version_by_id(server, reference):
        cohort = await server.get(f"/cohorts/{by_id.cohort_id}", wire.Cohort)
        if not await _of_agent(server, [cohort], agent):
            raise CommandFailed(UserError.COHORT_NOT_FOUND, f"that cohort version is not {agent}'s")
        return _record(cohort, by_id)
    name, _, wanted = reference.partition("@")
    cohort = await _cohort_named(server, name, agent)
    versions = await list_versions(server, cohort.id)
    matches = versions
    if wanted not in ("", "latest"):
        matches = [each for each in versions if str(each.version) == wanted]
        matches = matches or [each for each in versions if each.display_version == wanted]
    if not matches:
        numbers = ", ".join(str(each.version) for each in versions[:10])
        message = f"the cohort {name} has no {f'version {wanted}' if versions else 'versions'}"
        remedy = f"Choose one of its versions: {numbers}." if versions else "Add sessions to it."
        raise CommandFailed(UserError.COHORT_NOT_FOUND, message, remedy=remedy)
    return _record(cohort, matches[0])


async def list_versions(server: Connection, cohort_id: str) -> list[wire.CohortVersion]:
    """The cohort's versions, newest first. Its own `latest_version` can name a deleted one."""
    versions = await server.rows(f"/cohorts/{cohort_id}/versions", wire.Page[wire.CohortVersion])
    return sorted(versions, key=lambda each: -each.version)


async def _version_by_id(server: Connection, reference: str) -> wire.CohortVersion | None:
    """The version of this id, or None if the reference is no version's id."""
    try:
        return await server.get(f"/cohort-versions/{uuid.UUID(reference)}", wire.CohortVersion)
    except ValueError:
        return None
    except ServerRefusal as refused:
        if refused.status != 404:
            raise
        return None


async def _cohort_named(server: Connection, name: str, agent: str | None) -> wire.Cohort:
    """The one cohort of this name. Names are unique only within an agent."""
    shape = wire.Page[wire.Cohort]
    cohorts = await _of_agent(server, await server.rows("/cohorts", shape, where(name=name)), agent)
    if len(cohorts) == 1:
        return cohorts[0]
    names = await agent_names(server)
    if not cohorts:
        owner = f"the agent {agent}" if agent else server.url
        message = f"{owner} has no cohort named {name}"
        if name in names.values():
            flags = shell_words("--agent", name, "--since", "7d")
            remedy = f"For its recent sessions, give `{flags}` in place of `--cohort`."
            evidence = f"{name} is the name of an agent."
            raise CommandFailed(UserError.COHORT_NOT_FOUND, message, evidence, remedy=remedy)
        known = [cohort.name for cohort in await list_cohorts(server, agent, names)]
        raise CommandFailed(UserError.COHORT_NOT_FOUND, message, *suggest(name, known, "cohorts"))
    owners = sorted(f"--agent {names.get(each.agent_id, each.agent_id)}" for each in cohorts)
    message = f"{len(cohorts)} agents have a cohort named {name}:"
    raise CommandFailed(UserError.AMBIGUOUS_COHORT, message, *owners)


async def _of_agent(
    server: Connection, cohorts: list[wire.Cohort], agent: str | None
) -> list[wire.Cohort]:
    """Those of `cohorts` that belong to the agent, if one is named."""
    if agent is None:
        return cohorts
    # A deleted agent cannot be looked up, but its cohorts are still listed under its id.
    if all(each.agent_id != agent for each in cohorts):
        agent = (await find_named(server, "agent", agent)).id
    return [each for each in cohorts if each.agent_id == agent]


async def agent_names(server: Connection) -> dict[str, str]:
    """Each agent's name, by its id."""
    return {agent.id: agent.name for agent in await server.rows("/agents", wire.Page[wire.Named])}


def _record(cohort: wire.Cohort, version: wire.CohortVersion) -> CohortVersion:
    return CohortVersion(
        version.id, version.version, version.session_count, cohort.id, cohort.name, cohort.agent_id
    )
