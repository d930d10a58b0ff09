"""An address in a global, named down to its member."""
import shutil

import pytest

from hang_support import SOURCES
from harness import run
from shim_support import INCLUDE, SHARED

slow = [pytest.mark.opt_in, pytest.mark.ci]


def build(compiled, compiler, *flags):
    return compiled("fields", compiler, "-g", "-w", *flags, INCLUDE, SOURCES / "fields.cpp",
                    SOURCES / "fields_peer.cpp", *SHARED)


def check_fields(daemon, program, unknown=()):
    expected = ["-" if line.startswith(unknown) else line
                for line in daemon.run(program).stdout.split()]
    assert len(expected) == 24
    assert [location.get("field", "-") for location in daemon.show()["locations"]] == expected


@pytest.mark.sanitized
@pytest.mark.parametrize("how", [
    ("g++",), ("clang++-19", "-O2"), pytest.param(("g++", "-gdwarf-2", "-O2"), marks=slow),
    pytest.param(("g++", "-O2", "-flto"), marks=slow),
    pytest.param(("g++", "-gdwarf-4", "-fdebug-types-section", "-gz"), marks=slow),
    pytest.param(("clang++-19", "-fdebug-types-section"), marks=slow)], ids=" ".join)
def test_fields_are_as_the_source_writes_them(daemon, compiled, how):
    check_fields(daemon, build(compiled, *how))
    assert "(field config.slots[3].lock)" in daemon.ctl("show").stdout


@pytest.mark.sanitized
def test_separate_debug_file_with_dwz_and_zstd(daemon, compiled, tmp_path):
    first, _ = (shutil.copy(build(compiled, "g++"), tmp_path / name) for name in "ab")
    run("dwz", "-m", "common", "a", "b", cwd=tmp_path)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", "a", "a.debug",
        cwd=tmp_path)
    run("objcopy", "--strip-all", "--add-gnu-debuglink=a.debug", "a", cwd=tmp_path)
    check_fields(daemon, first)


@pytest.mark.sanitized
def test_split_dwarf_and_its_package(daemon, compiled, tmp_path):
    program = build(compiled, "clang++-19", "-gsplit-dwarf", "-fstandalone-debug")
    check_fields(daemon, program)
    copy = shutil.copy(program, tmp_path)
    run("llvm-dwp-19", "-e", program, "-o", f"{copy}.dwp", cwd=program.parent)
    check_fields(daemon, copy)


def test_types_are_read_once_and_only_when_asked_for(daemon, compiled):
    program = build(compiled, "g++")
    daemon.ctl("index", program)
    before = daemon.status()["cache"]["indexes"]
    check_fields(daemon, program)
    files = {path: path.stat().st_size for path in daemon.directory.glob("cache/**/*.index")}
    assert len(files) == before + 1
    assert sum(b"slots[3]" in path.read_bytes() for path in files) == 1
    daemon.stop()
    daemon.start()
    check_fields(daemon, program)
    assert {path: path.stat().st_size for path in files} == files


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("sanitizer, way, field", [
    ("thread", "race", "config.retries"), ("address", "poisoned", "config.retries"),
    ("address", "outside", None)])
def test_sanitizers_keep_their_words_and_show_adds_the_field(symd, compiled, compiler, sanitizer,
                                                             way, field):
    program = compiled("sanitized_fields", compiler, "-g", f"-fsanitize={sanitizer}",
                       SOURCES / "sanitized_fields.c")
    printed = symd.ctl("run", "--", program, way, check=False, env={"SYMD_RELEASE": "r9"}).stderr
    assert "global" in printed and "config.retries" not in printed
    locations = symd.show()["locations"]
    assert [each["field"] for each in locations if "field" in each] == [field] * bool(field)
    assert {each["kind"] for each in locations} == {"global"}
    shown = symd.ctl("show").stdout
    assert ("config.retries" in shown) == bool(field) and "r9" in shown
