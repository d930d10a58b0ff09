"""Tests that change the kernel's settings. test_catch.py runs them in a virtual machine."""
import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import (BUILD, CLEAN_ENV, FIXTURES, PRELOAD, SYMCTL, marked_line, places, run,
                     wait_until)

assert " /job 9p " in Path("/proc/mounts").read_text(), "this is not the tests' virtual machine"

ROOT, ALICE, BOB = 0, 4001, 4002
PROGRAMS = Path("/opt/programs")
VICTIM, STATIC = PROGRAMS / "victim", PROGRAMS / "static"
SOURCE = FIXTURES / "catch/victim.c"
AT_FAULT = [("fault", "victim.c", marked_line(SOURCE, "fault")),
            ("main", "victim.c", marked_line(SOURCE, "call"))]
PATTERN, PIPE_LIMIT, SUID_DUMPABLE, USES_PID = SETTINGS = [Path("/proc/sys", name) for name in (
    "kernel/core_pattern", "kernel/core_pipe_limit", "fs/suid_dumpable", "kernel/core_uses_pid")]
HOLD_SECONDS = 20
UNLIMITED = resource.RLIM_INFINITY


def settings():
    return [path.read_text() for path in SETTINGS]


def catch(action):
    return run(SYMCTL, "catch", action).stdout


def as_user(uid):
    return {"user": uid, "group": uid, "extra_groups": []}


def start(*command, uid=ROOT, limit=0, env=None, **options):
    return subprocess.Popen(
        command, env={**CLEAN_ENV, **(env or {})}, stdout=subprocess.DEVNULL, **as_user(uid),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)), **options)


def crash(*command, status=-signal.SIGSEGV, **options):
    process = start(*command, **options)
    assert process.wait(120) == status
    return process.pid


def ctl(uid, *arguments):
    env = {**CLEAN_ENV, "SYMD_DEADLINE_MS": "30000"}
    output = run(SYMCTL, *arguments, "--format=json", env=env, **as_user(uid)).stdout
    return [json.loads(line) for line in output.splitlines()]


def reporters():
    return run("pgrep", "-f", "symd-catcher|--report-caught", check=False).stdout.split()


def stored(uid):
    """A reporter ends when its daemon has the report, or has stored it if that is a private one."""
    wait_until(lambda: not reporters(), "the reporters")
    ctl(uid, "list", "--wait")
    return [json.loads(line) for line in run(SYMCTL, "export", **as_user(uid)).stdout.splitlines()]


def reports_of(pid, uid=ROOT):
    return [report for report in stored(uid)
            if int(notes(report).get("host_pid", report["process"]["pid"])) == pid]


def notes(report):
    return {note["key"]: note["value"] for note in report["notes"]}


def functions(report):
    return {place[0] for stack in report["stacks"] for place in places(stack)}


def is_whole(core):
    """By readelf, the last segment ends where the file does."""
    rows = re.findall(r"^ +LOAD +(\S+) \S+ \S+ (\S+)", run("readelf", "-lW", core).stdout, re.M)
    return max(int(offset, 16) + int(size, 16) for offset, size in rows) == core.stat().st_size


@pytest.fixture
def folder():
    path = Path(tempfile.mkdtemp())
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


def crash_static():
    pid = crash(STATIC, "fault", uid=ALICE)
    [report] = reports_of(pid, ALICE)
    assert places(report["stacks"][0])[:2] == AT_FAULT
    assert {thread["name"] for thread in report["threads"]} == {"static", "bystander"}
    assert "bystand" in functions(report) and "missing" not in notes(report)
    assert report["process"]["argv"] == [str(STATIC), "fault"]
    assert report["id"] in {entry["id"] for entry in ctl(ROOT, "list", "--user=alice")}
    assert not reports_of(pid, ROOT) and not reports_of(pid, BOB)
    return pid


def crash_go():
    pid = crash(PROGRAMS / "panic", uid=BOB, env={"GOTRACEBACK": "crash"}, status=-signal.SIGABRT,
                stderr=subprocess.DEVNULL)
    [report] = reports_of(pid, BOB)
    line = marked_line(FIXTURES / "catch/panic.go", "panic")
    assert ("main.settle", "panic.go", line) in places(report["stacks"][0])
    return pid


def crash_memcached():
    server = start("memcached", "-u", "alice", "-s", "/tmp/memcached.sock", "-t", "2")
    with socket.socket(socket.AF_UNIX) as client:
        wait_until(lambda: client.connect_ex("/tmp/memcached.sock") == 0, "memcached")
        client.send(b"version\r\n")
        assert client.recv(7) == b"VERSION"
    server.send_signal(signal.SIGSEGV)
    assert server.wait(120) == -signal.SIGSEGV
    [report] = reports_of(server.pid, ROOT)
    assert "event_base_loop" in functions(report)
    assert "mc-worker" in {thread["name"] for thread in report["threads"]}
    assert not reports_of(server.pid, ALICE)
    return server.pid


def crash_container():
    """Its root, with the only copy of the debug file that symd can find, ends with it."""
    first, rest = re.search(r"Build ID: (..)(\S+)", run("readelf", "-n", VICTIM).stdout).groups()
    script = f"""
        mount -t tmpfs none /mnt; cd /mnt; hostname shop; mkdir old
        cp --parents $(ldd {VICTIM} | grep -o '/[^ ]*') .; cp {PROGRAMS}/stripped app
        install -D {PROGRAMS}/victim.debug usr/lib/debug/.build-id/{first}/{rest}.debug
        pivot_root . old; exec /app fault"""
    owner = {"user": 4003, "group": 4003}
    result = run("unshare", "--map-root-user", "--mount", "--uts", "--pid", "--fork", "sh", "-ec",
                 script, check=False, **owner)
    assert result.returncode == -signal.SIGSEGV, result.stderr
    # unshare dies of its child's signal, and so has a report too.
    [report] = [each for each in stored(owner["user"]) if "container" in notes(each)]
    assert places(report["stacks"][0])[:2] == AT_FAULT
    assert notes(report)["container"] == "shop" and report["process"]["program"] == "/app"
    assert {thread["name"] for thread in report["threads"]} == {"app", "bystander"}
    return int(notes(report)["host_pid"])


every_sort = pytest.mark.parametrize(
    "sort", [crash_static, crash_go, crash_memcached, crash_container])


class TestWithSystemd:
    def test_the_unit_has_put_symd_in_front_of_systemd_coredump(self):
        assert re.fullmatch(r"catching is on\ncores go to \|.*systemd-coredump %P.*\n",
                            catch("status"))

    @staticmethod
    def wait_for_coredumpctl(pid):
        wait_until(lambda: not run("coredumpctl", "list", pid, check=False).returncode, "a core")

    @every_sort
    def test_both_hear_of_a_crash(self, sort):
        self.wait_for_coredumpctl(sort())

    def test_the_core_of_a_unit_is_whole(self, folder):
        run("systemd-run", "--unit=shop", "--uid=bob", VICTIM, "fault", "8")
        [report] = wait_until(lambda: [each for each in stored(BOB)
                                       if notes(each).get("unit") == "shop.service"], "the report")
        self.wait_for_coredumpctl(report["process"]["pid"])
        run("coredumpctl", "dump", report["process"]["pid"], "-o", folder / "core")
        assert is_whole(folder / "core")

    def test_a_stopped_service_loses_nothing(self):
        run("systemctl", "stop", "symd.socket", "symd.service")
        crash_static()
        run("systemctl", "start", "symd.socket", "symd.service")

    def test_a_frozen_service_loses_nothing(self):
        run("systemctl", "kill", "--signal=STOP", "symd.service")
        pid = crash(STATIC, "fault", uid=BOB)
        run("systemctl", "kill", "--signal=CONT", "symd.service")
        [report] = reports_of(pid, BOB)
        assert places(report["stacks"][0])[:2] == AT_FAULT

    def test_stopping_the_unit_gives_back_what_sysctl_set(self):
        run("systemctl", "restart", "systemd-sysctl.service")
        wait_until(lambda: "is on" in catch("status"), "the unit's restart")
        run("systemctl", "stop", "symd-catch.service")
        stopped = settings()
        run("/lib/systemd/systemd-sysctl")
        assert stopped == settings() and "systemd-coredump" in stopped[0]


class TestAlone:
    @pytest.fixture(autouse=True)
    def catching(self):
        before = settings()
        catch("on")
        yield
        catch("off")
        after = settings()
        for path, value in zip(SETTINGS, before):
            path.write_text(value)
        assert after == getattr(self, "earlier", before)

    def follow(self, pattern, suid_dumpable=0, uses_pid=0):
        """Turns catching off, with these settings for the next `on` to find."""
        catch("off")
        for path, value in (PATTERN, pattern), (SUID_DUMPABLE, suid_dumpable), (USES_PID, uses_pid):
            path.write_text(f"{value}\n")
        self.earlier = settings()

    @every_sort
    def test_a_crash_gets_names(self, sort):
        sort()

    @pytest.mark.parametrize("way, number, threads", [
        ("trap", signal.SIGTRAP, 2), ("sys", signal.SIGSYS, 2), ("crowd", signal.SIGSEGV, 301),
        ("orphan", signal.SIGSEGV, 2), ("deleted", signal.SIGSEGV, 2)])
    def test_other_ways_to_die(self, way, number, threads, folder):
        # The folder is on an overlay, as a container's are.
        program = shutil.copy(STATIC, folder)
        [report] = reports_of(crash(program, way, uid=BOB, status=-number, cwd=folder), BOB)
        assert notes(report)["signal"] == number.name and len(report["stacks"]) == threads
        assert {"bystand", "outlive" if way == "orphan" else "main"} <= functions(report)
        assert report["process"]["cwd"] == str(folder)

    def test_a_setuid_program_is_roots_and_leaves_no_core(self, folder):
        self.follow(folder / "core")
        catch("on")
        program = Path(shutil.copy(STATIC, folder))
        os.chown(program, BOB, BOB)
        program.chmod(0o4755)
        pid = crash(program, "fault", uid=ALICE, limit=UNLIMITED)
        [report] = reports_of(pid, ROOT)
        assert places(report["stacks"][0])[:2] == AT_FAULT
        assert not reports_of(pid, ALICE) and not reports_of(pid, BOB)
        assert list(folder.iterdir()) == [program]

    def test_the_preloads_report_is_the_only_one(self):
        pid = crash(VICTIM, "fault", uid=ALICE, env={"LD_PRELOAD": str(PRELOAD)})
        [report] = reports_of(pid, ALICE)
        assert places(report["stacks"][0])[:2] == AT_FAULT

    def test_a_program_gets_what_the_kernel_would_give_it(self, folder):
        handler = folder / "h"
        handler.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >{folder}/words; cat >{folder}/core\n'
                           f'readlink /proc/$1/exe >>{folder}/words\n')
        handler.chmod(0o755)
        program = shutil.copy(STATIC, folder / "a b%p")
        self.follow(f"|{handler}  %P %p-%i-%I %u:%g %s %c %d %h %e %E %f 100%% %z x%")
        PIPE_LIMIT.write_text("4")
        self.earlier, seen = settings(), []
        for action in "off", "on":
            catch(action)
            pid = crash(program, "fault", "8", uid=ALICE, limit=12345)
            seen.append((folder / "words").read_text().replace(str(pid), "PID"))
            assert is_whole(folder / "core")
            (folder / "core").unlink()
        assert seen[0] == seen[1] and len(reports_of(pid, ALICE)) == 1

    @pytest.mark.parametrize("pattern, uses_pid, limit, uid, setuid", [
        ("core", 0, UNLIMITED, ALICE, False), ("core", 1, UNLIMITED, ALICE, False),
        ("{}/%e.%p.%s", 1, 12 << 20, ALICE, False), ("core", 0, 0, ALICE, False),
        ("link", 0, UNLIMITED, ALICE, False), ("closed/core", 0, UNLIMITED, ALICE, False),
        ("closed/core", 0, UNLIMITED, ROOT, False), ("core", 0, UNLIMITED, ALICE, True),
        ("{}/core", 0, UNLIMITED, ALICE, True), ("{}/link", 0, UNLIMITED, ALICE, True)])
    def test_a_file_is_as_the_kernel_would_write_it(self, folder, pattern, uses_pid, limit, uid,
                                                    setuid):
        program, work = Path(shutil.copy(STATIC, folder)), folder / "work"
        program.chmod(0o4755 if setuid else 0o755)
        self.follow(pattern.format(work), 2 * setuid, uses_pid)
        seen = []
        for action in "off", "on":
            catch(action)
            (work / "closed").mkdir(parents=True, mode=0o700)
            os.chown(work / "closed", BOB, BOB)
            os.chown(work, ALICE, ALICE)
            (work / "link").symlink_to("target")
            pid = crash(program, "fault", "8", uid=uid, limit=limit, cwd=work)
            seen.append({str(path).replace(str(pid), "PID"):
                         (path.owner(), path.stat().st_gid, path.stat().st_mode, is_whole(path))
                         for path in work.rglob("*") if path.is_file()})
            shutil.rmtree(work)
        assert seen[0] == seen[1]

    def test_a_file_ends_at_its_limit(self, folder):
        crash(STATIC, "fault", "8", uid=ALICE, limit=1 << 20, cwd=folder)
        assert (folder / "core").stat().st_size == 1 << 20

    def test_a_crash_loop_is_counted(self):
        before = len(stored(BOB))
        for process in [start(STATIC, "fault", uid=BOB) for _ in range(10)]:
            assert process.wait(120) == -signal.SIGSEGV
        assert len(stored(BOB)) == before + 10

    def test_symds_own_crashes_cannot_loop(self, folder):
        program = shutil.copy(STATIC, folder / "symd")
        pids = [crash(program, "fault", uid=BOB) for _ in range(2)]
        assert [len(reports_of(pid, BOB)) for pid in pids] == [1, 0]

    def test_a_full_disk_holds_nobody(self):
        folders = [Path("/var", name, "symd") for name in ("lib", "spool")]
        for path in folders:
            path.mkdir(exist_ok=True)
            run("mount", "-t", "tmpfs", "-o", "size=4k", "full", path)
            (path / "filler").write_bytes(bytes(4096))
        crash(STATIC, "fault", uid=ALICE)
        wait_until(lambda: not reporters(), "the reporter")
        run("umount", *folders)

    @pytest.fixture
    def stuck_walker(self, folder):
        """The walker waits until the test lets it go."""
        walker, gate = BUILD / "libexec/symd/symd-walker", folder / "gate"
        shutil.copy(walker, folder / "real")
        (folder / "stuck").write_text(f'#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.2; done\n'
                                      f'exec {folder}/real "$@"\n')
        (folder / "stuck").chmod(0o755)
        run("mount", "--bind", folder / "stuck", walker)
        yield gate
        gate.touch()
        run("umount", "--lazy", walker)

    def test_a_stuck_walker_holds_a_process_for_the_stated_time(self, stuck_walker, folder):
        began = time.monotonic()
        pid = crash(STATIC, "fault", uid=ALICE, limit=UNLIMITED, cwd=folder)
        assert time.monotonic() - began < 2 * HOLD_SECONDS and is_whole(folder / "core")
        stuck_walker.touch()
        [report] = reports_of(pid, ALICE)
        assert "missing" in notes(report)

    def test_a_pid_that_was_reused_is_not_read(self, folder):
        """The catcher is held up until its process is dead, and another has that pid."""
        link, gate = Path("/run/symd-catch/symd-catcher"), folder / "gate"
        (folder / "late").write_text(f'#!/bin/sh\n: >{folder}/started\n'
                                     f'until [ -e {gate} ]; do sleep 1; done\n'
                                     f'exec {link.readlink()} "$@"\n')
        (folder / "late").chmod(0o755)
        link.unlink()
        link.symlink_to(folder / "late")
        first = start(STATIC, "fault", uid=ALICE)
        wait_until((folder / "started").exists, "the catcher")
        first.kill()
        first.wait()
        for _ in range(20):
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
            second = start("sleep", "987")
            if second.pid == first.pid:
                break
        assert second.pid == first.pid
        gate.touch()
        [report] = wait_until(lambda: reports_of(first.pid, ALICE), "the report")
        second.kill()
        assert not report["stacks"] and "sleep" not in json.dumps(report)
