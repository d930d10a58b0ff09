"""The daemon on its socket: good and bad clients, limits, and status."""
import contextlib
import json
import os
import random
import resource
import signal

import pytest

import wire
from harness import SYMD, Symd, places, wait_until
from raw_reports import Gates, wait_until_idle

pytestmark = pytest.mark.sanitized


def submit(symd, records, fds=()):
    message = wire.message(records)
    assert wire.exchange(symd.socket, message, fds)[0] == wire.OK
    return wire.id_of(message)


def open_descriptors(symd):
    """Leaves out the store's files, which the daemon opens when it first needs them."""
    folder = f"/proc/{symd.daemon.pid}/fd"
    targets = [os.path.realpath(f"{folder}/{fd}") for fd in os.listdir(folder)]
    return sum(not target.startswith(os.path.realpath(symd.directory)) for target in targets)


def test_status_with_no_daemon(symd):
    result = symd.ctl("status", "--format", "json", check=False)
    assert result.returncode == 3 and str(symd.socket) in result.stderr
    assert json.loads(result.stdout)["running"] is False


def test_status_with_a_stuck_daemon(daemon):
    daemon.daemon.send_signal(signal.SIGSTOP)
    assert daemon.ctl("status", env={"SYMD_DEADLINE_MS": "50"}, check=False).returncode == 3


def test_status_counts(daemon, orchard):
    for _ in range(4):
        daemon.show(daemon.submit(orchard.apples.report()))
    wire.exchange(daemon.socket, b"junk")
    status = daemon.status()
    assert {key: status["reports"][key] for key in ("received", "written", "refused")} == {
        "received": 4, "written": 4, "refused": 1}
    assert (status["cache"]["indexes"], status["cache"]["hit_rate"]) == (1, 0.75)
    assert status["store"]["bytes"] == sum(
        path.stat().st_size for path in daemon.directory.glob("reports/*/*"))
    latency = status["latency_microseconds"]["store"]
    assert 0 < latency["p50"] <= latency["p99"] <= latency["max"]
    text = daemon.ctl("status").stdout
    assert "4 received, 4 written, 1 refused" in text and "hit rate 75.0%" in text
    assert "does not start with a symd header" in text


def test_a_second_daemon_leaves_the_first_alone(daemon):
    second = daemon.run(SYMD, check=False)
    assert second.returncode == 1 and "another symd is listening" in second.stderr
    assert daemon.status()["pid"] == daemon.daemon.pid


def test_a_folder_too_deep_for_a_socket_address(tmp_path):
    (tmp_path / ("deep" * 40)).mkdir()
    symd = Symd(tmp_path / ("deep" * 40) / "symd")
    symd.start()
    try:
        symd.show(symd.submit({"title": "deep"}))
        assert symd.status()["reports"]["written"] == 1
    finally:
        symd.stop()


BAD_MESSAGES = [
    (b"GET / HTTP/1.1\r\n\r\n", wire.MALFORMED, "header"),
    (wire.message(b"")[:10], wire.MALFORMED, "header"),
    (wire.message(b"", version=2), wire.UNSUPPORTED, "version 2"),
    (wire.message(b"", kind=99), wire.UNSUPPORTED, "type 99"),
    (wire.message(b"") + b"more", wire.MALFORMED, "longer"),
    (wire.HEADER.pack(b"SYMD", 1, 1, 2**32 - 1, bytes(16)), wire.TOO_LARGE, "limit"),
    (wire.message(wire.title("t")[:-1]), wire.MALFORMED, "past the end"),
    (wire.message(wire.record(wire.MODULE, b"short")), wire.MALFORMED, "module record"),
    (wire.message(wire.record(wire.FRAMES, bytes(11))), wire.MALFORMED, "before the first stack"),
    (wire.message(wire.stack([1], kind=9)), wire.MALFORMED, "kind 9"),
    (wire.message(wire.title("x" * 131073)), wire.TOO_LARGE, "131072"),
    (wire.message(wire.module("/x", 0) * 4097), wire.TOO_LARGE, "4096 modules"),
    (wire.message(wire.stack([]) * 100001), wire.TOO_LARGE, "100000 stacks"),
    (wire.message(wire.module("x" * 131072, 0) + wire.stack([1] * 2049)), wire.TOO_LARGE, "paths"),
    (wire.message(wire.query(0), kind=wire.LOOKUP), wire.MALFORMED, "query"),
    (wire.message(b"", kind=wire.WAIT), wire.MALFORMED, "selector"),
]


def test_bad_messages_are_refused_with_their_cause(daemon):
    before = open_descriptors(daemon)
    with open(os.devnull) as passed:
        for message, result, cause in BAD_MESSAGES:
            got, text, _ = wire.exchange(daemon.socket, message, [passed.fileno()] * 3)
            assert (got, cause in text) == (result, True), text
    with wire.connect(daemon.socket) as connection:
        connection.send(wire.message(bytes(70000)))
        assert wire.receive(connection)[0] == wire.TOO_LARGE
    assert daemon.status()["reports"]["refused"] == len(BAD_MESSAGES) + 1
    assert daemon.list() == []
    wait_until(lambda: open_descriptors(daemon) <= before + 1, "descriptors to be closed")


def test_mutated_messages_never_stop_the_daemon(daemon, orchard):
    generator, acknowledged = random.Random(1), 0
    for _ in range(300):
        records = bytearray(orchard.apples.records(frames=3))
        for _ in range(generator.randint(1, 3)):
            records[generator.randrange(len(records))] = generator.randrange(256)
        acknowledged += wire.exchange(daemon.socket, wire.message(bytes(records)))[0] == wire.OK
    wait_until_idle(daemon)
    assert 0 < len(daemon.list()) == acknowledged < 300


def test_unknown_records_and_longer_records_are_accepted(daemon, orchard):
    longer = wire.record(wire.NOTE, wire.string("key") + wire.string("value") + b"a later field")
    records = wire.record(999, b"new") + orchard.apples.records() + longer
    report = daemon.show(submit(daemon, records))
    assert places(report["stacks"][0]) == orchard.apples.call_chain
    assert report["notes"] == [{"key": "key", "value": "value"}]


def test_a_retry_counts_once(daemon, orchard):
    message = wire.message(orchard.apples.records())
    for _ in range(2):
        assert [wire.exchange(daemon.socket, message)[0] for _ in range(2)] == [wire.OK] * 2
        wait_until_idle(daemon)
    assert [entry["id"] for entry in daemon.list()] == [wire.id_of(message)]
    assert daemon.status()["reports"]["duplicates"] == 3


def test_the_descriptor_counts_and_the_path_is_a_label(daemon, orchard):
    apples, pears = orchard.apples, orchard.pears
    records = (wire.module(pears.path, apples.bias) + wire.descriptors(0)
               + wire.stack([apples.return_address]))
    with apples.path.open("rb") as file:
        assert places(daemon.show(submit(daemon, records, [file.fileno()]))["stacks"][0]) == \
            apples.call_chain
    assert places(daemon.show(submit(daemon, records))["stacks"][0]) == []
    for fd in os.pipe():
        assert places(daemon.show(submit(daemon, records, [fd]))["stacks"][0]) == []
        os.close(fd)


def test_a_leak_report_with_ten_thousand_stacks(daemon, orchard):
    library = orchard.apples
    report_id = submit(daemon, library.records() + wire.stack([library.return_address] * 5) * 9999)
    assert daemon.ctl("show", report_id).stdout.count(" in pick_apples ") == 1 + 5 * 9999


def test_a_slow_index_holds_up_nothing_else(symd, orchard, tmp_path):
    gates = Gates(tmp_path / "gates")
    gates.open(orchard.pears)
    symd.start(program=gates.program)
    slow = symd.submit(orchard.apples.report())
    quick = symd.submit(orchard.pears.report())
    assert symd.show()["id"] == quick
    status = symd.status()
    assert status["queue"]["pending"] == 1
    assert [job["path"] for job in status["indexing"]] == [str(orchard.apples.path)]
    assert str(orchard.apples.path) in symd.ctl("status").stdout
    gates.open(orchard.apples)
    symd.show(slow)
    assert [entry["id"] for entry in symd.list()] == [slow, quick]
    assert symd.show()["id"] == quick


def test_reports_on_one_module_keep_their_order(symd, orchard, tmp_path):
    gates = Gates(tmp_path / "gates", at_exit=True)
    symd.start(program=gates.program)
    first = symd.submit(orchard.apples.report())
    wait_until(lambda: list(symd.directory.glob("cache/*.index")), "the index")
    second = symd.submit(orchard.apples.report())
    assert symd.status()["queue"]["pending"] == 2
    gates.open(orchard.apples)
    wait_until_idle(symd)
    assert symd.query("SELECT id FROM reports ORDER BY sequence") == [(first,), (second,)]
    assert places(symd.show(second)["stacks"][0]) == orchard.apples.call_chain


def test_look_ups(symd, orchard, tmp_path):
    gates, library = Gates(tmp_path / "gates"), orchard.apples
    symd.start(program=gates.program)

    def request(flags):
        queries = (wire.query(library.return_address - 1 - library.bias, flags=flags)
                   + wire.query(library.variable - library.bias, kind=1))
        return wire.message(library.records() + queries, kind=wire.LOOKUP)
    with wire.connect(symd.socket) as connection:
        wire.send(connection, request(flags=1))
        assert wire.receive(connection)[0] == wire.NOT_READY
        with wire.connect(symd.socket) as leaving:
            wire.send(leaving, request(flags=0))
        wire.send(connection, request(flags=0))
        gates.open(library)
        result, _, (code, data) = wire.receive(connection)
    assert result == wire.OK
    assert code.split("\n")[0:4:2] == ["sort", "pick_apples"]
    assert data.startswith(f"crates_of_apples\n{library.variable - library.bias} 48\n")


def test_a_thousand_clients_of_which_some_stall_or_leave(daemon, orchard):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4096), hard))
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(wire.connect(daemon.socket)) for _ in range(1000)]
        messages = [wire.message(orchard.apples.records()) for _ in clients]
        silent, stalled = clients[:100], clients[100:200]
        leaving, good = clients[200:300], clients[300:]
        for client in stalled + leaving:
            client.send(messages[0][:40])
        for client in leaving:
            client.close()
        for client, message in zip(good, messages[300:]):
            client.send(message)
        assert {wire.receive(client)[0] for client in good} == {wire.OK}
        assert daemon.status()["connections"] == len(silent + stalled + good) + 1
        stalled[0].send(messages[0][40:])
        assert wire.receive(stalled[0])[0] == wire.OK
    wait_until_idle(daemon)
    assert {entry["id"] for entry in daemon.list()} == set(
        map(wire.id_of, messages[:1] + messages[300:]))
    assert daemon.status()["reports"]["refused"] == 199


def limit_descriptors():
    """Half go to reports and a quarter to connections. The rest must hold the daemon's own."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))


def test_running_out_of_descriptors(symd, orchard, tmp_path):
    gates, library = Gates(tmp_path / "gates"), orchard.apples
    symd.start(program=gates.program, preexec_fn=limit_descriptors)
    with contextlib.ExitStack() as stack:
        fd = stack.enter_context(library.path.open("rb")).fileno()
        message = wire.message(library.records())
        assert wire.exchange(symd.socket, message, [fd] * 200)[0] == wire.BUSY
        for _ in range(200):
            stack.enter_context(wire.connect(symd.socket))
        results = [wire.exchange(symd.socket, wire.message(library.records()), [fd])[0]
                   for _ in range(100)]
        assert set(results) == {wire.OK, wire.BUSY}
        assert symd.status()["queue"]["pending"] == results.count(wire.OK)
    gates.open(library)
    wait_until_idle(symd)
    assert [entry["function"] for entry in symd.list()] == ["sort"] * results.count(wire.OK)


def test_a_wait_on_a_run_returns_once_its_reports_are_stored(daemon, orchard):
    report_id = submit(daemon, wire.process(1, run="my-run") + orchard.apples.records())
    selector = wire.record(wire.SELECTOR, b"\1" + wire.string("my-run"))
    assert wire.exchange(daemon.socket, wire.message(selector, kind=wire.WAIT)) == (wire.OK, "", [])
    assert (daemon.directory / "reports" / report_id / "report.txt").exists()
