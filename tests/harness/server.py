"""A real Kitaru server with authentication on and analytics off."""

import os
import secrets
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import httpx
import psycopg

from tests.harness.processes import free_port, serving
from tests.harness.programs import python_environment

OLDEST, NEWEST = "0.22.2", "0.27.2"


def clean_environment(config_dir):
    """The caller's environment, less anything that could lead to a server of their own."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("KITARU_", "COLUMNS"))
    }
    private = {"KITARU_CONFIG_DIR": str(config_dir), "DO_NOT_TRACK": "1"}
    return kept | private | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


@dataclass
class Server:
    version: str
    url: str
    api_key: str
    password: str
    bin: Path
    home: str
    http: httpx.Client
    database: psycopg.Connection
    log: IO[str]

    def environment(self):
        """Variables that point a Kitaru client at this server."""
        login = {"KITARU_API_URL": self.url, "KITARU_API_KEY": self.api_key}
        return clean_environment(self.home) | login

    def call(self, method, path, body=None, **options):
        response = self.http.request(method, path, json=body, **options)
        if response.is_error:
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text[:2000]}")
        return response.json() if response.content else None

    def count_requests(self):
        """How many GET requests the server's own access log shows so far."""
        size = os.fstat(self.log.fileno()).st_size
        return os.pread(self.log.fileno(), size, 0).count(b'"GET /')

    def sql(self, statement, values=None):
        return self.database.execute(statement, values)


def kitaru_programs(version):
    return python_environment(f"kitaru-{version}", f"kitaru[server,worker,cli]=={version}")


@contextmanager
def kitaru_server(postgres_port, version=NEWEST):
    programs = kitaru_programs(version)
    port, password = free_port(), secrets.token_hex(12)
    url, database_name = f"http://127.0.0.1:{port}", f"kitaru_{port}"
    settings = {
        "HOST": "127.0.0.1",
        "PORT": port,
        "ANALYTICS_OPT_IN": "false",
        "DB_HOST": "127.0.0.1",
        "DB_PORT": postgres_port,
        "DB_NAME": database_name,
        "JWT_SIGNING_KEY": secrets.token_hex(32),
        "SECRET_ENCRYPTION_KEY": secrets.token_hex(32),
        "AUTH_SCHEME": "local",
        "DEFAULT_ACCOUNT_PASSWORD": password,
        "DASHBOARD_URL": url,
    }
    variables = {f"KITARU_SERVER_{name}": str(value) for name, value in settings.items()}
    variables["PYTHONUNBUFFERED"] = "1"
    # No idle connections: the server closes them after five seconds, racing the next request.
    limits = httpx.Limits(max_keepalive_connections=0)
    http = httpx.Client(base_url=f"{url}/api/v1", timeout=120, trust_env=False, limits=limits)

    def is_ready():
        try:
            return http.get("/info").is_success
        except httpx.TransportError:
            return False

    command = [programs / "python", "-m", "kitaru.server.api.main"]
    dsn = f"host=127.0.0.1 port={postgres_port} user=postgres dbname={database_name}"
    with (
        http,
        tempfile.TemporaryDirectory(prefix="kitaru2tracegrad-server-") as home,
        serving(command, is_ready, cwd=home, env=clean_environment(home) | variables) as log,
        psycopg.connect(dsn, autocommit=True) as database,
    ):
        form = {"grant_type": "password", "username": "default", "password": password}
        token = http.post("/login", data=form).raise_for_status().json()["access_token"]
        bearer = {"Authorization": f"Bearer {token}"}
        created = http.post("/api-keys", json={"name": "harness"}, headers=bearer)
        api_key = created.raise_for_status().json()["key"]
        http.headers["Authorization"] = f"Bearer {api_key}"
        yield Server(version, url, api_key, password, programs, home, http, database, log)
