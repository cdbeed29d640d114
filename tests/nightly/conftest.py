import pytest

from tests.nightly.job import Job


@pytest.fixture
def window(agent):
    """The arguments of an export of the agent's last week. Later flags replace the defaults."""

    def arguments(*flags):
        defaults = {"--agent": agent.name, "--since": "7d", "--evaluation": "quality", "-o": "snap"}
        kept = [word for pair in defaults.items() if pair[0] not in flags for word in pair]
        return ["export", *kept, *flags]

    return arguments


@pytest.fixture
def job(cli, agent):
    return Job(cli, agent)
