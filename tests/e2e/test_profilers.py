"""perf and pprof give the same reports with the drop-ins as with the programs that they replace."""
import os
import re
import shutil
import struct

import pytest

import perf_data
from harness import ADDR2LINE, CLEAN_ENV, FIXTURES, SYMBOLIZER, run

BASE = 0x400000


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("ledger", "g++", "-g", "-O1", "-no-pie", FIXTURES / "cache" / "ledger.cpp")


@pytest.fixture(scope="module")
def samples(program):
    """Each byte of a function with inlined calls. Few hosts let a test record a profile."""
    [(start, size)] = re.findall(r"(\w+) (\w+) W _ZN4bank6Ledger", run("nm", "-S", program).stdout)
    return range(int(start, 16), int(start, 16) + int(size, 16))


@pytest.mark.parametrize("key, expected", [("srcline", "ledger.cpp:17"), ("srcfile", "ledger.cpp")])
def test_perf(symd, program, samples, tmp_path, key, expected):
    (tmp_path / "perf.data").write_bytes(perf_data.profile(program, BASE, samples))

    def report(path):
        result = symd.run("perf", "report", "--stdio", "-n", "--sort", key, cwd=tmp_path,
                          env={"PATH": path, "HOME": str(tmp_path)})
        assert "addr2line" not in result.stderr
        return sorted(line.split() for line in re.findall(r"(?m)^[^#\n].*", result.stdout))
    ours = report(f"{ADDR2LINE.parent}{os.pathsep}{symd.env['PATH']}")
    assert len(list((symd.directory / "cache").glob("*.index"))) == 1
    assert any(row[2] == expected for row in ours) and ours == report(symd.env["PATH"])


def pprof_locations(symd, pprof, program, samples, folder, name, tool):
    """What pprof makes of a profile in gperftools' format, when `tool` is all that it can find."""
    folder.mkdir()
    (folder / name).symlink_to(tool)
    words = [0, 3, 0, 10000, 0, *(word for at in samples for word in (1, 1, at)), 0, 1, 0]
    (folder / "profile").write_bytes(
        struct.pack(f"={len(words)}Q", *words)
        + f"{BASE + 0x1000:x}-{BASE + 0x2000:x} r-xp 00001000 00:00 0 {program}\n".encode())
    text = symd.run(pprof, "-raw", "-symbolize=local", program, folder / "profile",
                    env={"PATH": str(folder), "HOME": str(folder)}).stdout
    return text.partition("\nLocations\n")[2].partition("Mappings\n")[0]


def compare_pprof(symd, pprof, program, samples, tmp_path, name):
    tools = {"llvm-symbolizer": (SYMBOLIZER, "/usr/bin/llvm-symbolizer-19"),
             "addr2line": (ADDR2LINE, "/usr/bin/addr2line")}
    ours, theirs = (pprof_locations(symd, pprof, program, samples, tmp_path / side, name, tool)
                    for side, tool in zip(("ours", "theirs"), tools[name]))
    assert list((symd.directory / "cache").glob("*.index"))
    assert "bank::rounded" in ours and "ledger.cpp:17" in ours and ours == theirs
    return ours


@pytest.mark.opt_in
@pytest.mark.ci
@pytest.mark.parametrize("name", ["llvm-symbolizer", "addr2line"])
def test_debians_pprof(symd, compiled, program, samples, tmp_path, name):
    """That of Debian 12 reads the layout in plain text."""
    build = ('GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=$PWD/cache CGO_ENABLED=0 '
             'go build "$@" github.com/google/pprof')
    pprof = compiled("pprof", "sh", "-c", build, "sh")
    compare_pprof(symd, pprof, program, samples, tmp_path, name)


@pytest.mark.opt_in
def test_a_recent_pprof(symd, program, samples, tmp_path):
    """It reads JSON, and keeps each function's first line. Put it in SYMD_TEST_PATH."""
    pprof = shutil.which("pprof", path=CLEAN_ENV["PATH"])
    assert pprof
    locations = compare_pprof(symd, pprof, program, samples, tmp_path, "llvm-symbolizer")
    assert re.search(r"bank::rounded .*ledger.cpp:17\S* s=15", locations)
