"""Totals, baselines, floods and the catalog that keeps them."""
import fcntl
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from bug_programs import ASAN, build, configure, groups, push, script
from harness import SYMCTL, SYMD, places, wait_until
from namespaces import require_namespaces
from raw_reports import wait_until_idle
from test_durability import submit_until_stopped

pytestmark = pytest.mark.sanitized


def figures(symd, *options):
    return [(group["kind"], group["count"], group["total"]) for group in groups(symd, *options)]


def send(symd, title, count=1):
    messages = [wire.message(wire.title(title)) for _ in range(count)]
    assert {wire.exchange(symd.socket, message)[0] for message in messages} == {wire.OK}
    return messages


@pytest.mark.parametrize("history", [1, 1000])
def test_total_and_first_seen_outlive_pruning(symd, history):
    configure(symd, f"store_history = {history}")
    symd.start()
    first = [push(symd, "overrun") for _ in range(4)][0]
    symd.ctl("prune", "--keep", "1")
    assert figures(symd) == [("overrun", 1, 4)]
    symd.ctl("prune", "--all")
    symd.stop()
    symd.start()
    assert figures(symd) == []
    push(symd, "overrun")
    assert figures(symd) == [("overrun", 1, 5)]
    assert groups(symd)[0]["first_seen"] == first["received"]
    assert "  [5 in all]" in symd.ctl("groups").stdout


def test_a_baseline_marks_bugs(daemon, tmp_path):
    known, gone = (push(daemon, kind, run="aa01")["signature"] for kind in ("known", "gone"))
    baseline, stranger = tmp_path / "known.txt", "v1-0123456789abcdef"
    baseline.write_text(daemon.ctl("groups").stdout + f"{stranger}\n" * 2)
    fresh = [push(daemon, kind, run="bb02") for kind in ("known", "fresh", "fresh")][1]["signature"]
    options = ("--run", "last", "--baseline", baseline)
    rows = groups(daemon, *options)
    assert [(row["signature"], row["state"], row["count"], row["total"], row["kind"])
            for row in rows] == [(fresh, "new", 2, 2, "fresh"), (known, "known", 1, 2, "known"),
                                 (gone, "fixed", 0, 1, "gone"), (stranger, "fixed", 0, 0, "")]
    assert [line.split()[:2] for line in daemon.ctl("groups", *options).stdout.splitlines()] == [
        [row["signature"], row["state"]] for row in rows]


def test_a_flood_is_counted_and_each_id_once(symd):
    configure(symd, "store_reports_per_bug = 2\nstore_reports = 5")
    symd.start()
    send(symd, "rare")
    messages = send(symd, "flood", 300)
    wait_until_idle(symd)
    assert symd.status()["reports"]["counted"] == 298
    symd.stop()
    symd.start()
    for message in (messages[0], messages[-1]):
        assert wire.exchange(symd.socket, message)[0] == wire.OK
    assert figures(symd, "--wait") == [("flood", 2, 300), ("rare", 1, 1)]
    assert len(os.listdir(symd.directory / "reports")) == 3
    shown = symd.ctl("show", wire.id_of(messages[-1]))
    assert "counted and not stored" in shown.stderr and "ERROR: symd: flood" in shown.stdout


def test_counted_reports_that_repeat_keep_their_own_bugs_and_tests(symd, orchard):
    configure(symd, "store_reports_per_bug = 1")
    symd.start()
    for number in range(60):
        library = orchard.apples if number % 3 else orchard.pears
        records = library.records() + wire.process(1, arguments=[f"test{number % 2}"])
        assert wire.exchange(symd.socket, wire.message(records))[0] == wire.OK
        if number < 6:
            wait_until_idle(symd)
    assert [(group["total"], group["tests"]) for group in groups(symd, "--wait")] == [
        (40, ["test0", "test1"]), (20, ["test0", "test1"])]


def test_a_bug_whose_reports_are_pruned_is_written_again(symd, orchard):
    configure(symd, "store_reports_per_bug = 1")
    symd.start()
    for _ in range(3):
        symd.show(symd.submit(orchard.apples.report()))
    symd.ctl("prune", "--keep", "0")
    report_id = symd.submit(orchard.apples.report())
    report = symd.show(report_id)
    assert (report["id"], places(report["stacks"][0])) == (report_id, orchard.apples.call_chain)


def test_counted_reports_reach_a_run_and_its_gate(symd, compiled):
    configure(symd, "store_reports_per_bug = 1\nstore_history = 1")
    commands = [(build(compiled, "gcc", ASAN, "-O0"), "stale_row"), ("sh", "-c", "kill -SEGV $$")]
    symd.ctl("run", *script(commands))
    for command in commands:
        result = symd.ctl("run", "--error-exitcode=9", *script([command] * 3), check=False)
        assert result.returncode == 9 and "3 reports of 1 bug" in result.stderr
        assert result.stderr.count("ERROR: symd: SEGV" if "sh" in command
                                   else "SUMMARY: AddressSanitizer") == 3
    assert [row[1:] for row in figures(symd)] == [(1, 4)] * 2


def test_a_run_whose_reports_were_all_counted_still_has_their_bug(symd):
    configure(symd, "store_reports_per_bug = 1")
    for _ in range(2):
        symd.ctl("run", *script([("sh", "-c", "kill -SEGV $$")]))
    assert figures(symd, "--run", "last") == [("SEGV", 0, 2)]
    assert 'failures="1"' in symd.ctl("export", "-fjunit", "--run", "last").stdout


def test_a_first_report_overtakes_a_flood(daemon):
    push(daemon, "early")
    with open(daemon.directory / "store.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        send(daemon, "flood", 250)
        [first] = send(daemon, "rare")
        wait_until(lambda: daemon.status()["queue"]["writing"] == 251, "the queue")
    wait_until_idle(daemon)
    [(ahead,)] = daemon.query("SELECT sequence FROM reports WHERE id = ?", wire.id_of(first))
    assert ahead <= 1 + 128 + 1  # at most the batch that was in hand


def test_kill_9_loses_no_count(symd, orchard):
    configure(symd, "store_reports_per_bug = 3\nstore_history = 1\npending_reports = 200")
    generator, stop = random.Random(1), threading.Event()
    ids = [symd.submit(orchard.apples.report())]
    with ThreadPoolExecutor(2) as pool, symd.log.open("ab") as log:
        clients = [pool.submit(submit_until_stopped, symd.socket, orchard.apples, stop)
                   for _ in range(2)]
        try:
            for _ in range(12):
                [before] = symd.query("SELECT sequence FROM totals")
                with subprocess.Popen([SYMD], env=symd.env, stderr=log) as daemon:
                    try:
                        wait_until(lambda: symd.query("SELECT sequence FROM totals") != [before],
                                   "a report")
                        time.sleep(generator.uniform(0, 0.01))
                    finally:
                        daemon.send_signal(signal.SIGKILL)
        finally:
            stop.set()
            symd.start()
        ids += [report_id for client in clients for report_id in client.result()]
    assert figures(symd, "--wait") == [("bruised", 3, len(ids))]


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_catalog_is_set_aside_and_made_anew(symd, start):
    for title in ("one", "two"):
        symd.submit({"title": title})
    with symd.catalog().open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 4096)
    assert "is damaged" in symd.ctl("groups", check=False).stderr
    assert [entry["title"] for entry in symd.list()] == ["one", "two"]
    assert (symd.directory / "catalog.damaged").exists()


def test_a_store_that_is_read_only_or_on_a_full_disk(symd, tmp_path):
    require_namespaces()
    for title in ("one", "two"):
        symd.submit({"title": title})
    shutil.copytree(symd.directory, tmp_path / "copy")
    steps = f"""set -e; mount -t tmpfs -o size=1m none "$SYMD_DIR"; cp -r copy/. "$SYMD_DIR"
        mount -o remount,ro "$SYMD_DIR"; {SYMCTL} list | wc -l; mount -o remount,rw "$SYMD_DIR"
        cat /dev/zero >"$SYMD_DIR/filler" || {SYMCTL} prune --kind one; {SYMCTL} list | wc -l"""
    result = symd.run("unshare", "--map-root-user", "--mount", "sh", "-c", steps, cwd=tmp_path)
    assert result.stdout == "2\nReports: 1 removed, 0.0 MiB\n1\n"
