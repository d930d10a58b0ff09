"""passing_suite.py PROGRAM COUNT LIBRARY: under `symctl run`, starts PROGRAM COUNT times with symd,
with LIBRARY preloaded in its place, and with nothing. They take turns, since the machine's speed
drifts by more than they differ. Prints the three total times, in seconds."""
import os
import sys
import time


def start_to_end(program: str, env: dict[str, str]) -> float:
    no_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.monotonic()
    _, status = os.waitpid(os.posix_spawn(program, [program], env, file_actions=no_output), 0)
    assert status == 0
    return time.monotonic() - start


def main() -> None:
    program, count = sys.argv[1], int(sys.argv[2])
    hooked = {**os.environ, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    ways = [hooked, *({**hooked, "LD_PRELOAD": name, "SYMD_RUN_FOLDER": ""}
                      for name in (sys.argv[3], ""))]
    rounds = [[start_to_end(program, env) for env in ways] for _ in range(count)]
    print(*map(sum, zip(*rounds)))


if __name__ == "__main__":
    main()
