"""A module's file moves on after its process has reported: the frames stay that process's."""
import os
import struct

import pytest

import wire
from coins import indexes, mint
from harness import FIXTURES, SYMBOLIZER, run, symbol_address

pytestmark = pytest.mark.sanitized


@pytest.fixture(scope="module")
def coins(compiled):
    return mint(compiled)


def described(path, build_id=""):
    """A module record with the stamp that the file has now."""
    status = os.stat(path)
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return wire.record(wire.MODULE, struct.pack("<QQQI5Q", 0, 0, 0x100000, 0, *stamp)
                       + wire.string(bytes.fromhex(build_id)) + wire.string(path))


def submit(daemon, coin, module, file=None):
    stack = wire.stack([int(coin.address, 16) + 1])
    message = wire.message(module + (wire.descriptors(0) if file else b"") + stack)
    assert wire.exchange(daemon.socket, message, [file.fileno()] if file else [])[0] == wire.OK
    return coin.show(daemon, wire.id_of(message))


@pytest.mark.parametrize("indexed_before", [False, True])
def test_removed_while_it_runs(daemon, coins, tmp_path, indexed_before):
    dime, _, euro = coins
    path = dime.copy(tmp_path / "lib.so")
    if indexed_before:
        daemon.ctl("index", path)
    with path.open("rb") as file:
        module = described(path, dime.build_id)
        path.unlink()
        euro.copy(path)
        assert submit(daemon, dime, module, file) == dime.with_lines
    assert len(indexes(daemon)) == 1


@pytest.mark.parametrize("with_build_id", [False, True])
@pytest.mark.parametrize("with_descriptor", [False, True])
def test_overwritten_after_the_report(daemon, coins, tmp_path, with_build_id, with_descriptor):
    dime, _, euro = coins
    for indexed_before in False, True:
        path = dime.copy(tmp_path / f"{indexed_before}.so")
        os.utime(path, (0, 0))
        module = described(path, dime.build_id if with_build_id else "")
        if indexed_before:
            daemon.ctl("index", path)
        with path.open("rb") as file:
            euro.copy(path)
            answer = submit(daemon, dime, module, file if with_descriptor else None)
        if indexed_before:
            assert answer == dime.with_lines
        else:
            assert ("another build" if with_build_id else "the file has changed") in answer


def test_a_rebuild_under_a_fixed_build_id_is_not_taken_for_the_old_one(daemon, coins, tmp_path):
    dime, fake, _ = coins
    daemon.ctl("index", dime.path)
    path = dime.copy(tmp_path / "lib.so")
    os.utime(path, (0, 0))
    module = described(path, dime.build_id)
    fake.copy(path)
    assert "different builds share its build-id" in submit(daemon, dime, module)


def test_more_modules_than_a_drop_in_keeps_open(symd, coins, tmp_path):
    """Each name is a module to the drop-in. Those in one folder share an index."""
    dime, _, euro = coins
    for coin in dime, euro:
        coin.copy(tmp_path / coin.name)
    names = [(coin, "./" * (number % 70) + "." + "/" * (1 + number // 70) + coin.name)
             for number in range(2100) for coin in (dime, euro)]
    replies = symd.run(SYMBOLIZER, cwd=tmp_path,
                       input="".join(f"{name} {coin.address}\n" for coin, name in names)).stdout
    assert replies.split("\n")[:-1:3] == [coin.name for coin, _ in names]
    assert len(indexes(symd)) == 2


def test_an_answer_is_cut_to_its_callers_buffer(daemon, compiled):
    path = compiled("nested.so", "clang++-19", "-g", "-O1", "-shared", "-fPIC",
                    FIXTURES / "cache" / "nested.cpp")
    code, data = symbol_address(path, "outermost"), symbol_address(path, "é" * 100)
    whole = run("llvm-symbolizer-19", "-e", path, code).stdout.split("\n")
    assert len(whole) == 2 * 41 + 2
    capacities = [*range(128, 400, 7), 1000, 2000, 4000]
    queries = b"".join(wire.query(code, capacity=capacity) for capacity in capacities)
    message = wire.message(described(path) + queries + wire.query(data, kind=1, capacity=128),
                           kind=wire.LOOKUP)
    *answers, variable = wire.exchange(daemon.socket, message)[2]
    for capacity, answer in zip(capacities, answers, strict=True):
        lines = answer.split("\n")
        assert len(answer) < capacity and lines[-2:] == ["", ""] and len(lines) % 2 == 0
        assert whole[0].startswith(lines[0]) and lines[-4].startswith("outer")
        if capacity >= 1000 and len(lines) < len(whole):
            assert capacity - len(answer) < 2 * len(whole[0] + whole[1])
            assert lines[:4] == whole[:4] and lines[-6:] == whole[-6:]
    assert variable.startswith("éé") and f"é\n{data} 4\n" in variable
    assert len(variable.encode()) < 128
