"""Measures symd beside its peers, and prints the tables.

    make bench BENCH='cold warm --input glibc'

Each rows_*.py beside this file has a BENCHMARKS, from a name to a function that takes a Bench and
yields Measurements.
"""
import argparse
import importlib
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import inputs
import report
from model import Bench, Measurement

BENCHMARKS: dict[str, Callable[[Bench], Iterable[Measurement]]] = {
    name: benchmark for path in sorted(Path(__file__).parent.glob("rows_*.py"))
    for name, benchmark in importlib.import_module(path.stem).BENCHMARKS.items()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"some of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--input", action="append", choices=inputs.SOURCES,
                        help="may be repeated (default: all)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--inputs", type=Path, metavar="FOLDER",
                        help="where the inputs are kept (default: BUILD/bench/inputs)")
    parser.add_argument("--seconds", type=float, default=1.5,
                        help="repeat each command for this long (default: 1.5)")
    parser.add_argument("--docs", type=Path, metavar="FOLDER",
                        help="also fill in performance.md and performance.svg in FOLDER")
    arguments = parser.parse_args()
    for name in set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark '{name}'")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    folder = arguments.inputs or build / "bench/inputs"
    subjects = [inputs.get(name, folder) for name in arguments.input or inputs.SOURCES]
    for subject in subjects:
        inputs.read_through(subject)
    bench = Bench(build, subjects, folder, arguments.seconds)
    shutil.rmtree(bench.scratch, ignore_errors=True)
    bench.scratch.mkdir(parents=True)
    measurements: list[Measurement] = []
    for name in arguments.names or BENCHMARKS:
        bench.empty_cache()
        start = time.monotonic()
        measurements += BENCHMARKS[name](bench)
        print(f"{name}: done in {time.monotonic() - start:.0f} s", file=sys.stderr)
    shutil.rmtree(bench.scratch)

    tables, chart = report.markdown(measurements), report.chart(measurements)
    print(tables)
    (build / "bench/performance.md").write_text(tables)
    (build / "bench/performance.svg").write_text(chart)
    if arguments.docs:
        report.fill_page(arguments.docs / "performance.md", tables)
        (arguments.docs / "performance.svg").write_text(chart)


if __name__ == "__main__":
    main()
