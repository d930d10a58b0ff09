"""`symctl filter` on a long log with no frames, and on one that is all traces."""
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import programs
from inputs import output_of
from model import SYMD, Bench, Command, Measurement, Quantity, Target, times

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
LOG_SIZE, BYTES_PER_SECOND, TRACES = 10 ** 9, 200e6, 10_000
DEPTH, BIAS = 10, 0x7f0000000000
WORDS = ("GET /api/v2/orders status=200 took=12ms user=48213 connection from 10.1.7.22:5120 closed "
         "cache miss for key 0x7f3a9c12 retrying after error: timeout [worker-3] flushed 4096 "
         "bytes of size 18 Thread pool is idle").split()


def plain_log(bench: Bench) -> Iterator[Measurement]:
    draw = random.Random(1)
    block = "".join(f"2026-01-02T03:04:05.{number:06}Z INFO {' '.join(draw.choices(WORDS, k=10))}\n"
                    for number in range(100_000)).encode()
    (bench.scratch / "block").write_bytes(block)
    count = -(-LOG_SIZE // len(block))

    def through(*command: str | Path) -> Command:
        script = f'for n in $(seq {count}); do cat "$0"; done | "$@" >/dev/null'
        return Command(["sh", "-c", script, bench.scratch / "block", *command])
    symctl = bench.build / "bin/symctl"
    costs = bench.compare({SYMD: through(symctl, "filter"), "cat": through("cat")})
    work = "A log of 1 GB with no frames, through a pipe"
    yield Measurement(work, "filter", Quantity.TIME, times(costs),
                      [Target(None, LOG_SIZE / BYTES_PER_SECOND)])
    yield Measurement(work, "filter", Quantity.MEMORY, {SYMD: costs[SYMD].memory},
                      [Target(None, 16e6)])


def expect_frames(output: Path, pattern: str) -> None:
    if len(re.findall(pattern, output.read_text())) < TRACES:
        sys.exit(f"expected {TRACES} times {pattern} in {output}")


def beside_addr2line(bench: Bench, work: str, subject: str, log: Path) -> Measurement:
    """The peer runs once for each module, and has the easier job: it only prints the names."""
    script = (r"""sed -n 's/(+\(0x[0-9a-f]*\)).*/ \1/p' >"$0"; cut -d' ' -f1 "$0" | sort -u |"""
              r""" while read -r module; do grep "^$module " "$0" | cut -d' ' -f2 |"""
              r""" addr2line -f -i -C -e "$module"; done""")
    costs = bench.compare({
        SYMD: Command([bench.build / "bin/symctl", "filter"], stdin=log, prepare=bench.empty_cache),
        "addr2line": Command(["sh", "-c", script, bench.scratch / "offsets"], stdin=log)})
    for cost in costs.values():
        expect_frames(cost.output, r"\.(c|cc|h):[1-9]")
    return Measurement(work, subject, Quantity.TIME, times(costs), [Target("addr2line", 0.1)])


def sample_traces(module: Path) -> Iterator[list[int]]:
    """Chains of the module's direct calls. The filter gives no names to addresses that could not
    be a stack."""
    callers: dict[int, list[tuple[int, int]]] = defaultdict(list)
    function, called = 0, None
    code = output_of("objdump", "--disassemble", "--no-show-raw-insn", "--section=.text", module)
    for start, address, target in re.findall(
            r"(?m)^(\w+) <.*>:$|^ *(\w+):\t(?:call +(\w+) <)?", code):
        if start:
            function, called = int(start, 16), None
            continue
        if called is not None:
            callers[called].append((function, int(address, 16)))
        called = int(target, 16) if target else None
    generator, calls = random.Random(1), [call for each in callers.values() for call in each]
    for _ in range(TRACES):
        chain = [generator.choice(calls)]
        while len(chain) < DEPTH and callers[chain[-1][0]]:
            chain.append(generator.choice(callers[chain[-1][0]]))
        yield [address for _, address in chain]


def many_traces(bench: Bench) -> Iterator[Measurement]:
    symctl, work = bench.build / "bin/symctl", f"A log of {TRACES:,} traces, empty cache"
    program, log = bench.scratch / "freed", bench.scratch / "log"
    output_of("clang-19", "-g", "-O1", "-fsanitize=address", "-o", program,
              FIXTURES / "programs/heap_use_after_free.c")
    report = bench.run_once("raw", Command([program], env={"ASAN_OPTIONS": "symbolize=0"},
                                           status=1)).errors
    log.write_text(report * -(-TRACES // report.count("#0 ")))
    costs = bench.compare({
        SYMD: Command([symctl, "filter"], stdin=log, prepare=bench.empty_cache),
        "asan_symbolize": Command(["asan_symbolize-19", "-d"], stdin=log,
                                  env={"ASAN_SYMBOLIZER_PATH": "/usr/bin/llvm-symbolizer-19"})})
    for cost in costs.values():
        expect_frames(cost.output, r"heap_use_after_free\.c:\d+")
    yield Measurement(work, "ASan", Quantity.TIME, times(costs), [Target("asan_symbolize", 0.1)])

    output_of("gcc", "-g", "-O1", "-w", "-o", program, FIXTURES / "filter/traces.c")
    log.write_text(output_of(program, "fd") * TRACES)
    yield beside_addr2line(bench, work, "glibc, the same trace of a small program", log)
    modules = {"python3.11d": bench.input("python3.11d").debug_file,
               "librados": programs.uncompressed(bench.inputs_folder, "librados", True)}
    for name, module in modules.items():
        log.write_text("".join(
            "".join(f"{module}(+{address:#x}) [{BIAS + address:#x}]\n" for address in trace) + "\n"
            for trace in sample_traces(module)))
        yield beside_addr2line(bench, work, f"glibc, up to {DEPTH} frames each in {name}", log)


BENCHMARKS = {"plain-log": plain_log, "traces": many_traces}
