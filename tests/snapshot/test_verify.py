import pytest

from tests.harness.cli import contents, export_arguments

REUSE = export_arguments("support-production")


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    ("name", "old", "new", "place"),
    [
        ("traces.jsonl", b"order 7712", b"order 7713", "traces.jsonl, line 6"),
        ("traces.jsonl", b'"score":0.4', b'"score":true', "traces.jsonl, line 2: judge.score"),
        ("traces.jsonl", b"\n", b"\r\n", "traces.jsonl, line 1"),
        ("drops.json", b'"in_batch": 23', b'"in_batch": 24', "drops.json: in_batch is 24"),
        ("drops.json", b"judge-score-unavailable", b"bad-luck", "drops.json: source.0.reason"),
        ("prompts.jsonl", b"30 days", b"60 days", "prompts.jsonl, line 1"),
        ("sessions.jsonl", b'"number":3,', b'"number":"3",', "sessions.jsonl, line 3"),
        ("fingerprint.json", b"judge@1", b"judge@2", "fingerprint.json: its content"),
        ("fingerprint.json", b'"source":', b'"source"', "fingerprint.json, line 5"),
    ],
)
def test_damage_is_named_by_file_and_line(offline, stored, name, old, new, place):
    replace(stored / name, old, new)
    assert place in offline.fails("snapshot-corrupt", 1, "verify", stored)


@pytest.mark.parametrize("pattern", ["*", "drops.json", "sessions.jsonl"])
def test_a_copy_with_crlf_line_ends_is_told_so(offline, stored, pattern):
    for path in stored.glob(pattern):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "CRLF" in offline.fails("snapshot-corrupt", 1, "verify", stored).splitlines()[0]


@pytest.mark.parametrize("remains", [b"", b"\n", bytes(900), b'{\n  "gener'])
def test_refresh_repairs_a_blank_fingerprint(cli, cohort, snap, remains):
    cli.export(cohort)
    before = contents(snap)
    (snap / "fingerprint.json").write_bytes(remains)
    assert "--refresh" in cli.export_fails("snapshot-corrupt", 4, cohort)
    cli.export(cohort, "--refresh")
    assert contents(snap) == before


def test_a_blank_fingerprint_does_not_make_other_files_ours(offline, stored):
    (stored / "fingerprint.json").write_text("")
    for name in ("drops.json", "sessions.jsonl"):
        (stored / name).write_text('{"session_id": "mine"}\n')
    before = contents(stored)
    offline.fails("output-not-ours", 4, *REUSE, "--refresh")
    assert contents(stored) == before


def test_nothing_of_a_damaged_snapshot_is_used(offline, stored):
    traces = stored / "traces.jsonl"
    traces.write_text("".join(traces.read_text().splitlines(keepends=True)[:-1]))
    for command in (
        ["cat", stored],
        ["show", stored],
        ["diff", stored, stored],
        ["init", stored],
        REUSE,
    ):
        done = offline.run(*command, code=4)
        assert "traces.jsonl, line 29" in done.stderr
        assert done.stdout == ""


def test_an_unknown_format_is_refused_by_name_and_not_replaced(offline, stored):
    replace(stored / "fingerprint.json", b'"format_version": 1', b'"format_version": 99')
    for command in (["verify", stored], REUSE, [*REUSE, "--refresh"]):
        assert "format_version 99" in offline.fails("snapshot-unsupported", 4, *command)


def test_no_snapshot(offline, tmp_path):
    offline.fails("snapshot-not-found", 4, "verify", "nowhere")
    (tmp_path / "fingerprint.json").write_text('{"source": "kitaru"}')
    offline.fails("snapshot-not-found", 4, "show", ".")
