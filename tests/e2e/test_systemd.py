"""The installed units under the host's systemd, booted in private namespaces."""
import contextlib
import json
import os
import re
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, marked_line, places, run, wait_until
from machine import ACCOUNTS, ALICE, BOB, ROOT_UID, SOCKET, Machine
from raw_reports import ORCHARD_SOURCE, Library
from sentry_mock import KEY, sentry_in

pytestmark = pytest.mark.opt_in

SYSTEMD = Path("/lib/systemd")
UNITS = "etc/systemd/system"
TICKETS = 990
TICKETS_SOURCE = PROGRAMS / "heap_use_after_free.c"
TARGET = "[Unit]\nDefaultDependencies=no\n"


def from_the_manual(path):
    manual = (ROOT / "docs/guide.md").read_text() + (ROOT / "docs/operation.md").read_text()
    [text] = re.findall(rf"```ini\n(# {path}\n.*?)```", manual, re.S)
    return text


class Booted(Machine):
    def systemctl(self, *arguments, **options):
        return self.run(ROOT_UID, "systemctl", *arguments, **options).stdout.strip()

    def property(self, name, unit="symd.service"):
        return self.systemctl("show", "--value", "-p", name, unit)

    def entries(self, *matches):
        result = self.run(ROOT_UID, "journalctl", "--all", "-o", "json", *matches)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def first_stack(self, uid, raw_report):
        return places(self.json(uid, "show", self.submit(uid, raw_report))[0]["stacks"][0])


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    run("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", f"DESTDIR={stage}", "install")
    run("clang-19", "-g", "-fsanitize=address", TICKETS_SOURCE,
        stage / "usr/local/lib/symd-sanitizer.o", "-o", stage / "usr/local/bin/tickets")
    return stage / "usr/local"


@pytest.fixture
def cgroup():
    """A child of our own, removed afterwards."""
    mount = run("findmnt", "-nft", "cgroup2", "-o", "TARGET").stdout.strip()
    own = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
    path = tempfile.mkdtemp(prefix="symd-test-", dir=mount + own)
    yield Path(path)
    wait_until(lambda: "populated 0" in Path(path, "cgroup.events").read_text(), "an empty cgroup")
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)


@contextlib.contextmanager
def boot(folder, cgroup, files, init=(SYSTEMD / "systemd", "--unit=multi-user.target"), env=None):
    """A machine whose `init` is or becomes systemd, with empty targets, once it is up."""
    def delegate(pid, owner):
        for name in (".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"):
            os.chown(cgroup / name, owner, -1)
        cgroup.chmod(0o755)
        (cgroup / "cgroup.procs").write_text(str(pid))

    def is_up():
        assert machine.outer.poll() is None, "systemd has exited"
        return machine.systemctl("is-system-running", check=False) in ("running", "degraded")
    basics = {f"{UNITS}/{name}.target": TARGET
              for name in ("sysinit", "basic", "sockets", "multi-user")}
    basics["etc/machine-id"] = "0123456789abcdef0123456789abcdef\n"
    env = {"container": "test", "SYSTEMD_GENERATOR_PATH": "",
           "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": "", **(env or {})}
    machine = Booted(folder, {**basics, **files}, init, env, delegate)
    try:
        wait_until(is_up, "systemd")
        for uid in (ALICE, BOB):
            machine.make_home(uid)
        yield machine
    finally:
        print(machine.run(ROOT_UID, "journalctl", "-n40", check=False).stdout)
        print(machine.log.read_text())
        machine.close()


@pytest.fixture
def booted(tmp_path, installed, cgroup):
    files = {
        "usr/local": installed,
        "etc/passwd": ACCOUNTS["etc/passwd"] + f"tickets:x:{TICKETS}:{TICKETS}::/:/bin/false\n",
        f"{UNITS}/multi-user.target": TARGET + "Wants=sockets.target systemd-journald.service\n",
        **{f"{UNITS}/{name}": (SYSTEMD / "system" / name).read_text()
           for name in ("systemd-journald.service", "systemd-journald.socket")},
    }
    unit_path = f"/{UNITS}:/usr/local/lib/systemd/system"
    with boot(tmp_path, cgroup, files, env={"SYSTEMD_UNIT_PATH": unit_path}) as machine:
        machine.run(ROOT_UID, "systemd-tmpfiles", "--create", "symd.conf")
        machine.systemctl("enable", "--now", "symd.socket")
        yield machine


def test_activation_keeps_two_users_apart(booted):
    assert booted.property("ActiveState") == "inactive"
    ids = {uid: booted.submit(uid, {"title": f"of {uid}"}) for uid in (ALICE, BOB)}
    assert booted.property("ActiveState") == "active"
    for uid, other in ((ALICE, BOB), (BOB, ALICE)):
        booted.ctl(uid, "show", ids[uid])
        assert [entry["id"] for entry in booted.json(uid, "list")] == [ids[uid]]
        assert booted.ctl(uid, "show", ids[other], check=False).returncode == 1
        assert booted.run(uid, "ls", f"/var/lib/symd/{other}", check=False).returncode
        process = booted.process_status(booted.status(uid)["pid"])
        assert (process["Uid"], process["Seccomp"]) == ([str(uid)] * 4, ["2"])
        assert int(process["CapPrm"][0], 16) == int(process["CapBnd"][0], 16) == 0
        [entry] = wait_until(lambda: booted.entries(f"SYMD_ID={ids[uid]}"), "the journal")
        assert (entry["_UID"], entry["SYMD_TITLE"]) == (str(uid), f"of {uid}")
    everyones = booted.json(ROOT_UID, "list", "--all-users")
    assert {entry["uid"]: entry["id"] for entry in everyones} == ids


def test_the_forwarder_follows_all_users_and_alone_has_a_network(booted):
    def network(unit):
        return booted.shell(ROOT_UID, f"readlink /proc/{booted.property('MainPID', unit)}/ns/net")
    ids = [booted.submit(ALICE, {"title": "before"})]
    with sentry_in(booted) as sentry:
        booted.shell(ROOT_UID, "umask 077; cat >/etc/symd-forward.env",
                     input=f"SYMD_SENTRY_DSN={sentry.dsn}\n")
        sentry.answer_first(500)
        booted.systemctl("enable", "--now", "symd-forward")
        wait_until(lambda: sentry.ids() == ids, "the earlier report")
        ids.append(booted.submit(BOB, {"title": "of a new user"}))
        wait_until(lambda: sentry.ids() == ids, "the new user's report")
        booted.systemctl("restart", "symd-forward")
        ids.append(booted.submit(ALICE, {"title": "after a restart"}))
        wait_until(lambda: len(sentry.ids()) >= 3, "the last report")
        child = wait_until(lambda: booted.shell(ROOT_UID, f"pgrep -u {BOB} symd-forw || :"), "it")
        booted.run(BOB, "kill", "-KILL", child.strip())
        ids.append(booted.submit(BOB, {"title": "after a kill"}))
        wait_until(lambda: len(sentry.ids()) >= 4, "a new child")
        assert network("symd") != network("symd-forward")
        booted.systemctl("stop", "symd-forward")
    assert sentry.ids() == ids and booted.property("Result", "symd-forward") == "success"
    journal = str(booted.entries())
    assert "HTTP 500" in journal and KEY not in journal + booted.systemctl("show", "symd-forward")


@pytest.mark.parametrize("whom", ["main", "all"])
def test_restart_after_sigkill(booted, whom):
    before = booted.submit(ALICE, {"title": "before"})
    killed = booted.property("MainPID")
    booted.systemctl("kill", "--signal=KILL", f"--kill-whom={whom}", "symd.service")
    wait_until(lambda: booted.property("MainPID") not in ("0", killed), "a restart with no client")
    wait_until(lambda: booted.is_stored(ALICE, before), "the report")
    booted.ctl(ALICE, "show", booted.submit(ALICE, {"title": "after"}))
    assert [entry["title"] for entry in booted.json(ALICE, "list")] == ["before", "after"]


def test_the_watchdog_spares_a_live_broker_and_replaces_a_stuck_one(booted):
    booted.write(f"/{UNITS}/symd.service.d/quick.conf", "[Service]\nWatchdogSec=2s\n")
    booted.systemctl("daemon-reload")
    booted.systemctl("start", "symd")
    booted.run(ROOT_UID, "sleep", 3)
    assert booted.property("NRestarts") == "0"
    booted.run(ROOT_UID, "kill", "-STOP", booted.property("MainPID"))
    assert booted.status(ALICE)["running"] and booted.property("NRestarts") == "1"


def test_stop_spool_and_reload(booted):
    booted.submit(ALICE, {"title": "acknowledged"})
    booted.systemctl("stop", "symd.socket", "symd.service")
    assert booted.property("Result") == "success" and len(booted.json(ALICE, "list")) == 1

    crash = booted.run(ALICE, "sh", "-c", "kill -SEGV $$", check=False,
                       env={"LD_PRELOAD": "/usr/local/lib/libsymd-preload.so"})
    assert "spool" in crash.stderr
    booted.systemctl("start", "symd")
    wait_until(lambda: len(booted.json(ALICE, "list")) == 2, "the spooled report")

    booted.write("/etc/symd.conf", "store_reports = one\n")
    assert booted.run(ROOT_UID, "systemctl", "reload", "symd", check=False).returncode
    wait_until(lambda: "/etc/symd.conf:1: " in str(booted.entries("-u", "symd")), "the error")
    booted.write("/etc/symd.conf", "store_reports = 1\n")
    booted.systemctl("reload", "symd")
    wait_until(lambda: len(booted.json(ALICE, "list")) == 1, "the new limit")
    assert booted.property("NRestarts") == "0"


@pytest.mark.parametrize("folder", [f"/home/{ALICE}/build", "/tmp/build"])
def test_side_files_in_a_build_tree(booted, tmp_path, folder):
    build = ("gcc", "-g", "-O1", "-fPIC", "-DFRUIT=apples",
             f"-fdebug-prefix-map={tmp_path}={folder}")
    run(*build, "-gsplit-dwarf", "-c", ORCHARD_SOURCE, cwd=tmp_path)
    run("gcc", "-shared", "orchard.o", "-o", "split.so", cwd=tmp_path)
    run(*build, "-shared", ORCHARD_SOURCE, "-o", "linked.so", cwd=tmp_path)
    run("objcopy", "--only-keep-debug", "linked.so", "linked.debug", cwd=tmp_path)
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=linked.debug", "linked.so", cwd=tmp_path)
    booted.systemctl("start", "symd")
    booted.run(ALICE, "mkdir", "-m700", folder)
    for module, side_file in (("split.so", "orchard.dwo"), ("linked.so", "linked.debug")):
        for name in (module, side_file):
            booted.put(ALICE, tmp_path / name, f"{folder}/{name}")
        library = Library(tmp_path / module, "apples", 0x10000)
        raw_report = library.report(path=f"{folder}/{module}")
        assert booted.first_stack(ALICE, raw_report) == library.call_chain


def test_debuginfod_is_off_until_the_drop_in(booted, orchard, tmp_path):
    library, url = orchard.apples, "http://127.0.0.1:8002"
    run("strip", "-o", tmp_path / "stripped.so", library.path)
    booted.put(ROOT_UID, tmp_path / "stripped.so", "/opt/stripped.so")
    booted.put(ROOT_UID, library.path, f"/srv/buildid/{library.build_id}/debuginfo")
    booted.spawn(ROOT_UID, "python3", "-m", "http.server", "-b", "127.0.0.1", "-d", "/srv", 8002)
    wait_until(lambda: ":1F42 " in booted.shell(ROOT_UID, "cat /proc/net/tcp"), "the web server")
    booted.systemctl("set-environment", f"DEBUGINFOD_URLS={url}")
    raw_report = library.report(path="/opt/stripped.so")
    assert booted.first_stack(ALICE, raw_report) != library.call_chain
    assert "GET" not in booted.log.read_text()

    path = f"/{UNITS}/symd.service.d/debuginfod.conf"
    booted.write(path, re.sub(r"https://\S+", url, from_the_manual(path)))
    booted.systemctl("daemon-reload")
    booted.systemctl("restart", "symd")
    assert booted.first_stack(ALICE, raw_report) == library.call_chain


def test_the_recipe_for_a_sanitized_service(booted):
    path = f"/{UNITS}/tickets.service"
    booted.write(path, from_the_manual(path))
    booted.systemctl("start", "tickets")
    [entry] = wait_until(lambda: booted.entries("SYMD_KIND=heap-use-after-free"), "the report")
    assert entry["_UID"] == str(TICKETS) and "refund_due" in entry["MESSAGE"]
    [report] = booted.json(ROOT_UID, "show", "--user", "tickets")
    assert places(report["stacks"][0])[0] == (
        "refund_due", TICKETS_SOURCE.name, marked_line(TICKETS_SOURCE, "fault"))
    wait_until(lambda: booted.property("ExecMainStatus", "tickets") == "1", "the exit status")
    wait_until(lambda: "in refund_due" in str(booted.entries("-t", "tickets")), "its own log")


def test_the_user_units(booted, orchard):
    runtime = f"/run/user/{ALICE}"
    env = {"XDG_RUNTIME_DIR": runtime}
    booted.run(ROOT_UID, "install", "-d", "-m700", f"-o{ALICE}", runtime)
    booted.write(f"/{UNITS}/alice.service", f"[Service]\nType=notify\nUser=alice\nDelegate=yes\n"
                 f"Environment=XDG_RUNTIME_DIR={runtime}\n"
                 f"ExecStart={SYSTEMD}/systemd --user --unit=sockets.target\n")
    booted.systemctl("start", "alice")
    booted.run(ALICE, "systemctl", "--user", "enable", "--now", "symd.socket", env=env)
    booted.put(ALICE, orchard.apples.path, "/tmp/libapples.so")
    assert booted.first_stack(ALICE, orchard.apples.report(path="/tmp/libapples.so")) == \
        orchard.apples.call_chain
    status = booted.status(ALICE)
    assert status["socket"] != SOCKET and booted.property("ActiveState") == "inactive"
    assert status["store"]["directory"] == f"/home/{ALICE}/.local/state/symd"
    assert status["journald"]["written"] == 1
    booted.run(ALICE, "kill", "-KILL", status["pid"])
    assert booted.status(ALICE)["pid"] != status["pid"]
