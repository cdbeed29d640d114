"""Errors name what is in the way. The servers here are stand-ins on loopback."""

import json
from types import SimpleNamespace

import pytest

from tests.harness.processes import free_port
from tests.harness.proxy import Reply, proxy_for

CLOUD = Reply(body=b'{"version": "0.27.2", "auth_scheme": "control_plane"}')
LOCAL = Reply(body=b'{"version": "0.27.2", "auth_scheme": "local"}')


@pytest.fixture
def nobody():
    """An address on which nothing listens."""
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def stand_in(nobody):
    with proxy_for(SimpleNamespace(url=nobody)) as started:
        yield started


@pytest.fixture
def command(offline, hurried, stand_in):
    """The command with a key for the stand-in, and none of this machine's proxy variables."""
    unset = {name: None for name in offline.environment if name.lower().endswith("_proxy")}
    return hurried(offline).but(**unset, KITARU_API_URL=stand_in.url, KITARU_API_KEY="KITKEY_x")


def after_info(info, reply):
    return lambda request: info if request.path.endswith("/info") else reply


@pytest.mark.parametrize(
    ("scheme", "variable", "error"),
    [
        ("https", "HTTPS_PROXY", "server-unreachable"),
        ("https", "all_proxy", "server-unreachable"),
        ("http", "http_proxy", "server-error"),
    ],
)
def test_a_proxy_is_named_with_its_status(command, stand_in, nobody, scheme, variable, error):
    stand_in.reset(lambda _: Reply(407))
    through = {variable: stand_in.url.replace("//", "//someone:hunter2@")}
    stderr = command.but(**through).fails(error, 3, "list", "--server", f"{scheme}://{nobody}")
    assert f"the proxy in {variable}" in stderr and "HTTP 407" in stderr
    assert "someone" not in stderr and "hunter2" not in stderr


def test_a_proxy_is_named_only_if_it_is_used(command, stand_in, nobody):
    stand_in.reset(lambda _: Reply(401))
    proxied = command.but(HTTP_PROXY=nobody, HTTPS_PROXY=nobody)
    assert "the proxy in HTTP_PROXY" in proxied.fails("server-unreachable", 3, "list")
    for direct in (proxied.but(NO_PROXY="127.0.0.1"), proxied.but(HTTP_PROXY=None)):
        assert "proxy" not in direct.fails("not-authenticated", 3, "list")


@pytest.mark.parametrize(
    ("location", "target"),
    [
        ("https://someone:hunter2@{}/in;hunter2?as=a@b&token=hunter2", "https://{}/in\n"),
        ("/maintenance#hunter2", "/maintenance\n"),
        ("mailto:hunter2", "another address"),
        ("http://[hunter2", "another address"),
    ],
)
def test_a_redirects_target_is_named_without_secrets(command, stand_in, nobody, location, target):
    stand_in.reset(lambda _: Reply(302, b"", {"Location": location.format(nobody)}))
    stderr = command.fails("server-error", 3, "list")
    assert "HTTP 302" in stderr and target.format(nobody) in stderr and "hunter2" not in stderr
    assert len(stand_in.paths) == 1


@pytest.mark.parametrize(("info", "is_named"), [(CLOUD, True), (LOCAL, False)])
def test_kitarus_cloud_names_the_key_that_it_takes(command, stand_in, info, is_named):
    stand_in.reset(after_info(info, Reply(401)))
    assert ("ZENPROKEY_" in command.fails("not-authenticated", 3, "list")) == is_named


def test_a_cloud_key_is_exchanged_for_a_token_and_renewed(command, stand_in):
    tokens = []

    def cloud(request):
        credential = request.headers["Authorization"].removeprefix("Bearer ")
        if request.command == "POST" and credential == "ZENPROKEY_hunter2":
            tokens.append(f"token{len(tokens)}")
            token = {"access_token": tokens[-1], "token_type": "bearer", "expires_in": 3600}
            return Reply(body=json.dumps(token).encode())
        empty = Reply(body=b'{"items": [], "next_cursor": null}')
        return after_info(CLOUD, empty if credential == "token1" else Reply(401))(request)

    stand_in.reset(cloud)
    command.but(KITARU_API_KEY="ZENPROKEY_hunter2").run("list")
    assert tokens == ["token0", "token1"]
    stderr = command.but(KITARU_API_KEY="ZENPROKEY_wrong").fails("not-authenticated", 3, "list")
    assert "refused the credentials" in stderr and "wrong" not in stderr


@pytest.mark.parametrize("status", [200, 400, 422, 500])
def test_no_error_quotes_the_body_of_a_reply(command, stand_in, status):
    stand_in.reset(after_info(LOCAL, Reply(status, b'{"detail": "Ann has asthma"}')))
    done = command.run("list", "--json", code=3)
    assert "server-error" in done.stdout and "asthma" not in done.stdout + done.stderr
