"""Sanitized processes under `symctl run`, in the ways that test suites really treat them."""
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from distribution import OLDER_CLANG
from harness import BUILD, PRELOAD, PROGRAMS, SYMCTL, TIMEOUT, marked_line, places, run, wait_until
from namespaces import require_namespaces
from sanitized_programs import (AWKWARD, BOTH_KINDS, SOURCES, build, build_awkward, steady,
                                report_count, run_natively, under_run)

USE = ("use_freed", "awkward.c", marked_line(AWKWARD, "use"))
USE_LINE = f"in use_freed {AWKWARD}:{USE[2]}"


@pytest.fixture(params=BOTH_KINDS)
def compiler(request):
    return request.param


@pytest.fixture
def awkward(compiled, compiler):
    return build_awkward(compiled, compiler)


@pytest.fixture
def start_run(symd):
    """Starts a run, and returns when its program has paused."""
    started = []

    def start(*command, stderr=subprocess.PIPE):
        process = subprocess.Popen([SYMCTL, "run", "--no-summary", "--", *command], env=symd.env,
                                   text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=stderr)
        started.append(process)
        assert process.stdout.readline() == "paused\n"
        return process
    yield start
    for process in started:
        process.stdin.close()
        process.wait(TIMEOUT)


def top_frame(report):
    return places(report["stacks"][0])[0]


@pytest.mark.sanitized
def test_a_report_is_stored_with_its_process(symd, awkward, tmp_path):
    result = under_run(symd, awkward, "chdir", tmp_path, "use")
    assert (result.returncode, report_count(result.stderr)) == (1, 1)
    [report] = symd.reports()
    assert report["process"]["argv"] == [str(awkward), "chdir", str(tmp_path), "use"]
    assert report["process"]["cwd"] == str(tmp_path)
    assert f"=={report['process']['pid']}==ERROR" in result.stderr
    assert [stack["title"].split()[0] for stack in report["stacks"]] == [
        "READ", "freed", "previously"]
    assert top_frame(report) == USE
    assert symd.text() in result.stderr


@pytest.mark.parametrize("steps, count, status", [
    ("fork use", 1, 0),
    ("fork-three use", 3, 0),
    ("closefrom use", 1, 1),
    ("close-each use", 1, 1),
    ("discard use", 1, 1),
    ("overflow shift use", 3, 1),
    ("overflow fork shift use", 3, 0),
    ("overflow exec overflow use", 3, 1),
    ("overflow close-each shift closefrom use", 3, 1),
    ("overflow _exit", 1, 7),
    ("overflow kill", 1, -signal.SIGKILL),
])
def test_each_report_is_printed_and_stored_once(symd, awkward, steps, count, status):
    result = under_run(symd, awkward, *steps.split())
    assert result.returncode == status
    assert report_count(result.stderr) == len(symd.list()) == count
    if steps.endswith("use"):
        last = symd.list("--kind", "heap-use-after-free")[-1]
        assert USE_LINE in result.stderr and top_frame(symd.show(last["id"])) == USE


@pytest.mark.parametrize("steps", ["overflow closefrom", "overflow fork closefrom"])
def test_a_reused_descriptor_gets_no_report(symd, awkward, tmp_path, steps):
    files = [tmp_path / name for name in "abc"]
    creations = [word for file in files for word in ("create", file)]
    result = under_run(symd, awkward, *steps.split(), *creations, "shift", "use")
    assert report_count(result.stderr) == 3
    assert [file.read_text() for file in files] == [""] * 3


def test_recovered_errors_and_the_users_options(symd, awkward):
    env = {"ASAN_OPTIONS": f"halt_on_error=0:strip_path_prefix={SOURCES}/:dedup_token_length=2"}
    result = under_run(symd, awkward, "use", "past", "name", env=env)
    native = run_natively(awkward, "use", "past", "name", env=env)
    assert steady(result.stderr) == steady(native.stderr)
    assert f"in use_freed awkward.c:{USE[2]}" in result.stderr
    assert (result.returncode, result.stdout, len(symd.list())) == (0, "overflow\n", 2)


def test_the_users_preload_and_exit_code_are_kept(symd, awkward):
    env = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "exitcode=42:verify_asan_link_order=0"}
    script = f'echo "$LD_PRELOAD $ASAN_OPTIONS"; {awkward} use'
    result = under_run(symd, "sh", "-c", script, env=env)
    assert (result.returncode, len(symd.list())) == (42, 1)
    assert result.stdout == f"libm.so.6:{PRELOAD} {env['ASAN_OPTIONS']}\n"


def test_a_runtime_that_is_preloaded_into_an_interpreter(symd, compiled):
    source = SOURCES / "plugin.c"
    plugin = build(compiled, "gcc", "address", source, "-shared", "-fPIC")
    script = (f"import ctypes; give = ctypes.CDLL('{plugin}').give_freed_block; "
              "give.restype = ctypes.c_void_p; ctypes.memmove(give(), b'text', 4)")
    env = {"ASAN": run("gcc", "-print-file-name=libasan.so").stdout.strip()}
    command = ["sh", "-c", 'LD_PRELOAD="$ASAN:$LD_PRELOAD" python3 -c "$0"', script]
    for mode in ("auto", "never"):
        result = under_run(symd, *command, mode=mode, env=env)
        assert f"in give_freed_block {source}:{marked_line(source, 'alloc')}\n" in result.stderr
    assert result.returncode == 1
    assert [entry["kind"] for entry in symd.list()] == ["heap-use-after-free"] * 2


def test_a_test_that_replaces_the_options(symd, awkward):
    result = under_run(symd, "env", "ASAN_OPTIONS=exitcode=42", awkward, "use")
    assert result.returncode == 42
    assert top_frame(symd.show()) == USE


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_a_programs_own_look_ups_get_names(symd, awkward, compiled, compiler, mode):
    for program in (awkward, build(compiled, compiler, "thread", AWKWARD)):
        result = under_run(symd, program, "name", "shift", "name", mode=mode,
                           env={"UBSAN_OPTIONS": "print_stacktrace=1"})
        assert result.stdout == "overflow\n" * 2


def test_the_users_log_path_gets_the_report(symd, awkward, tmp_path):
    env = {"ASAN_OPTIONS": f"log_path={tmp_path}/mine"}
    result = under_run(symd, awkward, "fork", "use", env=env)
    [log] = tmp_path.glob("mine.*")
    assert USE_LINE in log.read_text()
    assert report_count(result.stderr) == len(symd.list()) == 1


def test_one_crash_is_one_report(symd, awkward):
    result = under_run(symd, awkward, "use", env={"ASAN_OPTIONS": "abort_on_error=1"})
    assert result.returncode == -signal.SIGABRT
    assert [report["kind"] for report in symd.reports()] == ["heap-use-after-free"]


def test_a_crash_after_a_recovered_report_is_another(symd, awkward):
    result = under_run(symd, awkward, "overflow", "abort")
    assert result.returncode == -signal.SIGABRT
    assert sorted("ABRT" in entry["title"] for entry in symd.list()) == [False, True]


@pytest.mark.parametrize("mode", ["auto", "always"])
@pytest.mark.parametrize("steps, count", [("overflow use", 2), ("overflow", 1),
                                          ("overflow _exit", 1), ("overflow abort", 1)])
def test_a_parent_reads_the_report(symd, awkward, tmp_path, mode, steps, count):
    script = f"{awkward} {steps} 2>{tmp_path}/errors; cat {tmp_path}/errors"
    result = under_run(symd, "sh", "-c", script, mode=mode)
    assert report_count(result.stdout) == report_count(result.stderr) == count
    if count == 2:
        assert (USE_LINE in result.stdout) == (mode == "auto") and USE_LINE in result.stderr
        assert result.stdout.endswith("ABORTING\n")


def test_a_running_process_reports_promptly(symd, awkward, start_run, tmp_path):
    own, shown = tmp_path / "own", tmp_path / "shown"
    with shown.open("w") as stderr:
        process = start_run("sh", "-c", f"exec {awkward} overflow pause 2>{own}", stderr=stderr)
    wait_until(lambda: report_count(own.read_text()) and report_count(shown.read_text()),
               "the report on both streams")
    process.communicate()
    assert report_count(own.read_text()) == report_count(shown.read_text()) == len(symd.list()) == 1


def change_while_running(symd, program, folder, change, steps, **options):
    """Runs a copy of the program, which is `./copy` to the shell command `change`."""
    shutil.copy(program, folder / "copy")
    os.mkfifo(folder / "fifo")
    script = f"exec 3<>fifo; (read -r _ <&3; {change}; echo) | ./copy pause {steps} >&3"
    return under_run(symd, "sh", "-c", script, cwd=folder, **options)


REBUILD = "rm copy; cp /bin/sh copy"


@pytest.mark.parametrize("mode", ["always", "never"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_an_executable_that_was_rebuilt_resolves(symd, compiled, compiler, tmp_path, build_id,
                                                 mode):
    program = build(compiled, compiler, "address", AWKWARD, f"-Wl,--build-id={build_id}")
    result = change_while_running(symd, program, tmp_path, REBUILD, "use", mode=mode)
    assert USE_LINE in result.stderr and f"in main {AWKWARD}:" in result.stderr
    assert top_frame(symd.show()) == USE and "no names" not in result.stderr


@pytest.mark.parametrize("change", [REBUILD, "ln copy link", "mv copy moved"])
def test_suppressions_match_in_an_executable_that_was_touched(symd, compiled, compiler, tmp_path,
                                                              change):
    program = build(compiled, compiler, "address", AWKWARD, "-Wl,--build-id=none")
    (tmp_path / "rules").write_text("leak:^lose$\n")
    result = change_while_running(symd, program, tmp_path, change, "lose",
                                  env={"LSAN_OPTIONS": "suppressions=rules"})
    assert (result.returncode, report_count(result.stderr)) == (0, 0)


def test_an_executable_that_is_deleted_at_once_resolves(symd, awkward, tmp_path):
    copy = shutil.copy(awkward, tmp_path)
    assert USE_LINE in under_run(symd, "sh", "-c", f"{copy} use; rm {copy}").stderr


@pytest.mark.parametrize("mode, build_id", [("auto", "none"), ("never", "sha1")])
def test_a_library_that_was_rebuilt_gives_no_other_names(symd, awkward, compiled, compiler,
                                                         tmp_path, mode, build_id):
    flags = ["-shared", "-fPIC", f"-Wl,--build-id={build_id}"]
    old = build(compiled, compiler, "address", SOURCES / "plugin.c", *flags)
    new = build(compiled, compiler, "address", SOURCES / "plugin.c", *flags,
                "-Dgive_freed_block=other_build")
    plugin, replacement = shutil.copy(old, tmp_path), shutil.copy(new, tmp_path / "new")
    result = under_run(symd, awkward, "replaced", plugin, replacement, mode=mode)
    # A process that may open its own mappings' files has the lines too.
    assert result.returncode == 1 and "in give_freed_block " in result.stderr
    assert "other_build" not in result.stderr + str(symd.show())


def test_unloaded_libraries_can_be_kept(symd, awkward, compiled, compiler):
    source = SOURCES / "plugin.c"
    plugin = build(compiled, compiler, "address", source, "-shared", "-fPIC")
    frame = f"in give_freed_block {source}:{marked_line(source, 'alloc')}"
    assert frame not in under_run(symd, awkward, "unloaded", plugin).stderr
    kept = symd.ctl("run", "--keep-libraries", "--", awkward, "unloaded", plugin, check=False)
    assert frame in kept.stderr


def test_a_child_that_changes_its_root_ends_as_it_would(symd, awkward, tmp_path):
    require_namespaces()
    result = under_run(symd, "unshare", "--map-root-user", awkward, "chroot", tmp_path, "overflow",
                       "_exit")
    assert (result.returncode, report_count(result.stderr)) == (7, 1)


@pytest.mark.parametrize("step", ["exhaust", "no-descriptors", "no-files", "seccomp", "no-sockets",
                                  "clone seccomp"])
def test_a_process_that_has_confined_itself_ends_as_it_would(symd, awkward, step):
    for steps, status in ((f"{step} shift _exit", 7), (f"{step} use", 1)):
        result = under_run(symd, awkward, *steps.split())
        assert (result.returncode, report_count(result.stderr)) == (status, 1), steps
    assert [entry["kind"] for entry in symd.list()] == ["invalid-shift-exponent",
                                                        "heap-use-after-free"]
    assert top_frame(symd.show()) == USE


def test_a_suppression_matches_in_a_process_with_no_descriptor_left(symd, compiled, compiler,
                                                                    tmp_path):
    (tmp_path / "rules").write_text("race:^write_level$\n")
    result = under_run(symd, build(compiled, compiler, "thread", AWKWARD), "exhaust", "race", "say",
                       env={"TSAN_OPTIONS": f"suppressions={tmp_path}/rules"})
    assert (result.returncode, result.stdout, result.stderr) == (0, "went on\n", "")


def test_a_leak_is_shown_though_the_runs_folder_is_gone(symd, awkward):
    result = under_run(symd, awkward, "wipe", "lose")
    assert result.returncode == 1 and f"in lose {AWKWARD}:" in result.stderr


def test_a_process_that_is_not_dumpable_keeps_its_report(symd, awkward):
    result = under_run(symd, awkward, "private", "use")
    assert (result.returncode, report_count(result.stderr), symd.list()) == (1, 1, [])
    assert f"cannot hear {awkward} (pid " in result.stderr


def test_the_text_can_be_kept_on_stderr(symd, awkward):
    result = under_run(symd, "env", "SYMD_RUN_FOLDER=", awkward, "use")
    assert USE_LINE in result.stderr
    assert report_count(result.stderr) == len(symd.list("--run", "last")) == 1


def test_a_report_goes_to_the_stderr_of_its_time(symd, awkward, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    under_run(symd, awkward, "stderr", first, "overflow", "stderr", second, "shift")
    assert [report_count(file.read_text()) for file in (first, second)] == [1, 1]
    assert "shift exponent" in second.read_text()


def test_a_finding_in_the_constructor_of_a_library(symd, compiled, compiler):
    library = build(compiled, compiler, "undefined", SOURCES / "early.c", "-shared", "-fPIC")
    program = build(compiled, compiler, "undefined", AWKWARD, "-Wl,--no-as-needed", library)
    result = under_run(symd, program, "shift", env={"UBSAN_OPTIONS": "print_stacktrace=1"})
    assert report_count(result.stderr) == 2
    assert sorted(top_frame(report)[0] for report in symd.reports()) == ["rise", "shift"]


def test_a_raw_report_can_be_submitted_again(symd, awkward):
    env = {"UBSAN_OPTIONS": "print_stacktrace=1", "ASAN_OPTIONS": "strip_path_prefix=/tests/"}
    under_run(symd, awkward, "overflow", "use", env=env)
    reports = symd.reports()
    assert len(reports) == 2
    for first in reports:
        raw = symd.ctl("show", "--format", "raw", first["id"]).stdout
        second = symd.show(symd.submit({**json.loads(raw), "id": None}))
        assert symd.ctl("show", second["id"]).stdout == symd.ctl("show", first["id"]).stdout
        for key in first.keys() - {"id", "received", "run"}:
            assert second[key] == first[key], key


def test_a_child_that_outlives_the_run_loses_nothing(symd, awkward, tmp_path):
    errors = tmp_path / "errors"
    reader, writer = os.pipe()
    with errors.open("w") as stderr:
        under_run(symd, awkward, "detach", "pause", "use", stdin=reader, stderr=stderr,
                  stdout=subprocess.DEVNULL)
    os.close(reader)
    os.close(writer)
    wait_until(lambda: "ABORTING" in errors.read_text(), "the report on stderr")
    assert USE_LINE in errors.read_text()
    wait_until(lambda: symd.list("--wait"), "the spooled report")
    assert [top_frame(report) for report in symd.reports()] == [USE]


@pytest.mark.sanitized
def test_64_processes_that_fail_at_once(daemon, awkward):
    result = under_run(daemon, "sh", "-c", f"for i in $(seq 64); do {awkward} use & done; wait")
    texts = [text for text in result.stderr.split("ABORTING\n") if text.strip()]
    assert len(texts) == 64 and len({tuple(steady(text)) for text in texts}) == 1
    assert report_count(texts[0]) == 1 and USE_LINE in texts[0]
    assert len(daemon.list()) == 64
    modules = {module["path"] for module in daemon.show()["modules"]}
    assert daemon.status()["cache"]["built"] == len(modules)


@pytest.mark.opt_in
def test_64_suppressed_races_at_once_all_pass(symd, compiled, compiler, tmp_path):
    program = build(compiled, compiler, "thread", "race_global.c")
    (tmp_path / "rules").write_text("race:^count_visitor$\n")
    script = f"for i in $(seq 64); do ({program}; echo $?) & done; wait"
    result = under_run(symd, "sh", "-c", script,
                       env={"TSAN_OPTIONS": f"suppressions={tmp_path}/rules"})
    assert (result.stdout, result.stderr) == ("0\n" * 64, "")


def test_a_leak_after_another_finding_is_still_suppressed(symd, awkward, tmp_path):
    (tmp_path / "rules").write_text("leak:^lose$\n")
    env = {"ASAN_OPTIONS": "halt_on_error=0:print_stacktrace=1:print_summary=0",
           "LSAN_OPTIONS": f"suppressions={tmp_path}/rules"}
    for step in ("overflow", "use"):
        assert under_run(symd, awkward, "lose", step, env=env).returncode == 0
    assert under_run(symd, awkward, "lose").returncode == 1


@pytest.mark.parametrize("mode", ["auto", "never"])
def test_a_stuck_daemon_holds_nobody_for_long(daemon, awkward, mode):
    pid = daemon.daemon.pid
    script = f"kill -STOP {pid}; SYMD_DEADLINE_MS=300 {awkward} use; echo $?; kill -CONT {pid}"
    result = under_run(daemon, "sh", "-c", script, mode=mode)
    assert result.stdout == "1\n"
    assert USE_LINE in result.stderr
    assert top_frame(daemon.show()) == USE


@pytest.mark.parametrize("driver", ["clang++-19", pytest.param("g++", marks=pytest.mark.opt_in)])
def test_googletest_under_ctest(symd, tmp_path, driver):
    source = SOURCES / "ctest" / "ledger_test.cpp"
    run("cmake", "-S", source.parent, "-B", tmp_path / "build", f"-DCMAKE_CXX_COMPILER={driver}")
    run("cmake", "--build", tmp_path / "build")
    result = under_run(symd, "ctest", "-j4", "--output-on-failure", cwd=tmp_path / "build")
    assert "1 tests failed out of 4" in result.stdout
    assert "Ledger.ReadsClosedAccount (Failed)" in result.stdout
    assert "ERROR: AddressSanitizer: heap-use-after-free" in result.stdout
    assert report_count(result.stderr) == 3
    closed = ("ledger::closed_balance()", source.name, marked_line(source, "closed"))
    entry = ("ledger::entry(int)", source.name, marked_line(source, "entry"))
    assert sorted(top_frame(report) for report in symd.reports()) == [closed, entry, entry]


@pytest.mark.parametrize("clang", [pytest.param(OLDER_CLANG, marks=pytest.mark.opt_in), "clang-19"])
def test_libfuzzer(symd, compiled, tmp_path, clang):
    source = SOURCES / "fuzz_target.c"
    fuzzer = build(compiled, clang, "fuzzer,address", source)
    result = under_run(symd, fuzzer, "-seed=1", "-runs=1000000", "-print_pcs=1", cwd=tmp_path)
    assert result.returncode == 1 and list(tmp_path.glob("crash-*"))
    assert re.search(r"NEW_PC: \w+ in LLVMFuzzerTestOneInput", result.stderr)
    [report] = symd.reports()
    assert top_frame(report) == ("read_field", source.name, marked_line(source, "overflow"))

    (tmp_path / "input").write_bytes(b"\xff" * 8)
    result = under_run(symd, fuzzer, tmp_path / "input", env={"GIVE_UP": "1"})
    assert result.returncode == 77 and len(symd.list()) == 2
    assert f"in give_up {source}:{marked_line(source, 'abort')}" in result.stderr

    (tmp_path / "input").write_bytes(b"Spin")
    result = under_run(symd, fuzzer, "-timeout=1", tmp_path / "input", env={"GIVE_UP": "1"})
    assert result.returncode == 70
    assert [(report["tool"], report["kind"]) for report in symd.reports()[1:]] == [
        ("libFuzzer", "deadly signal"), ("libFuzzer", "timeout")]

    [crash] = tmp_path.glob("crash-*")
    result = under_run(symd, fuzzer, "-close_fd_mask=3", crash)
    assert (result.returncode, report_count(result.stderr), len(symd.list())) == (1, 1, 4)


@pytest.mark.opt_in
def test_a_leak_report_with_thousands_of_stacks(symd, tmp_path):
    count = 2000
    (tmp_path / "leaks.c").write_text(
        "#include <stdlib.h>\nvoid *volatile last;\n"
        + "".join(f"void lose_{n}(void) {{ last = malloc({n + 1}); }}\n" for n in range(count))
        + "int main(void) {" + "".join(f"lose_{n}();" for n in range(count)) + "last = 0; }\n")
    run("gcc", "-g", "-fsanitize=leak", "leaks.c", "-o", "leaks", cwd=tmp_path)
    result = under_run(symd, tmp_path / "leaks")
    assert steady(result.stderr) == steady(run_natively(tmp_path / "leaks").stderr)
    expected = [(f"lose_{n}", "leaks.c", n + 3) for n in reversed(range(count))]
    reports = [json.loads(line) for line in symd.ctl("export").stdout.splitlines()]
    whole = max(reports, key=lambda report: len(report["stacks"]))
    assert [places(stack)[1] for stack in whole["stacks"]] == expected
    assert sorted(places(report["stacks"][0])[1] for report in reports) == sorted(expected)
    assert len({report["signature"] for report in reports}) == count


# Without a run.
SERVICES = [("heap_use_after_free.c", "address"), ("leak.c", "leak"), ("race_global.c", "thread"),
            ("signed_overflow.c", "undefined"), ("segv.c", "thread")]
PRELOADED = {"LD_PRELOAD": str(PRELOAD)}
HOOKS_OBJECT = BUILD / "lib" / "symd-sanitizer.o"


@pytest.mark.parametrize("way", ["preloaded", "linked"])
@pytest.mark.parametrize("source, sanitizer", SERVICES)
def test_without_a_run(daemon, compiled, compiler, way, source, sanitizer):
    plain = build(compiled, compiler, sanitizer, source)
    native = run_natively(plain)
    if way == "linked":
        program = build(compiled, compiler, sanitizer, source, HOOKS_OBJECT)
        result = daemon.run(program, check=False)
    else:
        result = daemon.run(plain, env=PRELOADED, check=False)
        assert steady(result.stderr) == steady(native.stderr)

    def own_frames(text):
        return re.findall(rf"#\d+ (?:0x\w+ in )?(\S+ {PROGRAMS}\S+)", text)
    assert own_frames(result.stderr) == own_frames(native.stderr)
    assert (result.returncode, report_count(result.stderr)) == (native.returncode, 1)
    assert own_frames(daemon.ctl("show").stdout) == own_frames(native.stderr)
    assert len(daemon.list()) == 1


def test_a_linked_program_under_a_run(symd, compiled, compiler):
    program = build(compiled, compiler, "address,undefined", AWKWARD, HOOKS_OBJECT)
    result = under_run(symd, program, "overflow", "use", env={"ASAN_OPTIONS": "abort_on_error=1"})
    assert report_count(result.stderr) == len(symd.list()) == 2
    assert top_frame(symd.show()) == USE


def test_compiled_in_options_do_not_hide_a_second_runtime(symd, compiled, compiler):
    program = build(compiled, compiler, "address,undefined", AWKWARD, SOURCES / "compiled_in.c",
                    "-DUNDEFINED_OPTIONS")
    assert symd.ctl("run", "-q", "--no-summary", "--", program, "overflow").stderr == ""
    assert top_frame(symd.show())[1] == "awkward.c"


def test_a_static_ubsan_beside_a_shared_asan(symd, compiled):
    program = build(compiled, "gcc", "address,undefined", AWKWARD, "-fno-sanitize=object-size",
                    "-static-libubsan")
    result = under_run(symd, program, "overflow", "use")
    assert result.returncode == 1
    assert steady(result.stderr) == steady(run_natively(program, "overflow", "use").stderr)
    undefined, freed = symd.reports()
    assert (undefined["kind"], top_frame(freed)) == ("signed-integer-overflow", USE)


@pytest.mark.parametrize("trouble", ["absent", "stuck"])
def test_a_report_made_without_the_daemon_arrives_later(symd, awkward, trouble):
    if trouble == "stuck":
        symd.start()
        symd.daemon.send_signal(signal.SIGSTOP)
    result = symd.run(awkward, "use", env={**PRELOADED, "SYMD_DEADLINE_MS": "200"}, check=False)
    assert result.returncode == 1
    assert steady(result.stderr) == steady(run_natively(awkward, "use").stderr)
    if symd.daemon:
        symd.stop(signal.SIGKILL)
    symd.start()
    wait_until(symd.list, "the spooled report")
    assert top_frame(symd.show()) == USE
