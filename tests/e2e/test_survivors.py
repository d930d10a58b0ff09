"""A gate does not pass while a sanitized process of its run is alive."""
import json
import os
import subprocess

import pytest

from harness import SYMCTL
from sanitized_programs import build


@pytest.fixture
def server(compiled):
    return build(compiled, "gcc", "undefined", "lingering.c")


def run_and_leave(symd, *words, prefix=()):
    """What the command leaves behind lives until its stdin, also descriptor 3, is closed here."""
    reader, writer = os.pipe()
    log = symd.directory.with_name("said")
    try:
        with log.open("w") as stderr:
            result = symd.run(*prefix, "sh", "-c", 'exec "$@" 3<&0', "-", SYMCTL, "run", *words,
                              stdin=reader, stdout=subprocess.DEVNULL, stderr=stderr, check=False)
    finally:
        os.close(reader)
        os.close(writer)
    return result.returncode, log.read_text()


def blind(symd):
    return json.loads(symd.ctl("runs", "-f", "json").stdout.splitlines()[0])["blind"]


@pytest.mark.sanitized
@pytest.mark.parametrize("script", ["{0} drain overflow &", "{0} detach drain overflow",
                                    "{1} run -- {0} detach drain overflow"])
def test_gate_waits_for_a_late_finding(symd, server, script):
    status, _ = run_and_leave(symd, "--error-exitcode=7", "--", "sh", "-c",
                              script.format(server, SYMCTL))
    assert status == 7 and [entry["kind"] for entry in symd.list()] == ["signed-integer-overflow"]


def test_gate_passes_once_a_clean_server_has_ended(symd, server):
    assert run_and_leave(symd, "--error-exitcode=7", "--", server, "detach", "drain")[0] == 0
    assert blind(symd) == []


@pytest.mark.parametrize("compiler, sanitizer, steps", [
    ("gcc", "undefined", "detach serve"), ("clang-19", "undefined", "detach thread"),
    ("gcc", "undefined", "hide detach serve"), ("gcc", "address", "hide detach serve")])
def test_gate_names_a_server_that_stays(symd, compiled, compiler, sanitizer, steps):
    program = build(compiled, compiler, sanitizer, "lingering.c")
    # Root could read a process that is not dumpable.
    prefix = ("setpriv", "--bounding-set=-sys_ptrace") if os.geteuid() == 0 else ()
    status, said = run_and_leave(symd, "--error-exitcode=7", "--linger=0s", "--", program,
                                 *steps.split(), prefix=prefix)
    assert status == 125 and "lingering (pid " in said and "still alive 0 s after" in said
    assert any("lingering outlived the run" in reason for reason in blind(symd))
    assert symd.ctl("gate", check=False).returncode == 125


def test_run_that_is_no_gate_keeps_its_status_and_tells_the_merge_job(symd, server):
    assert run_and_leave(symd, "--", server, "detach", "serve") == (0, "")
    assert blind(symd) == [f"{server} outlived the run, and has a sanitizer"]


@pytest.mark.parametrize("script", ["cat <&3 &", "SYMD_RUN_FOLDER= {} detach serve"])
def test_gate_waits_for_no_process_without_a_sanitizer_or_outside_the_run(symd, server, script):
    status, _ = run_and_leave(symd, "--error-exitcode=7", "--linger=1h", "--", "sh", "-c",
                              script.format(server))
    assert status == 0
