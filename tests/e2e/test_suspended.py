"""A command that is suspended, as by Ctrl-Z, while it holds a lock."""
import fcntl
import itertools
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from bug_programs import configure, groups
from coins import indexes, install_with_indexer
from harness import INDEXER, SYMCTL, Symd, wait_until
from raw_reports import wait_until_idle
from stores import CRASH, export_of, fill, id_of, listed, resume, start_and_stop


def work_beside(symd, other):
    """Each must do its whole job. They run at once only so that their waits overlap."""
    def crash():
        result = symd.ctl("run", "--error-exitcode=7", *CRASH, check=False)
        assert result.returncode == 7 and "1 report of 1 bug" in result.stderr, result.stderr

    jobs = [crash, lambda: symd.ctl("import", other.directory), lambda: symd.ctl("export"),
            lambda: symd.ctl("prune", "--group", f"v1-{2:016x}")]
    with ThreadPoolExecutor(len(jobs)) as pool:
        for job in [pool.submit(job) for job in jobs]:
            job.result()
    ids = listed(symd)
    assert id_of(102) in ids and id_of(2) not in ids


def suspend(compiled, folder, name, calls, nth):
    """Returns False if the command makes fewer such calls."""
    symd, other = Symd(folder / f"{nth}"), Symd(folder / f"{nth}-other")
    fill(symd, [0, 1, 2], bugs=3)
    configure(other, "store_reports_per_bug = 1")
    fill(other, [102, 105], bugs=3)
    export = folder / f"{nth}.jsonl"
    export.write_text(export_of([3, 6], bugs=3))
    if name == "list":  # it then has to take the locks, and make a catalog
        symd.catalog().unlink()
    command = {"import": ["import", export], "prune": ["prune", "--group", f"v1-{1:016x}"],
               "list": ["list"]}[name]
    process, has_stopped = start_and_stop(symd, compiled, command, calls, nth)
    try:
        if has_stopped:
            work_beside(symd, other)
    finally:
        resume(process)
    if has_stopped:
        kept = {"import": [0, 1, 3, 6, 102], "prune": [0, 102], "list": [0, 1, 102]}[name]
        *ids, crash = listed(symd)
        assert ids == [id_of(number) for number in kept]
        assert sorted(os.listdir(symd.directory / "reports")) == sorted([*ids, crash])
        [total] = [bug["total"] for bug in groups(symd) if bug["signature"] == f"v1-{0:016x}"]
        assert total == (5 if name == "import" else 3)
    return has_stopped


@pytest.mark.parametrize("name, calls", [
    ("import", "flock rename"),
    *(pytest.param(name, "flock rename", marks=pytest.mark.ci) for name in ("prune", "list")),
    *(pytest.param(name, "fcntl", marks=pytest.mark.ci) for name in ("import", "prune", "list"))])
def test_others_work_beside_a_command_that_stops_at_each_lock(compiled, tmp_path, name, calls):
    with ThreadPoolExecutor(8) as pool:
        for first in itertools.count(1, 8):
            stops = list(pool.map(lambda nth: suspend(compiled, tmp_path, name, calls, nth),
                                  range(first, first + 8)))
            assert stops[0] or first > 1
            if not stops[-1]:
                break


def test_a_daemon_goes_on_beside_a_held_lock_up_to_twice_its_limit(symd):
    configure(symd, "store_reports = 2")
    symd.start()
    symd.show(symd.submit({"title": "t"}))
    with open(symd.directory / "store.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(2):
            symd.show(symd.submit({"title": "t"}))
        last = symd.submit({"title": "t"})
        wait_until(lambda: symd.status()["queue"]["stalled"], "the limit")
        assert len(symd.list()) == 3
    wait_until_idle(symd)
    assert listed(symd)[-1] == last
    assert [(bug["count"], bug["total"]) for bug in groups(symd)] == [(2, 4)]


def start_gated_index(symd, library, tmp_path):
    """A command whose indexer has the module's lock, and waits for the gate."""
    gate = tmp_path / "gate"
    (tmp_path / "hold.c").write_text(f"""#define _GNU_SOURCE
        #include <sys/syscall.h>
        #include <unistd.h>
        int memfd_create(const char *name, unsigned flags) {{
            while (access("{gate}", F_OK) != 0) usleep(5000);
            return syscall(SYS_memfd_create, name, flags);
        }}""")
    symd.run("gcc", "-shared", "-fPIC", "hold.c", "-o", "hold.so", cwd=tmp_path)
    programs = install_with_indexer(
        tmp_path / "gated",
        f"echo $$ >'{tmp_path}/pid'; LD_PRELOAD='{tmp_path}/hold.so' exec '{INDEXER}' \"$@\"")
    process = subprocess.Popen([shutil.copy(SYMCTL, programs), "index", library.path], env=symd.env,
                               text=True, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE)
    wait_until(lambda: list(symd.directory.glob("cache/*.lock")), "the lock")
    return process, gate


def test_a_suspended_indexer_loses_its_lock(symd, orchard, tmp_path):
    library = orchard.apples
    holder, gate = start_gated_index(symd, library, tmp_path)
    indexer = int((tmp_path / "pid").read_text())
    os.kill(indexer, signal.SIGSTOP)
    try:
        result = symd.ctl("index", library.path)
        assert result.stdout.startswith("1 indexed") and result.stderr == ""
        assert len(indexes(symd)) == 1
    finally:
        gate.touch()
        os.kill(indexer, signal.SIGCONT)
    assert holder.communicate()[1] == "" and holder.returncode == 0


def test_a_slow_indexer_keeps_its_lock(symd, orchard, tmp_path):
    holder, gate = start_gated_index(symd, orchard.apples, tmp_path)
    [lock] = symd.directory.glob("cache/*.lock")
    with subprocess.Popen([SYMCTL, "index", orchard.apples.path], env=symd.env, text=True,
                          stdout=subprocess.PIPE) as waiter:
        start = lock.stat().st_mtime
        try:
            wait_until(lambda: lock.stat().st_mtime > start + 3, "more than a waiter's patience")
        finally:
            gate.touch()
        assert waiter.stdout.read().startswith("0 indexed")
    assert holder.communicate()[0].startswith("1 indexed")
