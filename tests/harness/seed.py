"""Load sessions, scores and cohorts into a server of either wire dialect."""

import json
import secrets

from tests.harness.programs import ROOT
from tests.harness.server import OLDEST

TEAMS = ROOT / "fixtures/teams"
QUESTION = "What do you notice in this session?"
NODES_PER_REQUEST = 500
NEWER_SESSION_FIELDS = {"input_text_selector", "output_text_selector"}
NEWER_NODE_FIELDS = {"parent_external_id", "links", "reasoning_selectors"}


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


def without(record, keys):
    return {key: value for key, value in record.items() if key not in keys}


class Agent:
    """One agent on a server. Records are given as Kitaru 0.27 takes them, parents first."""

    def __init__(self, server, name=None):
        self.server = server
        self.name = name or unique("agent")
        self.id = server.call("POST", "/agents", {"name": self.name})["id"]

    def add_session(self, record):
        """Store `{"session": ..., "nodes": [...]}` and return the session's id."""
        body = {"origin": "recorded", "inputs": None, "outputs": None} | record["session"]
        status = body.get("status", "completed")
        body |= {"agent_id": self.id, "status": "in_progress", "external_id": None}
        if self.server.version == OLDEST:
            body = without(body, NEWER_SESSION_FIELDS)
        session_id = self.server.call("POST", "/sessions", body)["id"]
        self.put_nodes(session_id, record["nodes"])
        if status != "in_progress":
            self.server.call("PATCH", f"/sessions/{session_id}", {"status": status})
        return session_id

    def put_nodes(self, session_id, nodes):
        if self.server.version == OLDEST:
            nodes = _indexed(nodes)
        for start in range(0, len(nodes), NODES_PER_REQUEST):
            batch = {"nodes": nodes[start : start + NODES_PER_REQUEST]}
            self.server.call("POST", f"/sessions/{session_id}/nodes", batch)

    def add_score(self, session_id, name="quality", judge=None, params=None, **result):
        """Store a manual evaluation, or with `judge` one by that evaluator version."""
        body = {"evaluations": [{"name": name} | result]}
        [row] = self.server.call("POST", f"/sessions/{session_id}/evaluations", body)
        if judge:
            statement = "UPDATE evaluation SET evaluator_version_id = %s WHERE id = %s"
            self.server.sql(statement, (judge, row["id"]))
        if params:
            statement = "UPDATE evaluation SET evaluator_params = %s WHERE id = %s"
            self.server.sql(statement, (json.dumps(params), row["id"]))
        return row["id"]

    def add_review(self, verdicts, notes=None, question=QUESTION):
        """Create an investigation from verdicts and answers by session id. A verdict may be None.

        Returns it with `reviews`, which has each session's id within the investigation.
        """
        questions = [{"key": "observation", "question": question}]
        sessions = [{"session_id": each, "questions": questions} for each in verdicts]
        body = {"agent_id": self.id, "name": unique("review"), "sessions": sessions}
        investigation = self.server.call("POST", "/investigations", body)
        path = f"/investigations/{investigation['id']}/sessions"
        rows = self.server.call("GET", path, params={"size": 1000})["items"]
        investigation["reviews"] = {row["session_id"]: row["id"] for row in rows}
        for session_id, verdict in verdicts.items():
            if verdict:
                self.set_verdict(investigation, session_id, verdict)
        for session_id, value in (notes or {}).items():
            self.add_note(session_id, value, investigation)
        return investigation

    def set_verdict(self, investigation, session_id, verdict):
        path = f"/investigations/{investigation['id']}/sessions/{session_id}"
        self.server.call("PATCH", path, {"verdict": verdict})

    def add_note(self, session_id, value, investigation=None):
        """Store a loose note, or an answer to the investigation's question, and return its id."""
        place = {"session_id": session_id}
        if investigation:
            review_id = investigation["reviews"][session_id]
            place = {"investigation_session_id": review_id, "question_key": "observation"}
        return self.server.call("POST", "/annotations", place | {"value": value})["id"]

    def add_team(self, name):
        """Load a file of `fixtures/teams` as a cohort, with its `members`, `records`, `prompt`."""
        team = json.loads((TEAMS / f"{name}.json").read_text())
        records = team["sessions"]
        members = [self.add_session(record) for record in records]
        judges, verdicts, notes = {None: None}, {}, {}
        for session_id, record in zip(members, records, strict=True):
            for result in record["evaluations"]:
                if (judge := result.get("judge")) not in judges:
                    _, [judges[judge]] = add_evaluator(self.server, unique(judge.split("@")[0]))
                self.add_score(session_id, **result | {"judge": judges[judge]})
            if review := record.get("review"):
                verdicts[session_id], notes[session_id] = review["verdict"], review["annotation"]
        if verdicts:
            self.add_review(verdicts, notes)
        cohort = self.add_cohort(members)
        return cohort | {"members": members, "records": records, "prompt": team["prompt"]}

    def add_tag(self, session_ids, name=None):
        """Create a tag on these sessions, and return its name."""
        tag = self.server.call("POST", "/tags", {"name": name or unique("tag")})
        for session_id in session_ids:
            link = {"resource_type": "session", "resource_id": session_id}
            self.server.call("POST", f"/tags/{tag['id']}/links", link)
        return tag["name"]

    def add_cohort(self, session_ids=None, name=None):
        """Create a cohort, with a first version unless `session_ids` is None."""
        body = {"name": name or unique("cohort"), "agent_id": self.id}
        cohort = self.server.call("POST", "/cohorts", body)
        if session_ids is not None:
            cohort["version_id"] = self.add_version(cohort, add=session_ids)["id"]
        return cohort

    def add_version(self, cohort, add=(), remove=()):
        body = {"add_session_ids": list(add), "remove_session_ids": list(remove)}
        return self.server.call("POST", f"/cohorts/{cohort['id']}/versions", body)

    def copy_session(self, session_id, count):
        """Copy a session with its nodes and scores in SQL, far faster than through the API."""
        sql = self.server.sql
        counter = "UPDATE agent SET latest_session_number = latest_session_number + %s"
        [last] = sql(
            f"{counter} WHERE id = %s RETURNING latest_session_number", (count, self.id)
        ).fetchone()
        sql("DROP TABLE IF EXISTS copy")
        sql(
            f"CREATE TEMP TABLE copy AS SELECT {_id_in_order('number')} AS id, number"
            f" FROM generate_series({last - count + 1}, {last}) AS number"
        )
        self._copy_rows("session", "id", session_id, id="copy.id", number="copy.number")
        in_order = {"id": _id_in_order("row_number() OVER (ORDER BY copy.number, original.id)")}
        # On 0.22 a node names its parent by id, and nodes are ordered by their index.
        derived = {
            key: f"md5(copy.id::text || original.{key})::uuid" for key in ("id", "parent_id")
        }
        node_ids = derived if self.server.version == OLDEST else in_order
        for table, ids in (("session_node", node_ids), ("evaluation", in_order)):
            self._copy_rows(table, "session_id", session_id, session_id="copy.id", **ids)
        return [str(row[0]) for row in sql("SELECT id FROM copy ORDER BY number")]

    def _copy_rows(self, table, key, original_id, **replaced):
        columns = [c.name for c in self.server.sql(f"SELECT * FROM {table} LIMIT 0").description]
        names = ", ".join(f'"{column}"' for column in columns)
        values = ", ".join(replaced.get(column, f'original."{column}"') for column in columns)
        self.server.sql(
            f"INSERT INTO {table} ({names}) SELECT {values}"
            f" FROM copy, {table} AS original WHERE original.{key} = %s ORDER BY copy.number",
            (original_id,),
        )


def add_evaluator(server, name=None, script=b"def evaluate(session): ...", versions=1):
    """Register an evaluator and return its name and the ids of its versions."""
    name = name or unique("judge")
    evaluator = server.call("POST", "/evaluators", {"name": name})
    blob = server.call("POST", "/blobs", files={"file": ("judge.py", script, "text/x-python")})
    body = {"source": {"type": "script", "blob_id": blob["id"], "entrypoint": "evaluate"}}
    path = f"/evaluators/{evaluator['id']}/versions"
    return name, [server.call("POST", path, body)["id"] for _ in range(versions)]


def _id_in_order(number):
    """SQL for a UUID that, like the server's own, sorts by time and then by `number`."""
    milliseconds = "lpad(to_hex((extract(epoch FROM now()) * 1000)::bigint), 12, '0')"
    counter = f"lpad(to_hex({number}), 8, '0')"
    return f"({milliseconds} || {counter} || left(md5(random()::text), 12))::uuid"


def _indexed(nodes):
    index_of = {node["external_id"]: index for index, node in enumerate(nodes)}
    return [
        without(node, NEWER_NODE_FIELDS)
        | {
            "index": index,
            "parent_index": index_of.get(node.get("parent_external_id")),
            "secondary_parent_indexes": [
                index_of[link["external_id"]]
                for link in node.get("links", [])
                if link["kind"] in ("parent", "source_parent")
                and index_of[link["external_id"]] < index
            ],
        }
        for index, node in enumerate(nodes)
    ]
