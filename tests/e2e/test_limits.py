"""What happens at the limits of docs/limits.md that one message cannot show."""
import json
import os
import shutil
import time
from pathlib import Path

import pytest

import wire
from harness import places, run, symbol_address, wait_until
from raw_reports import Gates, wait_until_idle


def start_with(symd, settings, **options):
    symd.directory.mkdir(exist_ok=True)
    (symd.directory / "symd.conf").write_text(settings)
    symd.start(**options)


def send(symd, records):
    return wire.exchange(symd.socket, wire.message(records))[:2]


@pytest.mark.sanitized
def test_a_full_queue_refuses_and_the_client_spools(symd, orchard, tmp_path):
    gates, library = Gates(tmp_path / "gates"), orchard.apples
    start_with(symd, "pending_reports = 3\n", program=gates.program)
    assert [send(symd, library.records()) for _ in range(4)] == [(wire.OK, "")] * 3 + [
        (wire.BUSY, "the queue is full, with 3 reports")]
    assert symd.ctl("submit", "-", input=json.dumps(library.report()), check=False).returncode == 3
    gates.open(library)
    wait_until(lambda: len(symd.list()) == 4, "the spooled report")


@pytest.mark.sanitized
def test_the_rate_of_reports(symd):
    start_with(symd, "reports_per_second = 5\n")
    start = time.monotonic()
    replies = [send(symd, wire.title("t")) for _ in range(200)]
    accepted = replies.count((wire.OK, ""))
    assert 5 <= accepted <= 5 + 5 * (time.monotonic() - start)
    assert replies.count((wire.BUSY, "more than 5 reports came in a second")) == 200 - accepted


@pytest.mark.sanitized
def test_a_client_that_stalls_is_told_so(symd):
    start_with(symd, "client_timeout = 1 s\n")
    with wire.connect(symd.socket) as client:
        client.send(wire.message(wire.title("t"))[:30])
        assert wire.receive(client)[:2] == (
            wire.BUSY, "a client stalled after 30 of a message's 47 bytes")


@pytest.mark.sanitized
@pytest.mark.parametrize("setting", ["store_reports = 20", "store_size = 16K"])
def test_a_flood_of_one_bug_evicts_only_its_own(symd, setting):
    start_with(symd, setting)
    for title in ["first", "second"] + ["flood"] * 200:
        assert send(symd, wire.title(title))[0] == wire.OK
    wait_until_idle(symd)
    titles, status = [entry["title"] for entry in symd.list()], symd.status()
    assert titles[:3] == ["first", "second", "flood"]
    assert status["reports"]["evicted"] == 202 - len(titles)
    size = sum(path.stat().st_size for path in symd.directory.glob("reports/*/*"))
    assert 18 <= len(titles) <= 20 if "reports" in setting else 12000 < size <= 16384


def test_old_reports_expire(symd):
    old = symd.submit({"title": "old"})
    time.sleep(1.1)
    start_with(symd, "store_age = 1 s")
    wait_until(lambda: symd.status()["reports"]["evicted"] == 1, "the report to expire")
    assert symd.list() == [] and not (symd.directory / "reports" / old).exists()


def test_names_past_their_limit_are_a_marked_truncation(daemon, compiled, tmp_path):
    name = "n" * 60000
    (tmp_path / "long.c").write_text(f"int {name}(void) {{ return 1; }}")
    module = compiled("long.so", "gcc", "-shared", tmp_path / "long.c")
    frame = {"pc": hex(symbol_address(module, name)), "kind": "exact"}
    report_id = daemon.submit({
        "modules": [{"path": str(module), "bias": "0x0", "start": "0x0", "end": "0x100000"}],
        "stacks": [{"frames": [frame] * 20000}]})
    stored = daemon.directory / "reports" / report_id / "report.json"
    wait_until(stored.exists, "the report")
    with stored.open("rb") as file:
        assert b'"truncated":true' in file.read(1000)
        assert 2**28 - 2**20 < file.seek(-1000, os.SEEK_END) < 2**28 + 2**23
        assert b'"source":[],"reason":"the report has reached its limit of names"' in file.read()
    shutil.rmtree(stored.parent)


def loop_ticks(symd):
    """The CPU time of the daemon's first thread, and of all its threads."""
    def ticks(path):
        return sum(map(int, path.read_text().rpartition(")")[2].split()[11:13]))
    process = Path(f"/proc/{symd.daemon.pid}")
    return ticks(process / "task" / process.name / "stat"), ticks(process / "stat")


@pytest.mark.sanitized
@pytest.mark.parametrize("huge_in", ["frames", "names", "log"])
def test_a_huge_report_is_finished_off_the_loop(daemon, tmp_path, huge_in):
    name, module = "n" * (60000 if huge_in == "names" else 100), tmp_path / "huge.so"
    run("gcc", "-shared", "-xc", "-", "-o", module, input=f"int {name}(void) {{ return 1; }}")
    address = symbol_address(module, name)
    log = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n" + "".join(
        f"    #{number} {address:#x}  ({module}+{address:#x})\n" for number in range(100_000))
    content = {"frames": wire.stack([address + 1] * 300_000),
               "names": wire.stack([address + 1] * 2000),
               "log": wire.record(wire.LOG, log.encode())}[huge_in]
    message = wire.message(wire.module(module, 0) + wire.descriptors(0) + content)
    with module.open("rb") as file:
        assert wire.exchange(daemon.socket, message, [file.fileno()])[0] == wire.OK
    stored = daemon.directory / "reports" / wire.id_of(message)
    wait_until(stored.exists, "the report")
    with (stored / "report.txt").open() as text:
        assert name in text.read(1 << 17)
    in_loop, in_all = loop_ticks(daemon)
    assert in_loop < in_all / 3
    shutil.rmtree(stored)


@pytest.mark.sanitized
def test_a_huge_report_that_is_cut_short_by_a_stop_stays_in_the_journal(symd, orchard, tmp_path):
    library = orchard.apples
    symd.start(program=Gates(tmp_path / "gates").program)
    assert send(symd, library.records(frames=30_000))[0] == wire.OK
    symd.daemon.terminate()
    wait_until(lambda: symd.ctl("status", check=False).returncode, "the stop")
    symd.stop()
    symd.start()
    wait_until(symd.list, "the report")
    assert places(symd.show()["stacks"][0]) == library.call_chain * 30_000
