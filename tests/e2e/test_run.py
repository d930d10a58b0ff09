"""`symctl run` as a stand-in for its command."""
import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, FIXTURES, SYMCTL, TIMEOUT, run, wait_until
from namespaces import require_namespaces


def submitting(library, title):
    return f"echo {shlex.quote(json.dumps(library.report(title)))} | {SYMCTL} submit - >/dev/null"


def daemons_of(symd):
    """The running daemons that have this SYMD_DIR."""
    def has_folder(pid):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                return f"SYMD_DIR={symd.directory}".encode() in file.read().split(b"\0")
        except OSError:
            return False
    return list(filter(has_folder, run("pgrep", "-x", "symd", check=False).stdout.split()))


@pytest.mark.sanitized
def test_streams_and_status_pass_through(symd, tmp_path):
    (tmp_path / "temporary").mkdir()
    result = symd.ctl("run", "--", "sh", "-c", "cat; echo err >&2; ls /proc/$$/fd; exit 42",
                      input="in\n", check=False, env={"TMPDIR": str(tmp_path / "temporary")})
    assert (result.returncode, result.stdout, result.stderr) == (42, "in\n0\n1\n2\n", "err\n")
    assert daemons_of(symd) == [] and os.listdir(tmp_path / "temporary") == []


def test_options_after_the_command_are_the_commands(symd):
    assert symd.ctl("run", "echo", "--help", "-x").stdout == "--help -x\n"


def test_a_command_that_cannot_be_run(symd, tmp_path):
    for command, status in ((tmp_path / "absent", 127), (tmp_path, 126)):
        result = symd.ctl("run", "--", command, check=False)
        assert result.returncode == status and str(command) in result.stderr


def test_closed_streams_stay_closed(symd):
    result = symd.run("sh", "-c", f"exec {SYMCTL} run -- sh -c 'ls /proc/$$/fd' <&- 2>&-")
    assert result.stdout == "1\n"


def test_signal_dispositions_are_the_callers(symd):
    def arrange():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    command = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    assert (symd.ctl("run", "--", *command, preexec_fn=arrange).stdout
            == symd.run(*command, preexec_fn=arrange).stdout)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGKILL])
def test_a_signal_reaches_the_command_and_ends_both(symd, number):
    with subprocess.Popen(
            [SYMCTL, "run", "--", "sh", "-c", "echo ready; exec sleep 100"],
            env=symd.env, stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        process.stdout.readline()
        process.send_signal(number)
        process.communicate(timeout=TIMEOUT / 2)
    assert process.returncode == -number
    wait_until(lambda: not daemons_of(symd), "the private daemon to end")


def test_a_command_that_handles_a_signal_decides_the_status(symd):
    script = "trap 'exit 7' TERM; echo ready; while :; do sleep 0.01; done"
    with subprocess.Popen([SYMCTL, "run", "--", "sh", "-c", script], env=symd.env,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == 7


def counting_signals(symd, compiled, *wrapper):
    """A run whose command prints a line for each SIGRTMIN, of which none merge."""
    program = compiled("count_signals", "gcc", FIXTURES / "sanitizers" / "count_signals.c")
    process = subprocess.Popen([SYMCTL, "run", "--", *wrapper, program], env=symd.env, text=True,
                               stdout=subprocess.PIPE, start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("wrapper", [[], ["setsid"]], ids=["in the group", "outside it"])
def test_each_signal_is_delivered_once(symd, compiled, wrapper):
    with counting_signals(symd, compiled, *wrapper) as process:
        for send in (os.killpg, os.kill, os.killpg, os.killpg, os.kill):
            send(process.pid, signal.SIGRTMIN)
        process.send_signal(signal.SIGRTMIN + 1)
        assert process.stdout.read() == "signal\n" * 5
    assert process.returncode == 0


def test_a_stderr_that_nobody_reads_does_not_keep_a_run_from_ending(symd, orchard):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, b"." * 4096)
    script = submitting(orchard.apples, "unread") + "; echo ready; exec sleep 100"
    with subprocess.Popen([SYMCTL, "run", "--", "sh", "-c", script], env=symd.env,
                          stdout=subprocess.PIPE, stderr=writer) as process:
        os.close(writer)
        process.stdout.readline()
        wait_until(symd.list, "the report")
        process.terminate()
        assert process.wait(TIMEOUT / 2) == -signal.SIGTERM
    with open(reader) as rest:
        assert "ERROR: symd: unread" in rest.read()


@pytest.mark.parametrize("shared_daemon", [False, True])
def test_each_run_prints_its_own_reports(symd, orchard, shared_daemon):
    if shared_daemon:
        symd.start()

    def one_run(name):
        script = "; ".join(submitting(orchard.apples, f"{name} {n}") for n in range(3))
        return symd.ctl("run", "--", "sh", "-c", script).stderr
    names = ["north", "south", "east", "west"]
    with ThreadPoolExecutor(4) as pool:
        for name, printed in zip(names, pool.map(one_run, names)):
            assert [line for line in printed.splitlines() if "ERROR" in line] == [
                f"==0==ERROR: symd: {name} {n}" for n in range(3)]
    assert len(symd.list()) == 12
    assert len(daemons_of(symd)) == shared_daemon


def test_a_run_counts_the_reports_of_a_run_inside_it(symd, orchard):
    inner = f"{SYMCTL} run --no-summary -- sh -c {shlex.quote(submitting(orchard.apples, 'inner'))}"
    result = symd.ctl("run", "--error-exitcode=9", "--", "sh", "-c", f"{inner}; {inner}",
                      check=False)
    assert (result.returncode, result.stderr.count("ERROR: symd: inner")) == (9, 2)
    assert "symctl: 2 reports of 1 bug" in result.stderr


def test_reports_are_printed_while_the_command_runs(symd, orchard):
    with subprocess.Popen([SYMCTL, "run", "--", "sh", "-c",
                           submitting(orchard.apples, "early") + "; read line"],
                          env=symd.env, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"early" in process.stderr.readline()
        process.communicate(b"\n")
    assert process.returncode == 0


def test_a_daemon_that_hangs_midway_loses_nothing(daemon, orchard):
    """The run's own deadline also holds for the daemon that replaces this one."""
    script = (f"kill -STOP {daemon.daemon.pid}; export SYMD_DEADLINE_MS=100; "
              f"{submitting(orchard.apples, 'late')}; exit 5")
    result = daemon.ctl("run", "--", "sh", "-c", script, check=False,
                        env={"SYMD_DEADLINE_MS": "2500"})
    assert result.returncode == 5 and result.stderr.count("ERROR: symd: late") == 1
    daemon.stop()
    assert len(daemon.list()) == 1


@pytest.mark.sanitized
def test_a_run_waits_for_its_reports_that_a_full_queue_left_in_the_spool(symd):
    symd.directory.mkdir()
    (symd.directory / "symd.conf").write_text("pending_reports = 2\n")
    crashes = ("for n in 1 2 3 4 5 6 7; do "
               "SYMD_SOCKET=absent SYMD_RUN_FOLDER= sh -c 'kill -SEGV $$'; done; true")
    result = symd.ctl("run", "--", "sh", "-c", crashes)
    assert result.stderr.count("ERROR: symd: SEGV") == 7


def test_a_report_lost_to_a_full_disk_fails_the_check(symd):
    require_namespaces()
    symd.directory.mkdir()
    script = f"""mount -t tmpfs -o size=64k none "$SYMD_DIR"
        {SYMCTL} run true
        cat /dev/zero >"$SYMD_DIR/filler"
        {SYMCTL} run --error-exitcode=1 -- sh -c 'sh -c "kill -SEGV \\$\\$"; true'"""
    result = symd.run("unshare", "--map-root-user", "--mount", "sh", "-c", script, check=False)
    assert result.returncode == 125 and "missing (No space left on device)" in result.stderr


def test_a_prefix_with_a_space_and_a_relative_folder(symd, tmp_path):
    prefix = tmp_path / "my tools"
    for folder in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / folder, prefix / folder)
    result = symd.run(prefix / "bin" / "symctl", "run", "--", "sh", "-c", "cd /; kill -SEGV $$",
                      env={"SYMD_DIR": "symd"}, cwd=tmp_path, check=False)
    assert result.returncode == -signal.SIGSEGV and "ERROR: symd: SEGV" in result.stderr
    assert len(symd.list()) == 1


def test_a_late_collector_is_out_of_the_commands_group_when_that_starts(symd):
    script = "ps -o pgid= -p $$; ps -o pgid= -p $(pgrep -P $PPID -x symd-collector)"
    result = symd.run("strace", "-f", "-o/dev/null", "-e", "trace=setsid", "-e",
                      "inject=setsid:delay_enter=500000", SYMCTL, "run", "--", "sh", "-c", script)
    assert len(set(result.stdout.split())) == 2
