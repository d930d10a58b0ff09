"""One bug has one signature, and two bugs have two."""
import shutil

import pytest

import wire
from bug_programs import (ASAN, BUGS, SOURCES, build, configure, groups, names_in, script,
                          signatures_by_bug)
from harness import PROGRAMS, marked_line, run, symbol_address


def assert_one_each(found):
    assert {bug: len(signatures) for bug, signatures in found.items()} == dict.fromkeys(found, 1)
    assert len(set.union(*found.values())) == len(found), found


@pytest.fixture
def pair(compiled):
    return [build(compiled, "gcc", ASAN, "-O0"), build(compiled, "clang-19", ASAN, "-O1")]


@pytest.mark.sanitized
def test_three_bugs_three_times_from_two_compilers_make_three_groups_of_six(symd, pair):
    marks = {"stale_row": "read_cell", "global_row": "global_row", "copy_name": "copy_name"}
    symd.ctl("run", *script([(program, bug) for program in pair for bug in marks] * 3))
    assert sorted((group["count"], group["kind"], group["function"], group["position"])
                  for group in groups(symd)) == [
        (6, kind, mark, f"{BUGS}:{marked_line(BUGS, mark)}")
        for kind, mark in (("global-buffer-overflow", "global_row"),
                           ("heap-buffer-overflow", "copy_name"),
                           ("heap-use-after-free", "read_cell"))]


@pytest.mark.opt_in
def test_a_thousand_processes_with_ten_bugs_make_ten_groups(symd, pair):
    bugs = names_in(BUGS)[1:11]
    for _ in range(5):
        symd.ctl("run", "--quiet", *script([(each, bug) for each in pair for bug in bugs] * 10))
    assert [group["count"] for group in groups(symd)] == [100] * 10


def test_a_thousand_reports_of_ten_bugs_make_ten_groups(daemon, pair):
    """Each has its own load address, and a title with its own numbers."""
    bugs = names_in(BUGS)[:10]
    addresses = [symbol_address(pair[0], bug) for bug in bugs]
    with open(pair[0], "rb") as module:
        for number in range(1000):
            bias = 0x550000000000 + number * 0x1000000
            records = (wire.title(f"bad read at {bias:#x} in job {number}")
                       + wire.module(pair[0], bias) + wire.descriptors(0)
                       + wire.stack([bias + addresses[number % 10]], kind=1))
            assert wire.exchange(daemon.socket, wire.message(records),
                                 [module.fileno()])[0] == wire.OK
    assert (sorted((group["function"], group["count"]) for group in groups(daemon, "--wait"))
            == sorted((bug, 100) for bug in bugs))


def test_c_bugs_across_compilers_levels_and_moved_lines(symd, pair, tmp_path):
    moved = tmp_path / BUGS.name
    moved.write_text("\n" * 7 + BUGS.read_text().replace("{\n", "{\n\n"))
    run("gcc", "-g", "-w", "-O2", "-fno-omit-frame-pointer", ASAN, moved, "-o", tmp_path / "other")
    # The first is another way to the bug of sum_row, and the second has two leaks.
    bugs = [bug for bug in names_in(BUGS) if bug not in ("sum_column", "lose_both")]
    assert_one_each(signatures_by_bug(
        symd, [(program, bug) for program in (*pair, tmp_path / "other") for bug in bugs]))


def test_cpp_bugs_across_compilers(symd, compiled):
    source = SOURCES / "bugs.cc"
    programs = [build(compiled, "g++", ASAN, "-O1", source=source),
                build(compiled, "clang++-19", ASAN, "-O0", source=source)]
    assert_one_each(signatures_by_bug(
        symd, [(program, bug) for program in programs for bug in names_in(source)]))


def test_races_in_either_order(symd, compiled):
    programs = [build(compiled, compiler, "-fsanitize=thread", level, source=SOURCES / "races.c")
                for compiler, level in (("gcc", "-O1"), ("clang-19", "-O0"))]
    assert_one_each(signatures_by_bug(
        symd, [(program, bug, order) for program in programs for order in "01"
               for bug in ("audit", "withdraw", "discard", "locks")],
        env={"TSAN_OPTIONS": "atexit_sleep_ms=0"}))
    assert {"data race", "heap-use-after-free"} <= {entry["kind"] for entry in symd.list()}


@pytest.mark.sanitized
def test_submitted_races_ignore_order_and_labels(daemon, orchard):
    def signature(*stacks, title="data race"):
        return daemon.show(daemon.submit({
            "title": title, "modules": [orchard.apples.module(), orchard.pears.module()],
            "stacks": [{"title": label, "frames": [{"pc": hex(side.entry), "kind": "exact"}]}
                       for label, side in stacks]}))["signature"]
    apples, pears = orchard.apples, orchard.pears
    first = signature(("Write of size 8", apples), ("Previous read of size 8", pears))
    assert signature(("Write of size 4", pears), ("Previous write of size 4", apples)) == first
    assert signature(("this", pears), ("that", apples)) == first
    assert signature(("this", apples), ("that", apples)) != first
    assert (signature(("this", pears), ("that", apples), title="stack trace")
            != signature(("this", apples), ("that", pears), title="stack trace"))


def test_two_tests_that_fail_inside_their_framework(symd, compiled):
    program = build(compiled, "clang++-19", ASAN, "-lgtest", "-lgtest_main",
                    source=SOURCES / "framework.cc")
    symd.ctl("run", *script([(program, f"--gtest_filter=*{name}") for name in ("Opens", "Closes")]))
    assert sorted(group["function"] for group in groups(symd)) == [
        "Ledger_Closes_Test::TestBody()", "Ledger_Opens_Test::TestBody()"]


def test_a_crash_is_the_same_bug_with_and_without_a_sanitizer(symd, compiled, pair):
    bugs = ("write_null", "divide", "nest", "recurse", "stop_early", "stop_late", "check_low")
    programs = (pair[1], build(compiled, "gcc", "-O0"))
    assert_one_each(signatures_by_bug(symd, [(each, bug) for each in programs for bug in bugs]))


def test_a_stack_overflow_wherever_the_stack_ends(symd, compiled):
    program = build(compiled, "gcc", "-O0")
    assert_one_each(signatures_by_bug(
        symd, [("prlimit", f"--stack={size * 4096}", program, bug)
               for size in range(60, 66) for bug in ("nest", "recurse")]))


def test_stripped_code_goes_by_its_offsets(symd, pair, tmp_path):
    stripped = shutil.copy(pair[0], tmp_path)
    run("strip", stripped)
    assert_one_each(signatures_by_bug(
        symd, [(stripped, bug) for bug in ("copy_name", "copy_path", "nest", "recurse")] * 2))
    assert all(group["position"].startswith(f"{stripped}+0x") for group in groups(symd))


def test_functions_of_one_name_in_two_files_are_two_bugs(symd, tmp_path):
    for name in ("north", "south"):
        (tmp_path / f"{name}.c").write_text("int main(int n, char **v) { return *v[n]; }\n")
        run("gcc", "-g", f"{name}.c", "-o", name, cwd=tmp_path)
    assert_one_each(signatures_by_bug(symd, [(tmp_path / name, name)
                                             for name in ("north", "south")]))


def test_undefined_behaviour_with_and_without_its_stack(symd, compiled):
    source = PROGRAMS / "signed_overflow.c"
    commands = [(build(compiled, compiler, "-fsanitize=undefined", source=source),)
                for compiler in ("gcc", "clang-19")]
    symd.ctl("run", *script(commands))
    [bare] = groups(symd)
    symd.ctl("run", *script(commands), env={"UBSAN_OPTIONS": "print_stacktrace=1"})
    [traced] = groups(symd, "--run", "last")
    assert (bare["count"], traced["count"]) == (2, 2)
    assert bare["position"] == traced["position"] and bare["position"].startswith(f"{source}:")


@pytest.mark.sanitized
def test_undefined_behaviour_without_a_stack_when_lines_move(symd, tmp_path):
    """The first two bugs are on equal lines."""
    text = ("volatile int top = 0x7fffffff;\n"
            "int one(void) {\n  return top + 1;\n}\n"
            "int two(void) {\n  return top + 1;\n}\n"
            "int six(void) {\n  return top + 6;\n}\n"
            "int main(int n, char **v) { (*v[1] == 'o' ? one : *v[1] == 't' ? two : six)(); }\n")
    moved = "\n" * 3 + text.replace("  ", "\t").replace("\n", "\r\n")
    commands = []
    for compiler, content in (("gcc", text), ("clang-19", moved)):
        (folder := tmp_path / compiler).mkdir()
        (folder / "sum.c").write_text(content)
        run(compiler, "-fsanitize=undefined", "sum.c", "-o", "sum", cwd=folder)
        commands += [("env", "-C", folder, "./sum", bug) for bug in ("one", "two", "six")]
    found = signatures_by_bug(symd, commands)
    assert_one_each(found)
    [signature] = found["six"]
    [of_moved] = [report["id"] for report in symd.reports()
                  if report["signature"] == signature and report["process"]["cwd"] == str(folder)]
    assert "      >    12 | \treturn top + 6;\n" in symd.ctl("show", "-C1", of_moved).stdout
    assert symd.show("--resolve", signature)["signature"] == signature

    (folder / "sum.c").unlink()
    symd.ctl("prune", "--all")
    assert_one_each(signatures_by_bug(symd, commands[3:]))


@pytest.mark.sanitized
def test_checks_through_a_vendored_logging_library(symd, compiled):
    bugs = ("glog_open", "glog_close", "absl_open", "absl_close", "raw_open")
    programs = [build(compiled, compiler, source=SOURCES / "checks.cc")
                for compiler in ("g++", "clang++-19")]
    found = signatures_by_bug(symd, [(program, bug) for program in programs for bug in bugs])
    assert_one_each(found)
    assert sorted(group["function"] for group in groups(symd)) == sorted(f"{b}()" for b in bugs)
    # The first release told this one from others, and gave it this signature.
    assert symd.show(min(found["raw_open"]))["signature_v1"] == "v1-5d2e6526e1c8de89"


@pytest.mark.sanitized
def test_ignored_frames_and_grouping_by_the_top_frame(symd, compiled):
    commands = [(build(compiled, "g++", source=SOURCES / "checks.cc"), bug)
                for bug in ("house_open", "house_close")]
    symd.ctl("run", *script(commands))
    assert len(groups(symd)) == 1
    symd.ctl("prune", "--all")
    configure(symd, "ignore_frames = other, house::st?p\nignore_frames = house::w*")
    found = signatures_by_bug(symd, commands)
    assert_one_each(found)
    [merged] = groups(symd, "--by", "frame")
    assert (merged["function"], merged["count"], len(merged["tests"])) == ("house::complain()", 2,
                                                                           2)
    assert set(merged["signatures"]) == set.union(*found.values())
    configure(symd, "")
    assert {symd.show("--resolve")["signature"]} == found["house_close"]
