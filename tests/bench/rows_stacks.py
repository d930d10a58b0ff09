"""Every thread of a live process and of a core, beside gdb."""
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inputs import output_of
from model import SYMD, Bench, Command, Cost, Measurement, Quantity, Target, memories, times

GDB, COLD, TENTH = "gdb", "symd, empty cache", "symd, 100 threads"
GDB_WORDS = ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex",
             "set debuginfod enabled off"]
PYTHON = "/usr/bin/python3.11d"
ROOT = Path(__file__).resolve().parents[2]
CORE_MEGABYTES, STOPS = 3072, 5

Process = subprocess.Popen[bytes]


@contextmanager
def started(*words: str | Path) -> Iterator[Process]:
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "THREADS": "16"}) as process:
        try:
            assert process.stdout and process.stdout.readline()
            time.sleep(0.2)
            yield process
        finally:
            process.kill()


def idle_threads(bench: Bench) -> Path:
    program = bench.scratch / "idle_threads"
    output_of("gcc", "-O2", "-g", f"-I{ROOT}", ROOT / "tests/bench/idle_threads.c", "-o", program)
    return program


def commands(bench: Bench, ours: Sequence[str | Path],
             theirs: Sequence[str | Path]) -> dict[str, Command]:
    return {SYMD: Command([bench.build / "bin/symctl", *ours]),
            GDB: Command([*GDB_WORDS, *theirs, "-ex", "thread apply all bt"])}


def live(bench: Bench, process: Process) -> dict[str, Command]:
    return commands(bench, ["stack", str(process.pid)], ["-p", str(process.pid)])


def write_core(bench: Bench, process: Process) -> Path:
    core = bench.scratch / "core"
    output_of(*GDB_WORDS, "-readnever", "-p", str(process.pid), "-ex", f"gcore {core}")
    return core


def compare_warm(bench: Bench, tools: dict[str, Command]) -> dict[str, Cost]:
    """The run that fills the cache asks for JSON, since the text only sums up many threads."""
    as_json = bench.run_once(SYMD, Command([*tools[SYMD].words, "--format=json"]))
    ours = {str(thread["id"]) for thread in json.loads(as_json.output.read_text())["threads"]}
    costs = bench.compare(tools)
    theirs = set(re.findall(r"^Thread .*LWP (\d+)", costs[GDB].output.read_text(), re.M))
    if not ours or ours != theirs:
        sys.exit(f"symd and gdb show different threads: {len(ours)} and {len(theirs)}")
    return costs


def warm_and_cold(bench: Bench, subject: str, tools: dict[str, Command]) -> Iterator[Measurement]:
    cold = Command(tools[SYMD].words, env={"SYMD_DIR": str(bench.scratch / "cold")},
                   prepare=lambda: bench.empty_cache(bench.scratch / "cold"))
    costs = times(compare_warm(bench, {**tools, COLD: cold}))
    for work, tool, limit in (("index ready", SYMD, 0.1), ("empty cache", COLD, 0.33)):
        yield Measurement(f"Every thread, {work}", subject, Quantity.TIME,
                          {SYMD: costs[tool], GDB: costs[GDB]}, [Target(GDB, limit)])


def stacks(bench: Bench) -> Iterator[Measurement]:
    with started(PYTHON, ROOT / "tests/fixtures/hangs/workers.py") as python:
        yield from warm_and_cold(bench, "python3.11d, 16 threads, live", live(bench, python))
        core = write_core(bench, python)
    yield from warm_and_cold(bench, "python3.11d, 16 threads, core",
                             commands(bench, ["core", core], [PYTHON, core]))
    core.unlink()


def longest_stop(process: Process) -> float:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    process.stdin.flush()
    return float(process.stdout.readline())


def stop_time(bench: Bench, process: Process, tool: str, command: Command) -> float:
    stops = []
    for _ in range(STOPS if tool == SYMD else 1):
        longest_stop(process)
        bench.run_once(tool, command)
        stops.append(longest_stop(process))
    return statistics.median(stops)


def thread_count(bench: Bench) -> Iterator[Measurement]:
    program, took = idle_threads(bench), []
    for count in (100, 1000):
        with started(program, str(count), "0") as process:
            tools, subject = live(bench, process), f"{count:,} threads, live"
            took.append(times(compare_warm(bench, tools)))
            yield Measurement("Every thread, index ready", subject, Quantity.TIME, took[-1],
                              [Target(GDB, 0.1)])
            yield Measurement("How long the process stands still", subject, Quantity.TIME,
                              {tool: stop_time(bench, process, tool, command)
                               for tool, command in tools.items()})
    yield Measurement("Ten times the threads", "1,000 threads", Quantity.TIME,
                      {SYMD: took[1][SYMD], TENTH: took[0][SYMD]}, [Target(TENTH, 12.5)])


def large_core(bench: Bench) -> Iterator[Measurement]:
    program = idle_threads(bench)
    with started(program, "16", str(CORE_MEGABYTES)) as process:
        core = write_core(bench, process)
    subject = f"{core.stat().st_size / 1e9:.1f} GB, 16 threads"
    costs = compare_warm(bench, commands(bench, ["core", core], [program, core]))
    core.unlink()
    yield Measurement("A large core", subject, Quantity.TIME, times(costs), [Target(GDB, 0.1)])
    yield Measurement("A large core", subject, Quantity.MEMORY, memories(costs))


BENCHMARKS = {"stacks": stacks, "thread-count": thread_count, "large-core": large_core}
