"""Cached text is reused while `MAPPING_VERSION` stays, so it must rise with any change."""

import pytest

from kitaru2tracegrad.mapping import MAPPING_VERSION
from tests.harness.mapping import DEPLOYMENTS, FIXTURES
from tests.mapping.digests import digests_of, renewed, stored_digests

STORED = stored_digests()
BEFORE = {"version": 2, "digests": {"chat": "record text", "gone": "record text"}}


@pytest.mark.parametrize("name", [*FIXTURES, *DEPLOYMENTS])
def test_a_fixture_maps_as_it_did_under_this_version(name):
    stored = STORED["version"], STORED["digests"].get(name)
    assert (MAPPING_VERSION, digests_of(name)) == stored, "run `make digests`"


def test_a_changed_outcome_is_not_renewed_under_the_same_version():
    with pytest.raises(SystemExit, match=r"Raise MAPPING_VERSION.*: chat$"):
        renewed(BEFORE, {"chat": "record other"}, 2)


@pytest.mark.parametrize(
    ("digests", "version"),
    [
        ({"chat": "record other"}, 3),
        ({"chat": "again other"}, 2),
        ({"chat": "record text", "new": "record text"}, 2),
    ],
)
def test_a_new_version_or_a_new_record_is(digests, version):
    assert renewed(BEFORE, digests, version) == {"version": version, "digests": digests}
