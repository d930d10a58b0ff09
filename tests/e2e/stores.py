"""Stores that are filled quickly, and commands that stop in the middle of their work."""
import json
import os
import signal
import subprocess

from harness import FIXTURES, SYMCTL

SAMPLE = next((FIXTURES / "formats/1/store/reports").glob("000102*/report.json"))
CRASH = ("--", "sh", "-c", "ulimit -c 0; sh -c 'kill -SEGV $$'; true")


def preload(compiled, name):
    return str(compiled(f"{name}.so", "gcc", "-O1", "-fno-builtin", "-shared", "-fPIC",
                        FIXTURES / "server" / f"{name}.c"))


def id_of(number):
    return f"{number:032x}"


def export_of(numbers, bugs=1):
    """JSON Lines with a report for each number. A higher one is newer."""
    sample = json.loads(SAMPLE.read_text())
    return "".join(json.dumps({
        **sample, "id": id_of(number), "signature": f"v1-{number % bugs:016x}",
        "received": f"2020-01-01T00:00:00.{number:06}Z"}) + "\n" for number in numbers)


def fill(symd, numbers, bugs=1):
    return symd.ctl("import", "-", input=export_of(numbers, bugs))


def listed(symd):
    return [entry["id"] for entry in symd.list()]


def empty_files(symd, report_id):
    """What a power cut did to a report when nothing was synced."""
    for file in (symd.directory / "reports" / report_id).iterdir():
        os.truncate(file, 0)


def start_and_stop(symd, compiled, command, calls, nth, how=signal.SIGSTOP):
    """Returns the process once it has stopped or ended, and whether it has only stopped."""
    env = {**symd.env, "LD_PRELOAD": preload(compiled, "stop_nth"), "STOP_CALLS": calls,
           "STOP_NTH": str(nth), "STOP_SIGNAL": str(int(how))}
    process = subprocess.Popen([SYMCTL, *map(str, command)], env=env, stdin=subprocess.DEVNULL,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    state = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    return process, state.si_code == os.CLD_STOPPED


def resume(process):
    process.send_signal(signal.SIGCONT)
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output
