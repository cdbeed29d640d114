"""Map a session record without a server, through the real wire model."""

import json

from jsonpointer import resolve_pointer

from kitaru2tracegrad.mapping.options import TextOptions
from kitaru2tracegrad.mapping.session import read_session
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.source.wire import LinkedNode
from tests.harness.programs import ROOT


def stored_in(folder):
    paths = sorted((ROOT / "fixtures" / folder).glob("*.json"))
    return {path.stem: json.loads(path.read_text()) for path in paths}


FIXTURES = stored_in("sessions")
DEPLOYMENTS = stored_in("deployments")
APPLICATIONS = stored_in("applications")
UNSET = dict.fromkeys(LinkedNode.model_fields) | {"links": []}


def options_for(deployment):
    """The flags that a deployment is exported with."""
    cohort = DEPLOYMENTS[deployment]
    return {
        "with_tools": True,
        "template": Template.parse(cohort["prompt"]) if cohort["is_template"] else None,
        "multi_prompt": "answering" if deployment.startswith("handoff") else "drop",
    }


def options_from(application):
    """The options that an application's `flags` stand for."""
    flags = application["flags"]
    return {
        "with_tools": "--with-tools" in flags,
        "template": Template.parse(application["prompt"]) if "--template" in flags else None,
        "multi_prompt": "answering" if "answering" in flags else "drop",
    }


def nodes_of(record):
    return [
        LinkedNode(**UNSET | node | {"id": f"{position:08}"}).record()
        for position, node in enumerate(record["nodes"])
    ]


def session_of(record):
    fields = record["session"]
    return Session(
        "id",
        1,
        "completed",
        "stamp",
        imported_from=fields.get("imported_from"),
        framework=fields.get("framework"),
        origin=fields.get("origin", "recorded"),
        metadata_keys=frozenset(fields.get("metadata") or ()),
    )


def mapped(record, multi_turn="transcript", nodes=None, rationale="", **options):
    return read_session(
        session_of(record), nodes or nodes_of(record), TextOptions(multi_turn, **options), rationale
    )


def at_origin(record, node_id, pointer):
    """The value that a pointer leads to. It goes on into an attribute that holds JSON text."""
    [value] = [each for each in record["nodes"] if each["external_id"] == node_id]
    for token in pointer.split("/")[1:]:
        value = resolve_pointer(json.loads(value) if isinstance(value, str) else value, f"/{token}")
    return value
