"""The preload does no harm, and where that keeps it from hearing, it says so."""
import os
import platform
import re
import shutil
import tempfile
from signal import SIGABRT, SIGILL, SIGKILL, SIGSEGV, SIGSYS, SIGTRAP

import pytest

from harness import BUILD, PRELOAD, ROOT, SYMCTL, run, wait_until, watched_by_clean_gate
from namespaces import require_namespaces
from sanitized_programs import BOTH_KINDS, SOURCES, build, report_count, run_natively
from shim_support import functions, needs_root, notes, spooled

FOUND, BLIND = 9, 125
SOURCE = SOURCES / "harmless.c"
PRELOADED = {"LD_PRELOAD": str(PRELOAD)}
FILTER_WAYS = ["prctl", "syscall", "directly"]


@pytest.fixture
def plain(compiled):
    return compiled("harmless", "gcc", "-g", "-pthread", SOURCE)


@pytest.fixture
def undefined(compiled):
    return build(compiled, "gcc", "undefined", SOURCE)


def gate(symd, *command, **options):
    """The command's status becomes the last line of the output."""
    return symd.ctl("run", f"--error-exitcode={FOUND}", "--", "sh", "-c", '"$@"; echo $?', "sh",
                    *command, check=False, **options)


def native_output(*command, env=None):
    return run_natively("sh", "-c", '"$@"; echo $?', "sh", *command, env=env).stdout


def preloaded(symd, *command):
    return symd.run(*command, env=PRELOADED, check=False)


@pytest.mark.parametrize("way", FILTER_WAYS)
@pytest.mark.parametrize("order", ["confine {} overflow say", "overflow confine {} say"])
def test_a_finding_beside_an_allow_list_is_survived_and_heard(symd, undefined, way, order):
    steps = order.format(way).split()
    result = gate(symd, undefined, *steps)
    assert result.stdout == native_output(undefined, *steps) == "went on\n0\n"
    assert (result.returncode, report_count(result.stderr), len(symd.list())) == (FOUND, 1, 1)


@pytest.mark.parametrize("way", FILTER_WAYS)
def test_without_a_run_a_filter_costs_the_report_and_one_line_says_so(daemon, undefined, way):
    result = preloaded(daemon, undefined, "confine", way, "overflow", "say")
    assert (result.returncode, result.stdout, report_count(result.stderr)) == (0, "went on\n", 1)
    assert len(re.findall(r"^symd: .* seccomp filter", result.stderr, re.M)) == 1


def test_a_suppression_still_matches_under_a_filter(symd, undefined, tmp_path):
    (tmp_path / "rules").write_text("signed-integer-overflow:^overflow$\n")
    env = {"UBSAN_OPTIONS": f"suppressions={tmp_path}/rules"}
    assert run_natively(undefined, "confine", "prctl", "overflow", env=env).stderr == ""
    result = gate(symd, undefined, "confine", "prctl", "overflow", env=env)
    assert (result.returncode, result.stdout, watched_by_clean_gate(result.stderr)) == (0, "0\n", 1)


@pytest.mark.parametrize("steps, fatal, function", [
    ("confine prctl fault", SIGSEGV, "fault"), ("confine syscall read-only", SIGSEGV, "run_steps"),
    ("confine prctl trap", SIGILL, "run_steps"), ("confine syscall fail", SIGABRT, "fail"),
    ("confine directly fault", SIGSEGV, "fault"), ("thread confine prctl fault", SIGSEGV, "fault"),
    ("confine prctl breakpoint", SIGTRAP, "breakpoint"),
    ("confine prctl forbidden", SIGSYS, "forbidden"),
    ("confine directly forbidden", SIGSYS, "forbidden")])
def test_a_crash_under_an_allow_list_keeps_its_signal(symd, plain, steps, fatal, function):
    result = gate(symd, plain, *steps.split())
    assert result.stdout == native_output(plain, *steps.split()) == f"{128 + fatal}\n"
    assert result.returncode == FOUND and "cannot hear" not in result.stderr
    assert {function, "run_steps"} <= set(functions(symd.show()["stacks"][0]))
    alone = preloaded(symd, plain, *steps.split())
    assert alone.returncode == -fatal and f"symd: {fatal.name}: no report" in alone.stderr


def test_a_crash_on_a_fiber_under_an_allow_list_fails_the_gate(symd, plain):
    result = gate(symd, plain, "confine", "prctl", "fiber-fault")
    assert (result.stdout, result.returncode) == (f"{128 + SIGSEGV}\n", BLIND)
    assert "fatal signal under a seccomp filter" in result.stderr


def test_a_breakpoint_is_reported_unless_a_debugger_takes_it(symd, plain):
    stopped = gate(symd, "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off",
                   "-ex", "break say", "-ex", "run", "-ex", "continue", "-ex", "continue",
                   "--args", plain, "raise-trap", "say")
    assert "SIGTRAP" in stopped.stdout and "exited normally" in stopped.stdout
    assert (stopped.returncode, symd.list()) == (0, [])
    result = gate(symd, plain, "breakpoint", "say")
    assert (result.stdout, result.returncode) == (f"{128 + SIGTRAP}\n", FOUND)
    assert symd.list()[0]["function"] == "breakpoint"


def test_the_mailbox_keeps_no_text_that_the_run_has_taken(symd, undefined):
    script = f'{undefined} overflow; grep -c "runtime error" "$SYMD_RUN_FOLDER/mailbox"'
    result = symd.ctl("run", "--", "sh", "-c", script, check=False)
    assert (result.stdout, report_count(result.stderr)) == ("0\n", 1)


@pytest.mark.parametrize("way", FILTER_WAYS)
def test_a_launcher_with_an_allow_list_starts_its_program(symd, plain, way):
    command = [plain, "confine", way, "exec", plain, "say"]
    result = gate(symd, *command)
    assert result.stdout == native_output(*command) == "went on\n0\n"
    assert result.returncode == BLIND and "starts under a seccomp filter" in result.stderr
    if way != "directly":
        assert preloaded(symd, *command).stdout == "went on\n"


@pytest.mark.parametrize("compiler", BOTH_KINDS)
@pytest.mark.parametrize("options", ["", "print_stacktrace=1"])
def test_a_finding_borrows_little_of_the_programs_stack(daemon, compiled, compiler, options):
    program = build(compiled, compiler, "undefined", SOURCE)
    env = {"UBSAN_OPTIONS": options, "LD_BIND_NOW": "1"}
    alone = int(run_natively(program, "measure-finding", env=env).stdout)
    under_run = gate(daemon, program, "measure-finding", env=env).stdout.split()[0]
    beside_daemon = daemon.run(program, "measure-finding", env={**env, **PRELOADED}).stdout
    assert max(int(under_run), int(beside_daemon)) <= alone + 512
    assert len(daemon.list("--wait")) == 2


def test_an_exec_borrows_little_of_the_programs_stack(symd, plain):
    env = {"LD_BIND_NOW": "1"}
    alone = int(run_natively(plain, "measure-exec", env=env).stdout)
    assert int(gate(symd, plain, "measure-exec", env=env).stdout.split()[0]) <= alone + 2048


def test_a_run_that_stands_still_holds_no_process_for_long(symd, undefined):
    script = ("collector=$(pgrep -P $PPID -x symd-collector); kill -STOP $collector; "
              f"for i in $(seq 20); do timeout 15 {undefined} overflow || exit; done; "
              "kill -CONT $collector")
    result = symd.ctl("run", "--", "sh", "-c", script)
    assert report_count(result.stderr) == len(symd.list()) == 20


def test_a_run_whose_collector_is_killed_loses_no_later_text(symd, undefined):
    script = ("collector=$(pgrep -P $PPID -x symd-collector); "
              f"{undefined} overflow; kill -KILL $collector; "
              "while grep -qs '^State:.[RSD]' /proc/$collector/task/*/status; do sleep 0.01; done; "
              f"{undefined} overflow")
    result = symd.ctl("run", f"--error-exitcode={FOUND}", "--", "sh", "-c", script, check=False)
    assert (result.returncode, report_count(result.stderr)) == (BLIND, 2)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the old version")
def test_a_caller_of_the_old_posix_spawn_gets_it_and_is_followed(symd, compiled, undefined,
                                                                 tmp_path):
    program = compiled("old", "gcc", "-pthread", "-DOLD_SPAWN", SOURCE)
    (tmp_path / "script").write_text(f"exec {undefined} overflow 2>&-\n")
    (tmp_path / "script").chmod(0o755)
    result = gate(symd, program, "spawn", tmp_path / "script")
    assert result.stdout == native_output(program, "spawn", tmp_path / "script") == "spawn: 0\n0\n"
    assert result.returncode == FOUND


@pytest.mark.parametrize("way", ["spawn", "exec-by-number"])
def test_only_a_gate_follows_a_child_that_has_no_environment(symd, plain, undefined, way):
    result = symd.ctl("run", "--", plain, way, undefined, "overflow")
    assert (report_count(result.stderr), symd.list()) == (1, [])
    assert f"cannot hear {undefined}" in result.stderr
    assert gate(symd, plain, way, undefined, "overflow").returncode == FOUND


def test_a_plain_run_says_when_a_sanitizer_replaces_the_preload(symd):
    runtime = run_natively("gcc", "-print-file-name=libasan.so").stdout.strip()
    result = symd.ctl("run", "--", "env", f"LD_PRELOAD={runtime}", "true")
    assert "cannot hear true" in result.stderr and "--error-exitcode" in result.stderr
    assert symd.ctl("run", "--", "env", "-i", "/bin/true").stderr == ""


def test_no_command_line_is_rewritten(symd, plain, undefined):
    command = f"tr '\\0' ' ' </proc/$$/cmdline; {undefined} overflow"
    result = gate(symd, plain, "shell", command)
    assert (result.stdout, result.returncode) == (native_output(plain, "shell", command), FOUND)
    threaded = gate(symd, plain, "idle-thread", "shell", command)
    assert (threaded.stdout, threaded.returncode) == (result.stdout, BLIND)


def test_an_environment_that_is_too_large_to_add_to_fails_the_gate(symd, undefined):
    result = gate(symd, "env", "-i", *(f"V{n}=" for n in range(9000)), undefined, "overflow")
    assert result.returncode == BLIND and "without symd's variables" in result.stderr


@pytest.mark.parametrize("steps", [
    "large-handlers", "thread large-handlers", "own-stack thread large-handlers",
    "tell-stack own-stack tell-stack thread tell-stack", "abort-returns raise-abort say",
    "two-at-once say", "thread two-at-once say"])
def test_the_programs_handlers_run_as_they_would(symd, plain, steps):
    result = gate(symd, plain, *steps.split())
    assert (result.stdout, result.returncode) == (native_output(plain, *steps.split()), 0)
    assert result.stdout.endswith("\n0\n") and "damaged" not in result.stdout


@pytest.mark.parametrize("steps", ["large-handlers", "thread large-handlers", "jump",
                                   "gives-up thread"])
def test_a_stack_overflow_is_reported_after_handlers_have_run(symd, plain, steps):
    assert gate(symd, plain, *steps.split(), "recurse").returncode == FOUND
    assert "stack overflow" in notes(symd.show())["cause"]


@pytest.mark.parametrize("limit", ["lock-memory", "limit-memory"])
def test_signal_stacks_cost_no_threads(symd, plain, limit):
    drop = ["setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock"] * (os.geteuid() == 0)
    alone = int(run(*drop, plain, limit, "count-threads").stdout)
    result = gate(symd, *drop, plain, limit, "count-threads")
    assert 10 < alone < 1000 and int(result.stdout.split()[0]) >= alone - 1
    if limit == "limit-memory":
        assert result.returncode == BLIND and "stack overflows" in result.stderr


@pytest.mark.parametrize("limit", ["little-memory", "no-descriptors"])
@pytest.mark.parametrize("step", ["overflow", "fault"])
def test_a_process_at_a_limit_ends_as_it_would_and_fails_the_gate(symd, undefined, limit, step):
    result = gate(symd, undefined, limit, step)
    assert result.stdout == native_output(undefined, limit, step)
    assert result.returncode in (FOUND, BLIND)


def test_a_full_stderr_does_not_keep_a_crash_from_ending(symd, plain):
    assert preloaded(symd, plain, "private", "fill-stderr", "fault").returncode == -SIGSEGV


def test_an_abort_whose_handler_returns_is_reported(symd, plain):
    result = gate(symd, plain, "abort-returns", "fail")
    assert (result.stdout, result.returncode) == (f"returns\n{128 + SIGABRT}\n", FOUND)
    [report] = symd.reports()
    assert "fail" in functions(report["stacks"][0]) and "!level" in notes(report)["message"]


@pytest.mark.parametrize("handler, start", [("raises-again", ""),
                                            ("gives-up", "ABRT raised by the program after ")])
def test_a_fault_keeps_its_address_and_cause_past_a_handler(symd, plain, handler, start):
    gate(symd, plain, handler, "fault")
    report = symd.show()
    assert report["title"] == f"{start}SEGV on unknown address 0x000000000010"
    assert "not mapped" in notes(report)["cause"] and symd.list()[0]["function"] == "fault"


@pytest.mark.parametrize("step", ["fault", "overflow"])
def test_a_service_in_a_jail_writes_nothing_there_and_says_so(daemon, undefined, tmp_path, step):
    require_namespaces()
    (tmp_path / "jail").mkdir()
    result = preloaded(daemon, "unshare", "--map-root-user", undefined, "chroot", tmp_path / "jail",
                       step)
    assert len(re.findall(r"^symd: .* changed its root", result.stderr, re.M)) == 1
    assert os.listdir(tmp_path / "jail") == []


@pytest.mark.parametrize("has_daemon", [True, False], ids=["socket", "spool"])
def test_the_library_alone_makes_whole_reports_without_secrets(symd, undefined, tmp_path,
                                                               has_daemon):
    """As in a container that has none of symd's programs."""
    if has_daemon:
        symd.start()
    env = {"LD_PRELOAD": shutil.copy(PRELOAD, tmp_path), "PATH": "/absent",
           "UBSAN_OPTIONS": "print_stacktrace=1"}
    for steps, fatal in [(["fault"], SIGSEGV), (["overflow", "be-killed"], SIGKILL)]:
        result = symd.run(undefined, *steps, "--token=MadeUp", env=env, check=False)
        assert result.returncode == -fatal
    files = [(symd.directory / "spool" / name).read_bytes() for name in spooled(symd)]
    assert [b"MadeUp" in content for content in files] == ([] if has_daemon else [False, False])
    if not has_daemon:
        symd.start()
    wait_until(lambda: len(symd.list()) == 2, "both reports")
    assert sorted((functions(report["stacks"][0])[:2], report["process"]["argv"][-1])
                  for report in symd.reports()) == [(["fault", "run_steps"], "--token=***"),
                                                    (["overflow", "run_steps"], "--token=***")]


@needs_root
def test_a_finding_after_a_change_of_user_gets_one_line(daemon, undefined):
    result = preloaded(daemon, undefined, "nobody", "overflow")
    assert len(re.findall(r"^symd: .* not dumpable", result.stderr, re.M)) == 1


@needs_root
def test_a_program_that_another_user_starts_gets_the_mailbox_at_the_door(symd, undefined):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for part in ("bin", "lib", "libexec"):
            shutil.copytree(BUILD / part, f"{folder}/{part}")
        result = symd.run(f"{folder}/bin/{SYMCTL.name}", "run", f"--error-exitcode={FOUND}", "--",
                          "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                          shutil.copy(undefined, folder), "overflow", check=False)
    assert (result.returncode, report_count(result.stderr)) == (FOUND, 1)


def test_a_program_in_its_own_namespaces_lends_its_files(symd, compiled, tmp_path):
    require_namespaces("--pid", "--fork")
    program = build(compiled, "gcc", "address", SOURCE)
    (tmp_path / "private").mkdir()
    script = f"mount -t tmpfs none private; cp {program} private/copy; private/copy fault"
    result = gate(symd, "unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc",
                  "sh", "-c", script, cwd=tmp_path)
    assert f"in fault {SOURCE}:" in result.stderr


def test_a_start_makes_at_most_18_system_calls(symd, plain, compiled, tmp_path):
    def count(*options):
        symd.ctl("run", "--", "strace", "-o", tmp_path / "trace", *options, plain)
        # From 2.41 on, glibc's own sigaction blocks all signals while it sets that of SIGABRT.
        trace = re.sub(r"rt_sigprocmask.*\n(rt_sigaction\(SIGABRT.*\n)rt_sigprocmask.*\n", r"\1",
                       (tmp_path / "trace").read_text())
        return len(trace.splitlines())
    empty = compiled("empty.so", "gcc", "-shared", "-xc", "/dev/null")
    assert 0 < count() - count("-E", f"LD_PRELOAD={empty}", "-E", "SYMD_RUN_FOLDER=") <= 18


def test_the_manual_lists_each_name_that_the_preload_exports():
    page = (ROOT / "docs" / "preload.md").read_text()
    symbols = run("nm", "-D", "--defined-only", PRELOAD).stdout
    names = set(re.findall(r" [TD] (\w+)", symbols))
    assert len(names) > 20 and {name for name in names if f"`{name}`" not in page} == set()
