"""Folders that are missing, forbidden or removed by hand, and other odd surroundings."""
import os
import shutil

import pytest

from harness import SYMCTL, SYMD, run, wait_until

WITHOUT_RIGHTS = ("setpriv", "--bounding-set=-all") if os.geteuid() == 0 else ()


def stored(symd, title):
    report_id = symd.submit({"title": title})
    symd.ctl("list", "--wait")
    return report_id


def titles(symd):
    return [entry["title"] for entry in symd.list()]


def after_the_last_write(symd):
    """File times move in ticks, and no user is as quick as a test."""
    probe = symd.directory / "probe"
    wait_until(lambda: probe.touch() or probe.stat().st_mtime_ns
               > (symd.directory / "reports").stat().st_mtime_ns, "the next tick")


@pytest.mark.sanitized
@pytest.mark.parametrize("first_to_look", ["reader", "writer"])
def test_a_report_removed_by_hand_leaves_the_catalog(daemon, first_to_look):
    ids = [stored(daemon, title) for title in ("a", "b", "c")]
    after_the_last_write(daemon)
    shutil.rmtree(daemon.directory / "reports" / ids[2])
    if first_to_look == "reader":
        assert daemon.show()["title"] == "b"
    stored(daemon, "d")
    assert titles(daemon) == ["a", "b", "d"]
    assert daemon.status()["store"]["reports"] == 3


@pytest.mark.sanitized
@pytest.mark.parametrize("folder, moved", [("reports", False), (".", False), (".", True)])
def test_a_daemon_outlives_its_folders(symd, tmp_path, folder, moved):
    symd.env["SYMD_SOCKET"] = str(tmp_path / "socket")
    symd.start()
    stored(symd, "before")
    after_the_last_write(symd)
    if moved:
        (symd.directory / folder).rename(tmp_path / "old")
    else:
        shutil.rmtree(symd.directory / folder)
    result = symd.ctl("run", "--", SYMCTL, "submit", "-", input='{"title": "after"}')
    assert "ERROR: symd: after" in result.stderr and (moved or "not here" not in result.stderr)
    assert titles(symd) == ["after"] and symd.status()["errors"] == []


def test_the_socket_alone_leads_to_its_reports(daemon, tmp_path):
    env = {"SYMD_DIR": "", "SYMD_SOCKET": str(daemon.socket), "HOME": str(tmp_path / "home")}
    report_id = daemon.ctl("submit", "-", input='{"title": "found"}', env=env).stdout.strip()
    assert "ERROR: symd: found" in daemon.ctl("show", report_id, env=env).stdout


@pytest.mark.parametrize("command, status", [((SYMD,), 1), ((SYMCTL, "run", "true"), 125),
                                             ((SYMCTL, "submit", "-"), 1)])
def test_a_home_that_cannot_be_written_is_named_once(tmp_path, command, status):
    tmp_path.chmod(0o500)
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path / "run"), "PATH": "/usr/bin",
           "SYMD_SOCKET": str(tmp_path / "run" / "symd" / "socket")}
    result = run(*WITHOUT_RIGHTS, *command, env=env, input='{"title": "t"}', check=False)
    assert result.returncode == status
    assert result.stderr.count("Permission denied") == result.stderr.count("SYMD_DIR") == 1


def test_no_file_of_the_daemons_takes_a_closed_stream(symd):
    symd.start(program=("sh", "-c", 'exec "$0" <&- >&- 2>&-', SYMD))
    assert {os.readlink(f"/proc/{symd.daemon.pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}
