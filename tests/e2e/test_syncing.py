"""What waits for the disk, and what does not. test_power_cuts.py has the real thing."""
import json
import os
import select
import shutil
import signal
import threading
from contextlib import ExitStack

import pytest

import wire
from bug_programs import configure, groups
from harness import SYMCTL, Symd, places, wait_until
from raw_reports import wait_until_idle
from stores import CRASH, empty_files, export_of, fill, listed, preload
from test_durability import spool

LOG = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n    #0 0x10 in main a.c:1\n\n"


class Disk:
    def __init__(self, folder, library):
        folder.mkdir()
        self.log, self.slow, self.broken = folder / "log", folder / "slow", folder / "broken"
        self.log.touch()
        self.env = {"LD_PRELOAD": library, "DISK": str(folder)}

    def syncs(self, part=""):
        return [line for line in self.log.read_text().splitlines() if part in line]


@pytest.fixture
def disk(symd, compiled, tmp_path):
    watched = Disk(tmp_path / "disk", preload(compiled, "watched_disk"))
    yield watched
    watched.slow.unlink(missing_ok=True)


def segments(symd):
    return os.listdir(symd.directory / "journal")


def test_acknowledgements_wait_for_the_journal_and_share_a_sync(symd, disk):
    symd.start(env=disk.env)
    disk.slow.write_text("/journal/")
    messages = [wire.message(wire.title("waits")) for _ in range(20)]
    with ExitStack() as stack:
        clients = [stack.enter_context(wire.connect(symd.socket)) for _ in range(21)]
        for client, message in zip(clients, [*messages, messages[0]]):
            wire.send(client, message)
        wait_until(lambda: len(symd.list()) == 20 and symd.status()["reports"]["duplicates"],
                   "the reports")
        assert select.select(clients, [], [], 0)[0] == []
        disk.slow.unlink()
        assert [wire.receive(client)[0] for client in clients] == [wire.OK] * 21
    assert len(disk.syncs("/journal/")) <= 2
    for folder in symd.directory / "journal", symd.directory, symd.directory.parent:
        assert f"file {folder}" in disk.syncs()


def test_a_report_is_refused_if_the_journal_cannot_be_synced(symd, disk):
    symd.start(env=disk.env)
    disk.broken.write_text("/journal/")
    message = wire.message(wire.title("unsafe"))
    assert wire.exchange(symd.socket, message)[0] == wire.NO_SPACE
    disk.broken.unlink()
    assert wire.exchange(symd.socket, message)[0] == wire.OK
    wait_until_idle(symd)
    assert listed(symd) == [wire.id_of(message)]


def test_neither_a_run_nor_a_filter_waits_for_a_daemons_disk(symd, disk):
    symd.start(env=disk.env)
    symd.show(symd.submit({"title": "makes the catalog"}))
    disk.slow.write_text("/")
    assert symd.ctl("run", "--error-exitcode=7", *CRASH, check=False).returncode == 7
    symd.ctl("run", "--", SYMCTL, "submit", "-", input='{"title": "from a test"}')
    symd.ctl("filter", "--store", input=LOG)
    assert len(symd.list()) == 4
    disk.slow.unlink()
    wait_until(lambda: all(disk.syncs(f"{each}/report.json") for each in listed(symd)), "the syncs")


def test_a_report_of_a_run_reaches_the_disk_through_the_journal_while_the_store_stalls(symd, disk):
    symd.start(env=disk.env)
    symd.show(symd.submit({"title": "makes the catalog"}))
    wait_until(lambda: not segments(symd), "an empty journal")
    disk.log.write_text("")
    disk.slow.write_text("/reports")
    symd.ctl("run", *CRASH, check=False)
    wait_until(lambda: disk.syncs("/journal/"), "the sync")


def test_the_store_is_not_synced_while_reports_wait_for_the_journal(symd, disk):
    symd.start(env=disk.env)
    disk.slow.write_text("/journal/")
    with wire.connect(symd.socket) as client:
        wire.send(client, wire.message(wire.title("waits")))
        [stored] = wait_until(lambda: listed(symd), "the report")
        assert select.select([client], [], [], 1)[0] == [] and not disk.syncs(stored)
        disk.slow.unlink()
        wait_until(lambda: disk.syncs(stored), "the sync")


def test_a_private_daemon_syncs_the_journal_if_it_cannot_sync_the_store(symd, disk):
    disk.broken.write_text("/reports")
    symd.ctl("run", *CRASH, check=False, env=disk.env)
    assert disk.syncs("/journal/") and segments(symd)


def test_a_passing_run_and_the_readers_sync_nothing(symd, disk):
    symd.ctl("run", "--", "true", env=disk.env)
    fill(symd, range(3))
    for command in ("run", "--", "true"), ("list",), ("groups",), ("show",), ("export",):
        symd.ctl(*command, env=disk.env)
    assert disk.syncs() == []


def test_a_spool_file_stays_until_the_journal_is_on_the_disk(symd, disk):
    messages = [wire.message(wire.title("spooled")) for _ in range(10)]
    for message in messages:
        spool(symd, message)
    disk.slow.write_text("/journal/")
    symd.start(env=disk.env)
    wait_until(lambda: disk.syncs("/journal/"), "the sync")
    assert len(os.listdir(symd.directory / "spool")) == symd.status()["queue"]["pending"] == 10
    disk.slow.unlink()
    wait_until_idle(symd)
    assert os.listdir(symd.directory / "spool") == []
    assert sorted(listed(symd)) == sorted(map(wire.id_of, messages))
    assert len(disk.syncs("/journal/")) == 1


@pytest.mark.parametrize("fault", ["slow", "broken"])
def test_the_journal_keeps_a_report_until_the_store_is_on_the_disk(symd, disk, orchard, fault):
    configure(symd, "store_reports_per_bug = 2")
    getattr(disk, fault).write_text("/reports")
    symd.start(env=disk.env)
    ids = [symd.submit(orchard.apples.report()) for _ in range(3)]
    wait_until_idle(symd)
    wait_until(lambda: disk.syncs("/reports/"), "the sync")
    assert symd.ctl("list").stderr == ""
    symd.stop(signal.SIGKILL)
    if fault == "slow":
        for file in symd.directory.glob("catalog4-*"):
            file.unlink()
    empty_files(symd, ids[0])
    symd.ctl("list", "--wait")
    assert [places(report["stacks"][0]) for report in symd.reports()] == [
        orchard.apples.call_chain] * 2
    assert [(group["count"], group["total"]) for group in groups(symd)] == [(2, 3)]
    assert segments(symd) == []


def test_a_daemon_syncs_the_catalog_before_it_gives_up_a_counted_report(symd, disk):
    configure(symd, "store_reports_per_bug = 1")
    symd.submit({"title": "again"})
    symd.start(env=disk.env)
    symd.show(symd.submit({"title": "again"}))
    wait_until(lambda: not segments(symd), "an empty journal")
    disk.slow.write_text(".db-wal")
    disk.log.write_text("")
    symd.submit({"title": "again"})
    wait_until(lambda: disk.syncs(".db-wal"), "the sync")
    assert segments(symd)


@pytest.mark.parametrize("command, text", [
    (("run", *CRASH), ""), (("import", "-"), export_of(range(3))),
    (("submit", "-"), json.dumps({"title": "t"})), (("filter", "--store"), LOG),
], ids=["run", "import", "submit", "filter"])
def test_a_command_syncs_what_it_stored_and_nothing_of_others(symd, disk, command, text):
    symd.ctl(*command, input=text, env=disk.env)
    stored = list((symd.directory / "reports").rglob("*"))
    wanted = [*stored, symd.directory / "reports", symd.directory, symd.directory.parent,
              symd.catalog()]
    assert stored and {f"file {path}" for path in wanted} <= set(disk.syncs())
    assert not [line for line in disk.syncs() if line.startswith("all")]


def test_a_large_import_is_synced_in_one_go(symd, disk):
    symd.ctl("import", "-", input=export_of(range(2100)), env=disk.env)
    assert f"all {symd.directory}" in disk.syncs() and len(disk.syncs()) < 50


def test_an_import_that_cannot_sync_fails(symd, disk):
    disk.broken.write_text("report.json")
    result = symd.ctl("import", "-", input=export_of([1]), env=disk.env, check=False)
    assert result.returncode == 1 and "Input/output error" in result.stderr


def test_a_reader_sees_what_was_unpacked_during_another_commands_survey(symd, disk, tmp_path):
    shards = [Symd(tmp_path / name) for name in ("own", "early", "late")]
    for number, shard in enumerate(shards):
        fill(shard, [number])
    for shard in shards[:2]:
        shutil.copytree(shard.directory, symd.directory, dirs_exist_ok=True)
    disk.slow.write_text(".db-wal")  # which is synced when the two catalogs have been merged
    surveyor = threading.Thread(target=symd.ctl, args=["list"], kwargs={"env": disk.env})
    surveyor.start()
    wait_until(lambda: disk.syncs(".db-wal"), "the survey")
    shutil.copytree(shards[2].directory / "reports", symd.directory / "reports", dirs_exist_ok=True)
    threading.Timer(0.5, disk.slow.unlink).start()
    assert len(listed(symd)) == 3
    surveyor.join()


def test_a_reader_outwaits_a_daemon_that_is_slow_to_take_in_what_was_left(symd, disk):
    message = wire.message(wire.title("left"))
    spool(symd, message)
    spool(symd, wire.message(wire.title("cut short, so the daemon syncs as it starts"))[:-1])
    disk.slow.write_text("/set-aside/")

    def speed_up():
        wait_until(lambda: disk.syncs("/set-aside/"), "the sync")
        threading.Timer(1.5, disk.slow.unlink).start()  # after several of the reader's deadlines
    threading.Thread(target=speed_up).start()
    result = symd.ctl("list", "--wait", env={**disk.env, "SYMD_DEADLINE_MS": "300"})
    assert wire.id_of(message)[:8] in result.stdout
