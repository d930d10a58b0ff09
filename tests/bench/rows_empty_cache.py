"""The first answers for a module, beside the better of the two fastest peers."""
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import programs
from answers import GIMLI, check_agreement
from inputs import Input, megabytes, sample_addresses, sample_stack, unstripped
from model import SYMD, Bench, Measurement, Quantity, Target, memories, times
from peers import as_requests, on_empty_cache, symbolizers

STACKS, MANY = 5, 2000
SPLIT = "C++ with split DWARF"
FLOOR = "symd, one function"  # what any answer costs on an empty cache, whatever the module


def better_peer(values: Mapping[str, float]) -> str:
    return min(values.keys() - {SYMD, FLOOR}, key=lambda peer: values[peer])


def ratio(values: Mapping[str, float]) -> float:
    return values[SYMD] / values[better_peer(values)]


def measure(bench: Bench, work: str, name: str, subject: Input, samples: Sequence[list[int]],
            time_limit: float) -> Iterator[Measurement]:
    """The cost follows the units that the addresses lie in, so the rows show the worst sample."""
    runs = []
    smallest = unstripped(programs.one_function(bench.inputs_folder))
    floor = on_empty_cache(bench, symbolizers(
        bench, smallest, as_requests(sample_addresses(smallest.module, 1))))[SYMD]
    for addresses in samples:
        commands = symbolizers(bench, subject, as_requests(addresses))
        if name == SPLIT:
            del commands[GIMLI]  # which stops with an error there
        runs.append(bench.compare({**on_empty_cache(bench, commands), FLOOR: floor}))
        check_agreement({tool: runs[-1][tool] for tool in commands})
    for quantity, values, limit in ((Quantity.TIME, times, time_limit),
                                    (Quantity.MEMORY, memories, 1)):
        ordered = sorted(map(values, runs), key=ratio)
        ratios = ", ".join(f"{ratio(each):.2f}" for each in ordered)
        yield Measurement(work, f"{name} ({megabytes(subject.debug_file)})", quantity, ordered[-1],
                          [Target(better_peer(ordered[-1]), limit)],
                          f"{quantity.value} for each of the stacks: {ratios}" if runs[1:] else "")


def just_linked(bench: Bench, name: str, with_aranges: bool) -> Input:
    return unstripped(programs.uncompressed(bench.inputs_folder, name, with_aranges))


def first_stack(bench: Bench) -> Iterator[Measurement]:
    folder = bench.inputs_folder
    subjects = [(f"{name}, {'with' if aranges else 'without'} aranges",
                 just_linked(bench, name, aranges), 0.15)
                for name in ("ceph-osd", "librados") for aranges in (True, False)]
    subjects += [(SPLIT, unstripped(programs.split_program(folder)), 0.15),
                 ("Rust", unstripped(programs.rust_program(folder)), 0.15),
                 ("python3.11d", bench.input("python3.11d"), 0.4),
                 ("glibc, compressed", bench.input("glibc"), 0.35),
                 ("librados, compressed", bench.input("librados"), 0.35)]
    brief = replace(bench, budget=bench.budget / 3)
    for name, subject, limit in subjects:
        stacks = [sample_stack(subject.debug_file, seed) for seed in range(STACKS)]
        yield from measure(brief, "One stack, empty cache", name, subject, stacks, limit)


def many_addresses(bench: Bench) -> Iterator[Measurement]:
    subjects = {name: just_linked(bench, name, True) for name in ("ceph-osd", "librados")}
    subjects["python3.11d"] = bench.input("python3.11d")
    for name, subject in subjects.items():
        yield from measure(bench, f"{MANY:,} addresses, empty cache", name, subject,
                           [sample_addresses(subject.debug_file, MANY)], 0.35)


BENCHMARKS = {"first-stack": first_stack, "many-addresses": many_addresses}
