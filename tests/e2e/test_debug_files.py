"""Finding debug files, and refusing those that are stale or damaged."""
import os
import re
import shutil

import pytest

from harness import run, symbol_address
from probes import (GARDEN_SOURCES, assert_garden, assert_harvest, build_garden, find_probes,
                    frames_at)

pytestmark = pytest.mark.sanitized


@pytest.fixture
def builds(compiled):
    """The library, and another build of it."""
    return [compiled("garden.so", "g++", "-m64", "-g", level, "-fPIC", "-shared", "-nostdlib",
                     *GARDEN_SOURCES) for level in ("-O2", "-O1")]


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


def split_off(full, folder, *flags):
    """Returns a stripped module with a debug link, and its debug file, which is out of reach."""
    (folder / "lib").mkdir(exist_ok=True)
    module, debug = folder / "lib" / "garden.so", folder / "garden.debug"
    run("objcopy", "--only-keep-debug", *flags, full, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", *flags, full, module)
    return module, debug


def by_build_id(root, module):
    [digits] = re.findall(r"Build ID: (\w+)", run("readelf", "--notes", module).stdout)
    return root / ".build-id" / digits[:2] / f"{digits[2:]}.debug"


def probe_frames(symd, module):
    return frames_at(symd, module, [address for _, address in find_probes(module)])


def has_lines(symd, module):
    return any(frame.line for frames in probe_frames(symd, module) for frame in frames)


def has_inlined_calls(symd, module):
    return any(len(frames) > 1 for frames in probe_frames(symd, module))


def explanation(symd, module):
    return symd.ctl("explain", module, check=False).stdout


def test_places_are_tried_in_the_order_of_gdb(symd, tmp_path, builds):
    """Each file is installed after the index was built, and takes over from the one before."""
    module, debug = split_off(builds[0], tmp_path)
    root = tmp_path / "root"
    symd.env["SYMD_DEBUG_DIRS"] = str(root)
    assert not has_lines(symd, module)
    assert "garden.debug was not found" in explanation(symd, module)
    places = [by_build_id(root, module), module.parent / debug.name,
              module.parent / ".debug" / debug.name,
              root / module.parent.relative_to("/") / debug.name]
    for number in reversed(range(len(places))):
        place(debug, places[number])
        text = explanation(symd, module)
        assert [path for path in places if str(path) in text] == places[:number + 1]
        assert_garden(symd, module)
    assert_harvest(symd, module, builds[0])


@pytest.mark.parametrize("flags, reason", [
    ([], "build-id differs"), (["--remove-section=.note.gnu.build-id"], "CRC differs")])
def test_stale_debug_file_is_passed_over(symd, tmp_path, builds, flags, reason):
    module, debug = split_off(builds[0], tmp_path, *flags)
    run("objcopy", "--only-keep-debug", builds[1], module.parent / debug.name)
    assert not has_lines(symd, module)
    assert reason in explanation(symd, module)
    place(debug, module.parent / ".debug" / debug.name)
    assert_garden(symd, module)


def test_wrong_file_under_a_build_id_is_passed_over(symd, tmp_path, builds):
    module, _ = split_off(builds[0], tmp_path)
    place(builds[1], by_build_id(tmp_path / "root", module))
    symd.env["SYMD_DEBUG_DIRS"] = str(tmp_path / "root")
    assert not has_lines(symd, module)


@pytest.mark.parametrize("beside", ["lib", "links"])
def test_module_behind_a_symbolic_link(symd, tmp_path, builds, beside):
    module, debug = split_off(builds[0], tmp_path)
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "libgarden.so.1").symlink_to(module)
    place(debug, tmp_path / beside / debug.name)
    assert_garden(symd, tmp_path / "links" / "libgarden.so.1")


def test_fifo_in_place_of_a_debug_file(symd, tmp_path, builds):
    module, debug = split_off(builds[0], tmp_path)
    os.mkfifo(module.parent / debug.name)
    assert "not a regular file" in explanation(symd, module)


def test_debug_file_and_dwz_file_of_a_distribution(symd, tmp_path, builds):
    """Both are compressed, and the root is not at /usr/lib/debug."""
    root, name = tmp_path / "root", ".dwz/garden.debug"
    one, two = (place(builds[0], tmp_path / copy) for copy in ("one.so", "two.so"))
    run("dwz", "-m", tmp_path / "common", "-M", f"/usr/lib/debug/{name}", one, two)
    module, debug = split_off(one, tmp_path)
    run("objcopy", "--compress-debug-sections", place(debug, by_build_id(root, module)))
    symd.env["SYMD_DEBUG_DIRS"] = str(root)
    place(builds[1], root / name)
    assert "dwz file garden.debug is missing or stale" in explanation(symd, module)
    assert has_lines(symd, module)
    run("objcopy", "--compress-debug-sections", tmp_path / "common", root / name)
    assert_garden(symd, module)


def test_stale_and_moved_dwo_files(symd, tmp_path):
    for folder in ("built", "other"):
        (tmp_path / folder).mkdir()
    module = build_garden(tmp_path / "built", "g++", "-gsplit-dwarf", "-gdwarf-4")
    assert "built/garden.dwo" in explanation(symd, module)
    moved = (tmp_path / "built").rename(tmp_path / "moved") / module.name
    assert_garden(symd, moved)

    build_garden(tmp_path / "other", "g++", "-gsplit-dwarf", "-gdwarf-4", "-O0")
    alone = place(moved, tmp_path / "other" / module.name)
    run("dwp", "-o", "garden.so.dwp", "garden.dwo", "shed.dwo", cwd=alone.parent)
    assert has_lines(symd, alone) and not has_inlined_calls(symd, alone)
    text = explanation(symd, alone)
    assert "DWO id differs" in text and "no unit of this build" in text
    run("dwp", "-o", f"{alone}.dwp", "garden.dwo", "shed.dwo", cwd=moved.parent)
    assert_garden(symd, alone)


@pytest.mark.parametrize("compiler, mapped", [("clang++-19", "build"), ("g++", ".")])
def test_dwo_files_above_a_module_built_with_a_prefix_map(symd, tmp_path, compiler, mapped):
    (tmp_path / "build" / "lib" / "plugins").mkdir(parents=True)
    assert_garden(symd, build_garden(tmp_path / "build", compiler, "-gsplit-dwarf",
                                     f"-ffile-prefix-map={tmp_path / mapped}=.",
                                     name="lib/plugins/garden.so"))


def test_repair_of_a_dwo_file_is_noticed_after_many_sound_ones(symd, tmp_path):
    for number in range(9):
        run("gcc", "-g", "-gsplit-dwarf", "-xc", "-c", "-", "-o", f"{number}.o", cwd=tmp_path,
            input=f"void filler_{number}(void) {{}}")
    module = build_garden(tmp_path, "g++", "-gsplit-dwarf", link=[f"{n}.o" for n in range(9)])
    dwo = tmp_path / "garden.dwo"
    sound = dwo.read_bytes()
    sections = run("readelf", "--sections", "--wide", dwo).stdout
    offset, size = (int(field, 16) for field in
                    re.search(r"\.debug_info\.dwo +\w+ +\w+ (\w+) (\w+)", sections).groups())
    dwo.write_bytes(sound[:offset + 64] + b"\xff" * (size - 64) + sound[offset + size:])
    assert "DWARF is damaged" in explanation(symd, module)
    dwo.write_bytes(sound)
    assert_garden(symd, module)


def test_mini_debug_info(symd, tmp_path, builds):
    module, mini = tmp_path / "garden.so", tmp_path / "mini"
    run("objcopy", "--only-keep-debug", builds[0], mini)
    run("objcopy", "--strip-debug", mini)
    run("xz", mini)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", builds[0], module)
    names = {frames[0].function for frames in probe_frames(symd, module)}
    assert "garden::(anonymous namespace)::weed(int)" in names and "??" not in names


@pytest.mark.parametrize("compression, section, problem", [
    ("none", ".debug_info", "DWARF is damaged"), ("none", ".debug_line", "DWARF is damaged"),
    ("none", ".debug_abbrev", "DWARF is damaged"),
    ("zlib", ".debug_info", "compressed debug info is damaged"),
    ("zstd", ".debug_line", "compressed debug info is damaged"),
])
def test_damaged_dwarf_leaves_the_symbols(symd, tmp_path, builds, compression, section, problem):
    module = tmp_path / "garden.so"
    run("objcopy", f"--compress-debug-sections={compression}", builds[0], module)
    offset, size = (int(field, 16) for field in re.search(
        rf"{section} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", module).stdout).groups())
    with module.open("r+b") as file:
        file.seek(offset + 24)
        file.write(b"\xf3" * (size - 24))
    assert problem in explanation(symd, module)
    assert "garden::sharpen(int)" in {frames[-1].function for frames in probe_frames(symd, module)}


def test_truncated_module_keeps_its_dynamic_symbols(symd, tmp_path, builds):
    module = place(builds[0], tmp_path / "garden.so")
    addresses = [address for name, address in find_probes(module) if name == "sharpen"]
    os.truncate(module, module.stat().st_size - 4096)
    assert "truncated" in explanation(symd, module)
    assert frames_at(symd, module, addresses)[0][0].function == "garden::sharpen(int)"


def test_inlining_past_the_limit_keeps_the_outer_frames(symd, tmp_path):
    """The DIEs are written by hand, as a compiler takes seconds for so deep a chain."""
    calls = "".join(f'.byte 3\n.asciz "f{depth}"\n.quad deep\n.byte 1\n'
                    for depth in range(1, 1100))
    (tmp_path / "deep.s").write_text(f"""
        deep: ret
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0, 0                                # a unit
        .byte 2, 0x2e, 1, 0x03, 8, 0x11, 1, 0x12, 0x0b, 0, 0  # a function: name, start, size
        .byte 3, 0x1d, 1, 0x03, 8, 0x11, 1, 0x12, 0x0b, 0, 0  # an inlined call, likewise
        .byte 0
        .section .debug_info
        .long 1f - 0f
        0: .short 4; .long 0; .byte 8, 1, 2; .asciz "f0"; .quad deep; .byte 1
        {calls}
        .zero 1101
        1:
    """)
    module = tmp_path / "deep.so"
    run("gcc", "-shared", "-nostdlib", tmp_path / "deep.s", "-o", module)
    [frames] = frames_at(symd, module, [symbol_address(module, "deep")])
    assert [frame.function for frame in frames] == [f"f{n}" for n in reversed(range(1024))]
    assert "damaged or unsupported in 1 unit" in explanation(symd, module)
