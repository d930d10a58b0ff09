"""Why the indexer decodes DWARF itself: all of its work, beside libdw's reading alone."""
from collections.abc import Iterator

from model import SYMD, Bench, Command, Measurement, Quantity, memories, times


def libdw(bench: Bench) -> Iterator[Measurement]:
    work = "Whole index on one thread, beside only reading with libdw"
    index = bench.scratch / "index"
    for subject in bench.inputs:
        costs = bench.compare({
            SYMD: Command([bench.build / "libexec/symd/symd-indexer", "--threads=1", "--output",
                           index, "--debug-root", subject.debug_root, subject.module],
                          prepare=lambda: index.unlink(missing_ok=True)),
            "libdw": Command([bench.build / "bench/libdw_walk", subject.debug_file])})
        yield Measurement(work, subject.name, Quantity.TIME, times(costs))
        yield Measurement(work, subject.name, Quantity.MEMORY, memories(costs))


BENCHMARKS = {"libdw": libdw}
