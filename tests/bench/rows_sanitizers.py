"""What an ASan failure costs under `symctl run`, beside the sanitizers' own symbolizers."""
import itertools
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from inputs import output_of, unpack
from model import SYMD, Bench, Command, Measurement, Quantity, Target, times
from rows_daemon import running

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
CXX = {"gcc": "g++", "clang-19": "clang++-19"}
COMPILERS = tuple(CXX)
SMALL_PROGRAMS = ("heap_use_after_free", "heap_buffer_overflow", "stack_buffer_overflow",
                  "global_buffer_overflow", "double_free", "segv")
# What librados needs at run time, and the build does not bring.
RADOS_NEEDS = ["libboost-iostreams1.74.0", "libboost-thread1.74.0", "libfmt9", "libibverbs1",
               "libnl-3-200", "libnl-route-3-200", "librdmacm1"]
FAULTS, FAILURES, AT_ONCE, PASSES, SLEEPERS, IDLE_SECONDS = 100, 60, 32, 1000, 1000, 5
NATIVE, RAW = "native", "symbolize=0"


def build(bench: Bench, compiler: str, source: Path, name: str, *more: str | Path) -> Path:
    program = bench.scratch / f"{name}-{compiler}"
    if not program.exists():
        output_of(compiler, "-g", "-O1", "-fsanitize=address", source, "-o", program, *more)
    return program


def lay_out_rados(bench: Bench) -> Path:
    """A folder with librados, the libraries that it needs, and its debug file. That has the name
    in the debug link, where every symbolizer looks without being told."""
    folder, needs = bench.scratch / "rados", bench.inputs_folder.resolve() / "librados-needs"
    if folder.exists():
        return folder
    if not needs.exists():
        unpack(RADOS_NEEDS, needs)
    rados = bench.input("librados")
    folder.mkdir()
    for library in [rados.module, *rados.module.parent.glob("ceph/*"), *needs.rglob("*.so.*")]:
        if library.exists():
            shutil.copy(library, folder)
    [link] = re.findall(r"\S+\.debug\b",
                        output_of("readelf", "--string-dump=.gnu_debuglink", rados.module))[:1]
    shutil.copy(rados.debug_file, folder / link)
    return folder


def timed_fault(bench: Bench, compiler: str, in_rados: bool) -> tuple[Path, dict[str, str]]:
    """The program, and the variables that it needs."""
    source = FIXTURES / "sanitizers/timed_fault.c"
    if not in_rados:
        return build(bench, compiler, source, "small"), {}
    folder = lay_out_rados(bench)
    return (build(bench, compiler, source, "rados", "-DRADOS", folder / "librados.so.2",
                  "-Wl,--allow-shlib-undefined"), {"LD_LIBRARY_PATH": str(folder)})


def expect(errors: str, pattern: str, count: int) -> None:
    if len(re.findall(pattern, errors)) != count:
        sys.exit(f"expected {count} times {pattern} in:\n{errors[-3000:]}")


def frame_pattern(in_rados: bool) -> str:
    return r"librados_c\.cc:\d+.*\n.* in main " if in_rados else r"SUMMARY.*timed_fault\.c:\d+"


def fault_to_exit(bench: Bench) -> Iterator[Measurement]:
    for in_rados in (False, True):
        for compiler in COMPILERS:
            program, env = timed_fault(bench, compiler, in_rados)
            # The first run fills the cache for the second.
            for mode, state in (("auto", "deferred"), ("never", "warm")):
                cost = bench.run_once(SYMD, Command(
                    [bench.build / "bin/symctl", "run", f"--defer={mode}", "--", sys.executable,
                     Path(__file__).with_name("fault_to_exit.py"), program, str(FAULTS)], env=env))
                expect(cost.errors, frame_pattern(in_rados), FAULTS)
                hooked, raw = map(float, cost.output.read_text().split())
                yield Measurement("An ASan failure, from fault to exit",
                                  f"{compiler}, {'in librados' if in_rados else 'small'}, {state}",
                                  Quantity.TIME, {SYMD: hooked, RAW: raw}, [Target(RAW, 1.5)])


def many_failures(bench: Bench) -> Iterator[Measurement]:
    symctl = bench.build / "bin/symctl"
    for compiler in COMPILERS:
        programs = [build(bench, compiler, FIXTURES / f"programs/{name}.c", name)
                    for name in SMALL_PROGRAMS]
        suite: list[str | Path] = ["sh", "-c", 'for test; do "$test"; done', "sh",
                                   *programs * (FAILURES // len(programs))]
        costs = bench.compare({
            SYMD: Command([symctl, "run", "--", *suite], prepare=bench.empty_cache, status=1),
            NATIVE: Command(suite, status=1)})
        for cost in costs.values():
            expect(cost.errors, r"SUMMARY: AddressSanitizer: .* in \w+", FAILURES)
        expect(bench.run_once("list", Command([symctl, "list"])).output.read_text(), "\n", FAILURES)
        yield Measurement(f"{FAILURES} small ASan failures, one after another, empty cache",
                          compiler, Quantity.TIME, times(costs), [Target(NATIVE, 1 / 5)])


def passing_suite(bench: Bench) -> Iterator[Measurement]:
    nothing, test = bench.scratch / "nothing.c", bench.scratch / "test.cc"
    nothing.write_text("int main(void) { return 0; }\n")
    test.write_text("#include <gtest/gtest.h>\nTEST(Sum, Small) { EXPECT_EQ(1 + 1, 2); }\n")
    gtest = (test, "-lgtest_main", "-lgtest")
    suites: dict[str, tuple[str, str, tuple[str | Path, ...]]] = {
        "ASan, an empty `main`": ("address", "", (nothing,)),
        "ASan": ("address", "", gtest),
        "TSan": ("thread", "", gtest),
        "ASan with no leak check": ("address", "detect_leaks=0", gtest),
        "UBSan, an empty `main`": ("undefined", "", (nothing,)),
        "UBSan alone": ("undefined", "", gtest)}
    empty, program = bench.scratch / "empty.so", bench.scratch / "passes"
    output_of("gcc", "-shared", "-xc", "/dev/null", "-o", empty)
    run: list[str | Path] = [bench.build / "bin/symctl", "run", "--"]
    idle = bench.compare({SYMD: Command([*run, "true"], prepare=bench.empty_cache)})[SYMD]
    for name, compiler in itertools.product(suites, COMPILERS):
        sanitizer, options, sources = suites[name]
        driver = CXX[compiler] if test in sources else compiler
        output_of(driver, "-g", "-O1", f"-fsanitize={sanitizer}", *sources, "-o", program)
        cost = bench.run_once(SYMD, Command(
            [*run, sys.executable, Path(__file__).with_name("passing_suite.py"), program,
             str(PASSES), empty], env={"LSAN_OPTIONS": options}))
        hooked, preloaded, native = map(float, cost.output.read_text().split())
        # So short a test shows even the loader's work for a library that does nothing.
        is_shortest = (sanitizer, sources) == ("undefined", (nothing,))
        yield Measurement(f"{PASSES:,} tests that pass at once", f"{compiler}, {name}",
                          Quantity.TIME,
                          {SYMD: hooked + idle.seconds, NATIVE: native,
                           "an empty preload": preloaded},
                          [Target("an empty preload", 1.1) if is_shortest
                           else Target(NATIVE, 1.03)])


def own_processes(pid: int) -> list[int]:
    """A run and those of its children that are symd's: the collector, and any private daemon."""
    return [pid, *map(int, output_of("pgrep", "-P", str(pid), "^symd|^symctl").split())]


def processor_time(pids: list[int]) -> float:
    return sum(int(path.read_text().split()[0]) for pid in pids
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def idle_run(bench: Bench) -> Iterator[Measurement]:
    program = bench.scratch / "sleeper"
    output_of("gcc", "-g", "-w", "-fsanitize=undefined", FIXTURES / "sanitizers/awkward.c",
              "-o", program)
    script = f'exec 3<&0; for n in $(seq {SLEEPERS}); do "$0" overflow pause <&3 & done; wait'
    with running(bench), subprocess.Popen(
            [bench.build / "bin/symctl", "run", "--quiet", "--", "sh", "-c", script, program],
            env=bench.env, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE) as run:
        assert run.stdout
        for _ in range(SLEEPERS):
            run.stdout.readline()
        time.sleep(2)  # the last reports are stored
        pids = own_processes(run.pid)
        before = processor_time(pids)
        time.sleep(IDLE_SECONDS)
        used = processor_time(pids) - before
        expect(run.communicate()[1], f"{SLEEPERS} reports of 1 bug", 1)
    yield Measurement(f"`symctl run` while {SLEEPERS:,} processes that have reported sleep",
                      f"{IDLE_SECONDS} seconds", Quantity.PROCESSOR, {SYMD: used},
                      [Target(None, 0.001)])


def peak_in(result: Path) -> float:
    """Waits for `measure`, which outlives the process that started it."""
    while not result.exists() or not result.read_text():
        time.sleep(0.01)
    return float(result.read_text().split()[1])


def peak_of(pid: int) -> float:
    [size] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024.0 * int(size)


def native_memory(bench: Bench, compiler: str, program: Path, env: dict[str, str]) -> float:
    """The peak of one process, with that of its llvm-symbolizer."""
    wrapper, result = bench.scratch / "llvm-symbolizer", bench.scratch / "symbolizer-cost"
    result.unlink(missing_ok=True)
    wrapper.write_text(f'#!/bin/sh\nexec "{bench.build}/bench/measure" "{result}" '
                       'llvm-symbolizer-19 "$@"\n')
    wrapper.chmod(0o755)
    cost = bench.run_once(NATIVE, Command(
        [program], env={**env, "ASAN_SYMBOLIZER_PATH": str(wrapper)}, status=1))
    expect(cost.errors, frame_pattern(True), 1)
    return cost.memory + (0 if compiler == "gcc" else peak_in(result))


def symd_memory(bench: Bench, program: Path, env: dict[str, str]) -> float:
    """The peaks of all the processes, of symctl, of the daemon, and of an indexer a module."""
    symctl, results = bench.build / "bin/symctl", bench.scratch / "costs"
    results.mkdir(exist_ok=True)
    script = (f'for n in $(seq {AT_ONCE}); do "{bench.build}/bench/measure" "{results}/$n" '
              f'"{program}" >/dev/null & done; wait; cat')
    bench.empty_cache()
    with running(bench) as daemon, subprocess.Popen(
            [symctl, "run", "--", "sh", "-c", script], env={**bench.env, **env}, text=True,
            stdin=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdin and run.stderr
        errors = ""
        while errors.count("ABORTING") < AT_ONCE:
            errors += run.stderr.readline()
        total = sum(map(peak_of, [*own_processes(run.pid), daemon.pid]))
        run.communicate()
    expect(errors, frame_pattern(True), AT_ONCE)
    total += sum(map(peak_in, results.iterdir()))
    shown = bench.run_once("show", Command([symctl, "show", "--format", "json"]))
    for module in json.loads(shown.output.read_text())["modules"]:
        total += bench.run_once("index", Command([symctl, "index", module["path"]],
                                                 prepare=bench.empty_cache)).memory
    return total


def memory_at_once(bench: Bench) -> Iterator[Measurement]:
    for compiler in COMPILERS:
        program, env = timed_fault(bench, compiler, True)
        raw = bench.run_once(RAW, Command([program], env={**env, "ASAN_OPTIONS": RAW}, status=1))
        yield Measurement(
            f"{AT_ONCE} processes that fail at once inside librados, empty cache", compiler,
            Quantity.MEMORY,
            {SYMD: symd_memory(bench, program, env) - AT_ONCE * raw.memory,
             NATIVE: AT_ONCE * (native_memory(bench, compiler, program, env) - raw.memory)},
            [Target(NATIVE, 0.1)],
            f"the sum of all peaks, less those of the same processes with {RAW}. Native is "
            f"{AT_ONCE} times the figure of one process.")


BENCHMARKS = {"fault-to-exit": fault_to_exit, "failures": many_failures, "passes": passing_suite,
              "idle": idle_run, "at-once": memory_at_once}
