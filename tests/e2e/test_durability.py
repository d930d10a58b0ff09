"""An acknowledged report is stored once, whatever happens to the daemon or its disk."""
import calendar
import ctypes
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wire
from harness import SYMD, Symd, places, wait_until
from namespaces import require_namespaces
from raw_reports import Gates, wait_until_idle
from stores import preload


def stored_frames(symd, report_id):
    report = json.loads((symd.directory / "reports" / report_id / "report.json").read_text())
    return places(report["stacks"][0])


def assert_store_holds(symd, ids):
    assert sorted(entry["id"] for entry in symd.list()) == sorted(ids)
    assert sorted(os.listdir(symd.directory / "reports")) == sorted(ids)


def submit_until_stopped(socket, library, stop):
    """Like the shim with its spool, sends each report again until it is acknowledged, and never
    after that. Returns the ids."""
    acknowledged = []
    with library.path.open("rb") as file:
        while not stop.is_set():
            message = wire.message(library.records())
            while True:
                try:
                    if wire.exchange(socket, message, [file.fileno()])[0] == wire.OK:
                        break
                except (ConnectionError, FileNotFoundError):
                    time.sleep(0.001)
            acknowledged.append(wire.id_of(message))
    return acknowledged


@pytest.mark.parametrize("kills", [40, pytest.param(1000, marks=pytest.mark.opt_in)])
def test_kill_9_under_load(symd, orchard, kills):
    generator, stop, library = random.Random(kills), threading.Event(), orchard.apples
    reports = symd.directory / "reports"
    ids = [symd.submit(library.report())]
    with ThreadPoolExecutor(4) as pool, symd.log.open("ab") as log:
        clients = [pool.submit(submit_until_stopped, symd.socket, library, stop) for _ in range(4)]
        try:
            for turn in range(kills):
                changed = reports.stat().st_mtime_ns
                with subprocess.Popen([SYMD], env=symd.env, stderr=log) as daemon:
                    try:
                        if turn % 4:  # the others also hit the start and the recovery
                            wait_until(lambda: reports.stat().st_mtime_ns != changed, "a report")
                        time.sleep(generator.uniform(0, 0.015))
                    finally:
                        daemon.kill()
                assert daemon.returncode == -signal.SIGKILL, symd.log.read_text()
        finally:
            stop.set()
            symd.start()
        ids += [report_id for client in clients for report_id in client.result()]
    wait_until_idle(symd)
    print(f"{len(ids)} reports through {kills} kills")
    assert len(ids) > kills / 2
    assert_store_holds(symd, ids)
    assert all(stored_frames(symd, report_id) == library.call_chain for report_id in ids)


def leave_in_journal(symd, library, folder, count, how=signal.SIGKILL):
    """Has reports acknowledged by a daemon whose indexer never starts, and ends that daemon."""
    symd.start(program=Gates(folder / "gates").program)
    ids = [symd.submit(library.report(f"report {number}")) for number in range(count)]
    if how == signal.SIGTERM:
        symd.daemon.send_signal(signal.SIGINT)  # a second signal cuts the grace short
    symd.stop(how)
    assert symd.list() == []
    return ids


@pytest.mark.sanitized
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_reports_that_wait_for_an_index_outlive_the_daemon(symd, orchard, tmp_path, how):
    ids = leave_in_journal(symd, orchard.apples, tmp_path, 3, how)
    symd.start()
    wait_until_idle(symd)
    assert [entry["id"] for entry in symd.list()] == ids
    assert [stored_frames(symd, each) for each in ids] == [orchard.apples.call_chain] * 3
    assert symd.status()["reports"]["recovered"] == 3
    symd.stop()
    assert os.listdir(symd.directory / "journal") == []


def copy_descriptors(pid):
    """Copies such as a child has before its exec, each with the name of what it refers to."""
    pidfd_getfd, pidfd = ctypes.CDLL(None).pidfd_getfd, os.pidfd_open(pid)
    copies = [pidfd_getfd(pidfd, int(fd), 0) for fd in os.listdir(f"/proc/{pid}/fd")]
    os.close(pidfd)
    return {fd: os.readlink(f"/proc/self/fd/{fd}") for fd in copies if fd >= 0}


def test_a_daemon_killed_while_it_starts_a_child_is_replaced(symd, orchard, tmp_path):
    gates = Gates(tmp_path / "gates")
    symd.start(program=gates.program)
    ids = [symd.submit(orchard.apples.report())]
    copies = copy_descriptors(symd.daemon.pid)
    [segment] = [fd for fd, name in copies.items() if "/journal/" in name]
    symd.stop(signal.SIGKILL)
    child_goes_on = threading.Timer(0.1, lambda: [os.close(fd) for fd in copies if fd != segment])
    child_goes_on.start()
    symd.start()
    assert symd.status()["reports"]["recovered"] == 1
    os.close(segment)
    wait_until_idle(symd)
    assert_store_holds(symd, ids)
    gates.open(orchard.apples)  # the copies can have hidden the daemon's end from its indexer


def test_a_live_servers_journal_stays_its_own(symd, orchard, tmp_path):
    symd.start(program=Gates(tmp_path / "gates").program)
    waiting = symd.submit(orchard.apples.report())
    spool(symd, wire.message(wire.title("makes the server look for journals again")))
    wait_until(symd.list, "the spooled report")
    symd.ctl("submit", "-", input='{"title": "to a second server"}',
             env={"SYMD_SOCKET": str(tmp_path / "nobody")})
    assert len(symd.list()) == 2 and waiting not in str(symd.list())
    assert symd.status()["reports"]["recovered"] == 0
    symd.stop(signal.SIGKILL)


@pytest.mark.sanitized
def test_a_dead_daemons_reports_are_shown_without_another(symd, orchard, tmp_path):
    ids = leave_in_journal(symd, orchard.apples, tmp_path, 3)
    assert "3 more reports wait" in symd.ctl("list").stderr
    assert symd.show()["id"] == ids[-1]
    assert_store_holds(symd, ids)
    assert symd.ctl("list").stderr == ""


@pytest.mark.sanitized
@pytest.mark.parametrize("damage, survivors", [
    (lambda data: data.replace(b"report 1", b"report X"), [0, 2]),
    (lambda data: data[:-5], [0, 1]),
    (lambda data: bytes(30) + data[30:], [1, 2]),
    (lambda data: data + bytes(4096), [0, 1, 2]),
], ids=["changed", "cut", "zeroed", "padded"])
def test_a_damaged_journal_entry_is_set_aside(symd, orchard, tmp_path, damage, survivors):
    ids = leave_in_journal(symd, orchard.apples, tmp_path, 3)
    [segment] = (symd.directory / "journal").iterdir()
    damaged = damage(segment.read_bytes())
    segment.write_bytes(damaged)
    symd.start()
    wait_until_idle(symd)
    assert_store_holds(symd, [ids[number] for number in survivors])
    [kept] = (symd.directory / "set-aside").iterdir()
    assert kept.read_bytes() in damaged
    assert symd.status()["reports"]["set_aside"] == 1
    assert "cut short or damaged" in symd.ctl("status").stdout


def spool(symd, message):
    folder = symd.directory / "spool"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "partial").write_bytes(message)
    (folder / "partial").rename(folder / f"{wire.id_of(message)}.symd")


def test_spooled_reports_keep_their_times_and_order(symd):
    for day in range(10, 20):
        message = wire.message(wire.title(f"day {day}"))
        spool(symd, message)
        noon = calendar.timegm((2020, 1, day, 12, 0, 0))
        os.utime(symd.directory / "spool" / f"{wire.id_of(message)}.symd", (noon, noon))
    assert symd.show()["title"] == "day 19"
    assert [(entry["title"], entry["received"]) for entry in symd.list()] == [
        (f"day {day}", f"2020-01-{day}T12:00:00.000000Z") for day in range(10, 20)]


def test_a_report_that_kills_the_server_is_set_aside(symd, orchard, compiled):
    deadly = {"LD_PRELOAD": preload(compiled, "die_of_report")}
    messages = [wire.message(orchard.apples.records(title)) for title in ("a", "poison", "b")]
    for message in messages:
        spool(symd, message)
    for _ in range(5):
        assert symd.run(SYMD, env=deadly, check=False).returncode == -signal.SIGKILL
    symd.start(env=deadly)
    wait_until_idle(symd)
    assert_store_holds(symd, [wire.id_of(messages[0]), wire.id_of(messages[2])])
    assert [path.read_bytes() for path in (symd.directory / "set-aside").iterdir()] == [messages[1]]
    assert "servers died of it" in symd.ctl("status").stdout
    assert os.listdir(symd.directory / "spool") == []


@pytest.mark.sanitized
def test_spool_files_that_are_damaged_or_too_new(daemon, orchard):
    good, later = wire.message(orchard.apples.records()), wire.message(b"", version=2)
    for message in (wire.message(wire.title("t"))[:-1], wire.message(b"\1"), later, good):
        spool(daemon, message)
    os.mkfifo(daemon.directory / "spool" / "fifo.symd")
    daemon.show(wire.id_of(good))
    assert_store_holds(daemon, [wire.id_of(good)])
    assert daemon.status()["reports"]["set_aside"] == 2
    assert set(os.listdir(daemon.directory / "spool")) == {f"{wire.id_of(later)}.symd", "fifo.symd"}


def test_a_spool_that_others_can_write_is_left_alone(symd):
    spool(symd, wire.message(wire.title("planted")))
    (symd.directory / "spool").chmod(0o777)
    symd.start()
    assert symd.status()["reports"]["received"] == 0
    (symd.directory / "spool").chmod(0o700)
    assert symd.show()["title"] == "planted"


def test_a_full_disk(symd, orchard, tmp_path):
    require_namespaces()
    library, disk = orchard.apples, tmp_path / "disk"
    disk.mkdir()
    symd.env["SYMD_SOCKET"] = str(tmp_path / "socket")
    mount = 'mount -t tmpfs -o size=1m none "$SYMD_DIR" && exec "$0"'
    symd.start(program=("unshare", "--map-current-user", "--keep-caps", "--mount",
                        "sh", "-c", mount, SYMD), env={"SYMD_DIR": str(disk)})
    inside = Symd(Path(f"/proc/{symd.daemon.pid}/root") / disk.relative_to("/"))
    ids = [symd.submit(library.report())]
    wait_until_idle(symd)

    # There is room for a journal entry, but not for its text and JSON.
    filler = inside.directory / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(inside.directory).free - 16384))
    large = wire.message(library.records(frames=500))
    assert wire.exchange(tmp_path / "socket", large)[0] == wire.OK
    ids.append(wire.id_of(large))
    wait_until(lambda: symd.status()["queue"]["stalled"] == 1, "the store to fail")
    refused = symd.ctl("submit", "-", input=json.dumps(library.report()), check=False)
    assert refused.returncode == 3
    assert "No space left on device" in refused.stderr and "spooled" in refused.stderr
    assert symd.status()["reports"]["refused"] == 1

    filler.unlink()
    wait_until_idle(symd)
    huge = wire.message(library.records(frames=100000))
    result, cause, _ = wire.exchange(tmp_path / "socket", huge)
    assert (result, cause) == (wire.NO_SPACE, "cannot write the journal: No space left on device")
    [spooled] = (symd.directory / "spool").iterdir()
    spool(inside, spooled.read_bytes())
    ids.append(spooled.stem)
    wait_until(lambda: symd.status()["reports"]["written"] == 3, "the spooled report")
    assert sorted(os.listdir(inside.directory / "reports")) == sorted(ids)
    assert stored_frames(inside, ids[1]) == library.call_chain * 500


def submit_with_one_failure(folder, library, failing, nth, warm):
    """Returns what came of the report, or None once the main path has fewer than `nth` calls."""
    symd, switch = Symd(folder / str(nth)), folder / f"{nth}.switch"
    ids = [symd.submit(library.report())] if warm else []
    symd.start(env={"LD_PRELOAD": failing, "FAIL_SWITCH": str(switch), "FAIL_NTH": str(nth)})
    try:
        message = wire.message(library.records())
        wait_until(lambda: list(symd.directory.glob("catalog4-*.db-wal")), "the catalog")
        if not warm:  # SQLite's many allocations for its first statements fail in the other case
            ids.append(symd.submit({"title": "prepares the statements"}))
            wait_until_idle(symd)
        switch.touch()
        with library.path.open("rb") as file:
            try:
                accepted = wire.exchange(symd.socket, message, [file.fileno()])[0] == wire.OK
            except ConnectionError:
                accepted = False
            if not accepted:
                assert wire.exchange(symd.socket, message, [file.fileno()])[0] == wire.OK
        wait_until(lambda: symd.query("SELECT 1 FROM reports WHERE id = ?", wire.id_of(message)),
                   f"the report, call {nth}")
        failed = not switch.exists()
        switch.unlink(missing_ok=True)
    finally:
        symd.stop()
    assert_store_holds(symd, ids + [wire.id_of(message)])
    [stack] = symd.show(wire.id_of(message))["stacks"]
    named = places(stack) == library.call_chain
    assert named or (not warm and failed and stack["frames"][0]["reason"]), nth
    return failed and ("stored" if accepted else "refused") or None


@pytest.mark.parametrize("warm", [True, False], ids=["warm", "cold"])
def test_each_allocation_and_write_fails_in_turn(orchard, compiled, tmp_path, warm):
    failing, outcomes = preload(compiled, "fail_nth"), []
    with ThreadPoolExecutor(16) as pool:  # a report that hit a failure waits a second
        for first in itertools.count(1, 16):
            outcomes += pool.map(
                lambda nth: submit_with_one_failure(tmp_path, orchard.apples, failing, nth, warm),
                range(first, first + 16))
            if not any(outcomes[-8:]):
                break
    print(f"{sum(map(bool, outcomes))} calls failed in turn")
    assert {"stored", "refused"} <= set(outcomes)
