"""The cache: never stale, bounded, shared, and never fooled by what lies in its folder."""
import fcntl
import os
import random
import shutil
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wire
from coins import configure, indexes, install_with_indexer, mint
from distribution import DEBUG_PYTHON
from harness import FIXTURES, INDEXER, SYMBOLIZER, SYMCTL, SYMD, run, symbol_address, wait_until
from namespaces import require_namespaces

LEDGER = FIXTURES / "cache" / "ledger.cpp"
PRIVATE_MOUNTS = ("unshare", "--map-root-user", "--mount", "sh", "-ec")


@pytest.fixture(scope="session")
def coins(compiled):
    return mint(compiled)


@pytest.fixture(params=["drop-in", "daemon"])
def ask(request, symd):
    """A new process each time, or one that keeps its indexes mapped."""
    if request.param == "drop-in":
        return lambda coin, module: coin.ask(symd, module)
    symd.start(env={"SYMD_DEBUG_DIRS": str(symd.directory.parent / "root")})
    return lambda coin, module: coin.submit(symd, module)


@pytest.fixture(autouse=True)
def root(symd, tmp_path):
    symd.env["SYMD_DEBUG_DIRS"] = str(tmp_path / "root")
    return tmp_path / "root"


def identities(symd):
    return [(path.name, path.stat().st_ino, path.stat().st_mtime_ns) for path in indexes(symd)]


def test_one_index_serves_every_program_and_outlives_them(symd, coins):
    dime, _, _ = coins
    assert dime.ask_as_text(symd, dime.path) == dime.with_lines
    [first] = identities(symd)
    symd.start()
    assert dime.submit(symd, dime.path) == dime.with_lines
    assert "dime" in symd.ctl("lookup", dime.path, dime.address).stdout
    assert dime.ask_as_text(symd, dime.path.name, cwd=dime.path.parent) == dime.with_lines
    assert identities(symd) == [first]
    assert indexes(symd)[0].stat().st_mode & 0o077 == 0


@pytest.mark.sanitized
def test_a_rebuild_with_the_same_path_inode_size_time_and_build_id(ask, coins, tmp_path):
    dime, fake, _ = coins
    assert dime.path.stat().st_size == fake.path.stat().st_size
    module = tmp_path / "lib.so"
    for coin in (dime, fake) * 3:
        module.write_bytes(coin.path.read_bytes())
        os.utime(module, (0, 0))
        assert ask(coin, module) == coin.with_lines


def test_two_files_with_one_build_id(ask, coins, tmp_path):
    dime, fake, _ = coins
    stripped = dime.strip(tmp_path / "stripped.so")
    for _ in range(2):
        assert ask(dime, stripped) == dime.without_lines
        assert ask(dime, dime.path) == dime.with_lines
        assert ask(fake, fake.path) == fake.with_lines


def test_a_build_id_finds_a_module_that_is_gone_until_it_is_ambiguous(symd, coins, tmp_path):
    dime, fake, _ = coins
    by_id = f"BUILDID:{dime.build_id}"
    assert dime.ask(symd, by_id) == "no index or debug file has its build-id"
    for module in dime.copy(tmp_path / "full.so"), dime.strip(tmp_path / "stripped.so"):
        dime.ask(symd, module)
        module.unlink()
    assert dime.ask(symd, by_id) == dime.with_lines
    fake.ask(symd, fake.path)
    assert "different builds share its build-id" in dime.ask(symd, by_id)


def test_a_build_id_finds_the_best_of_its_copies(symd, tmp_path):
    """Each copy has less than the one that was indexed before it."""
    near = tmp_path / "near"
    near.mkdir()
    run("clang++-19", "-g", "-O1", "-gsplit-dwarf", "-fdebug-compilation-dir=.", "-c", LEDGER,
        cwd=near)
    run("clang++-19", "ledger.o", "-Wl,--build-id=0xabcdabcd", "-o", "whole", cwd=near)
    shutil.copy(near / "whole", tmp_path / "without-dwo")
    run("objcopy", "--strip-debug", "near/whole", "symbols", cwd=tmp_path)
    run("objcopy", "--strip-all", "near/whole", "bare", cwd=tmp_path)
    start = symbol_address(near / "whole", "_ZN4bank6LedgerIlEclEl")

    def ask(*module):
        return symd.run(SYMBOLIZER, *module, *range(start, start + 120, 4), cwd=tmp_path).stdout
    for copies, mark in (["symbols", "bare"], "bank::"), (["near/whole", "without-dwo"], "::fee"):
        better, worse = (ask("-e", copy) for copy in copies)
        assert mark in better and mark not in worse and ask("--build-id=abcdabcd") == better


def test_a_build_id_finds_locals_although_a_plain_index_is_newer(symd, coins, root):
    dime, _, _ = coins
    dime.debug_file(dime.place_in(root))
    dime.ask(symd, dime.path)
    reply = symd.run(SYMBOLIZER, f"FRAME BUILDID:{dime.build_id} {dime.address}").stdout
    assert reply.startswith("dime\ncount\n")


@pytest.mark.parametrize("way", ["build-id", "debug link"])
def test_debug_info_that_comes_and_goes(ask, coins, root, tmp_path, way):
    dime, _, euro = coins
    made = dime.debug_file(tmp_path / "elsewhere" / "dime.debug")
    module = dime.strip(tmp_path / "lib.so", f"--add-gnu-debuglink={made}")
    place = dime.place_in(root) if way == "build-id" else tmp_path / ".debug" / made.name
    assert ask(dime, module) == dime.without_lines
    euro.debug_file(place)
    assert ask(dime, module) == dime.without_lines
    place.write_bytes(made.read_bytes())
    assert ask(dime, module) == dime.with_lines
    place.unlink()
    assert ask(dime, module) == dime.without_lines


def test_one_build_however_many_ask(symd, coins):
    """The test holds the module's lock until all of them wait for it."""
    dime, _, _ = coins
    dime.ask_as_text(symd, dime.path)
    [index] = indexes(symd)
    index.unlink()
    with open(index.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        askers = [subprocess.Popen([SYMCTL, "index", dime.path], env=symd.env, text=True,
                                   stdout=subprocess.PIPE) for _ in range(12)]
        mark = f":{os.fstat(lock.fileno()).st_ino} "

        def all_wait():
            os.utime(lock.fileno())  # as a holder does to show that it is not suspended
            return Path("/proc/locks").read_text().count(mark) > len(askers)
        wait_until(all_wait, "the queue")
    said = sorted(asker.communicate()[0].split(",")[0] for asker in askers)
    assert said == ["0 indexed"] * 11 + ["1 indexed"]
    assert not list(index.parent.glob("*.lock")) and not list(index.parent.glob("*.tmp"))


@pytest.fixture
def wide_modules(compiled, tmp_path):
    """Three of their indexes fit in 1 MiB, and four do not."""
    source = f"printf 'int v%d_{'x' * 1000};' $(seq 0 269)"
    wide = compiled("wide.so", "sh", "-c", f'{source} | gcc -shared -xc - "$@"', "sh")
    return [shutil.copy(wide, tmp_path / f"{n}.so") for n in range(10)]


def test_the_least_recently_used_goes_first(symd, wide_modules):
    modules = wide_modules
    configure(symd, cache_size="1M")
    kept = []
    for age, module in enumerate(modules[:3]):
        symd.ctl("index", module)
        [index] = set(indexes(symd)) - set(kept)
        os.utime(index, (1000 + age, 1000))
        kept.append(index)
    foreign = index.parent / "notes.index"
    foreign.write_text("not the cache's")
    os.utime(foreign, (0, 0))
    symd.ctl("lookup", modules[0], "0")
    symd.ctl("index", modules[3])
    assert [path.exists() for path in kept] == [True, False, True]
    assert symd.ctl("index", *modules[4:]).stdout.startswith("6 indexed")
    assert sum(path.stat().st_size for path in index.parent.iterdir()) <= 1 << 20
    assert foreign.exists()


def test_an_index_larger_than_the_cache_is_the_only_one_kept(symd, coins):
    dime, _, _ = coins
    configure(symd, cache_size="1M")
    dime.ask(symd, dime.path)
    symd.ctl("index", DEBUG_PYTHON)
    assert "listobject.c" in symd.ctl("lookup", DEBUG_PYTHON,
                                      hex(symbol_address(DEBUG_PYTHON, "PyList_Append"))).stdout
    [index] = indexes(symd)
    assert index.stat().st_size > 1 << 20


def test_debug_roots_of_the_configuration(symd, coins, tmp_path):
    dime, _, _ = coins
    dime.debug_file(dime.place_in(tmp_path / "configured"))
    configure(symd, debug_roots=tmp_path / "configured")
    symd.start()
    module = dime.strip(tmp_path / "lib.so")
    assert dime.ask_as_text(symd, module) == dime.submit(symd, module) == dime.with_lines
    assert len(indexes(symd)) == 1


def test_a_cache_that_cannot_be_written(symd, coins):
    dime, _, _ = coins
    symd.directory.mkdir()
    (symd.directory / "cache").write_text("in the way")
    assert dime.ask(symd, dime.path) == dime.with_lines
    assert "is not kept" in symd.said
    result = symd.ctl("index", dime.path, check=False)
    assert result.returncode == 1 and "is not kept" in result.stderr
    assert result.stdout.startswith("0 indexed, 0 in the cache already, 1 failed")


def test_a_disk_that_is_smaller_than_the_limit(symd, wide_modules):
    """It holds three of these indexes. The fourth is answered from memory, and makes room."""
    require_namespaces()
    symd.directory.mkdir()
    script = """mount -t tmpfs -o size=1M none "$SYMD_DIR"
                "$0" index "$1" "$2" "$3"
                "$0" lookup "$4" "$5"
                "$0" index "$4" """
    result = symd.run(*PRIVATE_MOUNTS, script, SYMCTL, *wide_modules[:4],
                      hex(symbol_address(wide_modules[3], "v0_" + "x" * 1000)))
    three, answer, fourth = result.stdout.splitlines()
    assert three.startswith("3 indexed") and " v0_x" in answer and fourth.startswith("1 indexed")
    assert result.stderr.count("No space left") == 1


def test_a_stopped_process_holds_up_no_build(symd, coins):
    """The test plays one that was stopped while it had the locks of the small files."""
    dime, _, _ = coins
    cache = symd.directory / "cache"
    cache.mkdir(parents=True)
    with open(cache / "tally", "w") as tally, open(cache / f"{dime.build_id}.build-id", "w") as ids:
        for file in tally, ids:
            fcntl.flock(file, fcntl.LOCK_EX)
        assert dime.ask(symd, dime.path) == dime.with_lines
        for file in tally, ids:  # so the next build does not wait for them
            assert not os.path.samestat(os.stat(file.name), os.fstat(file.fileno()))
    assert len(indexes(symd)) == 1


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:len(data) // 2],
    "a byte short": lambda data: data[:-1],
    "longer": lambda data: data + bytes(8),
    "zeroed": lambda data: bytes(len(data)),
    "older": lambda data: data[:8] + bytes(4) + data[12:],
    "a name changed": lambda data: data.replace(b"dime\0", b"dame\0"),
}


@pytest.mark.sanitized
def test_a_damaged_index_is_built_again(symd, ask, coins):
    dime, _, _ = coins
    ask(dime, dime.path)
    [index] = indexes(symd)
    sound = index.read_bytes()
    for name, damage in DAMAGE.items():
        assert damage(sound) != sound
        index.write_bytes(damage(sound))
        os.utime(index, (0, 0))  # a write in the clock tick of the build would leave its time as is
        assert ask(dime, dime.path) == dime.with_lines, name
        assert index.read_bytes() == sound, name


def test_damage_anywhere_in_a_large_index_never_changes_an_answer(symd):
    symbols = run("nm", DEBUG_PYTHON).stdout.splitlines()
    starts = [f"0x{line[:16]}" for line in symbols if " T " in line]
    requests = "".join(f"{address}\n" for address in starts)
    symd.ctl("index", DEBUG_PYTHON)
    sound_answers = symd.run(SYMBOLIZER, "-e", DEBUG_PYTHON, input=requests).stdout
    assert "\nPyList_Append\n" in sound_answers
    [index] = indexes(symd)
    sound, generator, repairs = index.read_bytes(), random.Random(1), 0
    for _ in range(8):
        data = bytearray(sound)
        data[generator.randrange(len(data))] ^= 1 << generator.randrange(8)
        index.write_bytes(data)
        assert symd.run(SYMBOLIZER, "-e", DEBUG_PYTHON, input=requests).stdout == sound_answers
        repairs += index.read_bytes() != data
    assert repairs


@pytest.fixture
def damaged_python(symd):
    """An address, and an index that opens but has damage in the name of the function there."""
    symd.ctl("index", DEBUG_PYTHON)
    [index] = indexes(symd)
    sound = index.read_bytes()
    index.write_bytes(sound.replace(b"\0PyList_Append\0", b"\0PyList_Appall\0"))
    assert index.read_bytes() != sound
    return symbol_address(DEBUG_PYTHON, "PyList_Append"), index


def ask_drop_in(symd, address, programs):
    reply = symd.run(programs / SYMBOLIZER.name, f"{DEBUG_PYTHON} {address}")
    return reply.stdout


def ask_for_report(symd, address, programs):
    symd.start(program=(programs / SYMD.name,))
    module = {"path": DEBUG_PYTHON, "bias": "0x0", "start": "0x0", "end": hex(2 * address)}
    stack = {"frames": [{"pc": hex(address), "kind": "exact"}]}
    return str(symd.show(symd.submit({"title": "t", "modules": [module], "stacks": [stack]})))


def ask_on_the_socket(symd, address, programs):
    symd.start(program=(programs / SYMD.name,))
    message = wire.message(wire.module(DEBUG_PYTHON, 0) + wire.descriptors(0) + wire.query(address),
                           kind=wire.LOOKUP)
    with open(DEBUG_PYTHON, "rb") as file:
        [answer] = wire.exchange(symd.socket, message, [file.fileno()])[2]
    return answer


@pytest.mark.parametrize("way", [ask_drop_in, ask_for_report, ask_on_the_socket])
@pytest.mark.parametrize("comes_back", [False, True])
def test_damage_that_a_look_up_finds_costs_one_build(symd, damaged_python, tmp_path, way,
                                                     comes_back):
    address, index = damaged_python
    kept = shutil.copy(index, tmp_path / "damaged")
    relapse = f"cp '{kept}' '{index}'\n" if comes_back else ""
    programs = install_with_indexer(
        tmp_path, f"echo build >>'{tmp_path}/builds'\n{relapse}exec '{INDEXER}' \"$@\"")
    answer = way(symd, address, programs)
    assert ("PyList_Append" in answer) != comes_back and "Appall" not in answer
    assert (tmp_path / "builds").read_text() == "build\n"


def test_damage_in_a_cache_that_cannot_be_written(symd, damaged_python):
    require_namespaces()
    script = 'mount --bind -o ro "$SYMD_DIR" "$SYMD_DIR"; exec "$0" "$@"'
    result = symd.run(*PRIVATE_MOUNTS, script, SYMBOLIZER, "-e", DEBUG_PYTHON, damaged_python[0])
    assert result.stdout.startswith("PyList_Append\n") and "Read-only" in result.stderr


def test_the_small_files_have_versions_and_are_only_hints(symd, coins):
    dime, _, euro = coins
    dime.ask(symd, dime.path)
    [index] = indexes(symd)
    links, tally = index.with_name(f"{dime.build_id}.build-id"), index.with_name("tally")
    version, _, ambiguous, count, key = struct.unpack_from("=8s16sII32s", links.read_bytes())
    assert (version, ambiguous, count, key.decode()) == (b"symdids2", 0, 1, index.stem)
    assert struct.unpack("=3Q8x", tally.read_bytes()) == (
        1, index.stat().st_size + links.stat().st_size, 2)
    for path in links, tally:
        path.write_bytes(b"\xff" * path.stat().st_size)
    assert dime.ask(symd, f"BUILDID:{dime.build_id}") == "no index or debug file has its build-id"
    assert euro.ask(symd, euro.path) == euro.with_lines
    assert struct.unpack("=Q8xQ8x", tally.read_bytes()) == (1, 4)


def test_answers_stay_right_while_others_rebuild_and_empty_the_cache(symd, coins, tmp_path):
    dime, fake, _ = coins
    symd.start()

    def rebuild_and_ask(number):
        module = tmp_path / f"{number}.so"
        for coin in (dime, fake) * 4:
            coin.copy(module)
            ask = coin.submit if number % 2 else coin.ask
            assert ask(symd, module) == ask(symd, coin.path) == coin.with_lines
            symd.ctl("prune", "--cache-size=0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(rebuild_and_ask, range(4)))


def make_special(kind, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "device":
        path.symlink_to("/dev/zero")
    elif kind == "folder":
        path.mkdir()
    else:
        folder = os.open(path.parent, os.O_PATH)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"/proc/self/fd/{folder}/{path.name}")
        os.close(folder)
    return path


@pytest.mark.parametrize("kind", ["fifo", "device", "socket", "folder"])
def test_a_special_file_blocks_nothing(symd, coins, root, tmp_path, kind):
    dime, _, _ = coins
    assert dime.ask(symd, make_special(kind, tmp_path / "odd.so")) == "it is not a regular file"
    made = dime.debug_file(tmp_path / "elsewhere" / "dime.debug")
    module = dime.strip(tmp_path / "lib.so", f"--add-gnu-debuglink={made}")
    make_special(kind, dime.place_in(root))
    make_special(kind, tmp_path / made.name)
    assert dime.ask(symd, module) == dime.without_lines
    assert symd.ctl("explain", module).stdout.count("  it is not a regular file") == 2
    made.parent.rename(tmp_path / ".debug")
    assert dime.ask(symd, module) == dime.with_lines

    for path in list((symd.directory / "cache").iterdir()):
        path.unlink()
        make_special(kind, path)
    assert dime.ask(symd, module) == dime.with_lines
