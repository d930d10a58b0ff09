"""The system service without systemd: a server for each uid, and what keeps users apart."""
import contextlib
import json
import os
import socket
import struct

import pytest

import wire
from harness import PRELOAD, PROGRAMS, marked_line, places, run, wait_until
from machine import ALICE, BOB, ROOT_UID, SOCKET, STRANGER, TEAM, Machine, built_programs

BROKER = "/usr/local/libexec/symd/symd-broker"
APPLES = "/opt/libapples.so"


class Service(Machine):
    def start(self, configuration=""):
        self.write("/etc/symd.conf", configuration)
        # nsenter stops when its child does, so the broker is a grandchild.
        script = f"sh -c 'echo $$ >/run/pid; exec {BROKER}'; exit"
        self.broker = self.spawn(ROOT_UID, "sh", "-c", script)
        wait_until(lambda: self.run(ROOT_UID, "test", "-w", "/run/symd/symd.conf",
                                    check=False).returncode == 0, "the broker")

    def signal(self, name):
        self.shell(ROOT_UID, f"kill -{name} $(cat /run/pid)")

    def stop(self, name="TERM"):
        self.signal(name)
        assert self.broker.wait(60) == (0 if name == "TERM" else 137), self.log.read_text()
        self.run(ROOT_UID, "rm", "/run/symd/symd.conf")

    def titles(self, uid, *arguments):
        return [entry["title"] for entry in self.json(uid, "list", *arguments)]

    def store(self, uid, title):
        report_id = self.submit(uid, {"title": title})
        self.ctl(uid, "list", "--wait")
        return report_id

    def exchange(self, uid, message):
        with self.sockets(uid)[0] as connection:
            with contextlib.suppress(BrokenPipeError):
                wire.send(connection, message)
            return wire.receive(connection)

    def spool(self, uid, title, folder=None):
        """As the shim does it."""
        message = wire.message(wire.title(title))
        folder = folder or f"/var/spool/symd/{uid}"
        self.shell(uid, f"mkdir -pm700 {folder}; cd {folder}; cat >new; "
                   f"mv new {wire.id_of(message)}.symd", input=message, text=False)
        return wire.id_of(message)

    def hold_indexers(self):
        """Until /tmp/go exists."""
        indexer = "/usr/local/libexec/symd/symd-indexer"
        self.shell(ROOT_UID, f"mv {indexer} {indexer}.real; cat >{indexer}; chmod 755 {indexer}",
                   input="#!/bin/sh\nuntil [ -e /tmp/go ]; do kill -0 $PPID || exit; sleep 0.05\n"
                         f'done; exec {indexer}.real "$@"\n')


@pytest.fixture
def service(tmp_path, orchard):
    machine = Service(tmp_path, {**built_programs(), APPLES[1:]: orchard.apples.path})
    yield machine
    machine.close()
    assert "Sanitizer" not in machine.log.read_text()


def a_report():
    return wire.message(wire.title("one of many"))


@pytest.mark.sanitized
def test_each_uid_has_a_server_with_its_rights_and_no_more(service):
    service.start()
    assert service.servers() == []
    for uid, groups in ((ALICE, {ALICE, TEAM}), (STRANGER, set()), (ROOT_UID, {0})):
        pid = service.status(uid)["pid"]
        process = service.process_status(pid)
        assert process["Uid"] == [str(uid)] * 4 and process["NoNewPrivs"] == ["1"]
        assert set(map(int, process["Groups"])) == groups
        assert {int(process["Cap" + kind][0], 16)
                for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
        if uid != ROOT_UID:  # this takes the same right as tracing it
            assert service.run(uid, "cat", f"/proc/{pid}/environ", check=False).returncode
    assert service.servers() == [ROOT_UID, ALICE, STRANGER]
    service.stop()
    assert service.servers() == [] and service.log.read_text() == ""


def test_users_cannot_read_or_write_one_anothers_files(service, orchard):
    service.start()
    service.make_home(ALICE)
    private = f"/home/{ALICE}/libapples.so"
    service.run(ALICE, "cp", APPLES, private)
    service.run(ROOT_UID, "rm", APPLES)
    raw = orchard.apples.report("Alice's", path=private)
    report_id = service.submit(ALICE, raw)
    [report] = service.json(ALICE, "show", report_id)
    assert places(report["stacks"][0]) == orchard.apples.call_chain

    # Neither her file's path nor its build-id gets Bob its names.
    apples = orchard.apples
    module = wire.module(private, apples.bias, build_id=bytes.fromhex(apples.build_id))
    message = wire.message(wire.title("Bob's") + module + wire.stack([apples.return_address]))
    assert service.exchange(BOB, message)[0] == wire.OK
    assert places(service.json(BOB, "show")[0]["stacks"][0]) == []
    assert (service.titles(ALICE), service.titles(BOB)) == (["Alice's"], ["Bob's"])
    assert service.ctl(BOB, "show", report_id, check=False).returncode == 1
    for parent in ("lib", "cache", "spool"):
        for attempt in ("ls {}", "touch {}/planted", "mv {0} {0}.taken"):
            script = attempt.format(f"/var/{parent}/symd/{ALICE}")
            result = service.run(BOB, "sh", "-c", script, check=False)
            assert "denied" in result.stderr or "not permitted" in result.stderr, script


@pytest.mark.parametrize("squat", ["mkdir -m777 {}", "mkdir -m777 /tmp/bait; ln -s /tmp/bait {}"])
def test_a_spool_that_another_user_made_is_not_taken_in(service, squat):
    service.start()
    folder = f"/var/spool/symd/{ALICE}"
    service.shell(BOB, squat.format(folder))
    service.spool(BOB, "planted", folder)
    service.store(ALICE, "her own")
    assert service.titles(ALICE) == ["her own"]
    assert service.run(ALICE, "stat", "-c", "%u %a", folder).stdout == f"{ALICE} 700\n"


@pytest.mark.sanitized
def test_a_stopped_server_holds_up_only_its_user(service):
    service.start("connections = 100")
    pid = service.status(BOB)["pid"]
    service.run(BOB, "kill", "-STOP", pid)
    with contextlib.ExitStack() as stack:
        flood = [stack.enter_context(one) for one in service.sockets(BOB, 300)]
        assert wire.receive(flood[-1])[:2] == (
            wire.BUSY, "too many connections wait for this user's server")
        service.store(ALICE, "not held up")
        for connection in flood[:100]:
            connection.send(a_report())
        service.run(BOB, "kill", "-CONT", pid)
        assert {wire.receive(connection)[0] for connection in flood[:100]} == {wire.OK}


def test_a_server_that_takes_no_connections_is_replaced(service):
    service.start("client_timeout = 1s")
    pid = service.status(BOB)["pid"]
    service.run(BOB, "kill", "-STOP", pid)
    assert service.status(BOB)["pid"] != pid


@contextlib.contextmanager
def lingering_socket():
    """Closing it for the last time blocks for ten minutes, as its peer reads nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener, \
            socket.create_connection(listener.getsockname()) as sender:
        sender.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                sender.send(bytes(1 << 20))
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
        yield sender


def test_a_descriptor_that_blocks_when_closed_does_not_stall_the_broker(service):
    service.start("users = 1")
    service.store(ALICE, "first")
    service.signal("STOP")
    with lingering_socket() as trap, service.sockets(BOB)[0] as connection:
        wire.send(connection, a_report(), [trap.fileno()])
        trap.close()
        service.signal("CONT")
        result, why, _ = wire.receive(connection)
        assert (result, "server cannot run" in why) == (wire.BUSY, True)
        for title in ("second", "third"):
            service.store(ALICE, title)
    assert f"uid {BOB} gets no folder" in service.log.read_text()


def test_an_idle_server_exits_and_comes_back(service):
    service.start("idle_time = 1s")
    service.store(ALICE, "before")
    wait_until(lambda: service.servers() == [], "the server to exit")
    service.store(ALICE, "after")
    assert service.titles(ALICE) == ["before", "after"]
    assert service.status(ALICE)["reports"]["written"] == 2


@pytest.mark.sanitized
def test_counts_go_on_from_those_that_a_server_left(service):
    service.run(ROOT_UID, "install", "-d", f"-o{ALICE}", f"/var/lib/symd/{ALICE}")
    path = f"/var/lib/symd/{ALICE}/counts.json"
    service.write(path, '{"version":1,"written":7,"evicted":5,"refused":"some"}', ALICE)
    service.start("store_reports = 1")
    for title in ("older", "newer"):
        service.store(ALICE, title)
    service.stop()
    counts = json.loads(service.shell(ALICE, f"cat {path}"))
    assert [counts[key] for key in ("version", "written", "evicted", "refused")] == [1, 9, 6, 0]


@pytest.mark.sanitized
def test_the_least_recently_used_server_makes_way(service):
    service.start("servers = 2")
    for uid in (ALICE, BOB, ALICE, STRANGER):
        service.store(uid, "kept")
    wait_until(lambda: service.servers() == [ALICE, STRANGER], "Bob's server to exit")
    service.store(BOB, "kept too")
    assert service.titles(BOB) == ["kept", "kept too"]


@pytest.mark.sanitized
@pytest.mark.parametrize("victim", ["server", "broker"])
def test_a_journal_is_taken_in_with_no_client(service, orchard, victim):
    service.hold_indexers()
    service.start()
    report_id = service.submit(ALICE, orchard.apples.report(path=APPLES))
    pid = service.status(ALICE)["pid"]
    if victim == "broker":
        service.stop("KILL")
    service.run(ALICE, "kill", "-KILL", pid)
    service.run(ALICE, "touch", "/tmp/go")
    if victim == "broker":
        service.start()
    wait_until(lambda: service.is_stored(ALICE, report_id), "the report")
    assert places(service.json(ALICE, "show")[0]["stacks"][0]) == orchard.apples.call_chain


def test_spools_are_taken_in_with_no_client(service):
    service.run(ROOT_UID, "mkdir", "-m1733", "/var/spool/symd")
    early = service.spool(ALICE, "while it was down")
    service.start()
    wait_until(lambda: service.is_stored(ALICE, early), "the report spooled before the start")
    wait_until(lambda: service.servers() == [], "a server with no client to exit")
    late = service.spool(BOB, "while it was up")
    wait_until(lambda: service.is_stored(BOB, late), "the report spooled since")


def test_symctl_keeps_to_one_store_while_the_service_is_down(service):
    service.make_home(ALICE)
    service.make_home(BOB)
    service.start()
    service.store(ALICE, "served")
    service.stop("KILL")
    for uid in (ALICE, BOB):
        service.store(uid, "on its own")
    assert service.titles(ALICE) == ["served", "on its own"]
    assert service.titles(BOB) == ["on its own"]


def test_a_users_dead_socket_does_not_hide_the_service(service):
    folder = f"/run/user/{ALICE}/symd"
    service.run(ROOT_UID, "install", "-d", f"-o{ALICE}", folder)
    service.sockets(ALICE, 1, f"{folder}/symd.sock", verb="bind")[0].close()
    service.start()
    assert service.status(ALICE)["socket"] == SOCKET


def test_sigterm_answers_or_refuses_all_who_have_connected(service):
    service.start()
    service.status(ALICE)
    service.signal("STOP")
    with contextlib.ExitStack() as stack:
        clients = {stack.enter_context(one): a_report() for one in service.sockets(ALICE, 200)}
        for client, message in clients.items():
            client.send(message)
        service.signal("TERM")
        service.signal("CONT")
        results = {wire.id_of(message): wire.receive(client)[0]
                   for client, message in clients.items()}
    assert service.broker.wait(60) == 0
    assert wire.OK in results.values() and set(results.values()) <= {wire.OK, wire.BUSY}
    assert set(service.shell(ALICE, f"ls /var/lib/symd/{ALICE}/reports").split()) == {
        report_id for report_id, result in results.items() if result == wire.OK}


@pytest.mark.sanitized
def test_a_reload_reaches_running_servers_and_a_bad_file_reaches_none(service):
    service.start()
    for number in range(3):
        service.store(ALICE, f"report {number}")
    pid = service.status(ALICE)["pid"]
    service.write("/etc/symd.conf", "store_reports = 1\n")
    service.signal("HUP")
    wait_until(lambda: service.titles(ALICE) == ["report 2"], "the new limit")
    assert service.status(ALICE)["pid"] == pid

    service.write("/etc/symd.conf", "\nstore_reports = many\n")
    service.signal("HUP")
    wait_until(lambda: "/etc/symd.conf:2: store_reports" in service.log.read_text(), "the error")
    for title in ("older", "newer"):
        service.store(BOB, title)
    assert service.titles(BOB) == ["newer"]


@pytest.mark.sanitized
def test_root_sees_all(service):
    service.start()
    ids = {uid: service.store(uid, f"of {uid}") for uid in (STRANGER, ALICE, BOB)}
    assert [(entry["uid"], entry["user"], entry["id"])
            for entry in service.json(ROOT_UID, "list", "--all-users")] == [
        (ALICE, "alice", ids[ALICE]), (BOB, "bob", ids[BOB]), (STRANGER, "4242", ids[STRANGER])]
    assert service.titles(ROOT_UID, "--user", "bob") == [f"of {BOB}"]
    assert service.titles(ROOT_UID, f"--user={STRANGER}") == [f"of {STRANGER}"]
    shown = service.ctl(ROOT_UID, "show", "--all-users", ids[BOB][:12])
    assert f"of {BOB}" in shown.stdout and shown.stderr == ""
    assert all(line.startswith("bob ") for line in shown.stdout.splitlines())
    written = {status["uid"]: status["reports"]["written"]
               for status in service.json(ROOT_UID, "status", "--all-users")}
    assert written == dict.fromkeys(ids, 1)
    assert service.ctl(ROOT_UID, "show", "--all-users", "0" * 32, check=False).returncode == 1
    assert service.titles(ROOT_UID) == []
    assert "only root" in service.ctl(BOB, "list", "--user", "alice", check=False).stderr


@pytest.mark.ci
def test_root_gets_the_metrics_of_all_users_as_one_text(service):
    service.start()
    for uid in ALICE, BOB, BOB:
        service.store(uid, "t")
    text = service.ctl(ROOT_UID, "status", "--all-users", "--format", "prometheus").stdout
    run("promtool", "check", "metrics", input=text)
    assert {'symd_up{user="alice"} 1', 'symd_store_reports{user="bob"} 2',
            'symd_program_reports_total{user="bob",program="",kind="t"} 2',
            'symd_latency_seconds_count{user="alice",step="store"} 1'} <= set(text.splitlines())


def test_root_can_use_each_command_for_a_user(service):
    service.start()
    report_id = service.store(ALICE, "hers")
    assert [(group["user"], group["count"])
            for group in service.json(ROOT_UID, "groups", "--all-users")] == [("alice", 1)]
    assert report_id in service.ctl(ROOT_UID, "export", "--user", "alice").stdout
    service.spawn(ROOT_UID, "sh", "-c", "symctl watch --user alice >/tmp/watched")
    wait_until(lambda: service.store(ALICE, "watched")
               and "watched" in service.shell(ROOT_UID, "cat /tmp/watched || true"), "watch")
    service.ctl(ROOT_UID, "prune", "--user", "alice", "--keep", "0")
    assert service.titles(ALICE) == []
    assert service.shell(ALICE, f"find /var/lib/symd/{ALICE} ! -user alice") == ""


def test_root_trusts_nothing_in_a_users_folder(service):
    service.start()
    secret, forged = service.store(ALICE, "secret"), service.store(BOB, "forged")
    reports = f"/var/lib/symd/{BOB}/reports"
    service.write(f"{reports}/{forged}/report.txt", "\033[2J\nalice     innocent\n", BOB)
    service.write(f"{reports}/{forged}/report.json", json.dumps({"uid": ALICE}) + "\n", BOB)
    assert service.json(ROOT_UID, "show", "--all-users", forged) == [{"uid": BOB, "user": "bob"}]
    # This comes second, since it finds that the JSON is no report, and sets the folder aside.
    assert service.ctl(ROOT_UID, "show", "--all-users", forged).stdout.splitlines() == [
        "bob       \\x1b[2J", "bob       alice     innocent"]

    service.shell(BOB, f"mv {reports} {reports}.old; ln -s ../{ALICE}/reports {reports}")
    result = service.ctl(ROOT_UID, "show", "--user", "bob", secret, check=False)
    assert result.returncode == 1 and "secret" not in result.stdout


CONTAINER = f"""
mkdir /tmp/root; mount -t tmpfs root /tmp/root; cd /tmp/root
mkdir -p proc run/symd
cp --parents $(ldd /tmp/segv | grep -o '/[^ ]*') .
mv /tmp/segv /tmp/preload.so .
touch .{SOCKET}; mount --bind {SOCKET} .{SOCKET}; mount -t proc proc proc
SYMD_DEADLINE_MS=30000 LD_PRELOAD=/preload.so unshare --root=. /segv
"""


def test_a_container_with_only_the_socket(service, compiled):
    source = PROGRAMS / "segv.c"
    service.put(ALICE, compiled("segv", "gcc", "-g", "-O1", source), "/tmp/segv")
    service.put(ALICE, PRELOAD, "/tmp/preload.so")
    service.start()
    result = service.run(ALICE, "unshare", "--map-root-user", "--mount", "--pid", "--net", "--fork",
                         "sh", "-ec", CONTAINER, check=False)
    assert result.returncode == 139, result.stderr
    [report] = service.json(ALICE, "show")
    assert places(report["stacks"][0])[:2] == [
        ("read_gauge", source.name, marked_line(source, "fault")),
        ("main", source.name, marked_line(source, "call"))]


def journal_fields(datagram):
    """systemd's native protocol: NAME=value, or NAME, a 64-bit size and the value."""
    fields = {}
    while datagram:
        line, _, datagram = datagram.partition(b"\n")
        name, is_plain, value = line.partition(b"=")
        if not is_plain:
            [size] = struct.unpack_from("<Q", datagram)
            value, datagram = datagram[8:8 + size], datagram[9 + size:]
        assert name.decode() not in fields
        fields[name.decode()] = value.decode()
    return fields


@pytest.mark.sanitized
def test_journald_gets_an_entry_for_each_report_up_to_its_limit(service, orchard):
    path = "/run/systemd/journal/socket"
    service.run(ROOT_UID, "mkdir", "-p", os.path.dirname(path))
    with service.sockets(ROOT_UID, 1, path, socket.SOCK_DGRAM, "bind")[0] as journal:
        service.run(ROOT_UID, "chmod", "666", path)
        service.start("journald = yes\njournald_per_minute = 4")
        flood = orchard.apples.report("bruised\nPRIORITY=0", path=APPLES)
        ids = [service.submit(ALICE, flood) for _ in range(5)]
        [report] = service.json(ALICE, "show", ids[0])
        service.ctl(ALICE, "show", ids[-1])
        other = service.store(ALICE, "another bug")
        assert service.status(ALICE)["journald"] == {"written": 3, "suppressed": 3}
        service.stop()
        first, second, third, summary = (journal_fields(journal.recv(65536)) for _ in range(4))
    assert [entry["SYMD_ID"] for entry in (first, second, third)] == [*ids[:2], other]
    function, file, line = orchard.apples.call_chain[0]
    assert first["MESSAGE"].startswith(f"bruised\\x0aPRIORITY=0 in {function} at ")
    assert f"{file}:{line}" in first["SYMD_POSITION"] and "pick_apples" in first["SYMD_TEXT"]
    assert (first["PRIORITY"], first["SYMD_SIGNATURE"]) == ("3", report["signature"])
    assert summary["SYMD_SUPPRESSED"] == "3"


def test_journald_gets_a_huge_report_cut_short_and_without_its_secrets(service):
    path = "/run/systemd/journal/socket"
    service.run(ROOT_UID, "mkdir", "-p", os.path.dirname(path))
    with service.sockets(ROOT_UID, 1, path, socket.SOCK_DGRAM, "bind")[0] as journal:
        service.run(ROOT_UID, "chmod", "666", path)
        service.start("journald = yes")
        frames = [{"source": [{"function": "descend" * 100}]}] * 1000
        service.submit(ALICE, {"title": "no redis://:MadeUp@cache", "stacks": [{"frames": frames}],
                               "process": {"argv": ["app", "--token", "MadeUp"]}})
        entry = journal.recv(1 << 20)
    fields = journal_fields(entry)
    assert len(entry) < 32768 and b"MadeUp" not in entry
    assert fields["SYMD_TEST"] == "app --token '***'" and "[cut short" in fields["SYMD_TEXT"]
