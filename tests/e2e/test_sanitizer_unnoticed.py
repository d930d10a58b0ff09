"""A test, and whoever runs it, sees under `symctl run` what it would see without."""
import errno
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from harness import (BUILD, CLEAN_ENV, PRELOAD, SYMCTL, TIMEOUT, marked_line, run, symbol_address,
                     wait_until)
from namespaces import require_namespaces
from sanitized_programs import (AWKWARD, BOTH_KINDS, PLACEHOLDER, SOURCES, build, build_awkward,
                                piped, report_count, run_natively, steady, under_run)

BYSTANDER = SOURCES / "bystander.c"
USE_LINE = f"in use_freed {AWKWARD}:{marked_line(AWKWARD, 'use')}"


@pytest.fixture(params=BOTH_KINDS)
def compiler(request):
    return request.param


@pytest.fixture
def awkward(compiled, compiler):
    return build_awkward(compiled, compiler)


@pytest.fixture
def racer(compiled, compiler):
    return build(compiled, compiler, "thread", AWKWARD)


@pytest.fixture
def suppressed(tmp_path):
    (tmp_path / "rules").write_text("race:^write_level$\n")
    return {"TSAN_OPTIONS": f"suppressions={tmp_path}/rules"}


def test_reports_keep_their_place_among_the_programs_lines(symd, awkward, racer):
    env = {"ASAN_OPTIONS": "halt_on_error=0", "UBSAN_OPTIONS": "print_stacktrace=1"}
    for program, steps in ((awkward, "note overflow note use note trace note"),
                           (racer, "note race note")):
        native = steady(run_natively(program, *steps.split(), env=env).stderr)
        assert steady(under_run(symd, program, *steps.split(), env=env).stderr) == native
        assert steady(piped(symd, program, *steps.split(), env=env).stdout) == native


def test_a_process_that_is_killed_next_has_printed_and_reported_all(symd, awkward, racer):
    for count, (program, step) in enumerate([(awkward, "overflow"), (racer, "race")], 1):
        result = piped(symd, program, step, "kill")
        assert steady(result.stdout) == steady(run_natively(program, step, "kill").stderr)
        assert (report_count(result.stderr), len(symd.list())) == (1, count)


def test_descriptors_and_children_are_native(symd, awkward, racer, suppressed):
    expected = "0 1 2 -1\n"
    assert under_run(symd, awkward, "overflow", "name", "inventory").stdout.endswith(expected)
    alone = symd.run(racer, "race", "inventory", env={**suppressed, "LD_PRELOAD": str(PRELOAD)})
    assert alone.stdout == expected


def test_a_terminal_gets_the_runtimes_colours(symd, racer):
    def colours(*command):
        master, terminal = pty.openpty()
        symd.run(*command, "race", stderr=terminal, check=False)
        os.write(terminal, b"$")
        text = b""
        while not text.endswith(b"$"):
            text += os.read(master, 65536)
        os.close(master)
        os.close(terminal)
        return re.findall(rb"\x1b\[\d+m", text)
    assert colours(SYMCTL, "run", "--no-summary", "--", racer) == colours(racer) != []


@pytest.mark.parametrize("callback", ["ERROR_REPORT", "SUMMARY", "ON_PRINT"])
def test_a_callback_gets_the_native_text(symd, compiled, compiler, callback):
    source = SOURCES / "callbacks.c"
    program = build(compiled, compiler, "address", source, f"-D{callback}", "-rdynamic")
    result, native = under_run(symd, program), run_natively(program)
    assert f"{source}:{marked_line(source, 'nibble')}" in result.stdout
    assert steady(result.stdout) == steady(native.stdout)
    assert steady(result.stderr) == steady(native.stderr)
    assert [entry["kind"] for entry in symd.list()] == ["heap-buffer-overflow"]


def test_only_a_fatal_report_that_nobody_reads_is_deferred(symd, awkward):
    def is_deferred(*steps, env=None, runner=under_run):
        runner(symd, awkward, *steps, env=env)
        return PLACEHOLDER in symd.ctl("show", "--format", "raw").stdout
    assert is_deferred("use") and is_deferred("discard", "use")
    assert not is_deferred("use", runner=piped)
    assert not is_deferred("use", env={"ASAN_OPTIONS": "halt_on_error=0"})
    assert not is_deferred("use", env={"ASAN_OPTIONS": "log_path=stdout"})


@pytest.mark.parametrize("flags", ["", "-s", "-fuse-ld=lld -Wl,--icf=all -s"])
def test_quiet_prints_nothing_but_a_parent_still_reads(symd, compiled, flags):
    program = build(compiled, "clang-19", "address,undefined", AWKWARD, *flags.split())
    script = f"{program} overflow lose; {program} shift 2>&1; {program} use"
    result = symd.ctl("run", "--quiet", "--no-summary", "--", "sh", "-c", script, check=False)
    assert (result.stderr, report_count(result.stdout), len(symd.list())) == ("", 1, 4)


def test_reports_that_are_survived_do_not_interleave(symd, racer):
    result = under_run(symd, "sh", "-c", f"for i in $(seq 16); do {racer} race & done; wait")
    bodies = re.findall(r"^={18}\n(WARNING.*?)^={18}\n", result.stderr, re.S | re.M)
    assert len(bodies) == 16 and len({tuple(steady(body)) for body in bodies}) == 1


def test_a_report_on_its_way_outlives_a_run_that_is_killed(daemon, awkward, tmp_path):
    errors, pid = tmp_path / "errors", daemon.daemon.pid
    script = f"kill -STOP {pid}; {awkward} use; echo ready; exec sleep 100"
    with errors.open("w") as stderr, subprocess.Popen(
            [SYMCTL, "run", "--", "sh", "-c", script], env=daemon.env, stdout=subprocess.PIPE,
            stderr=stderr, start_new_session=True) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGKILL)
        process.wait(TIMEOUT)
    daemon.daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: "1 report of 1 bug" in errors.read_text(), "the summary")
    assert USE_LINE in errors.read_text()


@pytest.mark.parametrize("trouble", ["absent", "stuck"])
def test_a_suppression_matches_without_the_daemon(symd, racer, suppressed, trouble):
    if trouble == "stuck":
        symd.start()
        symd.daemon.send_signal(signal.SIGSTOP)
    env = {**suppressed, "LD_PRELOAD": str(PRELOAD), "SYMD_DEADLINE_MS": "200"}
    assert symd.run(racer, "race", env=env).stderr == ""
    wait_until(lambda: not symbolizers_of(symd), "the process's symbolizer to end")


def symbolizers_of(symd):
    def has_folder(pid):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                return f"SYMD_DIR={symd.directory}".encode() in file.read().split(b"\0")
        except OSError:
            return False
    return list(filter(has_folder,
                       run("pgrep", "-x", "symd-symbolizer", check=False).stdout.split()))


def test_a_linked_program_finds_its_symbolizer_by_the_path(symd, compiled, compiler, suppressed):
    program = build(compiled, compiler, "thread", AWKWARD, BUILD / "lib" / "symd-sanitizer.o")
    assert symd.run(program, "race", env={**suppressed, "PATH": str(BUILD / "bin")}).stderr == ""


def test_a_suppression_matches_and_a_report_arrives_from_a_private_tmp(symd, racer, suppressed,
                                                                       tmp_path):
    require_namespaces()
    (tmp_path / "temporary").mkdir()
    script = f'mount -t tmpfs none "$TMPDIR"; {racer} race; echo $?; TSAN_OPTIONS= {racer} race'
    result = under_run(symd, "unshare", "--map-root-user", "--mount", "sh", "-c", script,
                       env={**suppressed, "TMPDIR": str(tmp_path / "temporary")})
    assert (result.stdout, result.returncode, len(symd.list())) == ("0\n", 66, 1)


def test_a_state_folder_that_is_removed_changes_nothing(symd, awkward):
    result = under_run(symd, awkward, "shell", 'rm -r "$SYMD_DIR"', "shift", "use")
    assert (result.returncode, report_count(result.stderr), len(symd.list())) == (1, 2, 2)
    assert USE_LINE in result.stderr and "symctl" not in result.stderr


def test_a_program_that_mold_linked_uses_symds_symbolizer(symd, compiled, tmp_path):
    program = build(compiled, "clang-19", "address", AWKWARD, "-fuse-ld=mold")
    result = symd.run("strace", "-f", "-qq", "-e", "trace=execve", "-o", tmp_path / "trace", SYMCTL,
                      "run", "--", program, "shell", "env", "use", check=False,
                      env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert USE_LINE in result.stderr and "SYMBOLIZER" not in result.stdout
    started = re.findall(r'execve\("[^"]*/(llvm-symbolizer[^"/]*)"',
                         (tmp_path / "trace").read_text())
    assert started == ["llvm-symbolizer-symd"]
    assert symd.list()[0]["function"] == "use_freed"


@pytest.mark.parametrize("given", [[], ["A=1", "LD_PRELOAD=libm.so.6", "B=2"]])
def test_a_child_sees_the_environment_that_it_was_given(symd, given):
    for command in (["env"], ["sh", "-c", "env; exec env -i env"]):
        whole = ["env", "-i", *given, shutil.which(command[0], path=CLEAN_ENV["PATH"]),
                 *command[1:]]
        result = under_run(symd, *whole)
        assert (result.stdout, result.stderr) == (run(*whole).stdout, "")


@pytest.mark.parametrize("with_daemon", [True, False])
def test_the_frame_hook_answers_as_llvm_symbolizer_does(symd, compiled, with_daemon):
    program = compiled("frame_hook", "clang-19", "-g", SOURCES / "frame_hook.c")
    if with_daemon:
        symd.start()
    request = f"FRAME {program} {symbol_address(program, 'weigh'):#x}\n"
    expected = run("llvm-symbolizer-19", input=request).stdout
    assert "scales" in expected
    assert symd.run(program, env={"LD_PRELOAD": str(PRELOAD)}).stdout == expected


@pytest.fixture
def headless_script(tmp_path):
    path = tmp_path / "script"
    path.write_text("echo the shell ran it\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("sanitizer", ["address", "undefined"])
def test_wrappers_call_the_default_version_and_leave_dlerror_alone(
        symd, compiled, compiler, sanitizer, headless_script):
    program = build(compiled, compiler, sanitizer, BYSTANDER)
    native = run_natively(program, headless_script).stdout
    assert f"spawn: {errno.ENOEXEC}\n" in native
    assert sanitizer == "address" or "after it: absent.so" in native
    assert under_run(symd, program, headless_script).stdout == native


@pytest.mark.parametrize("form", ["-DDIRECT", "-DINDIRECT", "-Wl,--hash-style=sysv"])
def test_a_later_preloads_wrapper_is_still_called(symd, compiled, form, headless_script):
    other = compiled("other.so", "gcc", "-shared", "-fPIC", form, SOURCES / "other_wrapper.c")
    result = symd.run(compiled("bystander", "gcc", BYSTANDER), headless_script,
                      env={"LD_PRELOAD": f"{PRELOAD}:{other}"})
    assert result.stdout.endswith("\n> written\n")


def test_a_leak_check_in_a_sandbox_makes_only_its_own_calls(symd, awkward):
    assert run_natively(awkward, "no-advice").returncode == 0
    assert under_run(symd, awkward, "no-advice").returncode == 0
    assert symd.run(awkward, "no-advice", env={"LD_PRELOAD": str(PRELOAD)}).returncode == 0
