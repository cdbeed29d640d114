import subprocess

import pytest

from tests.harness.cli import contents, fingerprint_in, traces_in
from tests.harness.proxy import Reply


@pytest.mark.both_servers
def test_credentials_from_kitaru_login(offline, server, cohort, snap):
    login = ["login", server.url, "--username", "default", "--password-stdin", "--non-interactive"]
    subprocess.run(
        [server.bin / "kitaru", *login],
        input=server.password,
        env=offline.environment,
        text=True,
        check=True,
    )
    offline.export(cohort)
    assert len(traces_in(snap)) == 6


@pytest.mark.parametrize(
    ("variables", "error"),
    [
        ({"KITARU_API_URL": None}, "server-not-configured"),
        ({"KITARU_API_URL": "user:hunter2@127.0.0.1"}, "server-not-configured"),
        ({"KITARU_API_URL": "http://user:hunter2/x@127.0.0.1"}, "server-not-configured"),
        ({"KITARU_API_KEY": None}, "not-authenticated"),
        ({"KITARU_API_KEY": "hunter2"}, "not-authenticated"),
        ({"KITARU_API_KEY": "hunter2\nsecond line"}, "not-authenticated"),
    ],
)
def test_a_missing_or_wrong_login_writes_nothing(cli, tmp_path, variables, error):
    stderr = cli.but(**variables).export_fails(error, 3, "any", "-o", "new/snap")
    assert "kitaru login" in stderr and "hunter2" not in stderr
    assert list(tmp_path.iterdir()) == []


def test_no_credential_reaches_a_file_or_a_message(cli, proxy, server, cohort, snap):
    url = proxy.url.replace("//", "//user:hunter2@")
    cli = cli.but(KITARU_API_KEY=f"{server.api_key}\r\n")
    runs = [
        cli.export(cohort, "--server", url, "--json"),
        cli.run("list", "--server", url),
        cli.run("list", url, code=2),
        cli.export(cohort, "--server", f"{url}/elsewhere", code=2),
    ]
    echo = f'{{"detail": "bad header {server.api_key} for hunter2"}}'.encode()
    proxy.reset(lambda _: Reply(400, echo))
    runs.append(cli.export(cohort, "--server", url, "--refresh", "--json", code=3))
    everything = f"{[(run.stdout, run.stderr) for run in runs]}{contents(snap)}"
    assert "hunter2" not in everything and server.api_key not in everything
    assert fingerprint_in(snap)["server"]["url"] == proxy.url


@pytest.mark.parametrize(
    ("name", "content"), [("config.json", b"\xff"), ("credentials.json", b"[1]")]
)
def test_a_damaged_login_is_named(offline, proxy, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    damaged = offline.but(KITARU_CONFIG_DIR=str(tmp_path))
    flags = ["--server", proxy.url] if name == "credentials.json" else []
    assert "kitaru login" in damaged.fails("server-not-configured", 3, "list", *flags)
