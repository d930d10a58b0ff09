"""symctl lookup, explain and index."""
import json
import os
import pty
import re
import subprocess

import pytest

from coins import LINE, SOURCE, indexes, mint
from harness import SYMCTL, run
from raw_reports import ORCHARD_SOURCE


@pytest.fixture(scope="module")
def coins(compiled):
    return mint(compiled)


@pytest.mark.sanitized
def test_lookup_of_code_and_data(symd, orchard):
    apples = orchard.apples
    after_call, variable = apples.return_address - apples.bias, apples.variable - apples.bias
    text = symd.ctl("lookup", "--return", apples.path, f"{after_call:x}").stdout
    source = re.escape(str(ORCHARD_SOURCE))
    (_, _, inner), (_, _, outer) = apples.call_chain
    assert re.fullmatch(rf"{after_call:#x} sort at {source}:{inner}:\d+\n"
                        rf" +inlined into pick_apples at {source}:{outer}:\d+\n", text)
    assert "crates_of_apples+1 (a variable" in symd.ctl("lookup", apples.path,
                                                        hex(variable + 1)).stdout
    output = symd.ctl("lookup", "--format=json", apples.path, hex(after_call - 1),
                      hex(variable + 1), "1").stdout
    code, data, nothing = map(json.loads, output.splitlines())
    assert [(frame["function"], os.path.basename(frame["file"]), frame["line"])
            for frame in code["source"]] == apples.call_chain
    assert (data["global"]["name"], data["global"]["offset"]) == ("crates_of_apples", 1)
    assert nothing == {"pc": "0x1", "lookup_pc": "0x1", "source": [],
                       "reason": "no symbol covers this address"}


def test_lookup_gives_a_frame_as_a_report_does(daemon, coins, tmp_path):
    dime, _, _ = coins
    for module in dime.path, dime.strip(tmp_path / "lib.so"):
        [frame] = daemon.show(daemon.submit(dime.report(module)))["stacks"][0]["frames"]
        found = json.loads(daemon.ctl("lookup", "--format=json", module, dime.address).stdout)
        assert found["source"] and found == {key: frame[key] for key in found}


def test_lookup_of_one_build(symd, coins, tmp_path):
    dime, _, euro = coins
    module = dime.copy(tmp_path / "lib.so")
    symd.ctl("index", module)
    euro.copy(module)
    assert f"dime at {SOURCE}:{LINE}" in symd.ctl("lookup", "--build-id", dime.build_id, module,
                                                  dime.address).stdout
    result = symd.ctl("lookup", "--build-id", "abcd", module, dime.address, check=False)
    assert result.returncode == 1 and "another build" in result.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["lookup", "absent", "1"], 1, "absent: the file cannot be opened: No such file"),
    (["lookup", SOURCE, "1"], 1, "not an ELF file"),
    (["lookup", SOURCE], 2, "at least one address"),
    (["lookup", SOURCE, "main"], 2, "'main' is not an address"),
    (["lookup", "--format=xml", SOURCE, "1"], 2, "'xml'"),
    (["explain", "absent"], 1, "absent: the file cannot be opened: No such file"),
    (["explain"], 2, "a module is needed"),
    (["index", "absent"], 1, "absent: No such file"),
    (["index", SOURCE], 1, "not an ELF file"),
    (["index", "--jobs=0", "."], 2, "--jobs takes"),
])
def test_bad_arguments(symd, arguments, status, message):
    result = symd.ctl(*arguments, check=False)
    assert result.returncode == status and message in result.stderr


@pytest.mark.sanitized
def test_explain_lists_the_search_and_its_advice_works(symd, coins, tmp_path):
    dime, _, euro = coins
    symd.env["SYMD_DEBUG_DIRS"] = str(tmp_path / "root")
    right = dime.debug_file(tmp_path / "far" / "lib.debug")
    module = dime.strip(tmp_path / "lib.so", f"--add-gnu-debuglink={right}")
    wrong = euro.debug_file(tmp_path / "lib.debug")
    text = symd.ctl("explain", module).stdout
    assert f"Build-id: {dime.build_id}\n" in text and "Lines:    no\n" in text
    assert f"missing  build-id: {dime.place_in(tmp_path / 'root')}\n" in text
    assert re.search(rf"rejected debug link: {re.escape(str(wrong))}\n.*from another build", text)
    assert "Replace the rejected file" in text and "SYMD_DEBUG_DIRS" in text
    assert "symctl explain" in symd.ctl("lookup", module, dime.address).stderr
    right.rename(wrong)
    text = symd.ctl("explain", module).stdout
    assert f"used     debug link: {wrong}\n" in text and text.endswith("Nothing is lacking.\n")


def test_explain_without_debug_info_or_its_split_half(symd, coins, tmp_path):
    assert "with -g" in symd.ctl("explain", coins[0].strip(tmp_path / "lib.so")).stdout
    run("gcc", "-g", "-gsplit-dwarf", "-fPIC", "-DCOIN=coin", "-DVALUE=2", "-c", SOURCE,
        cwd=tmp_path)
    run("gcc", "-shared", "coin.o", "-o", "split.so", cwd=tmp_path)
    (tmp_path / "coin.dwo").unlink()
    text = symd.ctl("explain", tmp_path / "split.so").stdout
    assert f"missing  .dwo file: {tmp_path}/coin.dwo\n" in text and "Put each .dwo file" in text


@pytest.fixture
def tree(coins, tmp_path):
    """Five modules, one of them stripped, among things that are not modules."""
    dime, _, _ = coins
    for name in "a.so", "b.so", "deep/c.so", "deep/er/d\033[2J.so":
        dime.copy(tmp_path / "tree" / name)
    dime.strip(tmp_path / "tree" / "stripped.so")
    (tmp_path / "tree" / "notes").write_text("\x7fELF")
    (tmp_path / "tree" / "loop").symlink_to(".")
    os.mkfifo(tmp_path / "tree" / "pipe")
    return tmp_path / "tree"


@pytest.mark.sanitized
def test_index_fills_the_cache_from_a_tree(symd, coins, tree):
    result = symd.ctl("index", "-j3", tree)
    assert result.stdout == "5 indexed, 0 in the cache already, 0 failed; 1 without line numbers\n"
    assert not result.stderr
    result = symd.ctl("index", "absent", ".", cwd=tree, check=False)
    assert result.returncode == 1
    assert result.stdout.startswith("0 indexed, 5 in the cache already, 1 failed")
    symd.start()
    assert coins[0].submit(symd, tree / "deep" / "c.so") == coins[0].with_lines
    assert len(indexes(symd)) == 5 and symd.status()["cache"]["misses"] == 0


def test_index_draws_a_bar_on_a_terminal_and_erases_it(symd, tree):
    terminal, line = pty.openpty()
    with open(terminal, "rb", buffering=0) as screen:
        with subprocess.Popen([SYMCTL, "index", "-j1", tree], env=symd.env, stdout=line,
                              stderr=line):
            os.close(line)
            shown = b""
            while not shown.endswith(b"\n"):
                shown += screen.read(4096)
    assert set(re.findall(rb"\r(\d)/5 \[", shown)) == {b"0", b"1", b"2", b"3", b"4", b"5"}
    assert b"] b.so" in shown and b"\033[2J" not in shown
    assert b"\r\033[K5 indexed" in shown


def test_a_module_that_cannot_be_mapped_is_refused(symd, orchard):
    module = orchard.apples.path
    result = symd.run("strace", "-f", "-o", os.devnull, "-P", module, "-e", "trace=mmap",
                      "-e", "inject=mmap:error=ENODEV", SYMCTL, "lookup", module, "0", check=False)
    assert result.returncode == 1 and "does not let it be mapped" in result.stderr
