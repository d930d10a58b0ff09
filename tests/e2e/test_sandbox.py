"""The indexer's confinement, and what it costs when the indexer fails."""
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from coins import configure, indexes, install_with_indexer, mint
from distribution import DEBUG_PYTHON
from harness import FIXTURES, INDEXER, SYMBOLIZER, SYMD, run, wait_until


@pytest.fixture
def dime(compiled):
    return mint(compiled)[0]


@pytest.fixture
def cursed(dime, tmp_path):
    return dime.copy(tmp_path / "cursed.so")


@pytest.fixture
def troubled(compiled, tmp_path):
    """troubled(name) gives the bin folder of a copy of symd whose indexer has that trouble."""
    library = compiled("trouble.so", "gcc", "-shared", "-fPIC", FIXTURES / "cache" / "trouble.c",
                       "-lseccomp")
    return lambda trouble: install_with_indexer(
        tmp_path, f"TROUBLE={trouble} LD_PRELOAD='{library}' "
                  f"ASAN_OPTIONS=verify_asan_link_order=0:handle_sigill=0 exec '{INDEXER}' \"$@\"")


@pytest.mark.sanitized
def test_the_parser_can_read_files_and_nothing_else(symd, dime, cursed, troubled):
    assert dime.ask(symd, cursed, program=troubled("probe") / SYMBOLIZER.name) == dime.with_lines
    denied = "write truncate create chmod unlink stdout socket signal limit fork exec".split()
    assert symd.said.splitlines() == ["parsing", "allowed read", *(f"denied {x}" for x in denied)]


@pytest.mark.sanitized
def test_without_seccomp_nothing_is_parsed(symd, dime, cursed, troubled):
    answer = dime.ask(symd, cursed, program=troubled("no-seccomp") / SYMBOLIZER.name)
    assert "runs only under a seccomp filter" in answer
    assert "parsing" not in symd.said and not indexes(symd)
    assert dime.ask(symd, cursed) == dime.with_lines


@pytest.mark.sanitized
@pytest.mark.parametrize("trouble, reason", [("crash", "the indexer died of signal"),
                                             ("hang", "took longer than its limit of 2 s")])
def test_a_failure_costs_one_module_and_is_not_repeated(symd, dime, cursed, troubled, trouble,
                                                        reason):
    if trouble == "hang":
        configure(symd, indexer_time="2s")
    programs = troubled(trouble)
    symd.start(program=(programs / SYMD.name,))
    for _ in range(3):
        assert reason in dime.submit(symd, cursed)
    assert dime.submit(symd, dime.path) == dime.with_lines
    assert dime.ask_as_text(symd, cursed, program=programs / SYMBOLIZER.name) == ("??", 0)
    assert reason in symd.said
    assert (symd.log.read_text() + symd.said).count("parsing") == 1
    assert reason in symd.ctl("status").stdout
    assert reason in symd.ctl("explain", cursed, check=False).stderr

    [record] = (symd.directory / "cache").glob("*.failed")
    os.utime(record, (0, 0))
    assert dime.ask(symd, cursed) == dime.with_lines


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [found for child in children for found in (child, *descendants(child))]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_indexer_dies_with_its_caller(symd, dime, cursed, troubled):
    with subprocess.Popen([troubled("hang") / SYMBOLIZER.name, "-e", cursed, "0"], env=symd.env,
                          stderr=subprocess.PIPE, text=True) as caller:
        try:
            assert caller.stderr.readline() == "parsing\n"
            supervisor, worker = descendants(caller.pid)
        finally:
            caller.kill()
    wait_until(lambda: has_ended(supervisor) and has_ended(worker), "the indexer's end")
    assert dime.ask(symd, cursed) == dime.with_lines


def test_the_memory_limit(symd, dime):
    configure(symd, indexer_memory="1M", small_module_size="1G")
    assert dime.ask(symd, DEBUG_PYTHON) == "the indexer ran out of memory (its limit is 1 MiB)"
    configure(symd)
    assert symd.ctl("index", DEBUG_PYTHON).stdout.startswith("1 indexed")


def test_one_callers_ulimit_costs_the_others_nothing(symd, dime):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    assert "File too large" in dime.ask(symd, dime.path, preexec_fn=no_room)
    assert dime.ask(symd, dime.path) == dime.with_lines


def test_a_missing_indexer_is_named(symd, dime, tmp_path):
    (tmp_path / "alone" / "bin").mkdir(parents=True)
    program = shutil.copy(SYMBOLIZER, tmp_path / "alone" / "bin")
    assert "symd-indexer cannot be started" in dime.ask(symd, dime.path, program=program)


def test_a_lack_of_address_space_never_gives_a_poorer_index(tmp_path):
    """Such an index would be cached, and be taken for the truth by every other process."""
    def index(megabytes):
        result = run("prlimit", f"--as={megabytes << 20}", INDEXER, "--output", tmp_path / "index",
                     DEBUG_PYTHON, check=False)
        return (tmp_path / "index").read_bytes() if result.returncode == 0 else None
    whole = index(1 << 20)
    assert whole and {index(megabytes) for megabytes in range(8, 80, 6)} - {whole} == {None}
