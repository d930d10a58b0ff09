"""Which name and which path an address gets."""
import re
import shutil

import pytest

from differential import compare
from harness import FIXTURES, SYMBOLIZER, marked_line, run, symbol_address
from probes import (GARDEN_SOURCES, SOURCES, assert_chains, chains_at, code_addresses, data_at,
                    find_probes, frames_at, probe_chains)

LIBRARY = ["-g", "-shared", "-fPIC", "-nostdlib"]


def names_by_probe(symd, module):
    names, addresses = zip(*find_probes(module))
    return {name: frames[-1].function
            for name, frames in zip(names, frames_at(symd, module, addresses))}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_nested_functions(symd, compiled, level):
    module = compiled("nested.so", "gcc", level, *LIBRARY, SOURCES / "nested.c")
    assert_chains(probe_chains(symd, module), ["rung@rung", "grip@grip < climb@climb grips"])


def test_cold_part_in_strict_dwarf_2(symd, compiled):
    module = compiled("pump.so", "gcc", "-O2", *LIBRARY, "-gdwarf-2", "-gstrict-dwarf",
                      FIXTURES / "cases" / "hot-cold-split" / "pump.c")
    [frames] = frames_at(symd, module, [symbol_address(module, "run_pump.cold")])
    assert frames[-1].function == "run_pump"


def test_fortran(symd, compiled):
    source = SOURCES / "tides.f90"
    module = compiled("tides.so", "gfortran", "-O2", *LIBRARY, source)
    listing = run("objdump", "--disassemble", module).stdout
    calls = [int(re.search(rf"(\w+):.*call.*<{name}_@plt>", listing)[1], 16)
             for name in ("gauge", "sound")]
    assert chains_at(symd, module, calls) == [
        "swell@swell gauges < __tides_MOD_rise@rise swells", "ebb_@ebb sounds"]
    levels = symbol_address(module, "__tides_MOD_levels")
    assert data_at(symd, module, levels + 19) == (
        "__tides_MOD_levels", levels, 20, f"tides.f90:{marked_line(source, 'levels')}")
    assert data_at(symd, module, symbol_address(module, "harbour_") + 4)[::2] == ("harbour_", 16)
    assert compare(symd, module, code_addresses(module)) == ([], [])


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(symd, compiled, flags):
    """An executable exports nothing, so no alias can make up for a wrong name."""
    source = SOURCES / "mill.rs"
    module = compiled("mill", "gcc", "-pie", "-nostdlib", "-Wl,--entry=0", compiled(
        "mill.o", "rustc", "--edition=2021", "--crate-type=lib", "--emit=obj", "-g", "-O",
        "-Cpanic=abort", *flags, source))
    assert_chains(probe_chains(symd, module), [
        "mill::wheel::creak*@creak < mill::wheel::turn::{*closure*@closure creaks"
        " < mill::wheel::each*@each acts",
        "<mill::part::Cog as core::ops::drop::Drop>::drop*@wear", "main.cold@chill"])
    [turns] = re.findall(r"(\w+) D \S*TURNS", run("nm", module).stdout)
    name, _, size, place = data_at(symd, module, int(turns, 16) + 7)
    assert name.startswith("mill::wheel::TURNS")
    assert (size, place) == (20, f"mill.rs:{marked_line(source, 'turns')}")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_aliases_and_versions(symd, tmp_path, compiled, linker):
    module = compiled("aliases.so", "gcc", *LIBRARY, f"-fuse-ld={linker}", SOURCES / "aliases.c",
                      f"-Wl,--version-script={SOURCES / 'aliases.map'}")
    exported = {"hidden": "hoist", "exported": "zenith", "old": "moor", "new": "moor"}
    assert names_by_probe(symd, module) == {**exported, "local": "bilge"}
    for flag, local in (("--strip-debug", "bilge"), ("--strip-all", "??"),
                        ("--strip-sections", "??")):
        run("llvm-objcopy-19", flag, module, tmp_path / flag)
        assert names_by_probe(symd, tmp_path / flag) == {**exported, "local": local}


@pytest.mark.parametrize("flag", ["-g", "-g0"])
def test_resolver_does_not_take_the_name_of_its_ifunc(symd, tmp_path, flag):
    run("gcc", *LIBRARY, flag, f"-I{SOURCES}", "-xc", "-", "-o", tmp_path / "ifunc.so", input="""
        #include "probe.h"
        static void *choose(void) { PROBE(resolver); return 0; }
        void copy(void) __attribute__((ifunc("choose")));
    """)
    assert names_by_probe(symd, tmp_path / "ifunc.so") == {"resolver": "choose"}


def test_function_without_debug_info_does_not_get_the_line_before_it(symd, tmp_path):
    """gnat writes such functions. `quiet` lies in the unit's sequence, but not in its ranges."""
    (tmp_path / "gap.s").write_text("""
        .file 1 "gap.adb"
        first: .loc 1 10; nop; nop
        quiet: nop; nop
        last: .loc 1 20; nop; nop
        .Lend:
        .section .text.more, "ax"
        more: .loc 1 30; nop
        .section .debug_abbrev
        .byte 1, 0x11, 0, 0x10, 0x17, 0x55, 0x17, 0, 0, 0  # a unit: lines, ranges
        .section .debug_ranges
        .quad first, quiet, last, .Lend, more, more + 1, 0, 0
        .section .debug_info
        .long 16; .short 4; .long 0; .byte 8, 1; .long 0, 0
    """)
    module = tmp_path / "gap.so"
    run("gcc", "-shared", "-nostdlib", tmp_path / "gap.s", "-o", module)
    start = symbol_address(module, "first")
    assert [(frame.function, frame.line)
            for [frame] in frames_at(symd, module, range(start + 1, start + 7))] == [
        ("first", 10), ("quiet", 0), ("quiet", 0), ("last", 20), ("last", 20), ("more", 30)]


def test_second_section_that_dwarf_2_cannot_claim(symd, tmp_path):
    (tmp_path / "two.s").write_text('first: nop\n.section .text.more, "ax"\nmore: nop\n')
    module = tmp_path / "two.so"
    run("clang-19", "-gdwarf-2", "-shared", "-nostdlib", tmp_path / "two.s", "-o", module)
    assert "DW_AT_ranges" not in run("readelf", "--debug-dump=info", module).stdout
    addresses = [symbol_address(module, name) for name in ("first", "more")]
    assert [(frame.function, frame.line) for [frame] in frames_at(symd, module, addresses)] == [
        ("first", 1), ("more", 3)]


def test_function_goes_on_after_many_symbols_inside_it(symd, tmp_path):
    inner = [f"inner{number}" for number in range(600)]
    module = tmp_path / "nest.so"
    run("gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", module, input="\n".join([
        "outer: nop", *(f"{name}: nop; nop; .size {name}, 1" for name in inner),
        ".size outer, . - outer", "after: nop\n"]))
    start = symbol_address(module, "outer")
    assert [frame.function for [frame] in frames_at(symd, module, range(start, start + 1202))] == [
        "outer", *(name for each in inner for name in (each, "outer")), "after"]


def test_symbol_without_a_size_does_not_name_stripped_code(symd, compiled):
    module = compiled("sizeless.so", "gcc", *LIBRARY, "-s", SOURCES / "sizeless.c")
    assert names_by_probe(symd, module) == {"handwritten": "handwritten", "stripped": "??"}


def test_glibc_has_its_public_names(symd):
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    symbols = run("nm", "--dynamic", libc).stdout
    names = ["raise", "abort", "fopen", "pthread_create", "__libc_start_main", "write",
             "qsort", "printf", "exit"]
    addresses = [int(re.search(rf"(\w+) . {name}@@", symbols)[1], 16) for name in names]
    outermost = [frames[-1] for frames in frames_at(symd, libc, addresses)]
    assert [frame.function for frame in outermost] == names
    assert all(frame.line for frame in outermost)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("linker", ["gold", "lld"])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_folded_functions_report_the_copy_that_was_kept(symd, tmp_path, compiled, compiler, linker,
                                                        order):
    names = {"a": ("pears", "apples"), "b": ("figs", "quinces")}
    objects = [compiled("folded.o", compiler, "-g", "-O1", "-fPIC", "-ffunction-sections", "-c",
                        f"-DFIRST={first}", f"-DSECOND={second}", SOURCES / "folded.c")
               for first, second in map(names.get, order)]
    module = tmp_path / "folded.so"
    link = run("gcc", *LIBRARY, f"-fuse-ld={linker}", "-Wl,--icf=all,--print-icf-sections",
               *objects, "-o", module)
    [kept] = set(re.findall(r"(?:selected section .*|into ')\.text\.(\w+)",
                            link.stdout + link.stderr))
    mark = "first" if kept in ("pears", "figs") else "second"
    assert probe_chains(symd, module) == [f"weigh@weigh < {kept}@{mark}"]


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gsplit-dwarf", "-flto", "-g1"])
def test_function_that_gcc_folds_is_not_taken_for_an_exported_alias(symd, tmp_path, flags):
    (tmp_path / "scales.cc").write_text(
        "int tally(int);\n"
        "static __attribute__((noinline)) int inner(int count) { return tally(count) * 3; }\n"
        "__attribute__((noinline)) int outer(int count) { return tally(count) * 3; }\n"
        "int both(int count) { return inner(count) + outer(count + 1); }\n")
    run("g++", *LIBRARY, "-O2", flags, "scales.cc", "-o", "scales.so", cwd=tmp_path)
    module = tmp_path / "scales.so"
    [address] = set(re.findall(r"(\w+) [tT] \w*(?:inner|outer)", run("nm", module).stdout))
    [[frame]] = frames_at(symd, module, [int(address, 16)])
    assert (frame.function.removesuffix("(int)"), frame.line) == ("inner", 2)


def test_folded_local_functions_never_take_the_name_of_a_twin(symd, compiled):
    module = compiled("twins.so", "g++", *LIBRARY, "-ffunction-sections", "-fuse-ld=lld",
                      "-Wl,--icf=all", SOURCES / "twins.cc")
    found = [frames[0] for frames in frames_at(symd, module, dict(find_probes(module)).values())]
    assert len(find_probes(module)) == 3
    assert {(frame.function.removeprefix("(anonymous namespace)::"), frame.line)
            for frame in found} == {("Quince::weigh(int)", 6), ("peel", 9), ("crate<22>", 12)}


@pytest.mark.parametrize("compiler", ["gcc", "clang-19", "clang-19 -fpatchable-function-entry=8,8"])
def test_what_gold_discards_names_nothing_where_it_meets_live_code_and_data(symd, compiled,
                                                                            compiler):
    source = SOURCES / "intruders.c"
    unit = compiled("intruders.o", *compiler.split(), "-g", "-fPIE", "-c", source)
    module = compiled("intruders", "gcc", "-pie", "-nostdlib", "-fuse-ld=gold",
                      "-Wl,--gc-sections,--entry=main", unit)
    assert "ruin" not in run("nm", module).stdout
    queries = "".join(f"CODE {address}\nDATA {address}\n" for address in range(0x2400))
    assert "ruin" not in symd.run(SYMBOLIZER, f"--obj={module}", input=queries).stdout
    answers = frames_at(symd, module, code_addresses(module))
    assert {frames[0].function for frames in answers} == {"main"}
    lantern = symbol_address(module, "lantern")
    assert data_at(symd, module, lantern + 299) == (
        "lantern", lantern, 300, f"intruders.c:{marked_line(source, 'lantern')}")


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang-19 -gdwarf-4",
                                      "clang-19 -gdwarf-5"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_discarded_code_names_nothing(symd, tmp_path, compiled, compiler, linker):
    unit = compiled("discarded.o", *compiler.split(), "-g", "-fPIE", "-c", SOURCES / "discarded.c")
    module = tmp_path / "discarded"
    run("gcc", "-pie", "-nostdlib", f"-fuse-ld={linker}", "-Wl,--gc-sections,--entry=main", unit,
        "-o", module)
    assert "ruin" not in run("nm", module).stdout
    assert probe_chains(symd, module) == ["lamp@lamp < main@main lights"]
    answers = frames_at(symd, module, range(0x2400))
    assert {frame.function for frames in answers for frame in frames} == {"??", "lamp", "main"}


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_local_function_without_lines_has_the_file_of_its_symbol(symd, compiled, compiler):
    module = compiled("bare.so", compiler, "-shared", "-fPIC", "-nostdlib", *GARDEN_SOURCES)
    [weed] = [address for name, address in find_probes(module) if name == "weed"]
    assert frames_at(symd, module, [weed]) == [
        [("garden::(anonymous namespace)::weed(int)", "garden.cc", 0, 0)]]


def test_powerpc_function_descriptors(symd, compiled):
    module = compiled("descriptors.so", "yaml2obj-19", SOURCES / "descriptors.yaml")
    answers = frames_at(symd, module, [0x101f, 0x1020, 0x102f, 0x1030, 0x2000])
    assert [frames[0].function for frames in answers] == ["??", "row", "row", "??", "??"]


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -flto",
                                      "clang-19 -gdwarf-4", "clang-19 -gdwarf-5"])
@pytest.mark.parametrize("root", [None, "/usr/src/mapped", ".", "./relative"])
def test_full_paths(symd, tmp_path, compiler, root):
    """The source is named by a relative path, and the header is found through an absolute one."""
    for folder in ("build", "source", "include"):
        (tmp_path / folder).mkdir()
    (tmp_path / "include" / "inner.h").write_text(
        f'#include "{SOURCES}/probe.h"\nstatic INLINE void inner(void) {{ PROBE(inner); }}\n')
    (tmp_path / "build" / "middle.h").write_text("static INLINE void middle(void) { inner(); }\n")
    (tmp_path / "source" / "outer.c").write_text(
        '#include <inner.h>\n#include <middle.h>\nvoid outer(void) { middle(); }\n')
    mapping = [f"-ffile-prefix-map={tmp_path}/build={root}"] if root else []
    run(*compiler.split(), *LIBRARY, *mapping, f"-I{tmp_path}/include", f"-I{tmp_path}/build",
        "../source/outer.c", "-o", "paths.so", cwd=tmp_path / "build")
    module = tmp_path / "build" / "paths.so"
    [frames] = frames_at(symd, module, [address for _, address in find_probes(module)])
    base = root or tmp_path / "build"
    assert [frame.path.replace("././", "./") for frame in frames] == [
        f"{tmp_path}/include/inner.h", f"{base}/middle.h", f"{base}/../source/outer.c"]


@pytest.mark.parametrize("command", [
    pytest.param("clang-19 -O0", marks=pytest.mark.sanitized), "clang-19 -O2 -gdwarf-4",
    "clang-19 -O2 -gsplit-dwarf", "clang-19 -O2 --target=aarch64-linux-gnu -fsanitize=hwaddress",
    "clang-19 -xc++ -O0 -fdebug-types-section", "gcc -O0", "gcc -O2", "gcc -O2 -gdwarf-4",
    "gcc -O2 -gdwarf-4 -gsplit-dwarf", "gcc -O2 -flto",
])
def test_locals(symd, tmp_path, command):
    """Names and sizes come from the source; offsets and tags from llvm-symbolizer."""
    shutil.copy(SOURCES / "locals.c", tmp_path)
    run(*command.split(), "-g", "-fPIC", "-c", "locals.c", cwd=tmp_path)
    linker = ["gcc"] if command.startswith("gcc") else ["ld.lld-19"]
    run(*linker, "-shared", "locals.o", "-o", "locals.so", cwd=tmp_path)
    module = tmp_path / "locals.so"
    [start] = re.findall(r"(\w+) T \w*ship", run("nm", module).stdout)

    def locals_by_name(program):
        lines = symd.run(program, f"--obj={module}", f"FRAME 0x{start}").stdout.splitlines()[:-1]
        return {name: (function, place, *numbers.split())
                for function, name, place, numbers in zip(*[iter(lines)] * 4)}

    ours, theirs = locals_by_name(SYMBOLIZER), locals_by_name("llvm-symbolizer-19")
    source = tmp_path / "locals.c"
    assert {name: (function, place, size) for name, (function, place, _, size, _) in ours.items()} \
        == {"weight": ("ship", f"{source}:13", "4"), "port": ("ship", f"{source}:13", "8"),
            "crates": ("ship", f"{source}:15", "48"), "tags": ("ship", f"{source}:18", "10"),
            "layers": ("stack", f"{source}:7", "4"), "straps": ("stack", f"{source}:9", "14")}
    assert all(ours[name][2] != "??" for name in ("crates", "tags", "straps"))
    for name, (_, _, offset, _, tag) in theirs.items():
        assert offset in (ours[name][2], "??") and tag == ours[name][4]
