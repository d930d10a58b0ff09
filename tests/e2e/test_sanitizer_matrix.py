"""Each kind of report, from each compiler and in each mode, against the same binary run alone."""
import pytest

from harness import PROGRAMS, marked_line, places
from sanitized_programs import (COMPILERS, SOURCES, build, essentials, report_count, run_natively,
                                under_run)

MODES = ["auto", "always", "never"]
STACKS = {"UBSAN_OPTIONS": "print_stacktrace=1"}

# source, sanitizer, variables, the kind of the last report, a mark and the function that it is in
CASES = [
    ("heap_use_after_free.c", "address", {}, "heap-use-after-free", "fault", "refund_due"),
    ("heap_buffer_overflow.c", "address", {}, "heap-buffer-overflow", "copy", "print_label"),
    ("stack_buffer_overflow.c", "address", {}, "stack-buffer-overflow", "write", "fill_row"),
    ("global_buffer_overflow.c", "address", {}, "global-buffer-overflow", "fault", "weight_of"),
    ("double_free.c", "address", {}, "double-free", "second", "main"),
    ("inline_chain.cpp", "address", {}, "heap-buffer-overflow", "call", "main"),
    ("noreturn_last_call.c", "address", {}, "heap-use-after-free", "last call", "close_shop"),
    ("segv.c", "address", {}, "SEGV", "fault", "read_gauge"),
    ("segv.c", "thread", {}, "SEGV", "fault", "read_gauge"),
    ("leak.c", "address", {}, "memory leak", "alloc", "couple_wagon"),
    ("leak.c", "leak", {}, "memory leak", "alloc", "couple_wagon"),
    ("race_global.c", "thread", {}, "data race", "race", "count_visitor"),
    ("race_heap_mutexes.c", "thread", {}, "data race", "race", "add_sale"),
    ("lock_order.c", "thread", {}, "lock-order-inversion", "inner", "pass_boat"),
    ("thread_leak.c", "thread", {}, "thread leak", "spawn", "main"),
    ("signed_overflow.c", "undefined", {}, "overflow", None, None),
    ("signed_overflow.c", "undefined", STACKS, "overflow", None, None),
    ("overflow_then_use_after_free.c", "address,undefined", STACKS, "heap-use-after-free", "use",
     "main"),
    ("use_of_uninit.c", "memory", {}, "use-of-uninitialized-value", None, None),
]
MATRIX = [pytest.param(compiler, *case, id=f"{compiler}-{case[1]}-{case[0]}{'-stack' * len(case[2])}")
          for compiler in COMPILERS for case in CASES if (compiler, case[1]) != ("gcc", "memory")]


@pytest.mark.parametrize("compiler, source, sanitizer, env, kind, mark, function", MATRIX)
def test_report_is_the_native_one(symd, compiled, compiler, source, sanitizer, env, kind, mark,
                                  function):
    origins = ["-fsanitize-memory-track-origins"] if sanitizer == "memory" else []
    program = build(compiled, compiler, sanitizer, source, *origins)
    native = run_natively(program, env=env)
    count = report_count(native.stderr)
    assert count > 0

    first = COMPILERS.index(compiler)  # so that each mode meets an empty cache
    for runs, mode in enumerate(MODES[first:] + MODES[:first], 1):
        result = under_run(symd, program, mode=mode, env=env)
        assert essentials(result.stderr) == essentials(native.stderr), mode
        assert result.returncode == native.returncode, mode
        assert len(symd.list()) == runs * count, mode
        report = symd.show()
        assert kind in report["kind"], mode
        assert report["process"]["argv"] == [str(program)]
        if mark:
            expected = (function, source, marked_line(PROGRAMS / source, mark))
            assert any(expected in places(stack) for stack in report["stacks"]), mode


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_raced_global_has_its_name_and_size(symd, compiled, compiler):
    under_run(symd, build(compiled, compiler, "thread", "race_global.c"), mode="always")
    [location] = symd.show()["locations"]
    assert (location["kind"], location["name"], location["size"]) == ("global", "visitor_counts", 32)


def same_verdict(symd, program, env, mode, status):
    native = run_natively(program, env=env)
    result = under_run(symd, program, mode=mode, env=env)
    assert result.returncode == native.returncode == status
    assert len(symd.list()) == report_count(result.stderr) == report_count(native.stderr)
    return report_count(native.stderr)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("source, sanitizer, variable, rule, mode, status", [
    ("race_global.c", "thread", "TSAN", "race:^count_visitor$", "auto", 0),
    ("race_global.c", "thread", "TSAN", "race:programs/race_global.c$", "never", 0),
    ("race_global.c", "thread", "TSAN", "race:^visitor_counts$", "auto", 0),
    ("race_global.c", "thread", "TSAN", "race:something_else", "auto", 66),
    ("leak.c", "address", "LSAN", "leak:^couple_wagon$", "auto", 0),
    ("leak.c", "leak", "LSAN", "leak:programs/leak.c$", "auto", 0),
    ("heap_buffer_overflow.c", "address", "ASAN", "interceptor_via_fun:print_label", "auto", None),
    ("signed_overflow.c", "undefined", "UBSAN", "signed-integer-overflow:^drive$", "auto", 0),
])
def test_suppressions_match_on_an_empty_cache(symd, compiled, tmp_path, compiler, source, sanitizer,
                                              variable, rule, mode, status):
    (tmp_path / "rules").write_text(rule + "\n")
    env = {f"{variable}_OPTIONS": f"suppressions={tmp_path}/rules:detect_leaks={int(status == 0)}"}
    program = build(compiled, compiler, sanitizer, source, *["-fno-builtin"] * (status is None))
    assert same_verdict(symd, program, env, mode, status or 0) == bool(status)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("source, sanitizer, addition", [
    ("race_global.c", "thread", SOURCES / "compiled_in.c"),
    ("leak.c", "address", SOURCES / "compiled_in.c"),
    ("race_global.c", "thread", "-Dcount_visitor=_M_rep"),
    ("leak.c", "leak", "-Dcouple_wagon=my_tls_get_addr"),
], ids=["tsan-compiled-in", "lsan-compiled-in", "tsan-built-in", "lsan-built-in"])
def test_suppressions_that_no_option_shows(symd, compiled, compiler, source, sanitizer, addition):
    program = build(compiled, compiler, sanitizer, source, addition)
    assert same_verdict(symd, program, {}, "auto", 0) == 0
