"""Which processes `run --hang-after` reports. test_stack.py has what such a report holds."""
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from harness import PROGRAMS, SYMCTL, TIMEOUT, run, wait_until


@pytest.fixture
def progress(compiled):
    return compiled("progress", "gcc", "-g", "-pthread", PROGRAMS / "progress.c")


@contextmanager
def watched(symd, *command, **options):
    """The run is in a process group of its own, which is ended afterwards."""
    with subprocess.Popen([SYMCTL, "run", "-q", "--hang-after", "1s", "--", *command], text=True,
                          env=symd.env, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          start_new_session=True, **options) as symctl:
        try:
            yield symctl
        finally:
            os.killpg(symctl.pid, signal.SIGTERM)
            symctl.communicate(timeout=TIMEOUT)


def reported(symd):
    return {report["process"]["pid"] for report in symd.reports()}


@pytest.mark.sanitized
def test_what_makes_progress_or_waits_for_it_is_left_alone(symd, progress):
    script = f"""{progress} runner & {progress} poller & {progress} socket &
        {progress} quiet | cat | sort &
        for i in $(seq 25); do echo $i; sleep .1; done | cat | wc -l &
        echo $({progress} quiet); wait"""
    result = symd.ctl("run", "--error-exitcode=7", "--hang-after", "1s", "--", "sh", "-c", script)
    assert result.stdout.split() == ["25"] and symd.list() == []


@pytest.mark.sanitized
@pytest.mark.parametrize("helper, ways", [("alone", "lock semaphore spin sleep"),
                                          ("idle", "lock semaphore spin sleep read"),
                                          ("busy", "lock semaphore spin")])
def test_test_that_hangs_is_reported_but_not_its_shell_or_filter(symd, progress, helper, ways):
    script = "".join(f"{progress} {how} {helper} | cat & " for how in ways.split()) + "wait"
    with watched(symd, "sh", "-c", script) as symctl:
        tests = {int(symctl.stderr.readline().split()[1]) for _ in ways.split()}
        wait_until(lambda: reported(symd) >= tests, "the hangs")
    assert {entry["program"] for entry in symd.list()} == {str(progress)}
    assert helper == "idle" or reported(symd) == tests


def test_runner_that_reads_a_hung_test_is_left_alone(symd, progress):
    runner = f"import subprocess as s; s.run(['{progress}', 'lock', 'alone'], capture_output=True)"
    with watched(symd, sys.executable, "-c", runner):
        wait_until(symd.list, "the hang")
        run("sleep", "1.2")
    assert [entry["program"] for entry in symd.list()] == [str(progress)]


def test_filters_that_wait_for_each_other_are_reported(symd, tmp_path):
    os.mkfifo(tmp_path / "loop")
    with watched(symd, "sh", "-c", "cat <loop | cat >loop", cwd=tmp_path):
        wait_until(lambda: len(symd.list("--program", "cat")) == 2, "the hangs")
    assert len(symd.list()) == 2


def test_time_in_which_the_job_is_suspended_does_not_count(symd, tmp_path):
    script = "echo >&2; sleep 2.3; echo >&2; exec sleep 60"
    with watched(symd, "sh", "-c", script) as symctl:
        symctl.stderr.readline()
        run("sleep", "0.15")
        os.killpg(symctl.pid, signal.SIGSTOP)
        run("sleep", "2")
        os.killpg(symctl.pid, signal.SIGCONT)
        symctl.stderr.readline()
    assert symd.list() == []
