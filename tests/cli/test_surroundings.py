"""Closed streams, other locales and too little memory."""

import json
import resource
import subprocess

import orjson
import pytest

from kitaru2tracegrad.cli.out_of_memory import is_exhausted
from tests.harness.cli import contents, export_arguments
from tests.harness.proxy import Reply
from tests.harness.sessions import agent_run

MEBIBYTE = 2**20
PRINTING = ["--help", "--version", "show -h", "show snap", "cat snap", "verify snap --json"]


def redirected(cli, redirections):
    return cli.under("sh", "-c", f'exec "$@" {redirections}', "sh")


@pytest.mark.parametrize("closed", ["2>&-", ">&-", "<&-", "<&- >&- 2>&-"])
def test_an_export_needs_no_standard_stream(cli, cohort, snap, tmp_path, closed):
    redirected(cli, closed).export(cohort, "--json")
    cli.export(cohort, "-o", "usual")
    assert contents(snap) == contents(tmp_path / "usual")


@pytest.mark.parametrize("arguments", [*PRINTING, "diff snap snap"])
def test_output_to_a_closed_stream_is_not_lost_in_silence(offline, stored, arguments):
    redirected(offline, ">&-").fails("write-failed", 4, *arguments.split())


@pytest.mark.parametrize(("arguments", "code"), [("", 2), ("verify gone", 4), ("init snap", 0)])
def test_a_closed_log_changes_no_exit_code(offline, stored, arguments, code):
    assert redirected(offline, "2>&-").run(*arguments.split(), code=code).stdout == ""


@pytest.fixture(scope="session")
def latin_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "POSIX", "-f", "ISO-8859-1", folder / "latin"], check=False)
    return {"LOCPATH": str(folder), "LC_ALL": "latin", "PYTHONIOENCODING": None, "PYTHONUTF8": "0"}


def test_a_locale_changes_what_is_shown_and_nothing_else(cli, agent, judged, snap, latin_1):
    cohort = agent.add_cohort([session := judged(agent_run("Café 日本?", "Oui"))])
    western = cli.but(**latin_1)
    assert "####" in western.export(cohort, encoding="latin-1").stderr
    assert "####" in western.run("show", snap, encoding="latin-1").stdout
    assert "Café \\u65e5\\u672c?" in western.run("show", snap, session, encoding="latin-1").stdout
    assert "Café 日本?" in western.run("cat", snap).stdout
    plain = cli.but(LC_ALL="C", PYTHONUTF8="0")
    assert "Oui" in plain.run("show", snap, session).stdout
    plain.export(cohort, "-o", "plain")
    assert contents(snap) == contents(cli.cwd / "plain")


def test_a_file_name_that_the_locale_lacks_is_a_named_error(offline, tmp_path, latin_1):
    manifest = {"template_file": "提示.md", "engine": "none", "judge_fingerprint": "any"}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    stderr = offline.but(**latin_1).export_fails("usage", 2, "any", "--manifest", "manifest.json")
    assert "PYTHONUTF8=1" in stderr


def within(mebibytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MEBIBYTE,) * 2)


def test_running_out_of_memory_in_an_export_is_named(cli, proxy, cohort, snap):
    cli.export(cohort, "--limit", 1, preexec_fn=within(700))
    before = contents(snap)
    swelling = Reply(body=b'{"items":[' + b"{}," * (20 * MEBIBYTE) + b"{}]}")
    proxy.reset(lambda request: swelling if request.is_for_nodes else None)
    arguments = export_arguments(cohort, "--refresh", "--jobs", 1, "--json")
    done = cli.run(*arguments, code=4, preexec_fn=within(700))
    assert json.loads(done.stdout)["error"]["name"] == "out-of-memory"
    assert contents(snap) == before


@pytest.mark.parametrize(
    ("name", "start", "size"),
    [
        ("fingerprint.json", b'{"generator": "kitaru2tracegrad", "source": "', 30),
        ("prompts.jsonl", b'{"prompt_hash": "any", "text": "\xf0\x9f\x99\x82', 60),
    ],
    ids=["in orjson", "in pydantic"],
)
def test_running_out_of_memory_is_not_taken_for_damage(offline, stored, name, start, size):
    (stored / name).write_bytes(start + b"x" * size * MEBIBYTE + b'"}\n')
    # Not `run`, which allows no traceback: pydantic prints one of its own.
    with offline.start("verify", stored, preexec_fn=within(300)) as process:
        assert "error: out-of-memory: " in process.communicate()[1]
    assert process.returncode == 4


def test_memory_is_blamed_only_where_it_is_at_fault():
    def nested(error):
        return ExceptionGroup("", [ValueError(), ExceptionGroup("", [error])])

    assert is_exhausted(nested(MemoryError()))
    assert not is_exhausted(nested(orjson.JSONDecodeError("unexpected character", "memory", 0)))
