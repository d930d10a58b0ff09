"""`symctl baseline`, and baselines that earlier releases wrote."""
import os
import re

import pytest

from bug_programs import ASAN, build, groups, json_lines, script
from harness import FIXTURES, SYMCTL

pytestmark = pytest.mark.sanitized
SAMPLES = FIXTURES / "formats" / "1" / "baselines"
EXACT_LEAKS = {"LSAN_OPTIONS": "use_stacks=0:use_registers=0"}


@pytest.fixture
def suite(symd, compiled):
    """Runs the tests of ledger.c that the letters name."""
    program = build(compiled, "gcc", ASAN, source=SAMPLES / "ledger.c")

    def run_tests(letters, *options):
        return symd.ctl("run", "-q", *options, *script((program, letter) for letter in letters),
                        env=EXACT_LEAKS, check=False)
    return run_tests


def signature_of(symd, function):
    [signature] = [bug["signature"] for bug in groups(symd) if bug["function"] == function]
    return signature


def sample_line(function):
    return re.search(rf"^(\S+).* in {function} ", (SAMPLES / "v1.txt").read_text(), re.M)[1]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_released_baselines_match_in_every_command(symd, suite, version):
    known = SAMPLES / f"{version}.txt"
    result = suite("rcld", "--baseline", known)
    assert result.returncode == 0
    assert (f"symctl baseline {known}\n" in result.stderr) == (version == "v1")
    assert [bug["state"] for bug in groups(symd, "--baseline", known)] == ["known"] * 4
    assert symd.ctl("export", "--baseline", known).stdout == ""
    symd.ctl("gate", "--baseline", known)


@pytest.mark.parametrize("name, level, functions", [
    ("rings", "-O0", ["extend", "lose_named_ring", "lose_ring", "start"]),
    ("split", "-O2", ["make"])])
def test_lines_from_earlier_rules_match_and_are_upgraded(symd, compiled, tmp_path, name, level,
                                                         functions):
    program = build(compiled, "gcc", ASAN, level, source=SAMPLES / f"{name}.c")
    known = tmp_path / "known"
    known.write_text((SAMPLES / f"{name}.txt").read_text())
    symd.ctl("run", "-q", "--baseline", known, *script([[program]]), env=EXACT_LEAKS)
    symd.ctl("baseline", known, "--drop-fixed")
    bugs = groups(symd)
    assert sorted(bug["function"] for bug in bugs) == functions
    assert set(re.findall(r"v2-\w+", known.read_text())) == {bug["signature"] for bug in bugs}


@pytest.mark.parametrize("flag, status", [("-DAS_IT_WAS", 0), ("-DWITH_CYCLE", 1)])
def test_a_stored_list_of_allocations_keeps_its_meaning(symd, compiled, flag, status):
    program = build(compiled, "gcc", ASAN, flag, source=SAMPLES / "held.c")
    result = symd.ctl("run", "-q", "--baseline", SAMPLES / "held.txt", *script([[program]]),
                      env=EXACT_LEAKS, check=False)
    assert result.returncode == status and "1 report of 1 bug" in result.stderr


def test_a_line_of_version_1_does_not_cover_another_bug(suite, tmp_path):
    (tmp_path / "known").write_text(sample_line("divide"))
    assert [suite(test, "--baseline", tmp_path / "known").returncode for test in "dr"] == [0, 1]


def test_an_upgrade_keeps_comments_order_and_line_endings(symd, suite, tmp_path):
    """Version 1 had two lines for the overflow, and one for both leaks."""
    rows = re.findall(r"^(\S+).* in read_cell ", (SAMPLES / "v1.txt").read_text(), re.M)
    gone = "v1-0123456789abcdef"
    known = tmp_path / "known"
    known.write_text(f"\ufeff# Ours\n  {sample_line('divide').upper()} ask Ann\n\n{rows[0]} # one\n"
                     f"{rows[1]} # two\n{gone}\n{sample_line('lose_table')}", newline="\r\n")
    known.chmod(0o640)
    (link := tmp_path / "link").symlink_to(known)
    suite("rcld")
    assert "4 upgraded, 0 added, 0 dropped" in symd.ctl("baseline", link).stderr
    divide, cell, table, name = (signature_of(symd, function) for function in
                                 ("divide", "read_cell", "lose_table", "lose_name"))
    held = {bug["function"]: f"  allocations={bug.get('allocations')}" for bug in groups(symd)}
    assert known.read_bytes().decode().split("\r\n") == [
        "\ufeff# Ours", f"  {divide} ask Ann", "", f"{cell} # one", "# two", gone,
        table + held["lose_table"],
        f"{name}  memory leak in lose_name (ledger.c:8){held['lose_name']}", ""]
    assert link.is_symlink() and known.stat().st_mode & 0o777 == 0o640
    result = suite("rcld", "--baseline", known)
    assert result.returncode == 0 and "symctl baseline" not in result.stderr
    before = known.stat()
    symd.ctl("baseline", known, "--add")
    assert known.stat().st_ino == before.st_ino


def test_new_bugs_are_added_and_fixed_ones_dropped(symd, suite, tmp_path):
    known = tmp_path / "known"
    suite("d")
    assert symd.ctl("baseline", known, check=False).returncode == 1 and not known.exists()
    symd.ctl("baseline", known, "--add")
    first = known.read_text()
    assert first == f"{signature_of(symd, 'divide')}  FPE in divide (ledger.c:10)\n"
    known.write_text(f"{first}# The end")
    assert suite("r", "--baseline", known).returncode == 1
    symd.ctl("baseline", known)
    assert known.read_text() == f"{first}# The end"
    symd.ctl("baseline", known, "--add", "--drop-fixed")
    second = f"{signature_of(symd, 'read_cell')}  heap-buffer-overflow in read_cell (ledger.c:4)\n"
    assert known.read_text() == f"{first}# The end\n{second}"
    assert suite("r", "--baseline", known).returncode == 0
    symd.ctl("prune", "--all")
    suite("r")
    symd.ctl("baseline", known, "--drop-fixed", "--run", "last")
    assert known.read_text() == f"# The end\n{second}"


def test_json_lines_stay_json(symd, suite, tmp_path):
    known = tmp_path / "known"
    known.write_text(f'{{"owner": "Ann", "signature": "{sample_line("divide")}"}}\n')
    suite("dr")
    symd.ctl("baseline", known, "--add")
    first, second = json_lines(symd.run("cat", known))
    assert first == {"owner": "Ann", "signature": signature_of(symd, "divide")}
    assert second["signature"] == signature_of(symd, "read_cell")


@pytest.mark.parametrize("history", ["none", "unfinished"])
def test_nothing_is_dropped_in_doubt(symd, tmp_path, history):
    known = tmp_path / "known"
    known.write_text("v2-0123456789abcdef\n")
    command = (SYMCTL, "baseline", known, "--drop-fixed")
    inside_a_run = (SYMCTL, "run", "--") * (history == "unfinished")
    result = symd.run(*inside_a_run, *command, check=False)
    assert result.returncode == 1 and "nothing can be called fixed" in result.stderr
    assert known.read_text() == "v2-0123456789abcdef\n"


def test_a_write_that_fails_leaves_the_file(symd, suite, tmp_path):
    (folder := tmp_path / "checkout").mkdir()
    text = "# A long comment\n" * 100000
    (folder / "known").write_text(text)
    suite("d")
    result = symd.run("sh", "-c", 'trap "" XFSZ; exec prlimit --fsize=1000000 "$@"', "sh", SYMCTL,
                      "baseline", folder / "known", "--add", check=False)
    assert result.returncode == 1 and "stays as it was" in result.stderr
    assert os.listdir(folder) == ["known"] and (folder / "known").read_text() == text


def test_stored_leaks_keep_both_their_signatures(symd):
    symd.ctl("import", SAMPLES / "leaks.jsonl")
    for version in ("v1", "v2"):
        bugs = groups(symd, "--baseline", SAMPLES / f"{version}.txt")
        assert {bug["function"] for bug in bugs if bug["state"] == "known"} == {"lose_name",
                                                                                "lose_table"}
