"""One C++ library, built in every way. The source says what its probes must give; at all its other
addresses llvm-symbolizer or the plain build does."""
import shutil

import pytest

from differential import compare
from distribution import DEBUG_PYTHON, OLDER_CLANGXX
from harness import SYMBOLIZER, marked_line, run, symbol_address
from probes import (GARDEN, GARDEN_SOURCES, SOURCES, assert_chains, assert_garden, assert_harvest,
                    build_garden, code_addresses, data_at, frames_at, index_bytes, probe_chains)

GCC, CLANG = "g++", "clang++-19"
LLD = "-fuse-ld=lld-19"


def sanitized(*values):
    return pytest.param(*values, marks=pytest.mark.sanitized)


def assert_like_llvm(symd, module):
    addresses = code_addresses(module)
    assert len(addresses) > 200
    assert compare(symd, module, addresses) == ([], [])


def assert_same_answers(symd, module, original):
    addresses = code_addresses(original)
    assert frames_at(symd, module, addresses) == frames_at(symd, original, addresses)


@pytest.mark.parametrize("command", [
    "g++ -gdwarf-2", "g++ -gdwarf-3", "g++ -gdwarf-4", sanitized("g++ -gdwarf-5"), "g++ -O0",
    "g++ -gdwarf-4 -gdwarf64", "g++ -gdwarf-5 -gdwarf64", "g++ -g3 -fuse-ld=gold",
    "g++ -gdwarf-4 -fdebug-types-section", "g++ -gdwarf-5 -fdebug-types-section",
    "g++ -gno-as-loc-support -ffunction-sections", "g++ -m32", sanitized("g++ -flto"),
    "g++ -flto -flto-partition=max -gdwarf-4",
    "clang++-19 -gdwarf-2 -O0", "clang++-19 -gdwarf-3", "clang++-19 -gdwarf-4", OLDER_CLANGXX,
    "clang++-19 -gdwarf-5 -gdwarf64", "clang++-19 -gdwarf-4 -fdebug-types-section",
    "clang++-19 -gdwarf-5 -fdebug-types-section", "clang++-19 -fbasic-block-sections=all",
    "clang++-19 -ffunction-sections -fuse-ld=gold", f"clang++-19 -flto {LLD}",
    f"clang++-19 -flto=thin {LLD}", "clang++-19 -O0 -mllvm -minimize-addr-in-v5=Form",
])
def test_versions_and_linkers(symd, tmp_path, command):
    module = build_garden(tmp_path, *command.split())
    assert_garden(symd, module)
    assert_harvest(symd, module)
    assert_like_llvm(symd, module)


@pytest.mark.parametrize("target", [
    "aarch64-linux-gnu", "aarch64_be-linux-gnu", "armv7-linux-gnueabihf",
    "thumbv7-linux-gnueabihf", "i686-linux-gnu", sanitized("powerpc-linux-gnu"), "mips-linux-gnu",
    "powerpc64le-linux-gnu", "riscv64-linux-gnu", "s390x-linux-gnu",
])
def test_architectures(symd, tmp_path, target):
    module = build_garden(tmp_path, CLANG, f"--target={target}", "-fno-exceptions", link=[LLD])
    assert_garden(symd, module)
    assert_harvest(symd, module)
    assert_like_llvm(symd, module)

    # Without DWARF, each function's symbol covers just the same bytes.
    bare = tmp_path / "bare.so"
    run("llvm-objcopy-19", "--strip-debug", module, bare)
    addresses = code_addresses(module)
    assert ([frames[-1].function for frames in frames_at(symd, bare, addresses)]
            == [frames[-1].function for frames in frames_at(symd, module, addresses)])


@pytest.mark.parametrize("flags", ["-no-pie -fuse-ld=bfd", "-static -fuse-ld=gold", f"-pie {LLD}"])
def test_executables(symd, tmp_path, flags):
    run(CLANG, "-g", "-O2", "-fPIE", "-nostdlib", *flags.split(), *GARDEN_SOURCES,
        "-Wl,--entry=_ZN6garden5pruneEi,--defsym=alarm_bell=_ZN6garden5pruneEi",
        "-o", tmp_path / "garden")
    assert_garden(symd, tmp_path / "garden")
    assert_harvest(symd, tmp_path / "garden")


@pytest.mark.parametrize("command", ["g++ -g1", "clang++-19 -gline-tables-only"])
def test_line_tables_only(symd, tmp_path, command):
    """Inlined functions can have bare names here."""
    module = build_garden(tmp_path, *command.split())
    assert_chains(probe_chains(symd, module), [
        " < ".join([f"*@{frame.split('@')[1]}" for frame in inlined] + [outermost])
        for *inlined, outermost in (chain.split(" < ") for chain in GARDEN)])
    assert_like_llvm(symd, module)


@pytest.mark.parametrize("command, packer", [
    ("g++ -gdwarf-4", "dwp"), ("g++ -gdwarf-4 -fdebug-types-section", "llvm-dwp-19"),
    ("g++ -gdwarf-5", None), ("g++ -gdwarf-5 -fdebug-types-section -gz", None),
    ("g++ -gdwarf-5 -gdwarf64", None), ("clang++-19 -gdwarf-4", "dwp"),
    sanitized("clang++-19 -gdwarf-5 -fdebug-types-section", "llvm-dwp-19"),
    ("clang++-19 -fsplit-dwarf-inlining -ffunction-sections", "llvm-dwp-19"),
    ("clang++-19 --target=powerpc-linux-gnu -fno-exceptions", None),
    ("clang++-19 -gsplit-dwarf=single", None), ("clang++-19 -flto=thin", None),
    ("clang++-19 -flto", None),
])
def test_split_dwarf(symd, tmp_path, command, packer):
    compiler, *flags = command.split()
    module = build_garden(tmp_path, compiler, "-gsplit-dwarf", *flags,
                          link=[LLD] if compiler == CLANG else [])
    assert ".dwo" in run("llvm-dwarfdump-19", module).stdout or "single" in command
    assert_garden(symd, module)
    assert_harvest(symd, module)
    if packer:
        addresses = code_addresses(module)
        from_dwo_files = frames_at(symd, module, addresses)
        run(packer, "-o", "packed.so.dwp", "garden.dwo", "shed.dwo", cwd=tmp_path)
        for dwo in tmp_path.glob("*.dwo"):
            dwo.unlink()
        packed = shutil.copy(module, tmp_path / "packed.so")
        assert frames_at(symd, packed, addresses) == from_dwo_files
        assert_harvest(symd, packed)


def test_package_of_gcc_and_dwarf_5(symd, tmp_path):
    """llvm-dwp misreads the larger units of gcc, so this one is small."""
    run("gcc", "-gdwarf-5", "-gsplit-dwarf", "-O2", "-fPIC", "-c", SOURCES / "nested.c",
        cwd=tmp_path)
    run("gcc", "-shared", "-nostdlib", "nested.o", "-o", "nested.so", cwd=tmp_path)
    run("llvm-dwp-19", "nested.dwo", "-o", "nested.so.dwp", cwd=tmp_path)
    (tmp_path / "nested.dwo").unlink()
    assert_chains(probe_chains(symd, tmp_path / "nested.so"),
                  ["rung@rung", "grip@grip < climb@climb grips"])


@pytest.mark.parametrize("flags, dwz_flags", [
    ("-O0 -gdwarf-4", "-m common.debug"),
    sanitized("-O2", "-m common.debug"), ("-O2", "--dwarf-5 -m common.debug"),
    ("-O2 -flto", "-m common.debug"),
])
def test_dwz(symd, tmp_path, flags, dwz_flags):
    original = build_garden(tmp_path, GCC, *flags.split())
    module = shutil.copy(original, tmp_path / "one.so")
    run("dwz", *dwz_flags.split(), module, shutil.copy(original, tmp_path / "two.so"), cwd=tmp_path)
    assert "DW_TAG_imported_unit" in run("readelf", "--debug-dump=abbrev", module).stdout
    assert_garden(symd, module)
    assert_harvest(symd, module)
    assert_same_answers(symd, module, original)


@pytest.mark.sanitized
def test_variable_that_dwz_moved_to_a_partial_unit(symd, tmp_path):
    objects = [tmp_path / f"{name}.o" for name in ("north", "south", "west")]
    for path in objects:
        run(GCC, "-g", "-fPIC", f"-DUSER={path.stem}", "-c", SOURCES / "common.cc", "-o", path)
    module = tmp_path / "common.so"
    run(GCC, "-shared", "-nostdlib", *objects, "-o", module)
    run("dwz", module)
    partial_units = run("readelf", "--debug-dump=info", module).stdout.split("compile_unit")[0]
    assert "DW_OP_addr" in partial_units
    start = symbol_address(module, "openings")
    line = marked_line(SOURCES / "common.cc", "openings")
    assert data_at(symd, module, start) == ("openings", start, 16, f"common.cc:{line}")


@pytest.mark.sanitized
@pytest.mark.parametrize("method", ["zlib-gabi", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("word_size", ["-m64", "-m32"])
def test_compressed_sections(symd, tmp_path, compiled, method, word_size):
    original = compiled("garden.so", GCC, word_size, "-g", "-O2", "-fPIC", "-shared", "-nostdlib",
                        *GARDEN_SOURCES)
    module = tmp_path / "compressed.so"
    run("objcopy", f"--compress-debug-sections={method}", original, module)
    assert module.stat().st_size < original.stat().st_size
    assert_garden(symd, module)
    assert_same_answers(symd, module, original)


@pytest.mark.parametrize("command", ["g++", "g++ -gsplit-dwarf", f"clang++-19 {LLD}"])
def test_thread_local_variables_have_no_address(symd, tmp_path, command):
    """Their symbols hold offsets, and .tbss shares its addresses with the sections after it."""
    module = build_garden(tmp_path, *command.split())
    queries = "".join(f"DATA {address:#x}\n" for address in range(0, 0x8000, 8))
    names = symd.run(SYMBOLIZER, f"--obj={module}", input=queries).stdout.splitlines()[::4]
    assert "garden::harvest" in names and not {"gloves", "boots"} & set(names)
    start = symbol_address(module, "_ZZN6garden4tendENS_4SeedEiE6visits")
    assert data_at(symd, module, start + 9)[:3] == ("garden::tend(garden::Seed, int)::visits",
                                                    start, 24)


def test_index_is_like_the_sample_of_its_version(tmp_path):
    """When this fails, raise INDEX_VERSION, so that old indexes are built again, and replace the
    sample: symd-indexer --locals --output sample.index sample.so"""
    written = index_bytes(SOURCES / "sample.so", tmp_path / "index", "--locals")
    assert written == (SOURCES / "sample.index").read_bytes()


@pytest.mark.parametrize("module", [DEBUG_PYTHON, "glibc", "g++ -flto",
                                    "g++ -gsplit-dwarf"])
def test_index_does_not_depend_on_threads_or_order(tmp_path, module):
    if module == "glibc":
        module = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    elif module.startswith(GCC):
        module = build_garden(tmp_path, *module.split())
    first, *others = (index_bytes(module, tmp_path / "index", *flags.split()) for flags in (
        "--threads=1", "--threads=1", "--threads=2", "--threads=7", "--threads=1 --reverse",
        "--threads=3 --reverse"))
    assert b".c\0" in first or b".cc\0" in first
    assert [other == first for other in others] == [True] * 5
