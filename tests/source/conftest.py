import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.harness.cli import Cli
from tests.harness.programs import ROOT
from tests.harness.proxy import proxy_for


@pytest.fixture
def hurried():
    """Turn a command into one whose waits pass quickly."""
    return lambda cli: replace(cli, program=(sys.executable, ROOT / "tests/harness/hurry.py"))


@pytest.fixture
def together(server, hurried, tmp_path):
    """Run `scenario(cli, proxy, snap)` functions with a hurried command, a few at a time."""

    def run_one(numbered):
        number, scenario = numbered
        folder = tmp_path / f"scenario-{number}"
        folder.mkdir()
        with proxy_for(server) as proxy:
            cli = Cli(folder, server.environment() | {"KITARU_API_URL": proxy.url})
            scenario(hurried(cli), proxy, folder / "snap")

    def run(*scenarios):
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(run_one, enumerate(scenarios)))

    return run


@pytest.fixture
def large(agent, cohort):
    """Sixty sessions."""
    agent.add_version(cohort, add=agent.copy_session(cohort["members"][0], 54))
    return cohort
