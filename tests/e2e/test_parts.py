"""Partial indexes: what is read for an answer, what is kept, and when the whole is built."""
import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import time

import pytest

import wire
from coins import configure, indexes, install_with_indexer, mint
from distribution import DEBUG_PYTHON
from harness import ADDR2LINE, INDEXER, SYMBOLIZER, SYMCTL, SYMD, run, symbol_address, wait_until
from probes import assert_parts_agree
from test_sandbox import descendants, has_ended

UNITS = 6
# Line 2 has the variable, line 3 the inline function, and line 4 the unit's own.
UNIT = """#line 2 "{name}.cc"
int count_{name} = {number};
inline int shared(int x) {{ return x * 3; }}
extern "C" int {name}(int x) {{ return shared(x) + count_{name}; }}
"""
built_address = functools.cache(symbol_address)


class Ladder:
    """A library of several units with split DWARF, so that the files opened show the units read."""

    def __init__(self, compiled, folder, prefix="rung", compiler="g++", flags="-gsplit-dwarf"):
        """It is built once, with relative paths, so that each copy has its own .dwo files."""
        self.names = [f"{prefix}{number}" for number in range(UNITS)]
        script = [f"echo {shlex.quote(UNIT.format(name=name, number=number))} >{name}.cc"
                  for number, name in enumerate(self.names, 1)]
        script += [f'{compiler} -g {flags} -fPIC -fdebug-prefix-map="$PWD"=. -c *.cc',
                   f'{compiler} -shared *.o "$@"']
        built = compiled("ladder.so", "sh", "-ec", "\n".join(script), "sh")
        self.path = shutil.copytree(built.parent, folder) / built.name
        self.code = [built_address(built, name) for name in self.names]
        self.data = [built_address(built, f"count_{name}") for name in self.names]

    def report(self, *rungs, path=None):
        frames = [{"pc": hex(self.code[rung]), "kind": "exact"} for rung in rungs]
        return {"title": "fell", "stacks": [{"frames": frames}],
                "modules": [{"path": str(path or self.path), "bias": "0x0", "start": "0x0",
                             "end": "0x100000"}]}


@pytest.fixture
def ladder(compiled, tmp_path):
    return Ladder(compiled, tmp_path / "build")


@pytest.fixture(autouse=True)
def no_module_is_small(symd):
    configure(symd, small_module_size=1)


def traced(symd, *command, **options):
    """Its output, the .dwo files that it opened, and how many processes it started."""
    log = symd.directory.parent / "trace"
    output = symd.run("strace", "-f", "-o", log, "-e", "trace=openat,clone,clone3,vfork", *command,
                      env={"ASAN_OPTIONS": "detect_leaks=0"}, **options).stdout
    calls = log.read_text()
    return (output, sorted(set(re.findall(r"(\w+)\.dwo\"", calls))),
            len(re.findall(r"(?m)^\d+ +(?:clone3?|vfork)\((?!.*CLONE_THREAD)", calls)))


def is_whole(symd, module):
    return symd.ctl("index", module).stdout.startswith("0 indexed, 1 in the cache")


def sources(report):
    return [frame["source"][0]["function"] if frame["source"] else frame["reason"]
            for frame in report["stacks"][0]["frames"]]


WAYS = {
    "symbolizer": lambda module, at: ([SYMBOLIZER, "-e", module], f"{at:#x}\n"),
    "addr2line": lambda module, at: ([ADDR2LINE, "-fe", module, hex(at)], ""),
    "lookup": lambda module, at: ([SYMCTL, "lookup", module, hex(at)], ""),
    "filter": lambda module, at: ([SYMCTL, "filter"], f"    #0 0x7f00 ({module}+{at:#x})\n"),
}


@pytest.mark.parametrize("way", WAYS)
def test_only_the_unit_of_an_address_is_read_and_only_once(symd, ladder, way):
    for rung in 3, 5:
        command, text = WAYS[way](ladder.path, ladder.code[rung])
        first, opened, _ = traced(symd, *command, input=text)
        assert f"rung{rung}.cc:4" in first and opened == [f"rung{rung}"]
        assert traced(symd, *command, input=text) == (first, [], 0)
    assert not is_whole(symd, ladder.path)


def test_an_inline_function_costs_the_first_unit_that_claims_it(symd, ladder):
    address = symbol_address(ladder.path, "_Z6sharedi")
    assert run("llvm-dwarfdump-19", "--debug-aranges", ladder.path).stdout.count(
        f"[{address:#018x},") == UNITS
    answer, opened, _ = traced(symd, SYMBOLIZER, "-e", ladder.path, address)
    assert "rung0.cc:3" in answer and opened == ["rung0"]


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_variable_costs_its_own_unit(symd, compiled, tmp_path, compiler):
    ladder = Ladder(compiled, tmp_path / "build", compiler=compiler)
    answer, opened, _ = traced(symd, SYMBOLIZER, "-e", ladder.path, f"DATA {ladder.data[4] + 1}")
    assert answer.startswith(f"count_rung4\n{ladder.data[4]} 4\n") and "rung4.cc:2\n" in answer
    assert opened == ["rung4"]


@pytest.mark.sanitized
@pytest.mark.parametrize("aranges", ["right", "missing", "of another build"])
def test_aranges_change_nothing(symd, compiled, tmp_path, aranges):
    ladder, other = (Ladder(compiled, tmp_path / level, flags=level) for level in ("-O0", "-O2"))
    run("objcopy", f"--dump-section=.debug_aranges={tmp_path}/other", other.path)
    run("objcopy", *{"right": [], "missing": ["-R", ".debug_aranges"]}.get(
        aranges, [f"--update-section=.debug_aranges={tmp_path}/other"]), ladder.path)
    for name, code, data in zip(ladder.names, ladder.code, ladder.data):
        answer = symd.run(SYMBOLIZER, "-se", ladder.path, code, f"DATA {data}").stdout
        assert re.fullmatch(rf"{name}\n{name}.cc:4:\d+\n\ncount_{name}\n.*\n.*/{name}.cc:2\n\n",
                            answer)
    assert_parts_agree(ladder.path)


@pytest.mark.sanitized
def test_functions_that_overlap_in_part(symd, tmp_path):
    """One unit has the middle of another's function. A third claims all, and has none."""
    def unit(name, start, size, has_function=True):
        function = f'.byte 2; .asciz "{name}"; .quad code + {start}; .byte {size}'
        return (f".long 1f - 0f; 0: .short 4; .long 0; .byte 8, 1; .quad code + {start};"
                f".byte {size}; {function if has_function else ''}; .byte 0; 1:\n")
    (tmp_path / "overlap.s").write_text(f"""
        code: .zero 64
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0, 0           # a unit: start, size
        .byte 2, 0x2e, 0, 0x03, 8, 0x11, 1, 0x12, 0x0b, 0, 0  # a function: name, start, size
        .byte 0
        .section .debug_info
        {unit("none", 0, 64, False)}{unit("middle", 16, 8)}{unit("outer", 8, 32)}""")
    module = tmp_path / "overlap.so"
    run("gcc", "-shared", "-nostdlib", tmp_path / "overlap.s", "-o", module)
    start = symbol_address(module, "code")
    for offset, name in (30, "outer"), (20, "middle"), (10, "outer"), (50, "code"):
        shutil.rmtree(symd.directory / "cache", ignore_errors=True)
        assert symd.run(SYMBOLIZER, "-e", module, start + offset).stdout.startswith(f"{name}\n")
    assert_parts_agree(module)


@pytest.mark.sanitized
def test_large_units_whose_first_dies_are_short_and_long(symd, tmp_path):
    """Only the start of a large unit is copied to read its claims, and a DIE may not fit in it."""
    lengths = [1, 234, 235, 236, 5000]
    (tmp_path / "large.s").write_text("""
        code: .zero 64
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x25, 8, 0x11, 1, 0x12, 0x0b, 0, 0  # a unit: producer, start, size
        .byte 2, 0x2e, 0, 0x03, 8, 0x11, 1, 0x12, 0x0b, 0, 0  # a function: name, start, size
        .byte 3, 0x3b, 0, 0, 0, 0                             # a type that says nothing
        .section .debug_info
        """ + "".join(f"""
        .long 1f - 0f; 0: .short 4; .long 0; .byte 8
        .byte 1; .asciz "{'x' * length}"; .quad code + {8 * n}; .byte 8
        .fill 100000, 1, 3
        .byte 2; .asciz "f{length}"; .quad code + {8 * n}; .byte 8, 0; 1:
        """ for n, length in enumerate(lengths)))
    module = tmp_path / "large.so"
    run("gcc", "-shared", "-nostdlib", tmp_path / "large.s", "-o", module)
    for n, length in enumerate(lengths):
        shutil.rmtree(symd.directory / "cache", ignore_errors=True)
        answer = symd.run(SYMBOLIZER, "-e", module, symbol_address(module, "code") + 8 * n + 7)
        assert answer.stdout.startswith(f"f{length}\n") and not answer.stderr
        assert not is_whole(symd, module)


@pytest.mark.sanitized
def test_a_table_of_symbols_that_is_read_in_slices(symd, tmp_path):
    """All are local to one file, whose name comes before the first. Every third has no size."""
    count = 50_000
    (tmp_path / "many.s").write_text('.file "many.c"\n' + "".join(
        f".type f{n}, @function; f{n}: .zero 8; .size f{n}, {8 if n % 3 else 0}\n"
        for n in range(count)))
    module = tmp_path / "many.so"
    run("gcc", "-shared", "-nostdlib", tmp_path / "many.s", "-o", module)
    start, numbers = symbol_address(module, "f0"), [1, count // 2 - 2, count // 2 + 2, count - 1]
    answers = symd.run(SYMBOLIZER, "-e", module, *(start + 8 * n + 7 for n in numbers)).stdout
    assert answers == "".join(f"f{n}\nmany.c:0:0\n\n" for n in numbers)
    assert not is_whole(symd, module)
    assert_parts_agree(module)


@pytest.mark.sanitized
def test_a_report_has_the_same_bytes_from_parts_and_from_the_whole(daemon, ladder):
    """That goes for the problem too: the missing file matters only to a report that is in it."""
    (ladder.path.parent / "rung2.dwo").unlink()

    def finished(*rungs):
        report = daemon.show(daemon.submit(ladder.report(*rungs)))
        return {**report, "id": None, "received": None}
    from_parts = [finished(4), finished(4, 1), finished(2, 4)]
    assert not is_whole(daemon, ladder.path)
    assert [finished(4), finished(4, 1), finished(2, 4)] == from_parts
    assert [report["modules"][0].get("problem") for report in from_parts] == [
        None, None, "its split DWARF file rung2.dwo is missing or stale"]
    assert sources(from_parts[1]) == ["rung4", "rung1"]


def test_the_daemon_answers_look_ups_and_frames_from_parts(daemon, ladder):
    queries = [wire.query(ladder.code[1]), wire.query(ladder.data[3], kind=1),
               wire.query(ladder.code[5] + 8, kind=2), wire.query(0, kind=2)]
    message = wire.message(wire.module(ladder.path, 0) + wire.descriptors(0) + b"".join(queries),
                           kind=wire.LOOKUP)
    with ladder.path.open("rb") as file:
        code, data, frame, nothing = wire.exchange(daemon.socket, message, [file.fileno()])[2]
    assert "rung1.cc:4" in code and "rung3.cc:2" in data and nothing == "??\n\n"
    assert re.fullmatch(r"rung5\nx\n.*rung5.cc:4\n-\d+ 4 \?\?\n\n", frame)


def test_many_requests_build_the_whole(symd, ladder):
    symd.run(SYMBOLIZER, "-e", ladder.path, *range(ladder.code[0], ladder.code[0] + 4200))
    assert is_whole(symd, ladder.path)


def test_parts_that_have_cost_as_much_as_the_whole_lead_to_it(symd, ladder):
    for request in *ladder.code, f"DATA {ladder.data[0]}":
        symd.run(SYMBOLIZER, "-e", ladder.path, request)
    assert is_whole(symd, ladder.path)


def test_more_requests_than_a_pipe_holds_cost_only_their_unit(symd, ladder):
    request = f'CODE "{ladder.path}" {ladder.code[2]:#x}\n'
    answers, opened, _ = traced(symd, SYMBOLIZER, input=request * 4000)
    assert answers.count("rung2.cc:4") == 4000 and opened == ["rung2"]


@pytest.mark.sanitized
@pytest.mark.parametrize("format", ["zlib", "zstd"])
def test_a_compressed_module_is_read_in_parts_until_the_whole_pays(symd, ladder, format):
    run("objcopy", f"--compress-debug-sections={format}", ladder.path)
    assert_parts_agree(ladder.path)
    for rung, units in (2, ["rung2"]), (4, ["rung4"]), (0, ladder.names):
        answer, opened, _ = traced(symd, SYMBOLIZER, "-e", ladder.path, ladder.code[rung])
        assert f"rung{rung}.cc:4" in answer and opened == units
    assert is_whole(symd, ladder.path)


@pytest.mark.sanitized
def test_no_part_is_made_of_a_section_whose_checksum_is_wrong(symd, ladder):
    """The checksum is at the section's end, far behind the unit that is asked for."""
    run("objcopy", "--compress-debug-sections=zlib", ladder.path)
    [place] = re.findall(r"\.debug_info +\w+ +\w+ (\w+) (\w+)",
                         run("readelf", "-SW", ladder.path).stdout)
    contents = bytearray(ladder.path.read_bytes())
    contents[sum(int(number, 16) for number in place) - 1] ^= 1
    ladder.path.write_bytes(contents)
    result = symd.ctl("lookup", ladder.path, hex(ladder.code[0]), check=False)
    assert "rung0" in result.stdout and "rung0.cc" not in result.stdout
    assert "its compressed debug info is damaged" in result.stdout + result.stderr


def test_an_idle_daemon_builds_the_whole_and_then_has_no_children(daemon, ladder):
    assert sources(daemon.show(daemon.submit(ladder.report(1)))) == ["rung1"]
    [index] = indexes(daemon)
    parts = index.stat().st_ino
    wait_until(lambda: index.stat().st_ino != parts, "the whole index")
    wait_until(lambda: not descendants(daemon.daemon.pid), "the indexers' end")
    assert is_whole(daemon, ladder.path)


def test_no_part_waits_for_a_whole_index(symd, compiled, ladder, tmp_path):
    """The test holds the locks of two whole indexes, and the daemon may build one at a time."""
    configure(symd, small_module_size=1, indexers=1)
    packed = Ladder(compiled, tmp_path / "packed", flags="")
    run("objcopy", f"--add-section=.gnu_debugdata={__file__}", packed.path)  # so it has no parts
    symd.ctl("index", ladder.path, packed.path)
    locks = [index.with_suffix(".lock") for index in indexes(symd)]
    symd.ctl("prune", "--cache-size=0")
    with subprocess.Popen(["flock", locks[0], "flock", locks[1], "sh", "-c", "echo; read x"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        symd.start()
        stuck = wire.message(wire.module(packed.path, 0) + wire.descriptors(0)
                             + wire.stack([packed.code[0] + 1]))
        with packed.path.open("rb") as file:
            wire.exchange(symd.socket, stuck, [file.fileno()])
        for rung in range(UNITS):
            assert sources(symd.show(symd.submit(ladder.report(rung)))) == [f"rung{rung}"]
        assert symd.status()["queue"]["pending"] == 1
    assert sources(symd.show(wire.id_of(stuck))) == ["rung0"]


def test_a_failed_whole_index_costs_no_parts(symd):
    python = DEBUG_PYTHON
    configure(symd, indexer_memory="3M")
    assert "ran out of memory" in symd.ctl("index", python, check=False).stderr
    address = hex(symbol_address(python, "PyCell_New"))
    assert "cellobject.c" in symd.ctl("lookup", python, address).stdout


def test_many_small_modules_take_one_indexer(symd, compiled, tmp_path):
    configure(symd)
    dime = mint(compiled)[0]
    requests = "".join(f"{dime.copy(tmp_path / f'{number}.so')} {dime.address}\n"
                       for number in range(40))
    answers, _, processes = traced(symd, SYMBOLIZER, input=requests)
    assert answers.count("dime\n") == 40 and processes == 2


def test_many_small_modules_of_a_report_share_indexers(symd, compiled, tmp_path):
    configure(symd, indexers=3)
    dime = mint(compiled)[0]
    programs = install_with_indexer(tmp_path,
                                    f"echo >>'{tmp_path}/starts'; exec '{INDEXER}' \"$@\"")
    symd.start(program=(programs / SYMD.name,))
    report = dime.report("")
    [module], [frame] = report["modules"], report["stacks"][0]["frames"]
    report["modules"] = [{**module, "path": str(dime.copy(tmp_path / f"{n}.so"))}
                         for n in range(40)]
    report["stacks"][0]["frames"] = [{**frame, "module": number} for number in range(40)]
    assert sources(symd.show(symd.submit(report))) == ["dime"] * 40
    assert len((tmp_path / "starts").read_text()) <= 3


class Conversation:
    def __init__(self, symd, module):
        self.process = subprocess.Popen([SYMBOLIZER, "--output-style=JSON", "-e", module],
                                        env=symd.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True)

    def name_at(self, address):
        print(address, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())["Symbol"][0]["FunctionName"]

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0


def test_a_drop_in_leaves_nothing_running(symd, ladder):
    talk = Conversation(symd, ladder.path)
    assert talk.name_at(ladder.code[0]) == "rung0"
    children = descendants(talk.process.pid)
    talk.end()
    assert children and all(map(has_ended, children))


def overwrite(path, other):
    """As `cp -p` would from a build that ended in the same second."""
    before = path.stat()
    shutil.copyfile(other, path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "removed": lambda path, other: path.unlink(),
    "renamed": lambda path, other: path.rename(path.with_suffix(".old")),
    "linked again": lambda path, other: (path.unlink(), shutil.copy(other, path)),
    "overwritten": lambda path, other: shutil.copyfile(other, path),
    "overwritten with the same stamp": overwrite,
    "emptied": lambda path, other: os.truncate(path, 0),
}


@pytest.fixture
def two_builds(compiled, tmp_path):
    """They differ in the names of their functions, and not in size or layout."""
    ladder, other = (Ladder(compiled, tmp_path / prefix, prefix, flags="")
                     for prefix in ("rung", "step"))
    assert ladder.code == other.code and ladder.path.stat().st_size == other.path.stat().st_size
    return ladder, other


@pytest.mark.sanitized
@pytest.mark.parametrize("change", CHANGES)
def test_a_drop_in_keeps_to_its_build(symd, two_builds, change):
    ladder, other = two_builds
    talk = Conversation(symd, ladder.path)
    assert talk.name_at(ladder.code[1]) == "rung1"
    CHANGES[change](ladder.path, other.path)
    is_lost = change.startswith(("overwritten", "emptied"))
    assert talk.name_at(ladder.code[4]) == ("" if is_lost else "rung4")
    assert talk.name_at(ladder.code[1]) == "rung1"
    talk.end()


@pytest.mark.sanitized
@pytest.mark.parametrize("change", ["removed", "linked again", "overwritten"])
def test_a_report_on_a_build_that_is_gone_has_what_was_read_and_the_reason(symd, two_builds,
                                                                           change):
    ladder, other = two_builds
    symd.ctl("lookup", ladder.path, hex(ladder.code[1]))
    report = ladder.report(1, 4)
    report["modules"][0]["build_id"] = re.search(
        r"Build ID: (\w+)", run("readelf", "-n", ladder.path).stdout)[1]
    CHANGES[change](ladder.path, other.path)
    known, unknown = sources(symd.show(symd.submit(report)))
    assert known == "rung1" and "this part of it was never read" in unknown


@pytest.mark.sanitized
def test_damaged_parts_are_built_again(symd, ladder):
    for rung in 1, 2:
        symd.ctl("lookup", ladder.path, hex(ladder.code[rung]))
    [index] = indexes(symd)
    sound = index.read_bytes()
    for damaged in sound[:-5], sound + b"symdindx", sound.replace(b"\0rung2\0", b"\0rang2\0"):
        assert damaged != sound
        index.write_bytes(damaged)
        for rung in 1, 2:
            answer = symd.ctl("lookup", ladder.path, hex(ladder.code[rung])).stdout
            assert f" rung{rung} at" in answer


def test_parts_without_a_cache_folder(symd, ladder):
    (symd.directory / "cache").write_text("in the way")
    talk = Conversation(symd, ladder.path)
    assert [talk.name_at(ladder.code[rung]) for rung in (1, 3, 1)] == ["rung1", "rung3", "rung1"]
    talk.end()


def test_processes_add_parts_at_once(symd, ladder):
    askers = [subprocess.Popen([SYMBOLIZER, "-e", ladder.path, str(address)], env=symd.env,
                               stdout=subprocess.PIPE, text=True) for address in ladder.code * 4]
    assert [asker.communicate()[0].split()[0] for asker in askers] == ladder.names * 4


@pytest.mark.parametrize("paths", ["one path", "a path each"])
def test_a_hundred_links_leave_the_systems_libraries_in_the_cache(symd, tmp_path, paths):
    configure(symd, cache_size="2M")
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    symd.ctl("index", libc)
    [known] = indexes(symd)
    os.utime(known, (time.time() - 3 * 3600, known.stat().st_mtime))
    source = "".join(f"int v{number}_{'x' * 1000};" for number in range(50))
    run("gcc", "-shared", "-xc", "-", "-o", tmp_path / "linked", input=source)
    for number in range(100):
        test = tmp_path / ("test" if paths == "one path" else f"test{number}")
        test.unlink(missing_ok=True)
        symd.ctl("index", shutil.copy(tmp_path / "linked", test))
    assert known.exists() and 10 < len(indexes(symd)) < 50
