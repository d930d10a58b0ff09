"""A runtime, with no symd around it, honours the suppressions that `export` writes."""
import pytest

from bug_programs import SOURCES, build, groups, script
from harness import CLEAN_ENV, run

SOURCE = SOURCES / "suppressible.cc"
QUICK = {"TSAN_OPTIONS": "atexit_sleep_ms=0", "UBSAN_OPTIONS": "print_stacktrace=1"}


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("sanitizer, variable, bug", [
    ("address", "LSAN_OPTIONS", "leak"), ("address", "ASAN_OPTIONS", "measure"),
    ("thread", "TSAN_OPTIONS", "race"), ("undefined", "UBSAN_OPTIONS", "overflow")])
def test_the_chosen_bug_is_hidden_and_its_neighbour_is_not(symd, compiled, tmp_path, compiler,
                                                           sanitizer, variable, bug):
    program = build(compiled, compiler, f"-fsanitize={sanitizer}", source=SOURCE)
    symd.ctl("run", *script([(program, bug), (program, f"{bug}_more")]), env=QUICK)
    chosen = symd.list()[0]["signature"]
    (tmp_path / "file").write_text(symd.ctl("export", "-fsuppressions", "--group", chosen).stdout)
    env = {**CLEAN_ENV, **QUICK}
    env[variable] = f"{QUICK.get(variable, '')} suppressions={tmp_path}/file print_suppressions=0"
    hidden = run(program, bug, env=env, check=False)
    assert (hidden.returncode, hidden.stderr) == (0, "")
    assert f"{SOURCE}:" in run(program, f"{bug}_more", env=env, check=False).stderr


@pytest.mark.sanitized
def test_bugs_of_several_runtimes_and_one_that_cannot_be_hidden(symd, compiled, tmp_path):
    program = build(compiled, "g++", "-fsanitize=address", source=SOURCE)
    symd.ctl("run", *script([(program, bug) for bug in ("leak", "leak_more", "index_past")]))
    result = symd.ctl("export", "-fsuppressions", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "--sanitizer leak" in result.stderr
    assert symd.ctl("export", "-fsuppressions", "--sanitizer=leak").stdout.count("\nleak:") == 2
    result = symd.ctl("export", "-fsuppressions", "--sanitizer=address")
    assert result.stdout == "" and "no suppression can hide" in result.stderr
    [known] = [group for group in groups(symd) if "leak_more" in group["function"]]
    (tmp_path / "known").write_text(known["signature"])
    lines = symd.ctl("export", "-fsuppressions", "--baseline", tmp_path / "known").stdout
    assert lines.splitlines()[1:] == ["leak:^leak_more$"]
