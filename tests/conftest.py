import shutil

import pytest
from hypothesis import settings

from tests.harness.cli import REASON, Cli
from tests.harness.postgres import postgres
from tests.harness.programs import ROOT
from tests.harness.proxy import proxy_for
from tests.harness.seed import Agent
from tests.harness.server import NEWEST, OLDEST, clean_environment, kitaru_server
from tests.harness.sessions import agent_run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres_port():
    with postgres() as port:
        yield port


@pytest.fixture(scope="session")
def newest_server(postgres_port):
    with kitaru_server(postgres_port, NEWEST) as server:
        yield server


@pytest.fixture(scope="session")
def oldest_server(postgres_port):
    with kitaru_server(postgres_port, OLDEST) as server:
        yield server


@pytest.fixture
def server(request):
    """Kitaru 0.27, or each generation in turn for a test marked `both_servers`."""
    return request.getfixturevalue(f"{getattr(request, 'param', 'newest')}_server")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_servers"):
        metafunc.parametrize("server", ["newest", "oldest"], indirect=True)


def pytest_itemcollected(item):
    """`make check` leaves these out."""
    if not {"server", "postgres_port"}.isdisjoint(item.fixturenames):
        item.add_marker("server")


@pytest.fixture
def agent(server):
    return Agent(server)


@pytest.fixture
def judged(agent):
    """Add a session with a manual score, and return its id."""

    def add(record, **result):
        session_id = agent.add_session(record)
        agent.add_score(session_id, **{"score": 0.5, "explanation": REASON} | result)
        return session_id

    return add


@pytest.fixture
def cohort(agent, judged):
    """Six judged agent runs."""
    members = [judged(agent_run(f"Q{n}", f"A{n}", tool_results=["found"])) for n in range(6)]
    return agent.add_cohort(members) | {"members": members}


@pytest.fixture
def proxy(server):
    with proxy_for(server) as started:
        yield started


@pytest.fixture
def cli(server, proxy, tmp_path):
    """The command, logged in to the real server, which it reaches through the proxy."""
    return Cli(tmp_path, server.environment() | {"KITARU_API_URL": proxy.url})


@pytest.fixture
def offline(tmp_path, tmp_path_factory):
    """The command, with no server configured."""
    return Cli(tmp_path, clean_environment(tmp_path_factory.mktemp("config")))


@pytest.fixture
def snap(tmp_path):
    """Where the command exports to."""
    return tmp_path / "snap"


@pytest.fixture
def stored(snap):
    """A copy of the stored snapshot, which the demo's cohort gave."""
    return shutil.copytree(ROOT / "fixtures/snapshot-format-1", snap)
