"""A digest of how each fixture maps. `make digests` renews them."""

import hashlib
import json
import sys
from dataclasses import asdict

from kitaru2tracegrad.mapping import MAPPING_VERSION
from tests.harness.mapping import DEPLOYMENTS, FIXTURES, mapped, nodes_of, options_for
from tests.harness.programs import ROOT

STORED = ROOT / "tests/mapping/digests.json"
FLAGS = [{}, {"multi_turn": "collapse"}, {"multi_prompt": "answering", "with_tools": True}]


def _digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def digests_of(name):
    """Of the fixture and of its outcomes, so that recording it again is no change of mapping."""
    if name in FIXTURES:
        records, flags = [FIXTURES[name]], FLAGS
    else:
        records, flags = DEPLOYMENTS[name]["sessions"], [{}, options_for(name)]
    read = [(record, nodes_of(record)) for record in records]
    outcomes = [asdict(mapped(r, nodes=nodes, **each)) for r, nodes in read for each in flags]
    return f"{_digest(records)} {_digest(outcomes)}"


def renewed(stored, digests, version):
    """Exits if a fixture that is as it was maps differently, under the same version."""
    changed = [
        name
        for name, was in stored["digests"].items()
        if digests.get(name, was) != was and digests[name].split()[0] == was.split()[0]
    ]
    if changed and version <= stored["version"]:
        sys.exit(f"Raise MAPPING_VERSION, as these map differently: {', '.join(changed)}")
    return {"version": version, "digests": digests}


def stored_digests():
    return json.loads(STORED.read_text()) if STORED.exists() else {"version": 0, "digests": {}}


if __name__ == "__main__":
    now = {name: digests_of(name) for name in [*FIXTURES, *DEPLOYMENTS]}
    STORED.write_text(json.dumps(renewed(stored_digests(), now, MAPPING_VERSION), indent=1) + "\n")
