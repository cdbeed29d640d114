"""Installed outside the checkout, it exports."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from kitaru2tracegrad import __version__
from tests.harness.cli import contents
from tests.harness.programs import ROOT
from tests.harness.server import OLDEST


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def installed(home, *requirements):
    run(sys.executable, "-m", "venv", home)
    run(home / "bin/pip", "install", "--quiet", *requirements)
    return home / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    home = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "kitaru2tracegrad", home / "kitaru2tracegrad")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, home)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *command, cwd=home, stdout=subprocess.DEVNULL)
    return home


@pytest.fixture(scope="module")
def from_a_wheel_with_the_oldest_sdk(repository, tmp_path_factory):
    home = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", home, repository)
    return installed(home / "venv", *home.glob("*.whl"), f"kitaru=={OLDEST}")


@pytest.mark.both_servers
def test_from_a_wheel_with_the_oldest_sdk(from_a_wheel_with_the_oldest_sdk, cli, cohort, snap):
    program = (from_a_wheel_with_the_oldest_sdk / "kitaru2tracegrad",)
    replace(cli, program=program).export(cohort)
    cli.export(cohort, "-o", "newest-sdk")
    assert contents(snap) == contents(cli.cwd / "newest-sdk")


def test_from_a_git_url_as_a_module(repository, tmp_path, cli, cohort):
    programs = installed(tmp_path / "venv", f"git+{repository.as_uri()}")
    module = replace(cli, program=(programs / "python", "-m", "kitaru2tracegrad"))
    assert module.run("--version").stdout == f"kitaru2tracegrad {__version__}\n"
    assert len(module.export(cohort, "-o", "-").stdout.splitlines()) == 6
