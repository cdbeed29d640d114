import errno
import fcntl
import os
import resource
import shutil

import pytest

from tests.harness.cli import contents, export_arguments, traces_in


def changes(done):
    return [line for line in done.stderr.splitlines() if line.startswith("change: ")]


@pytest.fixture(params=["first export", "refresh"])
def each_step(request, cli, cohort, snap, tmp_path):
    """Strike an export at each of its changes to the disk in turn, from the same start."""
    start = tmp_path / "start"
    start.mkdir()
    if request.param == "refresh":
        cli.export(cohort, "--limit", 2, "-o", start)
    (start / "notes.txt").write_text("mine")

    def strike(blow, step):
        shutil.rmtree(snap, ignore_errors=True)
        shutil.copytree(start, snap)
        return cli.sabotaged(blow, step).export(cohort, "--refresh", code=None)

    def strike_each(blow):
        steps = changes(strike(blow, 0))
        new = contents(snap)
        assert sum("os.rename" in step for step in steps) == 6
        for step in range(1, len(steps) + 1):
            yield strike(blow, step), contents(start), new

    return strike_each


def test_a_kill_at_any_step_leaves_the_old_or_the_new_snapshot(each_step, offline, cohort, snap):
    settled = []
    for done, old, new in each_step("kill"):
        assert done.returncode == -9
        assert contents(snap).get("traces.jsonl") in (old.get("traces.jsonl"), new["traces.jsonl"])
        is_new = offline.export(cohort, code=None).returncode == 0
        assert contents(snap) == (new if is_new else old)
        assert not is_new or not [path for path in snap.glob(".*/**/*") if path.is_file()]
        settled.append(is_new)
    assert settled == sorted(settled) and set(settled) == {False, True}


@pytest.mark.parametrize(("blow", "code"), [("fail", 4), ("terminate", 130)])
def test_a_non_zero_exit_at_any_step_leaves_the_snapshot_as_it_was(each_step, snap, blow, code):
    codes = set()
    for done, old, new in each_step(blow):
        assert contents(snap) == (old if done.returncode else new), done.stderr
        assert not done.returncode or not (snap / ".kitaru2tracegrad/commit").exists()
        codes.add(done.returncode)
    assert codes == {0, code}


def test_a_full_disk_is_write_failed(cli, cohort, snap):
    cli.export(cohort, "--limit", 1)
    before = contents(snap)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    cli.export_fails("write-failed", 4, cohort, "--refresh", preexec_fn=limit_file_size)
    assert contents(snap) == before
    cli.export(cohort, "--refresh")
    assert len(traces_in(snap)) == 6


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOTSUP])
def test_a_file_system_without_directory_sync_is_written_to(cli, cohort, snap, number):
    cli.sabotaged("no-directory-sync", number).export(cohort)
    assert len(traces_in(snap)) == 6


def test_a_failing_disk_is_not_taken_for_a_full_or_a_simple_one(cli, cohort, snap):
    stderr = cli.sabotaged("no-directory-sync", errno.EIO).export_fails("write-failed", 4, cohort)
    assert "space" not in stderr and contents(snap) == {}


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, errno.EBADF])
def test_a_file_system_without_locks_is_named(offline, tmp_path, number):
    lockless = offline.sabotaged("no-locks", number)
    stderr = lockless.export_fails("write-failed", 4, "any", "-o", "new/snap")
    assert "gives no locks" in stderr and "space" not in stderr
    assert list(tmp_path.iterdir()) == []


def test_three_exports_at_once(cli, cohort, snap, tmp_path):
    running = [cli.start(*export_arguments(cohort, "--refresh")) for _ in range(3)]
    results = [(process.communicate()[1], process.returncode) for process in running]
    assert all(code == 0 or "error: snapshot-locked" in stderr for stderr, code in results)
    cli.export(cohort, "-o", "alone")
    assert contents(snap) == contents(tmp_path / "alone")


def test_a_held_lock_stops_a_writer_but_no_reader(offline, stored):
    descriptor = os.open(stored, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    offline.export_fails("snapshot-locked", 4, "support-production", "--refresh")
    offline.export("support-production", "--multi-turn", "collapse")
    os.close(descriptor)


def test_reuse_writes_nothing_so_the_folder_may_be_read_only(offline, stored):
    reuse = offline.sabotaged("fail", 1).export("support-production", "--multi-turn", "collapse")
    assert changes(reuse) == []


def test_a_symlinked_folder_keeps_its_link_its_files_and_their_modes(cli, cohort, snap, tmp_path):
    (tmp_path / "volume").mkdir()
    snap.symlink_to("volume")
    cli.export(cohort)
    (snap / "traces.jsonl").chmod(0o600)
    inode = snap.stat().st_ino
    cli.export(cohort, "--refresh")
    # The folder itself is never replaced, which a mount point would not allow.
    assert snap.is_symlink() and snap.stat().st_ino == inode
    assert (snap / "traces.jsonl").stat().st_mode & 0o777 == 0o600


def test_an_export_stays_in_the_folder_that_it_locked(cli, proxy, cohort, snap, tmp_path):
    def retarget(request):
        if request.is_for_sessions:
            snap.unlink()
            snap.symlink_to("second")

    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    snap.symlink_to("first")
    proxy.reset(retarget)
    cli.export(cohort)
    assert len(traces_in(tmp_path / "first")) == 6 and not list(snap.iterdir())
    proxy.reset()
    cli.export(cohort, "-o", "new/../first", "--refresh")
    assert proxy.node_requests == [] and not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["traces.jsonl", "fingerprint.json", "prompts.jsonl"])
def test_a_file_that_is_not_ours_is_never_overwritten(offline, snap, name):
    snap.mkdir()
    (snap / name).write_text("{}")
    offline.export_fails("output-not-ours", 4, "any", "--refresh")
    assert [(path.name, path.read_text()) for path in snap.iterdir()] == [(name, "{}")]
