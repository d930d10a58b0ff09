"""Measures symd beside its peers, and prints the tables.

    make bench BENCH='warm index --input glibc'

Each rows_*.py beside this file has a BENCHMARKS, from a name to a function that takes a Bench and
yields Measurements.
"""
import argparse
import importlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import inputs
import report
from model import Bench, Measurement

# The headline comes first. The daemon comes last, as the disk is busy long after it.
PLACES = {"rows_empty_cache": -3, "rows_just_linked": -2, "rows_lookup": -1, "rows_triage": 1,
          "rows_daemon": 2}
ROWS = sorted((path.stem for path in Path(__file__).parent.glob("rows_*.py")),
              key=lambda name: (PLACES.get(name, 0), name))
BENCHMARKS: dict[str, Callable[[Bench], Iterable[Measurement]]] = {
    name: benchmark for rows in ROWS
    for name, benchmark in importlib.import_module(rows).BENCHMARKS.items()}


def set_aside(folder: Path, spent: Path) -> None:
    """Removing 100,000 reports takes minutes on a disk that discards, so it waits for the end."""
    spent.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        folder.rename(tempfile.mkdtemp(dir=spent))


def remove(spent: Path) -> None:
    print(f"Done. Removing {spent}, which is safe to interrupt.", file=sys.stderr)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda path: shutil.rmtree(path, ignore_errors=True),
                      list(spent.glob("**/reports/*"))))
    shutil.rmtree(spent)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"some of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--input", action="append", choices=inputs.SOURCES,
                        help="may be repeated (default: all)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--release", type=Path, metavar="FOLDER",
                        help="the build folder or prefix of a release, for daemon-release")
    parser.add_argument("--inputs", type=Path, metavar="FOLDER",
                        help="where the inputs are kept (default: BUILD/bench/inputs)")
    parser.add_argument("--seconds", type=float, default=1.5,
                        help="repeat each command for this long (default: 1.5)")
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
    bench = Bench(build, subjects, folder, arguments.seconds,
                  arguments.release and arguments.release.resolve())
    spent = build / "bench/spent"
    set_aside(bench.symd_dir, spent)
    set_aside(bench.scratch, spent)
    bench.scratch.mkdir(parents=True)
    measurements: list[Measurement] = []
    for name in arguments.names or BENCHMARKS:
        start = time.monotonic()
        measurements += BENCHMARKS[name](bench)
        print(f"{name}: done in {time.monotonic() - start:.0f} s", file=sys.stderr)
        set_aside(bench.symd_dir, spent)
    set_aside(bench.scratch, spent)

    tables, chart = report.markdown(measurements), report.chart(measurements)
    print(tables, flush=True)
    (build / "bench/performance.md").write_text(tables)
    (build / "bench/performance.svg").write_text(chart)
    remove(spent)


if __name__ == "__main__":
    main()
