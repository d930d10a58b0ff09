"""The part of rows_catch.py that runs in the virtual machine."""
import json
import signal
import subprocess
import time
from pathlib import Path

PATTERN = Path("/proc/sys/kernel/core_pattern")
ROUNDS = 3


def output_of(*words: str) -> str:
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def wait_for_quiet() -> None:
    while subprocess.run(["pgrep", "-f", "report-caught|systemd-coredump"],
                         stdout=subprocess.DEVNULL).returncode == 0:
        time.sleep(0.5)
    output_of("symctl", "list", "--wait")


def crash(megabytes: int, limit: str) -> float:
    """The program prints the time just before its fault."""
    done = subprocess.run(["prlimit", f"--core={limit}", "/opt/programs/victim", "fault",
                           str(megabytes)], stdout=subprocess.PIPE)
    seconds = time.monotonic() - float(done.stdout)
    assert done.returncode == -signal.SIGSEGV
    wait_for_quiet()
    return seconds


def main() -> None:
    assert " /job 9p " in Path("/proc/mounts").read_text(), "this is not the virtual machine"
    output_of("symctl", "catch", "off")
    tools = {"no handler": ("core", "0"), "symd": ("core", "0"),
             "systemd-coredump": (PATTERN.read_text(), "unlimited")}
    sizes: dict[int, dict[str, list[float]]] = {1: {}, 1024: {}}
    for _ in range(ROUNDS):
        for megabytes, times in sizes.items():
            for tool, (pattern, limit) in tools.items():
                PATTERN.write_text(pattern)
                output_of("symctl", "catch", "on" if tool == "symd" else "off")
                times.setdefault(tool, []).append(crash(megabytes, limit))
                print(f"{tool}, {megabytes} MB: {times[tool][-1]:.3f} s", flush=True)
                output_of("symctl", "catch", "off")
    named = [line for line in output_of("symctl", "list").splitlines() if "in fault" in line]
    cores = json.loads(output_of("coredumpctl", "list", "--json=short", "victim"))
    assert len(named) == len(cores) == ROUNDS * len(sizes)
    Path("/job/times").write_text(json.dumps(list(sizes.values())))


if __name__ == "__main__":
    main()
