"""The cost of indexing a module of ten times the size."""
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inputs import output_of
from model import SYMD, Bench, Command, Measurement, Quantity, Target, memories, times

FUNCTIONS_PER_UNIT, SMALL_UNITS, FACTOR = 500, 8, 10
TENTH = "symd, a tenth of the size"
# Linear growth gives a factor of at most 10; the rest is for sorting and noise.
LINEAR = Target(TENTH, 1.25 * FACTOR)

FUNCTION = """int total_{name};
static inline __attribute__((always_inline)) int step_{name}(int x)
{{
    return x * 3 + total_{name};
}}
int run_{name}(int x)
{{
    for (int i = 0; i < x; i++)
        total_{name} += step_{name}(i);
    return step_{name}(x);
}}
"""


def compile_unit(source: Path) -> Path:
    source.write_text("".join(FUNCTION.format(name=f"{source.stem}_{number}")
                              for number in range(FUNCTIONS_PER_UNIT)))
    output_of("clang-19", "-g", "-fPIC", "-c", source, "-o", source.with_suffix(".o"))
    return source.with_suffix(".o")


def make_modules(folder: Path) -> dict[str, Path]:
    modules = {SYMD: folder / "large.so", TENTH: folder / "small.so"}
    if not modules[SYMD].exists():
        folder.mkdir(exist_ok=True)
        sources = [folder / f"unit{number}.c" for number in range(SMALL_UNITS * FACTOR)]
        with ThreadPoolExecutor(4) as pool:
            objects = list(pool.map(compile_unit, sources))
        output_of("clang-19", "-shared", *objects[:SMALL_UNITS], "-o", modules[TENTH])
        output_of("clang-19", "-shared", *objects, "-o", modules[SYMD])
    return modules


def module_size(bench: Bench) -> Iterator[Measurement]:
    modules = make_modules(bench.build / "bench" / "growth")
    costs = bench.compare({
        tool: Command([bench.build / "bin/symctl", "index", module], prepare=bench.empty_cache)
        for tool, module in modules.items()})
    work = "Ten times the module size"
    subject = f"{FUNCTIONS_PER_UNIT * SMALL_UNITS * FACTOR:,} functions"
    yield Measurement(work, subject, Quantity.TIME, times(costs), [LINEAR])
    yield Measurement(work, subject, Quantity.MEMORY, memories(costs), [LINEAR])


BENCHMARKS = {"module-size": module_size}
