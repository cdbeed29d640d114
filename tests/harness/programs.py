"""Programs that the harness needs, installed on first use under `.cache/`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"


def python_environment(name, *requirements):
    """Return the bin folder of a virtual environment that holds `requirements`."""
    home = CACHE / name
    receipt = home / "requirements.txt"
    wanted = "\n".join(requirements)
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing {name} (first run only)", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *requirements], check=True)
        receipt.write_text(wanted)
    return home / "bin"


def conda_program(package, program):
    """Return conda-forge's build of `program`, or None where no conda client is installed."""
    path = CACHE / package / "bin" / program
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not path.exists() and client:
        print(f"Installing {package} from conda-forge (first run only)", file=sys.stderr)
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        subprocess.run([client, "create", *options, "--prefix", CACHE / package, package])
    return path if path.exists() else None


def postgres_bin():
    """Return the folder of PostgreSQL's server programs, installing them if need be."""
    initdb = _installed_initdb()
    if not initdb and os.geteuid() == 0 and shutil.which("apt-get"):
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], env=quiet)
        subprocess.run(["apt-get", "install", "-qq", "--yes", "postgresql"], env=quiet)
        initdb = _installed_initdb()
    initdb = initdb or conda_program("postgresql", "initdb")
    if not initdb:
        command = "brew install" if sys.platform == "darwin" else "sudo apt-get install"
        raise SystemExit(f"PostgreSQL is not installed. Run: {command} postgresql")
    return Path(initdb).resolve().parent


def _installed_initdb():
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if shutil.which("pg_config"):
        folders.append(
            subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True).stdout.strip()
        )
    return shutil.which("initdb", path=os.pathsep.join(folders))
