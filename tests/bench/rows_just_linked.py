"""The first answer, on an empty cache, for a module that has just been linked."""
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import programs
from answers import GIMLI, LLVM
from inputs import megabytes, output_of, read_through, sample_stack, sample_variable, unstripped
from model import SYMD, Bench, Command, Measurement, Quantity, Target, memories, times
from peers import as_requests, on_empty_cache, symbolizers

NATIVE, NO_NAMES, TENTH = "native", "symbolize=0", "symd, a tenth of the size"
READY = "symd, index ready"


def first_answers(bench: Bench, module: Path, requests: str) -> dict[str, Command]:
    return on_empty_cache(bench, symbolizers(bench, unstripped(module), requests))


def first_variable(bench: Bench) -> Iterator[Measurement]:
    """The variable is defined in the last unit, which is the worst case for both tools."""
    for compiler in programs.COMPILERS:
        module = programs.failing_test(bench.inputs_folder, compiler)
        address = sample_variable(module, f"part{programs.UNITS - 1}::calls")
        commands = first_answers(bench, module, f"DATA {address:#x}\n")
        del commands[GIMLI]  # which knows only code
        costs = bench.compare(commands)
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
    read_through(unstripped(program))
    piped = ["sh", "-c", f"{shlex.quote(str(program))} 2>&1 | cat"]
    return {SYMD: Command([symctl, "run", "--", *piped], prepare=forget_the_program),
            NATIVE: Command(piped)}


def with_index_ready(bench: Bench, command: Command) -> Command:
    """The same run on an empty store, but with no DWARF left to read."""
    cache = bench.scratch / "ready"
    bench.run_once(SYMD, command)
    shutil.rmtree(cache, ignore_errors=True)
    (bench.symd_dir / "cache").rename(cache)

    def keep_only_the_cache() -> None:
        bench.empty_cache()
        shutil.copytree(cache, bench.symd_dir / "cache")
    return Command(command.words, prepare=keep_only_the_cache)


def check_frames(logs: list[Path], wanted: int) -> None:
    """The program's own frames must have the same names and lines in each log."""
    ours, theirs = (re.findall(r" in (\S*(?:part|step)\d.* \S+:\d+)", log.read_text())
                    for log in logs)
    if ours != theirs or len(ours) < wanted:
        sys.exit(f"the frames in {logs[0]} are not those in {logs[1]}")


def just_linked_test(bench: Bench) -> Iterator[Measurement]:
    for compiler in programs.COMPILERS:
        program = programs.failing_test(bench.inputs_folder, compiler)
        commands = piped_runs(bench, program)
        commands[NO_NAMES] = Command(commands[NATIVE].words, env={"ASAN_OPTIONS": "symbolize=0"})
        commands[READY] = with_index_ready(bench, commands[SYMD])
        costs = bench.compare(commands)
        check_frames([costs[SYMD].output, costs[NATIVE].output], 4)
        yield Measurement("A failing ASan test that was just linked, its log piped",
                          f"{compiler} ({megabytes(program)})", Quantity.TIME, times(costs),
                          [Target(NO_NAMES, 2), Target(NATIVE, 0.33)])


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
            tool: first_answers(bench, module, as_requests(sample_stack(module, 0, names)))[SYMD]
            for tool, module in ((SYMD, large), (TENTH, large.with_name("tenth")))})
        work = "Ten times the module, the same stack"
        yield Measurement(work, compiler, Quantity.TIME, times(costs))
        yield Measurement(work, compiler, Quantity.MEMORY, memories(costs))


BENCHMARKS = {"just-linked": just_linked_test, "first-variable": first_variable,
              "libraries": many_libraries, "first-growth": growth}
