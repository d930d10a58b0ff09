"""Object files and kernel modules. An object must answer as the library linked from it does."""
import re

import pytest

from coins import configure
from harness import ADDR2LINE, FIXTURES, SYMBOLIZER, run

LEDGER = FIXTURES / "cache" / "ledger.cpp"
DRIVER = """int polls, limits[4] = {1};
__attribute__((section(".init.text"))) int start(void) { return polls = 1; }
int poll_once(int n) { return polls += n; }
__attribute__((section(".exit.text"))) void stop(void) { polls = limits[1]; }
"""


def places_in_functions(module):
    """SYMBOL+OFFSET for every other byte of the ledger's functions."""
    functions = re.findall(r"(?m)^\w+ (\w+) [TW] (main|_ZN4bank\w+)$",
                           run("llvm-nm-19", "-S", module).stdout)
    assert len(functions) == 4
    return [f"{name}+{offset}" for size, name in functions for offset in range(0, int(size, 16), 2)]


def link(folder):
    run("ld.lld-19", "-shared", "--no-relax", "unit.o", "-o", "unit.so", cwd=folder)


@pytest.mark.sanitized
@pytest.mark.parametrize("command", [
    "g++", "g++ -gdwarf-4 -gz -fdebug-types-section", "g++ -fdebug-types-section",
    "g++ -gsplit-dwarf -ffunction-sections", "clang++-19 -gdwarf64 -ffunction-sections",
    *(f"clang++-19 -Wa,--crel,--allow-experimental-crel --target={target}"
      for target in ("x86_64-linux -ffunction-sections", "aarch64-linux", "i386-linux")),
    *(f"clang++-19 --target={target}" for target in (
        "i386-linux", "aarch64_be-linux", "thumbv7-linux-gnueabi", "powerpc-linux", "s390x-linux",
        "powerpc64le-linux", "mips-linux", "mips64el-linux-gnuabi64", "loongarch64-linux",
        "riscv64-linux -mrelax"))])
def test_an_object_answers_as_its_library(symd, tmp_path, command):
    configure(symd, small_module_size=1)
    run(*command.split(), "-g", "-O1", "-fPIC", "-c", LEDGER, "-o", "unit.o", cwd=tmp_path)
    link(tmp_path)
    places = places_in_functions(tmp_path / "unit.o")
    of_object, of_library = (symd.run(ADDR2LINE, "-fie", tmp_path / name, *places).stdout
                             for name in ("unit.o", "unit.so"))
    assert "_ZN4bank7roundedEl\n" in of_object and "ledger.cpp:23" in of_object
    assert of_object == of_library
    assert symd.run(SYMBOLIZER, "-se", tmp_path / "unit.o", "DATA bank::balances+9").stdout in (
        f"bank::balances\n0 {size}\n{LEDGER}:7\n\n" for size in (32, 64))


@pytest.mark.parametrize("flags", [[], ["-ffunction-sections"]])
def test_a_plain_offset_is_in_the_first_section_that_is_long_enough(symd, tmp_path, flags):
    """At 0, addr2line names a variable if its section comes first."""
    run("g++", "-g", "-gdwarf-4", "-O1", *flags, "-c", LEDGER, "-o", "unit.o", cwd=tmp_path)
    offsets = [hex(offset) for offset in (*range(1, 128), 4096)]
    ours, theirs = (re.sub(r" \(discriminator \d+\)", "", symd.run(
        program, "-aie", "unit.o", *offsets, cwd=tmp_path).stdout)
        for program in (ADDR2LINE, "addr2line"))
    assert "ledger.cpp:12" in ours and "ledger.cpp:23" in ours and ours == theirs


@pytest.mark.sanitized
def test_a_kernel_module_with_its_debug_info_apart(symd, tmp_path):
    (tmp_path / "driver.c").write_text(DRIVER)
    (tmp_path / "bus.c").write_text("\n\nint attach(int n) { return n * 5; }\n")
    run("gcc", "-g", "-O1", "-c", "driver.c", "bus.c", cwd=tmp_path)
    run("ld", "-r", "--build-id", "driver.o", "bus.o", "-o", "whole.ko", cwd=tmp_path)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", "whole.ko", "ko.debug",
        cwd=tmp_path)
    run("objcopy", "-g", "--add-gnu-debuglink=ko.debug", "whole.ko", "bare.ko", cwd=tmp_path)
    for words, expected in (("0", "poll_once\ndriver.c:3"), ("attach+1", "attach\nbus.c:3"),
                            ("-j .init.text 2", "start\ndriver.c:2"),
                            ("-j .exit.text 2", "stop\ndriver.c:4"), ("-j .exit.text 99", "??\n")):
        theirs = run("addr2line", "-afse", "whole.ko", *words.split(), cwd=tmp_path).stdout
        assert expected in theirs
        for name in "whole.ko", "bare.ko":
            assert symd.run(ADDR2LINE, "-afse", name, *words.split(), cwd=tmp_path).stdout == theirs
    assert "poll_once at" in symd.ctl("lookup", tmp_path / "bare.ko", "0").stdout


@pytest.mark.parametrize("linker", ["ld", "ld.lld-19"])
def test_code_that_a_partial_link_discarded_names_nothing(symd, tmp_path, linker):
    """The second copy of the inline function leaves its debug info at 0, where `plain` lies."""
    (tmp_path / "plain.s").write_text("plain: .fill 64, 1, 0x90\n.size plain, 64\n")
    for level in 0, 2:
        run("g++", "-g", f"-O{level}", "-fno-inline", "-c", "-xc++", "-", "-o", f"{level}.o",
            input=f"inline int twice(int n) {{ return 2 * n; }} int (*p{level})(int) = twice;",
            cwd=tmp_path)
    run("gcc", "-c", "plain.s", cwd=tmp_path)
    run(linker, "-r", "plain.o", "0.o", "2.o", "-o", "all.o", cwd=tmp_path)
    answer = symd.run(ADDR2LINE, "-fie", "all.o", "1", cwd=tmp_path).stdout
    assert re.fullmatch(r"plain\n\S+:\?\n", answer)


@pytest.mark.sanitized
def test_what_cannot_be_relocated_gives_no_lines(symd, tmp_path):
    run("gcc", "-g", "-c", "-xc", "-", "-o", "unit.o", input=DRIVER, cwd=tmp_path)
    sound = (tmp_path / "unit.o").read_bytes()
    [table] = re.findall(r"\.rela\.debug_info +RELA +\w+ (\w+)",
                         run("readelf", "-SW", tmp_path / "unit.o").stdout)
    for name, at, reason in ("far.o", int(table, 16) + 24 + 3, "damaged"), ("odd.o", 19, "unknown"):
        (tmp_path / name).write_bytes(sound[:at] + b"\x7f" + sound[at + 1:])
        result = symd.ctl("explain", tmp_path / name, check=False)
        assert reason in result.stdout + result.stderr and "Lines:    yes" not in result.stdout
