from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.cli import Cli
from tests.harness.proxy import proxy_for


@pytest.fixture
def together(server, tmp_path):
    """Run `scenario(cli, proxy, snap)` functions at once, as each mostly waits in real time."""

    def run_one(numbered):
        number, scenario = numbered
        folder = tmp_path / f"scenario-{number}"
        folder.mkdir()
        with proxy_for(server) as proxy:
            cli = Cli(folder, server.environment() | {"KITARU_API_URL": proxy.url})
            scenario(cli, proxy, folder / "snap")

    def run(*scenarios):
        with ThreadPoolExecutor(len(scenarios)) as pool:
            list(pool.map(run_one, enumerate(scenarios)))

    return run


@pytest.fixture
def large(agent, cohort):
    """Sixty sessions."""
    agent.add_version(cohort, add=agent.copy_session(cohort["members"][0], 54))
    return cohort
