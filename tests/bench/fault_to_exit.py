"""fault_to_exit.py PROGRAM COUNT: under `symctl run`, starts a build of timed_fault.c COUNT times
with symd and COUNT times with symbolize=0 and without symd. Prints the two mean times from the
fault to the exit, in seconds, each without its slowest and fastest tenth. The times gather at two
values, between which a median would jump."""
import os
import statistics
import subprocess
import sys
import time

PAUSE = 0.01


def fault_to_exit(program: str, env: dict[str, str]) -> float:
    time.sleep(PAUSE)
    with subprocess.Popen([program], env=env, stdout=subprocess.PIPE) as process:
        status = process.wait()
        end = time.monotonic_ns()
        assert status == 1 and process.stdout
        return (end - int(process.stdout.read().split()[1])) / 1e9


def main() -> None:
    program, count = sys.argv[1], int(sys.argv[2])
    hooked = dict(os.environ)
    raw = {**hooked, "LD_PRELOAD": "", "SYMD_RUN_FOLDER": "", "ASAN_OPTIONS": "symbolize=0"}
    pairs = [(fault_to_exit(program, hooked), fault_to_exit(program, raw)) for _ in range(count)]
    tenth = count // 10
    print(*(statistics.mean(sorted(times)[tenth:count - tenth]) for times in zip(*pairs)))


if __name__ == "__main__":
    main()
