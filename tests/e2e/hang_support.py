"""What the tests of live processes, cores and crashes with several threads share."""
import json
import os
import re
import resource
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import FIXTURES, SYMCTL, marked_line, places, run, wait_until

SOURCES = FIXTURES / "hangs"
UNWINDING = FIXTURES / "unwinding"
GDB = ("gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off")
# Root can open a deleted file through /proc, and an ordinary user cannot.
UNPRIVILEGED = ("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore") * (os.geteuid() == 0)

needs_kernel_cores = pytest.mark.skipif(
    not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core")
    or resource.getrlimit(resource.RLIMIT_CORE)[1] == 0,
    reason="the kernel does not write cores into the working directory here")


def threads_program(compiled, *flags):
    return compiled("threads", "gcc", "-O2", "-g", *flags, SOURCES / "threads.c")


def library(compiled, function="serve"):
    return compiled("libserve.so", "gcc", "-O2", "-g", "-shared", "-fPIC", f"-DSERVE={function}",
                    SOURCES / "library.c")


def at(function, mark, source="threads.c"):
    return function, source, marked_line(SOURCES / source, mark)


def statuses(pid, key):
    return [re.search(rf"^{key}:\t(\S+)", path.read_text(), re.M)[1]
            for path in Path(f"/proc/{pid}/task").glob("*/status")]


def allow_cores():
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))


def settle(pid):
    """Waits until no thread has run between two looks."""
    def is_still():
        before = statuses(pid, "voluntary_ctxt_switches")
        return "R" not in statuses(pid, "State") and not run("sleep", "0.02").stdout and \
            statuses(pid, "voluntary_ctxt_switches") == before
    wait_until(is_still, "the threads to block")


@contextmanager
def hanging(*command, settles=True, **options):
    """A process that has said that it is ready, and whose threads have all blocked."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **options) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            if settles:
                settle(process.pid)
            yield process
        finally:
            process.kill()
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def gcore(pid, path):
    run(*GDB, "-readnever", "-p", pid, "-ex", f"gcore {path}")
    return path


def core_of(symd, path, *options, **more):
    return json.loads(symd.ctl("core", "--format", "json", *options, path, **more).stdout)


def dump(symd, folder, *command, env=None):
    folder.mkdir(exist_ok=True)
    symd.run(*command, check=False, cwd=folder, preexec_fn=allow_cores, env=env)
    [core] = folder.glob("core*")
    return core


def stack(symd, pid, prefix=()):
    return json.loads(symd.run(*prefix, SYMCTL, "stack", "--format", "json", pid).stdout)


def frames_of_gdb(*arguments):
    script = ("for thread in gdb.selected_inferior().threads():\n"
              "    thread.switch()\n    frame = gdb.newest_frame()\n    while frame:\n"
              "        if frame.type() != gdb.TAILCALL_FRAME:\n"
              "            line = frame.find_sal()\n"
              "            print('FRAME', thread.ptid[1], hex(frame.pc()), frame.name(),"
              " line.symtab.filename if line.symtab else '-', line.line)\n"
              "        frame = frame.older()\n")
    output = run(*GDB, *arguments, "-ex", "set backtrace past-main",
                 "-ex", f"python exec({script!r})").stdout
    found = {}
    for thread, pc, name, file, line in re.findall(r"^FRAME (\d+) (\S+) (\S+) (\S+) (\d+)", output,
                                                   re.M):
        found.setdefault(int(thread), []).append(
            (pc, name, os.path.basename(file).strip("-"), int(line)))
    return found


def ways_program(compiled, *flags, compiler="gcc"):
    return compiled("ways", compiler, "-O2", "-Wl,--build-id", *flags, UNWINDING / "ways.c")


def split_debug_file(program, root, *options):
    """Moves the debug info to where its build-id puts it under `root`, and returns that path."""
    [digits] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    path = root / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    path.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", *options, program, path)
    run("strip", program)
    return path


def by_name(report):
    """Each thread's record, with its stack's places, by the thread's name."""
    stacks = {stack["thread"]: stack for stack in report["stacks"]}
    return {thread["name"]: {**thread, "places": places(stacks[thread["id"]])}
            for thread in report["threads"]}


def check_deadlock(report):
    """That of `threads deadlock`, with threads told by their stacks, as a core has no names."""
    threads = {thread["id"]: thread for thread in report["threads"]}
    locations = {location["address"]: location for location in report["locations"]}
    roles = {function: threads[stack["thread"]] for stack in report["stacks"]
             for function, _, _ in places(stack)}
    writer, compactor, bystander = roles["writer"], roles["compactor"], roles["bystander"]
    assert len(report["stacks"]) == len(threads) == 9
    assert [thread for thread in threads.values() if "deadlocked" in thread] == [writer, compactor]
    assert (writer["held_by"], compactor["held_by"]) == (compactor["id"], writer["id"])
    assert (bystander["waits_for"], bystander["held_by"]) == (writer["waits_for"], compactor["id"])
    assert locations[writer["waits_for"]]["name"] == "journal_lock"
    assert locations[compactor["waits_for"]]["field"] == "pool.slots[3].lock"
    [stack] = [stack for stack in report["stacks"] if stack["thread"] == writer["id"]]
    inlined = places(stack).index(at("take_journal", "take journal"))
    assert places(stack)[inlined + 1] == at("writer", "writer") and "truncated" not in stack
