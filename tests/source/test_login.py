import json
import ssl
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from kitaru.api_models.v1.auth import CONTROL_PLANE_API_KEY_PREFIX

from kitaru2tracegrad.source.login import CLOUD_KEY_PREFIX
from tests.harness.cli import contents, fingerprint_in, traces_in
from tests.harness.proxy import Reply, proxy_for


@pytest.mark.both_servers
def test_credentials_from_kitaru_login_work_until_they_expire(offline, server, cohort, snap):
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

    store = Path(offline.environment["KITARU_CONFIG_DIR"], "credentials.json")
    logins = json.loads(store.read_text())
    logins[server.url]["api_token"]["expires_at"] = "2020-01-01T00:00:00Z"
    store.write_text(json.dumps(logins))
    assert "has expired" in offline.fails("not-authenticated", 3, "list")


def test_an_api_key_needs_no_import_of_kitarus_client(cli):
    timed = replace(cli, program=(sys.executable, "-X", "importtime", "-m", "kitaru2tracegrad"))
    imports = timed.run("list").stderr
    assert "httpx" in imports and "kitaru.client" not in imports
    assert CLOUD_KEY_PREFIX == CONTROL_PLANE_API_KEY_PREFIX


def test_a_proxy_variable_is_followed(cli, proxy, server):
    proxy.reset(lambda request: request.forward(request.path.removeprefix(server.url)))
    proxied = cli.but(KITARU_API_URL=server.url, http_proxy=proxy.url)
    proxied.run("list")
    assert proxy.paths == []
    proxied.but(NO_PROXY=None, no_proxy=None).run("list")
    assert proxy.paths[0] == f"{server.url}/api/v1/info"


def test_an_untrusted_certificate_fails_at_once_and_ssl_cert_file_mends_it(cli, server, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=k"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    tls, handshakes = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    tls.sni_callback = lambda *_: handshakes.append(True)
    with proxy_for(server, tls) as proxy:
        cli = cli.but(KITARU_API_URL=proxy.url)
        assert "SSL_CERT_FILE" in cli.fails("server-unreachable", 3, "list")
        assert len(handshakes) == 1
        missing = cli.but(SSL_CERT_FILE="missing.pem")
        assert "SSL_CERT_FILE" in missing.fails("server-not-configured", 3, "list")
        cli.but(SSL_CERT_FILE="cert.pem").run("list")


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
