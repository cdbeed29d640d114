"""Map a session record without a server, through the real wire model."""

import json

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.source.wire import LinkedNode
from tests.harness.programs import ROOT

FIXTURES = {
    path.stem: json.loads(path.read_text())
    for path in sorted((ROOT / "fixtures/sessions").glob("*.json"))
}
UNSET = dict.fromkeys(LinkedNode.model_fields) | {"links": []}


def nodes_of(record):
    return [
        LinkedNode(**UNSET | node | {"id": f"{position:08}"}).record()
        for position, node in enumerate(record["nodes"])
    ]


def session_of(record):
    producer = [record["session"].get(key) for key in ("imported_from", "framework")]
    return Session("id", 1, "completed", "stamp", *producer)


def mapped(record, turn_rule="collapse", nodes=None):
    return read_session(session_of(record), nodes or nodes_of(record), TextOptions(turn_rule))
