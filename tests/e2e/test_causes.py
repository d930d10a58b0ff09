"""From a bug to its test and its input, and `symctl triage`."""
import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from bug_programs import ASAN, SOURCES, build, configure, groups, json_lines, rerun, script
from harness import SYMCTL, TIMEOUT, run, wait_until

CRASHES = SOURCES / "crashes.c"


@pytest.fixture
def parser(compiled):
    return build(compiled, "gcc", ASAN, source=CRASHES)


def fuzzer(compiled, *flags):
    return build(compiled, "clang-19", "-fsanitize=fuzzer,address", "-DFUZZER", *flags,
                 source=CRASHES)


def write_inputs(folder, **contents):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_text(content)
    return folder


@pytest.mark.sanitized
def test_where_the_name_of_a_test_comes_from(symd, tmp_path):
    crash = ("sh", "-c", "kill -SEGV $$")
    cases = {
        "mine": ("env", "SYMD_TEST=mine", "TEST_TARGET=//a:b", *crash, "--gtest_filter=A.B"),
        "A.B/0": ("env", "TEST_TARGET=//a:b", *crash, "--gtest_filter=*", "--gtest_filter=A.B/0"),
        "//a:b": ("env", "TEST_TARGET=//a:b", *crash, "--gtest_filter=A.*"),
        "t.py::test[a b]": ("env", "PYTEST_CURRENT_TEST=t.py::test[a b] (call)", *crash),
        "sh -c 'kill -SEGV $$' 'it'\\''s'": ("env", "TOKEN=MadeUp", *crash, "it's")}
    summary = symd.ctl("run", "-q", *script(cases.values())).stderr
    assert [entry["test"] for entry in symd.list()] == list(cases)
    assert "MadeUp" not in symd.ctl("export").stdout
    [group] = groups(symd)
    assert group["tests"] == sorted(cases)
    sarif = json.loads(symd.ctl("export", "-fsarif").stdout)
    assert sarif["runs"][0]["results"][0]["properties"]["tests"] == sorted(cases)
    for text in (summary, symd.ctl("groups").stdout, symd.ctl("show", group["signature"]).stdout,
                 symd.ctl("export", "-fjunit").stdout.replace("&apos;", "'")):
        assert all(name in text for name in cases)


def test_a_name_that_the_process_sets_and_an_environment_that_it_ruins(symd, tmp_path):
    (tmp_path / "a.c").write_text("""
        #include <stdlib.h>
        extern char **environ;
        int main(int count, char **words) {
            setenv("SYMD_TEST", "set late", 1);
            if (count == 2) environ[0] = (char *)8;
            if (count == 3) environ = (char **)8;
            abort();
        }""")
    run("gcc", "a.c", "-o", "a", cwd=tmp_path)
    symd.ctl("run", *script([("./a",), ("./a", 1), ("./a", 1, 2)]), cwd=tmp_path)
    assert [entry["test"] for entry in symd.list()] == ["set late", "set late", "./a 1 2"]


def test_the_tests_of_a_bug_are_the_first_hundred(daemon):
    names = [f"case {number:03}" for number in range(103)]
    for name in reversed(names):
        daemon.submit({"title": "one bug", "test": name})
    assert groups(daemon, "--wait")[0]["tests"] == names[:100]
    assert re.search(r"from case 000, .* and over \d+ more$", daemon.ctl("groups").stdout)


@pytest.mark.sanitized
def test_the_printed_command_gets_the_same_words(symd, tmp_path):
    folder = tmp_path / "it's $HOME"
    folder.mkdir()
    words = ["a b", "", "'\"\\", "$(touch made)", "*", "tab\tand\x1b[2J'\\n", "é"]
    command = ["sh", "-c", 'printf "%s\\0" "$PWD" "$ASAN_OPTIONS" "$@"; kill -SEGV $$', "-", *words]
    env = {"ASAN_OPTIONS": "verbosity=0 help=0"}
    first = symd.ctl("run", "--", *command, cwd=folder, env=env, check=False)
    assert "\x1b" not in symd.ctl("show").stdout
    assert rerun(symd, shell="bash").stdout == first.stdout == "\0".join(
        [str(folder), "verbosity=0 help=0", *words, ""])


def test_catch2_tests_by_argument_and_by_place(symd, tmp_path):
    """The names are those that Catch2 gives, without its long compilation."""
    (tmp_path / "cases.cc").write_text(
        "#include <cstdlib>\nvoid C_A_T_C_H_T_E_S_T_0() { abort(); }\n"
        "int main() { C_A_T_C_H_T_E_S_T_0(); }\n")
    run("g++", "-g", "cases.cc", "-o", "cases", cwd=tmp_path)
    symd.ctl("run", *script([("./cases", "-r", "junit", "adds\\, twice"), ("./cases",)]),
             cwd=tmp_path)
    assert [entry["test"] for entry in symd.list()] == ["adds, twice", "cases.cc:2"]


@pytest.mark.parametrize("flags", [
    ("-artifact_prefix=out/",), ("-exact_artifact_path=out/found",),
    ("-jobs=2", "-workers=2", "-artifact_prefix=out/"), ("-fork=1", "-artifact_prefix=out/")])
def test_a_libfuzzer_report_names_its_crash_file(symd, compiled, tmp_path, flags):
    (tmp_path / "out").mkdir()
    program = fuzzer(compiled, "-DONE_FAULT")
    symd.ctl("run", "-q", "--", program, *flags, cwd=tmp_path, check=False)
    files = list((tmp_path / "out").iterdir())
    assert {entry["input"] for entry in symd.list()} == set(map(str, files)) != set()
    assert all(report["input_size"] == os.path.getsize(report["input"])
               for report in symd.reports())
    [group] = groups(symd)
    assert Path(group["input"]).stat().st_size == min(file.stat().st_size for file in files)
    assert group["tests"] == [str(program)]
    assert "heap-use-after-free" in rerun(symd).stderr


def test_a_libfuzzer_timeout_names_its_file(symd, compiled, tmp_path):
    write_inputs(tmp_path / "corpus", first=".", second="s.")
    symd.ctl("run", "--", fuzzer(compiled, "-DONE_FAULT"), "-timeout=1", "corpus", cwd=tmp_path,
             env={"SPIN": "1"}, check=False)
    [entry], [file] = symd.list(), tmp_path.glob("timeout-*")
    assert (entry["kind"], entry["input"]) == ("timeout", str(file))


@pytest.mark.sanitized
def test_two_asserts_under_libfuzzer_are_two_bugs(symd, compiled, tmp_path):
    write_inputs(tmp_path, long="a...", short="a", other="b")
    symd.ctl("run", *script([(fuzzer(compiled), name) for name in ("long", "short", "./other")]),
             cwd=tmp_path)
    assert [(group["count"], group["input"]) for group in groups(symd)] == [
        (2, str(tmp_path / "short")), (1, str(tmp_path / "other"))]
    assert "Assertion `data[0] != 'b'' failed" in symd.ctl("export").stdout


def processes_of(program):
    """A process can end while it is looked at."""
    return run("find", "/proc", "-maxdepth", "2", "-name", "exe", "-lname", program,
               check=False).stdout.split()


@pytest.mark.sanitized
@pytest.mark.parametrize("form", ["argument", "stdin", "afl"])
def test_triage(symd, parser, tmp_path, form):
    top = folder = tmp_path / "in put"
    if form == "afl":
        write_inputs(top / "default" / "queue", seed="f")
        folder = top / "default" / "crashes"
    write_inputs(folder, f1="f...", f2="f.", f3="f..", a="a", fine=".", slow="hang", exits="x",
                 **{"README.txt": "o", ".hidden": "o"})
    program = tmp_path / "own copy"
    os.link(parser, program)
    result = symd.ctl("triage", "-fjson", "-j3", "--timeout", "2s", top, "--", program,
                      *["@@"] * (form == "argument"))
    freed, aborted, *others = json_lines(result)
    assert [(row["kind"], row["count"], row["input"]) for row in (freed, aborted)] == [
        ("heap-use-after-free", 3, f"{folder}/f2"), ("ABRT", 1, f"{folder}/a")]
    assert [(Path(row["input"]).name, row["outcome"], row["cause"]) for row in others] == [
        ("slow", "hung", ""), ("exits", "failed", "exit status 3"), ("fine", "passed", "")]
    wait_until(lambda: not processes_of(program), "the end of all that hung")
    assert groups(symd) == [freed, aborted] and len(freed["tests"]) == 1
    assert "heap-use-after-free" in rerun(symd, freed["signature"]).stderr


def test_triage_as_text_with_a_bar_and_a_limit_for_each_bug(symd, parser, tmp_path):
    configure(symd, "store_reports_per_bug = 1")
    folder = write_inputs(tmp_path / "in", a="f..", b="f.", c="f", d=".")
    ours, theirs = pty.openpty()
    rows = symd.ctl("triage", "-j1", folder, "--", parser, "@@", stderr=theirs).stdout.splitlines()
    assert re.match(rb"\r0/4 \[\.+\].*1 bug in run", os.read(ours, 4096))
    os.close(ours), os.close(theirs)
    assert re.fullmatch(rf"v2-\w+ +3  heap-use-after-free in read_freed .* "
                        rf"on {folder}/c \(1 byte\)",
                        rows[0])
    assert rows[1:] == ["", "Did not fail:", f"  {folder}/d"] and len(symd.list()) == 1


def test_triage_that_cannot_start_or_is_interrupted(symd, parser, tmp_path):
    folder = write_inputs(tmp_path / "in", a="hang", b="hang")
    for words, status, complaint in [((folder, "--", "absent"), 125, "cannot run absent"),
                                     ((folder / "a", "--", parser), 1, "Not a directory"),
                                     ((folder,), 2, "name a folder")]:
        result = symd.ctl("triage", *words, check=False)
        assert (result.returncode, result.stdout) == (status, "") and complaint in result.stderr
    program = tmp_path / "own copy"
    os.link(parser, program)
    with subprocess.Popen([SYMCTL, "triage", "-t0", "-j2", folder, "--", program],
                          env=symd.env) as triage:
        wait_until(lambda: len(processes_of(program)) == 4, "both jobs and their children")
        triage.terminate()
        assert triage.wait(TIMEOUT) == -signal.SIGTERM
    wait_until(lambda: not processes_of(program), "their end")
