"""symctl core."""
import gzip
import os
import random
import shutil
import signal
import struct

import pytest

from hang_support import (allow_cores, at, check_deadlock, core_of, dump, gcore, hanging,
                          needs_kernel_cores, threads_program)
from harness import PRELOAD, TIMEOUT, places
from shim_support import functions, notes

pytestmark = [needs_kernel_cores, pytest.mark.sanitized]


@pytest.fixture(scope="module")
def deadlock_cores(compiled, tmp_path_factory):
    """gcore's, and then the kernel's."""
    folder = tmp_path_factory.mktemp("cores")
    with hanging(threads_program(compiled), "deadlock", cwd=folder, preexec_fn=allow_cores,
                 env={"SYMD_RELEASE": "r17", "LATER": "x" * 9000}) as process:
        saved = gcore(process.pid, folder / "saved")
        process.send_signal(signal.SIGABRT)
        process.wait(TIMEOUT)
    return saved, *folder.glob("core*")


def test_deadlock(symd, deadlock_cores):
    saved, aborted = (core_of(symd, core) for core in deadlock_cores)
    for report in (saved, aborted):
        check_deadlock(report)
        assert (report["release"], report["process"]["argv"][1]) == ("r17", "deadlock")
        assert "missing" not in notes(report)
    assert (saved["kind"], aborted["title"]) == ("deadlock", f"ABRT sent by process {os.getpid()}")
    assert saved["signature"] == aborted["signature"]


@pytest.mark.parametrize("words, place", [
    (["fault_alone"], at("fault", "fault")), (["wild_call"], at("wild_call", "wild call")),
    (["handled", "raise", "fault"], at("fault", "fault"))], ids=lambda value: value[0])
def test_crash_is_the_same_bug_as_the_crash_handler_saw(symd, compiled, tmp_path, words, place):
    core = dump(symd, tmp_path, threads_program(compiled), *words, env={"LD_PRELOAD": str(PRELOAD)})
    seen = symd.show()
    assert core_of(symd, core) == seen and len(symd.list()) == 1
    report = core_of(symd, core, env={"SYMD_DIR": str(tmp_path / "other")})
    assert place in places(report["stacks"][0])
    assert (report["signature"], report["title"]) == (seen["signature"], seen["title"])
    assert report["process"]["argv"] == seen["process"]["argv"]
    assert notes(report) == notes(seen)


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build-id", "none"])
def test_rebuilt_program_never_lends_its_names(symd, compiled, tmp_path, flags):
    old = threads_program(compiled, *flags)
    program = shutil.copy(old, tmp_path)
    core = dump(symd, tmp_path / "cores", program, "fault_alone")
    os.unlink(program)
    shutil.copy(threads_program(compiled, *flags, "-Dfault=wrong"), program)
    os.utime(core)
    result = symd.ctl("core", core)
    assert " in wrong " not in result.stdout and "threads.c" not in result.stdout
    assert ("--trust-files" if flags else "of another build") in result.stderr
    shutil.copy(old, program if flags else core.parent)
    found = core_of(symd, core, *["--trust-files"] * len(flags))["stacks"][0]
    assert functions(found)[:3] == ["fault", "fault_alone", "main"]


def test_truncated_core_gives_what_it_has(daemon, deadlock_cores, tmp_path):
    saved, aborted = (core.read_bytes() for core in deadlock_cores)
    cut = tmp_path / "cut"
    cut.write_bytes(aborted[:-100000])  # that is the first thread's stack
    report = core_of(daemon, cut)
    check_deadlock(report)
    missing = [note["value"] for note in report["notes"] if note["key"] == "missing"]
    assert f"truncated to {len(aborted) - 100000} of {len(aborted)} bytes" in missing[0]

    notes_start, _, _, notes_size = struct.unpack_from("<4Q", aborted, 64 + 8)
    cut.write_bytes(aborted[:notes_start + notes_size // 2])
    result = daemon.ctl("core", cut)
    assert 1 < len(daemon.show()["stacks"]) < 9 and "may have had more than" in result.stderr
    assert "threads are missing" in result.stderr

    cut.write_bytes(saved[:len(saved) // 2])
    result = daemon.ctl("core", cut, check=False)
    assert result.returncode == 1 and "its list of threads is missing" in result.stderr


def test_damage_never_brings_the_walker_down(daemon, deadlock_cores, tmp_path):
    whole, chance = deadlock_cores[1].read_bytes(), random.Random(13)
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(60):
            damaged[chance.randrange(20, chance.choice([8000, 60000]))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        result = daemon.ctl("core", tmp_path / "damaged", check=False)
        assert result.returncode == 0 or "it is " in result.stderr, result.stderr


def test_what_is_no_core(symd, compiled, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "packed").write_bytes(gzip.compress(b"\x7fELF"))
    for path, words in [("absent", "No such file"), ("empty", "not a core"), (".", "directory"),
                        ("packed", "truncated in its first header"),
                        (threads_program(compiled), "a program or a library")]:
        result = symd.ctl("core", path, cwd=tmp_path, check=False)
        assert (result.returncode, result.stdout) == (1, "") and words in result.stderr
    assert symd.list() == []
