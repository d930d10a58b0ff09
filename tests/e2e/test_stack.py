"""symctl stack, and run --hang-after."""
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hang_support import (SOURCES, UNPRIVILEGED, allow_cores, at, by_name, check_deadlock,
                          frames_of_gdb, gcore, hanging, library, needs_kernel_cores, settle, stack,
                          statuses, threads_program)
from distribution import DEBUG_PYTHON
from harness import BUILD, SYMCTL, TIMEOUT, places, run, wait_until, watched_by_clean_gate
from shim_support import NOBODY, functions, needs_root


@pytest.fixture
def threads(compiled):
    return threads_program(compiled)


def assert_same_frames(report, expected):
    """glibc's functions have several names. gdb shows the inner one, and symd the exported one."""
    [libc] = [number for number, module in enumerate(report["modules"])
              if "libc.so" in module["path"]]
    assert len(expected) == len(report["stacks"]) == 6
    for each in report["stacks"]:
        ours = [(frame, source) for frame in each["frames"] for source in frame["source"]]
        theirs = expected[each["thread"]]
        assert len(ours) == len(theirs) > 10
        for (frame, source), (pc, name, file, line) in zip(ours, theirs):
            assert (frame["pc"], os.path.basename(source["file"]), source["line"]) == (
                pc, file, line)
            assert source["function"] == name or frame["module"] == libc


@needs_kernel_cores
def test_python_has_the_frames_of_gdb_live_and_in_both_kinds_of_core(symd, tmp_path):
    with hanging(DEBUG_PYTHON, SOURCES / "workers.py", cwd=tmp_path,
                 preexec_fn=allow_cores) as python:
        live = stack(symd, python.pid)
        settle(python.pid)
        expected = frames_of_gdb("-p", python.pid, "-ex", f"gcore {tmp_path}/written-by-gdb")
        assert_same_frames(live, expected)
        settle(python.pid)
        python.send_signal(signal.SIGABRT)
        python.wait(TIMEOUT)
    [kernels] = tmp_path.glob("core*")
    for core in (tmp_path / "written-by-gdb", kernels):
        report = json.loads(symd.ctl("core", "--format", "json", core).stdout)
        assert_same_frames(report, expected)
        core.unlink()


@pytest.mark.sanitized
def test_deadlock_says_who_waits_for_whom(symd, threads):
    with hanging(threads, "deadlock", env={"SYMD_RELEASE": "2.7-rc1"}) as process:
        report = stack(symd, process.pid)
        text = symd.ctl("stack", process.pid).stdout
    check_deadlock(report)
    assert symd.show(report["id"]) == report
    assert (report["kind"], report["release"], report["host"]) == (
        "deadlock", "2.7-rc1", socket.gethostname())
    assert report["process"]["argv"] == [str(threads), "deadlock"]
    assert {thread["state"] for thread in report["threads"]} == {"sleeping"}
    writer, compactor = (by_name(report)[name]["id"] for name in ("writer", "compactor"))
    assert re.search(rf"deadlock:\n  T{writer} 'writer' waits for mutex 'journal_lock' at 0x\w+, "
                     rf"held by thread T{compactor} 'compactor'\n  T{compactor} ", text)
    assert "5 threads with the same stack" in text and text.count("'idle' (sleeping)") == 5
    assert text.count(" in idle ") == 2, "once for those five, and once for the first thread"


def test_one_deadlock_is_one_bug_however_it_is_seen(symd, threads, tmp_path):
    with hanging(threads, "deadlock") as process:
        first = stack(symd, process.pid)["signature"]
        symd.ctl("core", gcore(process.pid, tmp_path / "saved"))
    with hanging(threads, "deadlock", "reversed") as process:
        stack(symd, process.pid)
    assert [entry["signature"] for entry in symd.list()] == [first] * 3
    with hanging(threads, "relock") as process:
        other = stack(symd, process.pid)
    assert other["kind"] == "deadlock" and other["signature"] != first


def test_each_kind_of_mutex_has_its_holder_and_other_waits_have_none(symd, threads):
    with hanging(threads, "kinds") as process:
        stack(symd, process.pid)
        settle(process.pid)
        report = stack(symd, process.pid)  # by now the timed wait has been started again
    holders = {name: thread.get("held_by") for name, thread in by_name(report).items()}
    assert holders.pop("abandoned") not in [None, *(each["id"] for each in report["threads"])]
    assert holders == {
        **dict.fromkeys(["recursive", "checked", "robust", "inheriting", "timed"], process.pid),
        **dict.fromkeys(["threads", "condition", "semaphore", "stream"])}
    assert report["kind"] == "stack"


@needs_root
def test_holders_in_a_container_have_the_ids_of_the_host(symd, threads):
    with hanging("unshare", "--pid", "--kill-child", threads, "deadlock") as outer:
        [pid] = run("pgrep", "-P", outer.pid).stdout.split()
        settle(pid)
        check_deadlock(stack(symd, pid))


def test_process_notices_nothing(daemon, threads):
    with hanging(threads, "sensitive", settles=False) as process:
        for _ in range(20):
            assert "epoll_wait" in functions(stack(daemon, process.pid)["stacks"][0])
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0


def test_several_can_look_at_once(daemon, threads):
    with hanging(threads, "many", 200) as process, ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: stack(daemon, process.pid), range(4)))
    assert [len(report["stacks"]) for report in reports] == [200] * 4


def test_stopped_process_stays_stopped(symd, threads):
    with hanging(threads, "many", 3) as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: statuses(process.pid, "State") == ["T"] * 3, "the stop")
        assert [each["state"] for each in stack(symd, process.pid)["threads"]] == ["stopped"] * 3
        wait_until(lambda: statuses(process.pid, "State") == ["T"] * 3, "the same stop")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: statuses(process.pid, "State") == ["S"] * 3, "it to go on")


def test_thread_that_cannot_be_stopped_and_symctl_killed_while_it_waits(daemon, threads):
    with hanging(threads, "unstoppable") as process:
        found = by_name(stack(daemon, process.pid))
        assert (found["forker"]["state"], found["forker"]["places"]) == ("uninterruptible", [])
        assert at("idle", "idle") in found["threads"]["places"]
        assert statuses(process.pid, "TracerPid") == ["0", "0"]

        def kill_in_the_act():
            with subprocess.Popen([SYMCTL, "stack", str(process.pid)], env=daemon.env,
                                  stdout=subprocess.DEVNULL) as symctl:
                while symctl.poll() is None and "t" not in statuses(process.pid, "State"):
                    pass
                symctl.kill()
            return symctl.returncode == -signal.SIGKILL
        wait_until(kill_in_the_act, "symctl to be caught")
        assert statuses(process.pid, "TracerPid") == ["0", "0"]
        wait_until(lambda: sorted(statuses(process.pid, "State")) == ["D", "S"], "it to go on")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_interrupted_stack_leaves_nothing_behind(symd, threads, tmp_path, ending):
    (tmp_path / "tmp").mkdir()
    with hanging(threads, "unstoppable") as process:
        def end_in_the_act():
            # A shell starts a background job, as these tests may be, with SIGINT ignored.
            with subprocess.Popen(["env", "--default-signal", SYMCTL, "stack", str(process.pid)],
                                  stdout=subprocess.DEVNULL,
                                  env={**symd.env, "TMPDIR": str(tmp_path / "tmp")}) as symctl:
                while symctl.poll() is None and "t" not in statuses(process.pid, "State"):
                    pass
                symctl.send_signal(ending)
            return symctl.returncode == -ending
        wait_until(end_in_the_act, "symctl to be caught")
        assert statuses(process.pid, "TracerPid") == ["0", "0"]
    assert not list((tmp_path / "tmp").iterdir())


def test_process_whose_first_thread_has_ended(symd, threads):
    with hanging(threads, "first_thread_ends") as process:
        found = by_name(stack(symd, process.pid))
    assert found["threads"]["state"] == "ended"
    assert at("idle", "idle") in found["survivor"]["places"]


@pytest.mark.parametrize("count", [300, pytest.param(10000, marks=[pytest.mark.opt_in,
                                                                   pytest.mark.ci])])
def test_many_threads(symd, threads, count):
    with hanging(threads, "many", count) as process:
        text = symd.ctl("stack", process.pid).stdout
    assert f"{count - 1} threads with the same stack" in text and f"and {count - 100} more:" in text
    assert [at("idle", "idle") in places(each) for each in symd.show()["stacks"]] == [True] * count


@pytest.mark.parametrize("flags", [("-static",), ("-no-pie", "-Wl,--build-id=none"),
                                   ("-fuse-ld=lld", "-Wl,-z,max-page-size=65536")], ids=" ".join)
def test_other_layouts(symd, compiled, flags):
    with hanging(threads_program(compiled, *flags), "deadlock") as process:
        check_deadlock(stack(symd, process.pid))


def test_compiled_code_is_passed_by_frame_pointer_and_named_by_its_map(symd, threads):
    with hanging(threads, "compiled") as process:
        found = places(stack(symd, process.pid)["stacks"][0])
        os.utime(f"/tmp/perf-{process.pid}.map", (0, 0))
        assert "JS:" not in str(stack(symd, process.pid)), "the map is of an earlier process"
    after = found.index(("JS:*plan query.js:7", "", 0)) + 1
    assert found[after] == at("compiled", "compiled") and found[after + 1][0] == "main"


def test_vdso_below_a_signal_handler(symd, threads):
    with hanging(threads, "in_vdso") as process:
        [found] = stack(symd, process.pid)["stacks"]
    assert re.search(r"stay_in_handler __restore_rt \w*time in_vdso main",
                     " ".join(functions(found)))


@pytest.mark.parametrize("way, has_lines", [("replaced", False), ("kept", True), ("closed", False)])
def test_library_that_has_no_file(symd, threads, compiled, tmp_path, way, has_lines):
    old = shutil.copy(library(compiled), tmp_path)
    new = shutil.copy(library(compiled, "innocent"), tmp_path / "new")
    words = {"replaced": ("replaced", "stay", old, new), "kept": ("from_memfd", "stay", old),
             "closed": ("from_memfd", "stay", old, "close")}[way]
    with hanging(*UNPRIVILEGED, threads, *words) as process:
        [found] = stack(symd, process.pid, UNPRIVILEGED)["stacks"]
    assert (at("serve", "serve", "library.c") if has_lines else ("serve", "", 0)) in places(found)
    assert "main" in functions(found)


def refusal(symd, *arguments):
    result = symd.ctl("stack", *arguments, check=False)
    assert result.stdout == "" and symd.list() == []
    return result.returncode, result.stderr


def test_process_that_is_gone_or_traced(symd, threads):
    with hanging(threads, "many", 2) as process:
        with subprocess.Popen(["strace", "-qq", "-o/dev/null", "-p", str(process.pid)]) as tracer:
            wait_until(lambda: str(tracer.pid) in statuses(process.pid, "TracerPid"), "strace")
            status, said = refusal(symd, process.pid)
            tracer.terminate()
        assert status == 1 and f"traced by process {tracer.pid} already: detach" in said
        process.kill()
        wait_until(lambda: statuses(process.pid, "State") == ["Z"], "its end")
        assert "has ended" in refusal(symd, process.pid)[1]
    status, said = refusal(symd, process.pid)
    assert status == 1 and f"there is no process {process.pid}" in said
    assert [refusal(symd, *words)[0] for words in ([], ["server"], ["0"], ["1", "2"])] == [2] * 4


@needs_root
def test_process_of_another_user(threads):
    with hanging(threads, "many", 1) as process, tempfile.TemporaryDirectory() as folder:
        for part in ("bin", "libexec"):
            shutil.copytree(BUILD / part, Path(folder, part))
        os.chown(folder, NOBODY, NOBODY)
        result = run(Path(folder, "bin/symctl"), "stack", process.pid, user=NOBODY, check=False,
                     env={"SYMD_DIR": f"{folder}/symd"})
    assert result.returncode == 1 and "belongs to user 0: run symctl as that user" in result.stderr


def test_walker_is_confined_before_it_reads_and_only_it_links_libdw(symd, threads, tmp_path):
    with hanging(threads, "many", 1) as process:
        symd.run("strace", "-ff", "-o", tmp_path / "trace", SYMCTL, "stack", process.pid)
    [calls] = [text for path in tmp_path.glob("trace.*")
               if re.search(r"^execve.*symd-walker", text := path.read_text(), re.M)]
    confined = calls.rindex("seccomp(SECCOMP_SET_MODE_FILTER")
    assert confined < calls.index("pread64(0,") and "ptrace(" not in calls
    assert "libdw" not in run("readelf", "-d", SYMCTL, BUILD / "bin/symd").stdout


@pytest.mark.sanitized
def test_hang_is_printed_once_before_the_runner_kills_it(symd, threads, tmp_path):
    """One process hangs below a shell and another as an orphan. The shell itself has a child."""
    script = (f"({threads} many 2 & echo $! >orphan); {threads} deadlock & echo $! >child; "
              "read line; kill $(cat child orphan); exit 7")
    with subprocess.Popen([SYMCTL, "run", "--hang-after", "1s", "--", "sh", "-c", script],
                          env=symd.env, cwd=tmp_path, stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as symctl:
        for _ in range(2):
            while not (line := symctl.stderr.readline()).startswith("SUMMARY: symd: hang"):
                assert line
        run("sleep", "1.1")
        assert "2 reports of 2 bugs" in symctl.communicate("\n", TIMEOUT)[1]
    assert symctl.returncode == 7
    reports = {report["process"]["pid"]: report for report in symd.reports()}
    child, orphan = (int((tmp_path / name).read_text()) for name in ("child", "orphan"))
    assert {pid: report["kind"] for pid, report in reports.items()} == {
        child: "hang", orphan: "hang"}
    check_deadlock(reports[child])


def test_run_is_itself_the_tracer_as_yama_demands(symd, tmp_path):
    """strace follows only symctl's own threads, by letting go of whatever starts a program."""
    symd.run("strace", "-f", "-b", "execve", "-e", "trace=ptrace,clone3,clone", "-o",
             tmp_path / "trace", SYMCTL, "run", "--hang-after", "1s", "--", "sleep", "3")
    calls = (tmp_path / "trace").read_text()
    [tracer] = re.findall(r"^(\d+) +ptrace\(PTRACE_SEIZE", calls, re.M)
    own = calls.split()[0]
    assert re.search(rf"^{own} +(clone3?\(.*CLONE_THREAD|<\.\.\. clone3? resumed).* = {tracer}$",
                     calls, re.M) and re.search(rf"^{own} +clone3?\(.*CLONE_THREAD", calls, re.M)
    assert [entry["kind"] for entry in symd.list()] == ["hang"]


def test_quick_command_is_left_alone(symd):
    result = symd.ctl("run", "--hang-after", "1h", "--error-exitcode=3", "--", "sh", "-c", "true")
    assert (watched_by_clean_gate(result.stderr), symd.list()) == (0, [])
    for bad in ("0", "5", "soon"):
        assert symd.ctl("run", "--hang-after", bad, "--", "true", check=False).returncode == 2
