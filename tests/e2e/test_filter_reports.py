"""Rebuilt reports against those that the runtimes print, and the model that is stored."""
import re

import pytest

from distribution import GCC_VERSION, OLDER_CLANG
from harness import PROGRAMS, marked_line, places
from sanitizer_logs import COMPILERS, FINDINGS, frames, logs_fixture  # noqa: F401

CASES = {
    "address": ["freed", "library", "twice", "global", "stack", "null", "leak", "bare"],
    "thread": ["race", "race-heap", "race-memset", "race-library", "order", "null"],
    "undefined": ["overflow"],
    "memory": ["unset"],
}
UNDEFINED = FINDINGS.with_name("undefined.cpp")
BUILDS = [pytest.param(compiler, sanitizer, marks=[pytest.mark.opt_in] * (compiler == OLDER_CLANG))
          for sanitizer in CASES for compiler in COMPILERS
          if (compiler, sanitizer) != ("gcc", "memory")]
# A newer ThreadSanitizer leaves the line about a global out of a raw report.
GCC_FORM_WITH_GLOBALS = "raw" if GCC_VERSION < 14 else "deferred"


def mark(name):
    return marked_line(FINDINGS, name)


def comparable(text):
    """Without what differs between two runs, and what symbolizers may name differently: the
    aliases of interceptors and the code of libc and the runtime."""
    kept = []
    for line in text.splitlines():
        if re.match(r" *(=>)?0x[0-9a-f]+:| ?r\w+ = 0x", line):
            continue
        line = re.sub(r"(?<!\+)0x[0-9a-f]+", "0x", line)
        line = re.sub(r"==\d+==|[pt]id=\d+|T\d\d+|\bM\d+|, (running|finished)|_+interceptor_", "",
                      line)
        if re.match(r" +#\d", line) and not re.search(r"findings\.cpp|/c\+\+/", line):
            line = line.split()[0]
        kept.append(line)
    return kept


def without(lines, *parts):
    return [line for line in lines if not any(part in line for part in parts)]


@pytest.mark.parametrize("compiler, sanitizer", BUILDS)
def test_every_form_gives_the_native_report(logs, compiler, sanitizer):
    program = logs.build(compiler, sanitizer)
    forms = ["deferred", "raw"] + ["markup"] * (compiler == "clang-19")
    for case in CASES[sanitizer]:
        native = comparable(logs.of(program, "native", case, options="dedup_token_length=2"))
        assert any("findings.cpp" in line for line in native)
        # With no header, nothing says that the markup is a sanitizer's.
        for form in forms[:2] if case == "bare" else forms:
            log = logs.of(program, form, case, options="dedup_token_length=2")
            assert "findings.cpp:" not in "".join(re.findall(r"#\d.*", log))
            text = logs.text(log, "--search-dir", program.parent)
            expected = native if form == "deferred" else without(native, "DEDUP_TOKEN")
            if "Location is global" not in log:
                start = next((i for i, line in enumerate(expected) if "is global" in line), None)
                expected = expected if start is None else expected[:start] + expected[start + 2:]
            assert comparable(text) == expected, (case, form)
        assert logs.text(text, "--search-dir", program.parent) == text


@pytest.mark.parametrize("compiler, form", [("gcc", "raw"), (OLDER_CLANG, "raw"),
                                            ("clang-19", "raw"), ("clang-19", "markup")])
def test_addresses_are_adjusted_once(logs, compiler, form):
    segv, noreturn = PROGRAMS / "segv.c", PROGRAMS / "noreturn_last_call.c"
    for sanitizer in ("address", "thread"):
        text = logs.text(logs.of(logs.build(compiler, sanitizer, segv), form))
        assert frames(text, segv)[:2] == [(0, "read_gauge", marked_line(segv, "fault")),
                                          (1, "main", marked_line(segv, "call"))]
        line = marked_line(segv, "fault")
        assert re.search(rf"SUMMARY.* \S+segv.c:{line}\S* in read_gauge", text)
    text = logs.text(logs.of(logs.build(compiler, "address", noreturn), form))
    assert frames(text, noreturn)[:3] == [
        (0, "turn_off_lights", marked_line(noreturn, "fault")),
        (1, "close_shop", marked_line(noreturn, "last call")),
        (2, "main", marked_line(noreturn, "call"))]


@pytest.mark.parametrize("compiler, form", [("gcc", GCC_FORM_WITH_GLOBALS), (OLDER_CLANG, "raw"),
                                            ("clang-19", "markup"), ("clang-19", "deferred")])
def test_a_global_starts_before_the_element_that_raced(logs, compiler, form):
    text = logs.text(logs.of(logs.build(compiler, "thread"), form, "race"))
    accessed = int(re.search(r"Write of size 8 at (\w+)", text)[1], 16)
    assert f"global 'depot::tally' of size 32 at {accessed - 8:#014x} (findings+" in text


def test_placeholders_in_a_format_of_the_users_are_filled(logs):
    program = logs.build("clang-19", "address")
    options = "stack_trace_format='[%n] %F %L'"
    text = logs.text(logs.of(program, "deferred", "freed", options=options))
    assert re.search(rf"^\[1\] in main \S+findings.cpp:{mark('use')}:", text, re.MULTILINE)
    assert "__symd" not in text


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler, form", [("gcc", "raw"), ("gcc", "native"),
                                            ("clang-19", "deferred"), ("clang-19", "markup")])
def test_the_stored_model_of_a_use_after_free(logs, symd, compiler, form):
    log = logs.of(logs.build(compiler, "address"), form, "recursion", options="color=always")
    [report] = logs.stored(symd, f"starting\n{log}make: *** Error 1\n")
    assert (report["kind"], report["tool"]) == ("heap-use-after-free", "AddressSanitizer")
    assert re.fullmatch("heap-use-after-free on address 0x[0-9a-f]+", report["title"])
    access, freed, allocated, created = report["stacks"]
    assert access["title"].startswith("READ of size 4 at ")
    assert [(stack["title"], stack["thread"]) for stack in (freed, allocated, created)] == [
        ("freed by thread T1 here", 1), ("previously allocated by thread T0 here", 0),
        ("Thread T1 created by T0 here", 0)]
    assert [(place["kind"], place["size"]) for place in report["locations"]] == [("heap", 8)]
    assert [(thread["id"], thread["parent"]) for thread in report["threads"]] == [(1, 0)]
    # fetch with peek in it, five times descend, main, and the start-up code.
    assert [frame["kind"] for frame in access["frames"]] == ["adjusted"] * 10
    if form != "native":
        assert [line for _, _, line in places(access)[:7]] == [
            mark("peek"), mark("fetch"), *[mark("descend")] * 5]
    shown = symd.ctl("show", report["id"]).stdout
    assert frames(shown, FINDINGS) == frames(logs.text(log), FINDINGS)
    assert "Shadow byte legend" in shown
    assert not re.search("starting|make: |\x1b|x1b|__symd", shown)


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler, form", [("gcc", GCC_FORM_WITH_GLOBALS), ("clang-19", "markup")])
def test_the_stored_model_of_races(logs, symd, compiler, form):
    program = logs.build(compiler, "thread")
    cases = ["race", "race-heap", "race-stack", "race-own", "race-descriptor", "order"]
    log = "".join(logs.of(program, form, case) for case in cases)
    *races, order = logs.stored(symd, log, "--search-dir", program.parent)
    assert [report["kind"] for report in races] == ["data race"] * 5
    assert [report["locations"][0]["kind"] for report in races] == [
        "global", "heap", "stack", "tls", "fd"]
    variable = races[0]["locations"][0]
    assert (variable["name"], variable["size"]) == ("depot::tally", 32)
    assert int(str(variable["offset"]), 0) == 8
    second, first = races[0]["stacks"][:2]
    assert (places(second)[0][2], second["thread"]) == (mark("race"), 0)
    assert (places(first)[0][2], first["thread"]) == (mark("intrude"), 1)
    assert order["kind"] == "lock-order-inversion"
    assert mark("second lock") in [line for _, _, line in places(order["stacks"][0])]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("options", ["", "print_summary=0"])
def test_kinds_do_not_depend_on_the_compiler_or_the_summary(logs, symd, compiler, options):
    address, undefined = logs.build(compiler, "address"), logs.build(compiler, "undefined")
    log = "".join(logs.of(address, "raw", case, options=options)
                  for case in ["twice", "global", "stack", "null", "leak"])
    log += logs.of(undefined, "raw", "overflow", options="print_stacktrace=0" if options else "")
    # gcc's program has two direct leaks, and the second is a report of its own.
    reports = [report for report in logs.stored(symd, log) if "part_of" not in str(report["notes"])]
    assert [report["kind"] for report in reports] == [
        "double-free", "global-buffer-overflow", "stack-buffer-overflow", "SEGV", "memory leak",
        "signed-integer-overflow", "invalid-shift-exponent"]
    assert re.search(rf"findings.cpp:{mark('overflow')}:\d+", str(reports[5]["notes"]))


def test_undefined_behaviour_has_the_kinds_that_clang_names(logs, symd):
    def build(compiler):
        return logs.compiled("undefined", COMPILERS[compiler], "-w", "-g", "-fno-builtin",
                             "-fsanitize=undefined,float-cast-overflow", UNDEFINED)
    native = logs.of(build("clang-19"), "native", options="report_error_type=1:handle_sigfpe=0")
    named = re.findall(r"SUMMARY: \w+: (\S+)", native)
    assert len(set(named)) >= 15
    log = logs.of(build("clang-19"), "deferred", options="handle_sigfpe=0")
    assert [report["kind"] for report in logs.stored(symd, log)] == named
    log = logs.of(build("gcc"), "raw")
    assert {report["kind"] for report in logs.stored(symd, log)} == set(named) - {
        "function-type-mismatch"}
