"""libsymd-preload.so in programs that know nothing of it."""
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV

import pytest

from distribution import DEBUG_PYTHON
from harness import PRELOAD, PROGRAMS, TIMEOUT, marked_line, places, run, symbol_address
from shim_support import (SOURCES, at, frame_of, functions, listening, needs_root, notes, plugin,
                          privileged_copy, spooled)

PRELOADED = {"LD_PRELOAD": str(PRELOAD)}
LOAD = at("load", "crashes.c", "load")
CALL = at("segv", "crashes.c", "call ends its line")
READ_NULL = (DEBUG_PYTHON, "-c", "import faulthandler; faulthandler._read_null()")


@pytest.fixture
def crashes(compiled):
    return compiled("crashes", "gcc", "-O2", "-g", SOURCES / "crashes.c")


def preloaded(symd, *command, env=None, **options):
    return symd.run(*command, env={**PRELOADED, **(env or {})}, check=False, **options)


def crash(daemon, fatal, *command, **options):
    """The one report of a command, which must die of the signal `fatal`."""
    result = preloaded(daemon, *command, **options)
    assert result.returncode == -fatal, result.stdout + result.stderr
    [report_id] = re.findall(r"^symd: .*: see symctl show (\w{32})$", result.stderr, re.M)
    return daemon.show(report_id)


@pytest.mark.sanitized
def test_python_has_the_frames_and_lines_of_gdb(symd):
    script = ("frame = gdb.newest_frame()\nwhile frame:\n"
              "    line = frame.find_sal()\n"
              "    if frame.type() != gdb.TAILCALL_FRAME:\n"
              "        print('FRAME', frame.name(), line.symtab.filename if line.symtab else '-',"
              " line.line)\n"
              "    frame = frame.older()\n")
    debugger = run("gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex",
                   "set debuginfod enabled off", "-ex", "set backtrace past-main", "-ex", "run",
                   "-ex", f"python exec({script!r})", "--args", *READ_NULL)
    # gdb names glibc's function by its definition; symd by the alias that is exported.
    frames = re.findall(r"^FRAME (\S+) (\S+) (\d+)", debugger.stdout, re.M)
    expected = [(name.replace("start_main_impl", "start_main"), os.path.basename(file).strip("-"),
                 int(line)) for name, file, line in frames]
    assert len(expected) > 15 and any(file == "libc-start.c" for _, file, _ in expected)

    result = symd.ctl("run", "--", *READ_NULL, check=False)
    assert result.returncode == -SIGSEGV
    [report] = symd.reports()
    assert places(report["stacks"][0]) == expected
    assert re.search(rf"#0 .* {expected[0][0]} .*{expected[0][1]}:{expected[0][2]}", result.stderr)
    assert "symctl show" not in result.stderr


@pytest.mark.parametrize("way, fatal, function, note", [
    ("segv", SIGSEGV, "load", "not mapped"),
    ("bus", SIGBUS, "load", "no file or memory"),
    ("ill", SIGILL, "ill", "illegal instruction"),
    ("fpe", SIGFPE, "fpe", "division by zero"),
    ("assertion", SIGABRT, "assertion", "Assertion `zero == 1' failed."),
    ("double_free", SIGABRT, "double_free", "double free"),
    ("small_signal_stack", SIGABRT, "small_signal_stack", "SIGABRT"),
    ("many_threads", SIGSEGV, "crash_together", "not mapped"),
    ("restore_default", SIGSEGV, "load", "not mapped"),
    ("no_memory", SIGSEGV, "load", "not mapped"),
    ("in_vdso", SIGSEGV, "in_vdso", "not mapped"),
])
def test_fatal_signals(daemon, crashes, way, fatal, function, note):
    report = crash(daemon, fatal, crashes, way)
    assert (report["tool"], "SIG" + report["kind"]) == ("symd", fatal.name)
    stack = report["stacks"][0]
    assert function in functions(stack) and "truncated" not in stack
    assert any(note in value for value in notes(report).values())
    assert report["process"]["argv"] == [str(crashes), way]
    assert len(daemon.list()) == 1


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_frames_are_at_the_fault_and_at_the_calls(daemon, compiled, compiler):
    program = compiled("crashes", compiler, "-O2", "-g", SOURCES / "crashes.c")
    report = crash(daemon, SIGSEGV, program, "segv")
    assert report["title"] == "SEGV on unknown address 0x000000000000"
    [stack] = report["stacks"]
    assert int(stack["frames"][0]["offset"], 16) == symbol_address(program, "load")
    assert places(stack)[:3] == [LOAD, CALL, at("main", "crashes.c", "main")]

    [stack] = crash(daemon, SIGSEGV, program, "last_call")["stacks"]
    assert places(stack)[:2] == [at("fail", "crashes.c", "fail"),
                                 at("last_call", "crashes.c", "last call")]

    [stack] = crash(daemon, SIGABRT, program, "through_handler")["stacks"]
    handler = places(stack).index(at("fail_in_handler", "crashes.c", "in handler"))
    assert functions(stack)[handler + 1] == "__restore_rt"
    assert places(stack)[handler + 2:][:2] == [LOAD, CALL]
    assert [frame_of(stack, name)["kind"] for name in ("fail_in_handler", "load", "segv")] == [
        "return", "exact", "return"]


@pytest.mark.parametrize("way", ["null_call", "data_call"])
def test_call_to_where_no_code_is(daemon, crashes, way):
    [stack] = crash(daemon, SIGSEGV, crashes, way)["stacks"]
    assert places({"frames": stack["frames"][1:2]}) == [at("null_call", "crashes.c", "null call")]
    assert "main" in functions(stack)


def test_rust_panic_that_aborts(daemon, compiled):
    program = compiled("panic", "rustc", "-g", "-Cpanic=abort", SOURCES / "panic.rs")
    [stack] = crash(daemon, SIGABRT, program)["stacks"]
    assert at("panic::main", "panic.rs", "panic") in places(stack)


@pytest.mark.parametrize("way", ["overflow", "thread_overflow", "iso_thread_overflow"])
def test_stack_overflow(daemon, crashes, way):
    report = crash(daemon, SIGSEGV, crashes, way)
    stack = report["stacks"][0]
    assert set(functions(stack)[:256]) == {"recurse"} and "truncated" not in stack
    assert functions(stack)[-1] != "recurse" and stack["frames"][256]["left_out"] > 0
    assert "stack overflow" in notes(report)["cause"]


def test_thread_has_its_name_and_no_frame_of_ours(daemon, crashes):
    report = crash(daemon, SIGSEGV, crashes, "in_thread")
    assert functions(report["stacks"][0])[:4] == ["load", "segv", "segv_thread", "start_thread"]
    thread, _ = report["threads"]
    assert (thread["id"], thread["name"]) == (report["stacks"][0]["thread"], "worker")


def test_crash_in_a_constructor_of_a_library(daemon, compiled):
    library = compiled("libearly.so", "gcc", "-g", "-shared", "-fPIC", SOURCES / "early.c")
    program = compiled("crashes", "gcc", SOURCES / "crashes.c", "-Wl,--no-as-needed", library)
    [stack] = crash(daemon, SIGSEGV, program)["stacks"]
    assert places(stack)[0] == at("start_early", "early.c", "early")


def test_profiled_program_still_writes_its_profile(symd, compiled, tmp_path):
    program = compiled("crashes", "gcc", "-pg", SOURCES / "crashes.c")
    assert preloaded(symd, program, cwd=tmp_path).returncode == 98
    assert (tmp_path / "gmon.out").stat().st_size > 0


def test_smashed_stack(daemon, crashes):
    [stack] = crash(daemon, SIGSEGV, crashes, "smash_stack")["stacks"]
    assert places(stack) == [at("smash_stack", "crashes.c", "smashed")]
    assert stack["frames"][1]["pc"] == "0x4141414141414141" and stack["truncated"]


def test_smashed_heap(daemon, crashes, compiled):
    [stack] = crash(daemon, SIGSEGV, crashes, "smash_heap", plugin(compiled, "red"))["stacks"]
    assert places(stack)[:2] == [LOAD, CALL]


def test_deleted_program_with_no_free_descriptor(daemon, crashes, tmp_path):
    report = crash(daemon, SIGSEGV, shutil.copy(crashes, tmp_path), "no_descriptors")
    assert places(report["stacks"][0])[:2] == [LOAD, CALL]


def test_settings_outlast_clearenv_and_chdir(daemon, crashes):
    crash(daemon, SIGSEGV, crashes, "forget_environment", cwd=daemon.directory.parent,
          env={"SYMD_DIR": daemon.directory.name})


def test_parent_and_forked_child_each_report(daemon, crashes):
    assert preloaded(daemon, crashes, "child_crashes").returncode == -SIGABRT
    assert sorted(entry["kind"] for entry in daemon.list("--wait")) == ["ABRT", "SEGV"]


@pytest.mark.parametrize("way, status", [
    ("own_handler", 30 + SIGSEGV), ("only_if_default", 30 + SIGSEGV), ("raise_ignored", 0),
    ("churn", 0), ("bad_limits", 0)])
def test_stays_out_of_the_way(symd, crashes, way, status):
    result = preloaded(symd, crashes, way, preexec_fn=lambda: signal.signal(SIGFPE, signal.SIG_IGN))
    assert (result.returncode, result.stdout, result.stderr) == (status, "", "")
    assert not spooled(symd)


def test_a_process_that_is_not_dumpable_says_why_it_has_no_report(symd, crashes):
    result = preloaded(symd, crashes, "not_dumpable")
    assert (result.returncode, spooled(symd)) == (-SIGSEGV, [])
    assert re.fullmatch(r"symd: SIGSEGV: no report, .* not dumpable.*\n", result.stderr)


@needs_root
def test_setuid_program_gives_nothing_away(symd, compiled):
    """The loader ignores LD_PRELOAD here. Linking has the effect of /etc/ld.so.preload."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = compiled("crashes", "gcc", "-O2", SOURCES / "crashes.c", "-Wl,--no-as-needed",
                           shutil.copy(PRELOAD, folder), f"-Wl,-rpath,{folder}")
        with privileged_copy(program, 0o4755) as (copy, traced):
            result = symd.run(*traced, copy, "segv", check=False)
        assert (result.returncode, result.stderr, spooled(symd)) == (-SIGSEGV, "", [])
        assert "spooled" in symd.run(program, "segv", check=False).stderr


def test_where_no_child_can_be_made(daemon, crashes, tmp_path):
    report = crash(daemon, SIGSEGV, "strace", "-o", tmp_path / "trace", "-e",
                   "inject=clone:error=EAGAIN", "-E", f"LD_PRELOAD={PRELOAD}", crashes, "segv",
                   env={"LD_PRELOAD": ""})
    assert "INJECTED" in (tmp_path / "trace").read_text()
    assert places(report["stacks"][0])[:2] == [LOAD, CALL]


def test_handler_that_restores_the_default_and_raises(daemon):
    result = preloaded(daemon, READ_NULL[0], "-X", "faulthandler", *READ_NULL[1:])
    assert result.returncode == -SIGSEGV and "Fatal Python error" in result.stderr
    [stack] = daemon.show()["stacks"]
    assert frame_of(stack, "faulthandler_read_null")["kind"] == "exact"


def test_signal_from_another_process_during_sigsuspend(daemon, crashes):
    with subprocess.Popen([crashes, "wait_for_signal"], env={**daemon.env, **PRELOADED},
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        program.stdout.readline()
        program.send_signal(SIGBUS)
        assert program.wait(TIMEOUT) == -SIGBUS
    assert daemon.show()["title"] == f"BUS sent by process {os.getpid()}"


@pytest.mark.parametrize("way", ["segv", "bus", "ill", "fpe", "assertion"])
def test_dies_of_the_same_signal_at_the_same_instruction(symd, crashes, tmp_path, way):
    """strace shows the last signal as a core dump would, and whether one was made."""
    def ending(*environment):
        core = resource.getrlimit(resource.RLIMIT_CORE)[1]
        symd.run("setarch", "-R", "strace", "-i", "-o", "trace", "-e", "trace=none", *environment,
                 crashes, way, check=False, cwd=tmp_path,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (core, core)))
        return re.sub(r"si_pid=\d+", "", (tmp_path / "trace").read_text()).splitlines()

    native, (first, last, end) = ending(), ending("-E", f"LD_PRELOAD={PRELOAD}")
    assert first == last and end == native[-1]
    assert re.search(r"si_code=\w+", last)[0] in native[0]
    assert len(spooled(symd)) == 1


def test_no_exit_with_success_while_a_thread_reports(symd, crashes):
    with listening(symd) as listener:
        program = subprocess.Popen([crashes, "exit_meanwhile"], stdin=subprocess.PIPE,
                                   env={**symd.env, **PRELOADED, "SYMD_DEADLINE_MS": "300"},
                                   stderr=subprocess.PIPE, text=True)
        with listener.accept()[0]:
            _, said = program.communicate(timeout=TIMEOUT)
    assert program.returncode == -SIGSEGV
    [name] = spooled(symd)
    assert said.count("\n") == 1 and f"spooled as {name.removesuffix('.symd')}" in said


def test_stderr_that_cannot_take_the_line(symd, crashes, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    assert preloaded(symd, crashes, "segv", stderr=writer).returncode == -SIGSEGV
    os.close(writer)
    assert preloaded(symd, crashes, "data_on_stderr", tmp_path / "data").returncode == -SIGSEGV
    assert (tmp_path / "data").read_text() == ""
    assert len(spooled(symd)) == 2


def test_says_so_when_the_report_is_lost(symd, crashes):
    symd.directory.write_text("not a folder")
    result = preloaded(symd, crashes, "segv")
    assert result.returncode == -SIGSEGV and "could not be spooled (errno 20)" in result.stderr


@pytest.mark.parametrize("sanitizer", ["address", "thread", "undefined"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_one_report_beside_a_sanitizer(symd, compiled, compiler, sanitizer):
    program = compiled("crashes", compiler, "-O1", "-g", f"-fsanitize={sanitizer}",
                       "-fno-sanitize=null", SOURCES / "crashes.c")
    quick = {f"{name}SAN_OPTIONS": "symbolize=0" for name in ("A", "T", "UB")}
    for count, (way, function) in enumerate([("in_thread", "segv_thread"),
                                             ("assertion", "assertion")], 1):
        native = symd.run(program, way, check=False, env=quick)
        assert symd.ctl("run", "--", program, way, check=False).returncode == native.returncode
        assert len(symd.list()) == count
        assert function in functions(symd.show()["stacks"][0])
    assert symd.ctl("run", "--", program, "own_handler", check=False).returncode == 30 + SIGSEGV
    symd.ctl("run", "--", program, "bad_limits")


def test_sanitizer_that_aborts_is_not_reported_again(symd, compiled):
    source = PROGRAMS / "segv.c"
    program = compiled("segv", "gcc", "-O2", "-g", "-fsanitize=address", source)
    result = symd.ctl("run", "--", program, check=False, env={"ASAN_OPTIONS": "abort_on_error=1"})
    assert result.returncode == -SIGABRT
    [report] = symd.reports()
    assert places(report["stacks"][0])[0] == ("read_gauge", "segv.c", marked_line(source, "fault"))
