"""Who can read a snapshot, what git sees of it, and folders that several users write to."""

import os
import shutil
import stat
import subprocess
from itertools import count

import pytest

from tests.harness.cli import contents, export_arguments, traces_in
from tests.harness.proxy import Reply

CRON, ANALYSTS = 54321, 54322
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def seen_by_git(folder):
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    return subprocess.check_output(listing, cwd=folder, text=True).split()


def fail_halfway(cli, proxy, cohort, *flags):
    proxy.reset(lambda request: Reply(403) if len(proxy.node_requests) > 4 else None)
    cli.export(cohort, "--jobs", 1, *flags, code=3)
    proxy.reset()


def test_new_folders_are_private_and_hidden_from_git(cli, cohort, tmp_path):
    cli.export(cohort, "-o", "data/snap", umask=0)
    assert mode_of(tmp_path / "data") == mode_of(tmp_path / "data/snap") == 0o700
    (tmp_path / "data/notes.md").touch()
    assert seen_by_git(tmp_path) == ["data/notes.md"]


@pytest.mark.parametrize("own", [{}, {".gitignore": "*.tmp\n"}])
def test_a_folder_that_exists_is_left_as_it_is(cli, cohort, snap, own):
    snap.mkdir()
    snap.chmod(0o750)
    for name, text in own.items():
        (snap / name).write_text(text)
    cli.export(cohort, umask=0o022)
    assert (mode_of(snap), mode_of(snap / "traces.jsonl")) == (0o750, 0o644)
    assert {path.name: path.read_text() for path in snap.glob(".*")} == own


def test_a_sticky_folder_of_the_users_is_not_taken_for_a_half_made_one(offline, snap):
    snap.mkdir()
    snap.chmod(0o1700)
    (snap / ".gitignore").write_text("*.tmp\n")
    offline.export_fails("server-not-configured", 3, "any")
    assert (mode_of(snap), (snap / ".gitignore").read_text()) == (0o1700, "*.tmp\n")


def test_a_deleted_file_comes_back_as_private_as_the_others(cli, cohort, snap):
    cli.export(cohort, umask=0o077)
    (snap / "traces.jsonl").unlink()
    cli.export(cohort, "--refresh", umask=0o022)
    assert mode_of(snap / "traces.jsonl") == 0o600


@pytest.mark.parametrize("exists", [True, False])
def test_what_a_failed_export_leaves_is_private(cli, proxy, cohort, snap, tmp_path, exists):
    if exists:
        snap.mkdir()
    fail_halfway(cli, proxy, cohort)
    assert b"Q0" in (snap / ".kitaru2tracegrad/journal").read_bytes()
    assert mode_of(snap / ".kitaru2tracegrad") == 0o700 and seen_by_git(tmp_path) == []
    cli.export(cohort)
    assert bool(seen_by_git(tmp_path)) == exists


def test_a_new_folder_is_private_wherever_its_first_export_was_killed(cli, offline, cohort, snap):
    for step in count(1):
        if offline.sabotaged("kill", step).export(cohort, code=None).returncode != -9:
            break
        cli.export(cohort)
        assert mode_of(snap) == 0o700 and seen_by_git(cli.cwd) == []
        shutil.rmtree(snap)
    assert step > 5 and not snap.exists()


@pytest.fixture
def cron(cli, snap):
    """The command as the folder's owner. It can read anything, as Python may be root's."""
    snap.mkdir()
    os.chown(snap, CRON, CRON)
    user = [f"--reuid={CRON}", f"--regid={CRON}", "--clear-groups"]
    return cli.under(
        "setpriv", *user, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"
    )


@as_root
def test_a_failed_run_by_root_is_resumed_by_the_folders_owner(cli, cron, proxy, cohort, snap):
    fail_halfway(cli, proxy, cohort)
    assert {path.stat().st_uid for path in snap.rglob("*")} == {CRON}
    cron.export(cohort)
    assert len(traces_in(snap)) == 6 and not list(snap.glob(".*"))


@as_root
def test_a_killed_run_by_root_does_not_stop_the_folders_owner(cli, cron, proxy, cohort, snap):
    proxy.reset(lambda request: process.kill() if request.is_for_nodes else None)
    with cli.start(*export_arguments(cohort)) as process:
        assert process.wait(60) == -9
    proxy.reset()
    cron.export(cohort)
    assert len(traces_in(snap)) == 6 and not list(snap.glob(".*"))


@as_root
def test_another_users_work_folder_is_named(cron, cohort, snap):
    (snap / ".kitaru2tracegrad").mkdir(mode=0o700)
    (snap / ".kitaru2tracegrad/journal").touch()
    stderr = cron.export_fails("write-failed", 4, cohort)
    assert "snap/.kitaru2tracegrad belongs to root" in stderr
    assert f"`sudo chown -R {CRON} {snap}/.kitaru2tracegrad`" in stderr


@as_root
def test_roots_first_export_goes_to_the_folders_owner(cli, cron, cohort, snap):
    cli.export(cohort, umask=0o077)
    assert {(path.stat().st_uid, mode_of(path)) for path in snap.iterdir()} == {(CRON, 0o600)}


@as_root
def test_a_folder_that_root_made_is_named_with_its_chown(cli, cron, proxy, cohort, snap):
    fail_halfway(cli, proxy, cohort, "-o", "snap/nightly")
    stderr = cron.export_fails("write-failed", 4, cohort, "-o", "snap/nightly")
    assert f"`sudo chown -R {CRON} {snap}/nightly`" in stderr


@as_root
def test_a_refresh_keeps_owner_and_group_and_lets_no_new_group_in(cli, cron, cohort, snap):
    def access():
        paths = [snap / name for name in contents(snap)]
        return {(path.stat().st_uid, path.stat().st_gid, mode_of(path)) for path in paths}

    cron.export(cohort)
    for path in snap.iterdir():
        os.chown(path, CRON, ANALYSTS)
        path.chmod(0o640)
    cli.export(cohort, "--refresh")
    assert access() == {(CRON, ANALYSTS, 0o640)}
    cron.export(cohort, "--refresh")  # It is not one of the analysts.
    assert access() == {(CRON, CRON, 0o600)}
