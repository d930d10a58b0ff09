"""Cores as people keep them: compressed, piped, reordered, and away from their programs."""
import json
import os
import re
import shutil
import struct
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hang_support import (UNWINDING, core_of, dump, hanging, needs_kernel_cores, split_debug_file,
                          stack, ways_program)
from harness import PRELOAD, SYMCTL, run
from namespaces import require_namespaces
from shim_support import SOURCES, functions, notes

pytestmark = [needs_kernel_cores, pytest.mark.sanitized]

CALLERS = ["third", "second", "first", "main"]


@pytest.fixture
def core(symd, compiled, tmp_path):
    return dump(symd, tmp_path / "cores", ways_program(compiled, "-g"), "fault")


def callers(report):
    return functions(report["stacks"][0])[:4]


def elsewhere(tmp_path, name):
    return {"SYMD_DIR": str(tmp_path / name)}


def packed(core, tool):
    return run(tool, "-1", "-c", core, text=False).stdout


def piped(symd, data, **options):
    return symd.ctl("core", "--format", "json", "-", input=data, text=False, **options)


def test_every_form_is_one_crash(daemon, compiled, core, tmp_path):
    plain = core_of(daemon, core)
    assert callers(plain) == CALLERS
    for tool in ("zstd", "xz", "gzip", "lz4"):
        (tmp_path / "packed").write_bytes(packed(core, tool))
        assert core_of(daemon, tmp_path / "packed") == plain
    with core.open() as file:
        assert core_of(daemon, "-", stdin=file) == plain
    for data in (core.read_bytes(), packed(core, "zstd")):
        assert json.loads(piped(daemon, data).stdout) == plain
    assert len(daemon.list()) == 1
    core_of(daemon, dump(daemon, tmp_path / "again", ways_program(compiled, "-g"), "fault"))
    assert len(daemon.list()) == 2


@pytest.mark.parametrize("tool", ["zstd", "xz", "gzip", "lz4"])
def test_cut_archive_says_so(symd, core, tool):
    data = packed(core, tool)
    for size in (20, len(data) // 2):
        result = piped(symd, data[:size], check=False)
        assert b"cannot unpack the rest of standard input" in result.stderr
        assert result.returncode == 1 or "missing" in notes(json.loads(result.stdout))


@pytest.mark.parametrize("tool, checksum", [("gzip", -8), ("zstd", -4), ("lz4", -4)])
def test_damaged_archive_says_so(symd, core, tool, checksum):
    data = bytearray(packed(core, tool))
    data[checksum] ^= 1
    assert b"damaged" in (said := piped(symd, data, check=False).stderr) or b"unpack" in said


@pytest.mark.ci
def test_size_costs_no_memory_and_leaves_no_file(daemon, core, tmp_path):
    def peak(extra):
        (tmp_path / "tmp").mkdir(exist_ok=True)
        script = 'cat "$0"; yes | head -c $1'
        with subprocess.Popen(["sh", "-c", script, core, extra], stdout=subprocess.PIPE) as source:
            symctl = subprocess.Popen([SYMCTL, "core", "-"], stdin=source.stdout,
                                      stdout=subprocess.DEVNULL,
                                      env={**daemon.env, "TMPDIR": str(tmp_path / "tmp")})
            _, status, usage = os.wait4(symctl.pid, 0)
        assert status == 0 and not list((tmp_path / "tmp").iterdir())
        return usage.ru_maxrss
    assert peak("200M") < peak("1") + 50 * 1024
    result = piped(daemon, core.read_bytes(), check=False, env={"TMPDIR": str(tmp_path / "none")})
    assert result.returncode == 1 and b"set TMPDIR" in result.stderr


def test_segments_and_files_in_any_order(symd, core, tmp_path):
    data = bytearray(core.read_bytes())
    [start], [count] = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    rows = [data[start + 56 * i:start + 56 * (i + 1)] for i in range(count)]
    data[start:start + 56 * count] = b"".join(reversed(rows))
    note = data.index(b"ELIFCORE")
    [size], [count] = struct.unpack_from("<I", data, note - 4), struct.unpack_from("<Q", data,
                                                                                   note + 12)
    start, end = note + 28, note + 12 + size
    rows = [data[start + 24 * i:start + 24 * (i + 1)] for i in range(count)]
    paths = [path + b"\0" for path in data[start + 24 * count:end].split(b"\0")[:count]]
    data[start:end] = b"".join(rows[::-1] + paths[::-1])
    report = json.loads(piped(symd, bytes(data), env=elsewhere(tmp_path, "other")).stdout)
    assert report["stacks"] == core_of(symd, core)["stacks"] and callers(report) == CALLERS


@pytest.fixture
def stripped(symd, compiled, tmp_path):
    """A core, and its program and debug file, which are where nothing looks for them."""
    program = shutil.copy(ways_program(compiled, "-g"), tmp_path)
    debug_file = split_debug_file(program, tmp_path / "hidden")
    core = dump(symd, tmp_path / "cores", program, "fault")
    return core, shutil.move(program, debug_file.with_suffix("")), debug_file


def test_better_reading_takes_the_place_of_the_first(symd, stripped, tmp_path):
    core, program, debug_file = stripped
    first = core_of(symd, core)
    assert callers(first) != CALLERS and "--sysroot" in notes(first)["missing"]
    root = tmp_path / "root"
    (root / str(tmp_path)[1:]).mkdir(parents=True)
    shutil.copy(program, root / str(tmp_path)[1:] / "ways")
    shutil.copy(debug_file, root / "ways.debug")
    link = root / "usr/lib/debug" / debug_file.relative_to(tmp_path / "hidden")
    link.parent.mkdir(parents=True)
    link.symlink_to("/ways.debug")
    better = core_of(symd, core, "--sysroot", root)
    assert callers(better) == CALLERS and "missing" not in notes(better)
    assert better["id"] == first["id"] and symd.reports() == [better] == [core_of(symd, core)]


def test_program_by_build_id(symd, stripped, tmp_path):
    report = core_of(symd, stripped[0], env={"SYMD_DEBUG_DIRS": str(tmp_path / "hidden")})
    assert callers(report) == CALLERS


def test_program_from_debuginfod(symd, stripped, tmp_path):
    core, program, debug_file = stripped
    folder = tmp_path / "site" / "buildid" / (debug_file.parent.name + debug_file.stem)
    folder.mkdir(parents=True)
    shutil.copy(program, folder / "executable")
    shutil.copy(debug_file, folder / "debuginfo")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            report = core_of(symd, core,
                             env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"})
        finally:
            server.shutdown()
    assert callers(report) == CALLERS and "missing" not in notes(report)


def test_debug_file_of_a_container(symd, compiled, tmp_path):
    require_namespaces()
    program = shutil.copy(ways_program(compiled, "-g"), tmp_path)
    split_debug_file(program, tmp_path / "debug")
    script = 'mount --bind "$0" /usr/lib/debug && exec "$1" wait'
    with hanging("unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "debug",
                 program) as process:
        assert set(CALLERS) < set(functions(stack(symd, process.pid)["stacks"][0]))


@pytest.mark.parametrize("way, expected", [
    ("assert", {"message": "Assertion `!is(\"assert\")' failed."}),
    ("abort_in_handler", {"handler": "after a fault", "cause": "not mapped"}),
    ("late", {"exception": "shop::Late", "what": "order 17 is late"}),
    ("refused", {"exception": "shop::Refused", "what": "the card was refused"}),
    ("bounds", {"assertion": "size()' failed"}),
    ("number", {"exception": "int"}), ("none", {})])
def test_core_has_what_the_crash_handler_saw(daemon, compiled, tmp_path, way, expected):
    program = ways_program(compiled, "-g")
    if way not in ("assert", "abort_in_handler"):
        program = compiled("throws", "g++", "-g", "-O1", "-D_GLIBCXX_ASSERTIONS", "-pthread",
                           UNWINDING / "throws.cc")
    daemon.run(program, way, check=False, env={"LD_PRELOAD": str(PRELOAD)})
    seen = daemon.show()
    report = core_of(daemon, dump(daemon, tmp_path / "cores", program, way))
    assert (report["title"], report["signature"]) == (seen["title"], seen["signature"])
    assert notes(report).keys() == notes(seen).keys()
    assert all(words in notes(report)[key] for key, words in expected.items())


@pytest.mark.ci
def test_panic_of_rust(symd, compiled, tmp_path):
    program = compiled("panic", "rustc", "-g", "-Cpanic=abort", SOURCES / "panic.rs")
    said = symd.run(program, check=False).stderr
    report = core_of(symd, dump(symd, tmp_path / "cores", program))
    # The releases that start the message with an empty line are those that leave it in memory.
    expected = said.partition("\nnote: ")[0].strip() if said.startswith("\n") else ""
    thread = re.compile(r"\(\d+\) ")
    assert thread.sub("", notes(report).get("panic", "")) == thread.sub("", expected)
