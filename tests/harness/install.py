"""Installs the servers before the tests start, so that their processes do not race to do it."""

from tests.harness.programs import postgres_bin
from tests.harness.server import NEWEST, OLDEST, kitaru_programs

if __name__ == "__main__":
    postgres_bin()
    for version in (NEWEST, OLDEST):
        kitaru_programs(version)
