"""A throwaway PostgreSQL."""

import os
import pwd
import subprocess
import tempfile
from contextlib import contextmanager

from tests.harness.processes import free_port, serving
from tests.harness.programs import postgres_bin


@contextmanager
def postgres():
    """Yield the port of an empty cluster that trusts the user `postgres` on loopback."""
    programs, port = postgres_bin(), free_port()
    with tempfile.TemporaryDirectory(prefix="kitaru2tracegrad-postgres-") as data:
        owner = {"cwd": data}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(data, nobody.pw_uid, nobody.pw_gid)
            owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        subprocess.run(
            [programs / "initdb", *options, "--no-sync", data],
            check=True,
            stdout=subprocess.DEVNULL,
            **owner,
        )
        address = ["-h", "127.0.0.1", "-p", str(port)]

        def is_ready():
            return subprocess.run([programs / "pg_isready", "-q", *address]).returncode == 0

        command = [programs / "postgres", "-D", data, *address, "-k", "", "-c", "fsync=off"]
        with serving(command, is_ready, **owner):
            yield port
