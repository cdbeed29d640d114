"""A re-implementation of the fetch in tracegrad's Kitaru source. It maps and writes nothing.

Sessions are listed 100 at a time. Each then costs two requests, eight sessions at once, and
all replies are parsed into the SDK's models and kept.
"""

import asyncio
import sys

from kitaru.api_models.v1.cohort import CohortListParams
from kitaru.api_models.v1.evaluation import EvaluationListParams
from kitaru.api_models.v1.session import SessionListParams
from kitaru.client import KitaruAPIClient


def equals(field, value):
    return {"field": field, "op": "eq", "value": str(value)}


async def fetch(cohort_name):
    turns = asyncio.Semaphore(8)
    async with KitaruAPIClient() as client:

        async def fetch_one(session):
            scores = EvaluationListParams(filter=equals("session_id", session.id))
            async with turns:
                full = await client.sessions.get_with_nodes(session.id)
                return full, [row async for row in client.evaluations.iter(scores)]

        cohorts = await client.cohorts.list(CohortListParams(filter=equals("name", cohort_name)))
        versions = await client.cohorts.list_versions(cohorts.items[0].id)
        latest = max(versions.items, key=lambda each: each.version)
        members = SessionListParams(filter=equals("cohort_version_id", latest.id), size=100)
        sessions = [session async for session in client.sessions.iter(members)]
        return await asyncio.gather(*map(fetch_one, sessions))


async def main():
    # Not returned: asyncio.run would spend seconds on the repr of so large a result.
    print(len(await fetch(sys.argv[1])))


asyncio.run(main())
