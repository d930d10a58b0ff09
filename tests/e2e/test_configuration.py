"""The configuration file, and a user's daemon as a service: reload, activation, and idleness."""
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

import wire
from harness import BUILD, ROOT, SYMD, places, run, wait_until
from raw_reports import Gates

BROKER = BUILD / "libexec" / "symd" / "symd-broker"


def configure(symd, text):
    symd.directory.mkdir(exist_ok=True)
    (symd.directory / "symd.conf").write_bytes(text if isinstance(text, bytes) else text.encode())


def store(symd, *titles):
    for title in titles:
        symd.show(symd.submit({"title": title}))
    return [entry["title"] for entry in symd.list("--wait")]


@pytest.mark.sanitized
@pytest.mark.parametrize("text", [
    "store_reports = 1",
    "\ufeff# saved on Windows\r\n\r\nstore_reports=1\r\n",
    "# an old Mac\rstore_reports = 1\r",
    "\t Store_Reports\t=\t'1'  # why\n\n\n",
])
def test_a_file_however_it_was_saved(symd, text):
    configure(symd, text)
    assert store(symd, "older", "newer") == ["newer"]


MISTAKES = [
    ("store_report = 1", "there is no setting 'store_report'"),
    ("store_reports 1", "not of the form"),
    ("[symd]", "not of the form"),
    ("store_reports = 0", "from 1 to"),
    ("store_reports = -1", "not '-1'"),
    ("store_reports = 1,000", "not '1,000'"),
    ("store_reports = 18446744073709551617", "from 1 to"),
    ("store_reports =", "not ''"),
    ("store_size = 4", "K, M, G or T"),
    ("store_size = 1.5G", "not '1.5G'"),
    ("store_age = 30", "s, min, h, d or w"),
    ("cache_size = unlimited", "not 'unlimited'"),
    ("journald = perhaps", "yes, no or auto"),
    ("debug_roots = debug", "absolute paths"),
    ("debug_roots = /one /two", "colons"),
    ("debug_roots = /" + "x" * 9000, "at most 8191 bytes"),
    ("indexers = 2", "already set on line 1"),
    ("\033[2J", "\\x1b[2J"),
    ("a\0b", "UTF-8"),
]


@pytest.mark.sanitized
def test_errors_name_their_line(tmp_path):
    path = tmp_path / "symd.conf"
    for line, cause in MISTAKES:
        path.write_text(f"indexers = 1\r\n\n{line}\n")
        result = run(BROKER, "--check-config", "--config", path, check=False)
        assert result.returncode == 1 and f"{path}:3: " in result.stderr, line
        assert cause in result.stderr and result.stderr.count("\n") == 1


def test_files_that_cannot_be_read(symd, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "huge").write_text("\n" * 70000)
    for name, cause in (("missing", "No such file"), ("fifo", "regular file"), ("huge", "65536")):
        result = symd.run(SYMD, "--config", tmp_path / name, check=False)
        assert result.returncode == 1 and cause in result.stderr


def test_the_sample_and_the_manual_have_every_key(tmp_path):
    keys = re.findall(r'\{"(\w+)", read_', (ROOT / "lib/config/settings.c").read_text())
    sample = re.findall(r"^#(\w+ =.*)", (ROOT / "systemd/symd.conf").read_text(), re.M)
    assert [line.split()[0] for line in sample] == keys
    (tmp_path / "all.conf").write_text("\n".join(sample))
    run(SYMD, "--check-config", "--config", tmp_path / "all.conf", env={"SYMD_DIR": str(tmp_path)})
    manual = (ROOT / "docs/man/symd.conf.5.scd").read_text()
    assert [key for key in keys if f"*{key}* =" not in manual] == []


def test_a_bad_file_stops_a_daemon_but_costs_a_run_no_report(symd):
    configure(symd, "store_reports = 1\noops\n")
    assert symd.run(SYMD, check=False).returncode == 1
    assert "symd.conf:2: " in symd.ctl("submit", "-", input='{"title": "first"}').stderr
    assert store(symd, "second") == ["first", "second"]


@pytest.mark.sanitized
def test_sighup_applies_a_good_file_and_ignores_a_bad_one(daemon):
    store(daemon, "one", "two")
    configure(daemon, "store_reports = 1")
    daemon.daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: len(daemon.list()) == 1, "the new limit")
    configure(daemon, "store_reports = 100\nstore_age = soon")
    daemon.daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: "stay as they were" in daemon.log.read_text(), "the refusal")
    assert any("symd.conf:2: store_age" in error["message"] for error in daemon.status()["errors"])
    assert store(daemon, "three") == ["three"]


@pytest.mark.sanitized
def test_a_new_debug_root_counts_even_if_an_indexer_is_at_work(symd, orchard, tmp_path):
    library, gates = orchard.apples, Gates(tmp_path / "gates")
    stripped = tmp_path / library.path.name
    debug = tmp_path / "root" / ".build-id" / library.build_id[:2] / f"{library.build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", library.path, debug)
    run("strip", "-o", stripped, library.path)
    symd.start(program=gates.program)
    before = symd.submit(library.report(path=stripped))
    configure(symd, f"debug_roots = /nowhere\ndebug_roots = {tmp_path}/root")
    symd.daemon.send_signal(signal.SIGHUP)
    symd.status()
    gates.open(library)
    assert places(symd.show(before)["stacks"][0]) != library.call_chain
    wait_until(lambda: places(symd.show(symd.submit(library.report(path=stripped)))["stacks"][0])
               == library.call_chain, "names from the new root")


def test_activation_readiness_and_the_watchdog(symd, tmp_path):
    symd.directory.mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, \
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        listener.bind(str(symd.socket))
        listener.listen()
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        assert "another symd is listening" in symd.run(SYMD, check=False).stderr

        symd.start(program=("sh", "-c", f"LISTEN_PID=$$ exec {SYMD} 3>&1 >/dev/null"),
                   stdout=listener, env={"LISTEN_FDS": "1", "WATCHDOG_USEC": "30000",
                                         "NOTIFY_SOCKET": manager.getsockname()})
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1"] + [b"WATCHDOG=1"] * 2
        symd.daemon.terminate()
        while manager.recv(99) != b"STOPPING=1":
            pass
        assert symd.daemon.wait(60) == 0
        symd.daemon = None
        wire.connect(symd.socket).close()  # the socket is still there for the next start


def test_an_idle_daemon_is_small_and_never_wakes(daemon, orchard):
    library, process = orchard.apples, Path(f"/proc/{daemon.daemon.pid}")
    big = wire.message(library.records() + wire.stack([library.return_address] * 10) * 10000)
    assert wire.exchange(daemon.socket, big)[0] == wire.OK
    daemon.ctl("show")

    def private_kibibytes():
        rollup = (process / "smaps_rollup").read_text()
        return sum(map(int, re.findall(r"^Private_\w+: +(\d+)", rollup, re.M)))

    def switches():
        return [re.findall(r".*ctxt_switches.*", status.read_text())
                for status in sorted(process.glob("task/*/status"))]

    def sleeps_throughout():
        before = switches()
        time.sleep(1.5)
        return switches() == before
    wait_until(lambda: not any((daemon.directory / "journal").iterdir()), "the daemon to settle")
    wait_until(lambda: private_kibibytes() < 10000, "memory to be given back")
    wait_until(sleeps_throughout, "1.5 seconds with no wake-up")
