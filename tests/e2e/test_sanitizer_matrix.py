"""Each kind of report, from each compiler and in each mode, against the same binary run alone.
The whole text must be the same, on the run's stderr and in a parent's pipe.

`make check` runs each program with one compiler, and `make check-matrix` with the others."""
import functools
import os

import pytest

from harness import FIXTURES, PROGRAMS, marked_line, places, run
from sanitized_programs import (BOTH_KINDS, COMPILERS, NEWEST, NEWEST_COMPILERS, PLACEHOLDER,
                                SOURCES, build, native_variables, piped, report_count,
                                run_natively, steady, under_run)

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
    ("stack_exhaustion.c", "address", {}, "stack-overflow", None, None),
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
NAMES = SOURCES / "names.cpp"


def with_compilers(cases):
    """The compilers take turns at the cases that always run. The second field is the sanitizer."""
    for number, case in enumerate(cases):
        compilers = COMPILERS[case[1] == "memory":]
        for compiler in compilers + NEWEST_COMPILERS[case[1] == "memory":]:
            is_turn = compiler == compilers[number % len(compilers)]
            yield pytest.param(compiler, *case, marks=[] if is_turn else pytest.mark.opt_in,
                               id=f"{compiler}-{case[1]}-{os.path.basename(case[0])}-{number}")


@pytest.mark.parametrize("compiler, source, sanitizer, env, kind, mark, function",
                         with_compilers(CASES))
def test_report_is_the_native_one(symd, compiled, compiler, source, sanitizer, env, kind, mark,
                                  function):
    origins = ["-fsanitize-memory-track-origins"] if sanitizer == "memory" else []
    program = build(compiled, compiler, sanitizer, source, *origins)
    env = {**env, **native_variables(compiler)}
    native = run_natively(program, env=env)
    count = report_count(native.stderr)
    assert count > 0

    first = (COMPILERS + NEWEST_COMPILERS).index(compiler) % len(MODES)
    for runs, mode in enumerate(MODES[first:] + MODES[:first], 1):  # each meets an empty cache
        result = under_run(symd, program, mode=mode, env=env)
        assert steady(result.stderr) == steady(native.stderr), mode
        assert result.returncode == native.returncode, mode
        assert len(symd.list()) == runs * count, mode
        report = symd.show()
        assert kind in report["kind"], mode
        assert report["process"]["argv"] == [str(program)]
        is_fatal = sanitizer.startswith(("address", "memory")) and source != "leak.c"
        defers = mode == "always" or mode == "auto" and (is_fatal or kind == "SEGV")
        raw = symd.ctl("show", "--format", "raw").stdout
        assert (PLACEHOLDER in raw) == (defers and bool(report["stacks"])), mode
        if mark:
            expected = (function, source, marked_line(PROGRAMS / source, mark))
            assert any(expected in places(stack) for stack in report["stacks"]), mode
    assert_native_in_a_pipe(symd, program, native, env)


def assert_native_in_a_pipe(symd, program, native, env, arguments=()):
    result = piped(symd, program, *arguments, env=env)
    assert steady(result.stdout) == steady(native.stderr)
    assert result.returncode == native.returncode
    assert report_count(result.stderr) == report_count(native.stderr)


def assert_native_in_every_mode(symd, program, env=None, arguments=(), modes=MODES):
    native = run_natively(program, *arguments, env=env)
    assert report_count(native.stderr)
    known = len(symd.list())
    for mode in modes:
        result = under_run(symd, program, *arguments, mode=mode, env=env)
        assert steady(result.stderr) == steady(native.stderr), mode
        assert result.returncode == native.returncode, mode
    assert_native_in_a_pipe(symd, program, native, env, arguments)
    assert len(symd.list()) == known + (len(modes) + 1) * report_count(native.stderr)


RARER_KINDS = {
    "address": {
        "after-return": "stack-use-after-return", "after-scope": "stack-use-after-scope",
        "mismatch": "alloc-dealloc-mismatch", "size-mismatch": "new-delete-type-mismatch",
        "bad-free": "bad-free", "overlap": "memcpy-param-overlap", "wild-jump": "SEGV",
        "too-big": "allocation-size-too-big", "literal": "global-buffer-overflow", "abort": "ABRT",
        "divide": "FPE"},
    "thread": {
        "static-local": "data race", "freed": "heap-use-after-free", "descriptor": "data race",
        "unlock": "unlock of an unlocked mutex", "destroy": "destroy of a locked mutex",
        "handler": "signal-unsafe call inside of a signal"},
    "undefined": {"vptr": "dynamic-type-mismatch", "function": "function-type-mismatch"},
    "memory": {"unwritten": "use-of-uninitialized-value"},
}
CHECKS_THAT_GCC_LACKS = ["function", "unwritten"]


@pytest.mark.opt_in
@pytest.mark.parametrize("compiler, sanitizer, case", [
    (compiler, sanitizer, case) for compiler in COMPILERS + NEWEST_COMPILERS
    for sanitizer in RARER_KINDS for case in RARER_KINDS[sanitizer]
    if "gcc" not in compiler or case not in CHECKS_THAT_GCC_LACKS])
def test_rarer_kinds(symd, compiled, compiler, sanitizer, case):
    sized = ["-fsized-deallocation", "-O0", "-w", *["-fsanitize=vptr"] * (case == "vptr")]
    env = {"ASAN_OPTIONS": "detect_stack_use_after_return=1:handle_abort=1", **STACKS,
           **native_variables(compiler)}
    program = build(compiled, compiler, sanitizer, SOURCES / "kinds.cpp", *sized)
    assert_native_in_every_mode(symd, program, env, [case])
    assert symd.show()["kind"] == RARER_KINDS[sanitizer][case]


@pytest.mark.opt_in
@pytest.mark.parametrize("compiler, source, sanitizer, options", with_compilers([
    ("inline_chain.cpp", "address", options) for options in (
        "stack_trace_format='    #%n %f at %S'", "symbolize_vs_style=1", "dedup_token_length=3",
        "symbolize_inline_frames=0", "print_summary=0:print_legend=0", "abort_on_error=1",
        "malloc_context_size=0")]))
def test_options_that_shape_the_report(symd, compiled, compiler, source, sanitizer, options):
    assert_native_in_every_mode(symd, build(compiled, compiler, sanitizer, source),
                                {"ASAN_OPTIONS": options, **native_variables(compiler)},
                                modes=["auto", "never"])


@pytest.mark.parametrize("compiler, source, sanitizer, flags", with_compilers([
    (NAMES, "thread", []), (NAMES, "address", ["-DFREED", "-O0"]),
    (NAMES, "address", ["-DFREED", "-O2"]), ("leak.c", "leak", ["-gz"]),
    ("race_global.c", "thread", ["-g1"]), ("segv.c", "address", ["-no-pie", "-gdwarf-4"]),
    ("heap_use_after_free.c", "address", ["-g0"]),
    ("global_buffer_overflow.c", "address", ["-Wl,--build-id=none"])]))
def test_other_builds(symd, compiled, compiler, source, sanitizer, flags):
    assert_native_in_every_mode(symd, build(compiled, compiler, sanitizer, source, *flags),
                                native_variables(compiler))


@pytest.mark.parametrize("compiler, sanitizer, source, flags", [
    ("gcc", "address", "heap_use_after_free.c", "-static-libasan"),
    ("gcc", "thread", "race_global.c", "-static-libtsan"),
    ("clang-19", "address", "heap_use_after_free.c", "-shared-libasan"),
    ("clang-19", "undefined", "signed_overflow.c", "-s"),
    ("clang-19", "address", "heap_use_after_free.c", "-fuse-ld=lld -Wl,--icf=all,--gc-sections -s"),
    ("gcc", "undefined", "signed_overflow.c", "-static-libubsan -s"),
    *(pytest.param("gcc", *case, marks=pytest.mark.opt_in) for case in [
        ("address", "leak.c", "-static-libasan -no-pie"),
        ("address", "segv.c", "-static-libasan -rdynamic"),
        ("address", "segv.c", "-static-libasan -s"),
        ("address,undefined", "overflow_then_use_after_free.c", "-static-libasan")])])
def test_a_runtime_that_is_linked_the_other_way(symd, compiled, compiler, sanitizer, source, flags):
    folder = run("clang-19", "-print-resource-dir").stdout.strip() + "/lib/linux"
    assert_native_in_every_mode(symd, build(compiled, compiler, sanitizer, source, *flags.split(),
                                            f"-Wl,-rpath,{folder}"))


@pytest.mark.parametrize("compiler", BOTH_KINDS)
def test_a_source_with_a_relative_path(symd, tmp_path, compiler):
    program = tmp_path / "race"
    run(compiler, "-g", "-O1", "-fsanitize=thread", "programs/race_global.c", "-o", program,
        cwd=FIXTURES)
    assert_native_in_every_mode(symd, program)
    (tmp_path / "rules").write_text("race:^programs/race_global.c\n")
    env = {"TSAN_OPTIONS": f"suppressions={tmp_path}/rules"}
    assert (under_run(symd, program, env=env).returncode
            == run_natively(program, env=env).returncode == (0 if compiler == "gcc" else 66))


@pytest.mark.parametrize("compiler", BOTH_KINDS)
def test_suppressions_see_the_native_spelling(symd, compiled, tmp_path, compiler):
    program = build(compiled, compiler, "thread", NAMES)
    env = {"TSAN_OPTIONS": f"suppressions={tmp_path}/rules"}
    verdicts = set()
    for rule in ["^stamp$", "^moor$", "harbour::moor", "anonymous namespace", "'lambda'", "int>>",
                 "std::nullptr_t"]:
        (tmp_path / "rules").write_text(f"race:{rule}\n")
        verdict = run_natively(program, env=env).returncode
        assert under_run(symd, program, env=env).returncode == verdict, rule
        verdicts.add(verdict)
    assert verdicts == {0, 66}


@pytest.mark.parametrize("compiler", BOTH_KINDS)
@pytest.mark.parametrize("options", ["", pytest.param("symbolize=0", marks=pytest.mark.opt_in)])
def test_a_library_that_was_loaded_by_a_link_is_resolved(symd, compiled, compiler, options):
    result = under_run(symd, build(compiled, compiler, "thread", NAMES),
                       env={"TSAN_OPTIONS": options})
    assert "no names for" not in result.stderr
    created = symd.show()["stacks"][-1]
    assert any("_M_start_thread" in function for function, _, _ in places(created))


@pytest.mark.parametrize("compiler, source, sanitizer, variable", with_compilers([
    ("race_global.c", "thread", "TSAN"), ("leak.c", "leak", "LSAN"), ("segv.c", "address", "ASAN"),
    ("signed_overflow.c", "undefined", "UBSAN"), ("use_of_uninit.c", "memory", "MSAN")]))
def test_the_users_options_hold(symd, compiled, tmp_path, compiler, source, sanitizer, variable):
    program = build(compiled, compiler, sanitizer, source)
    options = "strip_path_prefix=/fixtures/:exitcode=43:print_stacktrace=1:halt_on_error=1"
    found = native_variables(compiler)
    assert_native_in_every_mode(symd, program, {f"{variable}_OPTIONS": options, **found})
    texts = []
    for name, runner in (("alone", run_natively), ("run", functools.partial(under_run, symd))):
        runner(program,
               env={f"{variable}_OPTIONS": f"{options}:log_path={tmp_path}/{name}", **found})
        [log] = tmp_path.glob(f"{name}.*")
        texts.append(steady(log.read_text()))
    assert texts[0] == texts[1]
    assert len(symd.list()) == len(MODES) + 2


@pytest.mark.parametrize("compiler", BOTH_KINDS)
def test_a_log_path_that_is_compiled_in(symd, compiled, tmp_path, compiler):
    program = build(compiled, compiler, "thread", "race_global.c", SOURCES / "compiled_in.c",
                    "-DOPTIONS")
    (tmp_path / "rules").write_text("race:count_visitor\n")
    under_run(symd, program, cwd=tmp_path, env={"TSAN_OPTIONS": "suppressions=rules"})
    assert not list(tmp_path.glob("races.*"))
    under_run(symd, program, cwd=tmp_path)
    [log] = tmp_path.glob("races.*")
    assert report_count(log.read_text()) == len(symd.list()) == 1


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_raced_global_has_its_name_and_size(symd, compiled, compiler):
    under_run(symd, build(compiled, compiler, "thread", "race_global.c"), mode="always")
    [location] = symd.show()["locations"]
    assert [location[key] for key in ("kind", "name", "size")] == ["global", "visitor_counts", 32]


def same_verdict(symd, compiler, program, env, mode, status):
    env = {**env, **native_variables(compiler)}
    native = run_natively(program, env=env)
    result = under_run(symd, program, mode=mode, env=env)
    assert result.returncode == native.returncode == status
    assert len(symd.list()) == report_count(result.stderr) == report_count(native.stderr)
    return report_count(native.stderr)


SUPPRESSIONS = [
    ("race_global.c", "thread", "TSAN", "race:^count_visitor$", "auto", 0),
    ("race_global.c", "thread", "TSAN", "race:programs/race_global.c$", "never", 0),
    ("race_global.c", "thread", "TSAN", "race:^visitor_counts$", "auto", 0),
    ("race_global.c", "thread", "TSAN", "race:something_else", "auto", 66),
    ("leak.c", "address", "LSAN", "leak:^couple_wagon$", "auto", 0),
    ("leak.c", "leak", "LSAN", "leak:programs/leak.c$", "auto", 0),
    ("heap_buffer_overflow.c", "address", "ASAN", "interceptor_via_fun:print_label", "auto", None),
    ("signed_overflow.c", "undefined", "UBSAN", "signed-integer-overflow:^drive$", "auto", 0),
]


@pytest.mark.parametrize("compiler, source, sanitizer, variable, rule, mode, status",
                         with_compilers(SUPPRESSIONS))
def test_suppressions_match_on_an_empty_cache(symd, compiled, tmp_path, compiler, source, sanitizer,
                                              variable, rule, mode, status):
    (tmp_path / "rules").write_text(rule + "\n")
    env = {f"{variable}_OPTIONS": f"suppressions={tmp_path}/rules:detect_leaks={int(status == 0)}"}
    program = build(compiled, compiler, sanitizer, source, *["-fno-builtin"] * (status is None))
    assert same_verdict(symd, compiler, program, env, mode, status or 0) == bool(status)


@pytest.mark.parametrize("compiler, source, sanitizer, addition", with_compilers([
    ("race_global.c", "thread", SOURCES / "compiled_in.c"),
    ("leak.c", "address", SOURCES / "compiled_in.c"),
    ("race_global.c", "thread", "-Dcount_visitor=_M_rep"),
    ("leak.c", "leak", "-Dcouple_wagon=my_tls_get_addr"),
]))
def test_suppressions_that_no_option_shows(symd, compiled, compiler, source, sanitizer, addition):
    program = build(compiled, compiler, sanitizer, source, addition)
    assert same_verdict(symd, compiler, program, {}, "auto", 0) == 0


@pytest.mark.parametrize("rule, status", [("leak:^__interceptor_strdup", 0),
                                          ("leak:^___interceptor_strdup", 1),
                                          ("leak:int* bay::reserve<int>()$", 0)])
def test_suppressions_see_clangs_aliases_and_constrained_templates(symd, compiled, tmp_path, rule,
                                                                   status):
    program = build(compiled, "clang-19", "address", SOURCES / "constrained.cpp", "-std=c++20")
    (tmp_path / "rules").write_text(rule + "\n")
    env = {"LSAN_OPTIONS": f"suppressions={tmp_path}/rules"}
    assert same_verdict(symd, "clang-19", program, env, "auto", status) == status


@pytest.mark.opt_in
@pytest.mark.parametrize("sanitizer, kind", [("address", "heap-use-after-free"),
                                             ("leak", "memory leak")])
@pytest.mark.parametrize("strip", ["none", "symbols"])
def test_rust(symd, compiled, sanitizer, kind, strip):
    program = compiled("freed", "env", "RUSTC_BOOTSTRAP=1", NEWEST / "rust/bin/rustc", "-g",
                       f"-Zsanitizer={sanitizer}", "-Clinker=gcc", f"-Cstrip={strip}",
                       SOURCES / "freed.rs")
    env = native_variables("newest-clang")
    native, result = run_natively(program, env=env), piped(symd, program, env=env)
    assert result.returncode == native.returncode != 0
    assert steady(result.stdout) == steady(native.stderr)
    assert [entry["kind"] for entry in symd.list()] == [kind]
