"""Indexing, and look-ups in a whole index, beside other symbolizers."""
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from answers import GIMLI, GSYMUTIL, LLVM, check_agreement
from inputs import Input, sample_addresses
from model import SYMD, Bench, Command, Measurement, Quantity, Target, memories, times
from peers import as_requests, symbolizers

FEW, MANY = 30, 100_000


@cache
def addresses_of(subject: Input) -> list[int]:
    return sample_addresses(subject.debug_file, MANY)


def look_ups(bench: Bench, subject: Input, count: int) -> dict[str, Command]:
    return symbolizers(bench, subject, as_requests(addresses_of(subject)[:count]))


def index_all(bench: Bench, subject: Input) -> None:
    bench.run_once(SYMD, Command([bench.build / "bin/symctl", "index", subject.module],
                                 env={"SYMD_DEBUG_DIRS": str(subject.debug_root)}))


def warm(bench: Bench) -> Iterator[Measurement]:
    for subject in bench.inputs:
        commands = look_ups(bench, subject, FEW)
        index_all(bench, subject)
        costs = bench.compare(commands)
        target = Target(LLVM, 1 / (300 if subject.name == "ceph-osd" else 15))
        yield Measurement("30 addresses, index ready", subject.name, Quantity.TIME, times(costs),
                          [target], check_agreement(costs))


def bulk(bench: Bench) -> Iterator[Measurement]:
    for subject in bench.inputs:
        commands = look_ups(bench, subject, MANY)
        index_all(bench, subject)
        costs = bench.compare(commands)
        yield Measurement("100,000 addresses, index ready", subject.name, Quantity.TIME,
                          times(costs), [Target(LLVM, 1 / 10), Target(GIMLI, 1 / 3)],
                          check_agreement(costs))


def check_gsym(bench: Bench, subject: Input, gsym: Path) -> str:
    commands = {SYMD: look_ups(bench, subject, FEW)[SYMD]}
    commands[GSYMUTIL] = Command(["llvm-gsymutil-19", gsym,
                                  *(f"--address={at:#x}" for at in addresses_of(subject)[:FEW])])
    return check_agreement({tool: bench.run_once(tool, commands[tool]) for tool in commands})


def whole_index(bench: Bench) -> Iterator[Measurement]:
    work = "Whole index"
    files = {SYMD: bench.scratch / "index", GSYMUTIL: bench.scratch / "gsym"}
    for subject in bench.inputs:
        costs = bench.compare({
            SYMD: Command([bench.build / "libexec/symd/symd-indexer", "--output", files[SYMD],
                           "--debug-root", subject.debug_root, subject.module],
                          prepare=lambda: files[SYMD].unlink(missing_ok=True)),
            GSYMUTIL: Command(["llvm-gsymutil-19", "--quiet", "--convert", subject.debug_file,
                               "--out-file", files[GSYMUTIL]],
                              prepare=lambda: files[GSYMUTIL].unlink(missing_ok=True))})
        sizes = {tool: path.stat().st_size for tool, path in files.items()}
        yield Measurement(work, subject.name, Quantity.TIME, times(costs),
                          [Target(GSYMUTIL, 1 / 3)], check_gsym(bench, subject, files[GSYMUTIL]))
        yield Measurement(work, subject.name, Quantity.MEMORY, memories(costs))
        yield Measurement(work, subject.name, Quantity.SIZE, sizes, [Target(GSYMUTIL, 1.25)])


BENCHMARKS = {"warm": warm, "bulk": bulk, "index": whole_index}
