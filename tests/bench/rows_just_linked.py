"""The first answer, on an empty cache, for a module that has just been linked."""
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import programs
from answers import LLVM, check_agreement
from inputs import Input, output_of, read_through, sample_stack, sample_variable
from model import SYMD, Bench, Command, Measurement, Quantity, Target, memories, times

NATIVE, TENTH = "native", "symd, a tenth of the size"
STACKS = 5


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def symbolizers(bench: Bench, module: Path, requests: str) -> dict[str, Command]:
    read_through(Input(module.name, module, module, module))
    stdin = bench.scratch / f"{module.name}.requests"
    stdin.write_text(requests)
    return {SYMD: Command([bench.build / "bin/llvm-symbolizer-symd", f"--obj={module}"], stdin,
                          prepare=bench.empty_cache),
            LLVM: Command(["llvm-symbolizer-19", f"--obj={module}"], stdin)}


def as_requests(addresses: list[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def first_stack(bench: Bench) -> Iterator[Measurement]:
    """The cost follows the units that a stack happens to lie in, so the row shows the worst."""
    folder = bench.inputs_folder
    subjects = [(f"{name}, {'with' if aranges else 'without'} aranges",
                 programs.uncompressed(folder, name, aranges), 0.33, 0.35)
                for name in ("ceph-osd", "librados") for aranges in (True, False)]
    subjects += [("C++ with split DWARF", programs.split_program(folder), 0.5, 0.5),
                 ("Rust", programs.rust_program(folder), 0.5, 0.5)]
    brief = replace(bench, budget=bench.budget / 2)
    for name, module, time_limit, memory_limit in subjects:
        runs = []
        for seed in range(STACKS):
            runs.append(brief.compare(symbolizers(bench, module,
                                                  as_requests(sample_stack(module, seed)))))
            check_agreement(runs[-1])
        work, subject = "One stack, empty cache", f"{name} ({megabytes(module)})"
        for quantity, values, limit in ((Quantity.TIME, times, time_limit),
                                        (Quantity.MEMORY, memories, memory_limit)):
            ordered = sorted(map(values, runs), key=lambda each: each[SYMD] / each[LLVM])
            ratios = ", ".join(f"{each[SYMD] / each[LLVM]:.2f}" for each in ordered)
            yield Measurement(work, subject, quantity, ordered[-1], [Target(LLVM, limit)],
                              f"{quantity.value} for each of the stacks: {ratios}")


def first_variable(bench: Bench) -> Iterator[Measurement]:
    """The variable is defined in the last unit, which is the worst case for both tools."""
    for compiler in programs.COMPILERS:
        module = programs.failing_test(bench.inputs_folder, compiler)
        address = sample_variable(module, f"part{programs.UNITS - 1}::calls")
        costs = bench.compare(symbolizers(bench, module, f"DATA {address:#x}\n"))
        if f"part{programs.UNITS - 1}.cpp:" not in costs[SYMD].output.read_text():
            sys.exit(f"{costs[SYMD].output} lacks the variable's definition")
        yield Measurement("One variable, empty cache", f"{compiler} ({megabytes(module)})",
                          Quantity.TIME, times(costs), [Target(LLVM, 0.33)])


def piped_runs(bench: Bench, program: Path) -> dict[str, Command]:
    """The cache has the libraries that lie outside the program's folder, and nothing else."""
    libraries = [path for path in re.findall(r"=> (/\S+)", output_of("ldd", program))
                 if Path(path).parent != program.parent]
    symctl, known = bench.build / "bin/symctl", bench.scratch / "known"
    bench.empty_cache()
    bench.run_once(SYMD, Command([symctl, "index", *libraries]))
    shutil.rmtree(known, ignore_errors=True)
    bench.symd_dir.rename(known)

    def forget_the_program() -> None:
        bench.empty_cache()
        shutil.copytree(known, bench.symd_dir)
    read_through(Input(program.name, program, program, program))
    piped = ["sh", "-c", f"{shlex.quote(str(program))} 2>&1 | cat"]
    return {SYMD: Command([symctl, "run", "--", *piped], prepare=forget_the_program),
            NATIVE: Command(piped)}


def check_frames(logs: list[Path], wanted: int) -> None:
    """The program's own frames must have the same names and lines in each log."""
    ours, theirs = (re.findall(r" in (\S*(?:part|step)\d.* \S+:\d+)", log.read_text())
                    for log in logs)
    if ours != theirs or len(ours) < wanted:
        sys.exit(f"the frames in {logs[0]} are not those in {logs[1]}")


def just_linked_test(bench: Bench) -> Iterator[Measurement]:
    for compiler in programs.COMPILERS:
        program = programs.failing_test(bench.inputs_folder, compiler)
        costs = bench.compare(piped_runs(bench, program))
        check_frames([cost.output for cost in costs.values()], 4)
        yield Measurement("A failing ASan test that was just linked, its log piped",
                          f"{compiler} ({megabytes(program)})", Quantity.TIME, times(costs),
                          [Target(NATIVE, 0.33)])


def many_libraries(bench: Bench) -> Iterator[Measurement]:
    for compiler in "gcc", "clang-19":
        costs = bench.compare(
            piped_runs(bench, programs.chain_of_libraries(bench.inputs_folder, compiler)))
        check_frames([cost.output for cost in costs.values()], programs.LIBRARIES)
        yield Measurement(f"A stack through {programs.LIBRARIES} small new libraries", compiler,
                          Quantity.PROCESSOR,
                          {tool: cost.processor for tool, cost in costs.items()},
                          [Target(NATIVE, 1.5)])


def growth(bench: Bench) -> Iterator[Measurement]:
    names = [f"_ZN6part{unit}3runEi" for unit in (10, 40, 70, 90)]
    for compiler in programs.COMPILERS:
        large = programs.failing_test(bench.inputs_folder, compiler)
        costs = bench.compare({
            tool: symbolizers(bench, module, as_requests(sample_stack(module, 0, names)))[SYMD]
            for tool, module in ((SYMD, large), (TENTH, large.with_name("tenth")))})
        work = "Ten times the module, the same stack"
        yield Measurement(work, compiler, Quantity.TIME, times(costs))
        yield Measurement(work, compiler, Quantity.MEMORY, memories(costs))


BENCHMARKS = {"just-linked": just_linked_test, "first-stack": first_stack,
              "first-variable": first_variable, "libraries": many_libraries, "first-growth": growth}
