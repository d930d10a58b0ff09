"""Sorting a folder of crashes, floods that are only counted, and imports."""
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from model import SYMD, Bench, Command, Measurement, Quantity, Target, times
from rows_daemon import CLIENTS, FRAMES, SAMPLES, TENTH, running, write_reports

NATIVE = "native"
INPUTS, FLOOD, VARIED, COPIES, IMPORTED = 1000, 250_000, 50_000, 4, 5000
TARGET = Path(__file__).parents[1] / "fixtures/triage/crashes.c"
PLAIN = "a plain import"
BARE, BUILDS = int(os.environ.get("BENCH_BARE_REPORTS", "100000")), 20
SERVER = Path(__file__).parents[1] / "fixtures/recipes/fleet/tickets.c"


def symctl(bench: Bench, *words: str | Path) -> str:
    return subprocess.check_output([bench.build / "bin/symctl", *words], env=bench.env, text=True)


def new_store(bench: Bench) -> None:
    """The old one is moved away, since removing it would keep the disk busy."""
    if bench.symd_dir.exists():
        bench.symd_dir.rename(tempfile.mkdtemp(dir=bench.scratch))


def triage(bench: Bench) -> Iterator[Measurement]:
    """Both sides get one run, symd's on an empty cache."""
    program, folder = bench.scratch / "crashes", bench.scratch / "inputs"
    subprocess.run(["clang-19", "-g", "-O1", "-fsanitize=address", TARGET, "-o", program],
                   check=True)
    folder.mkdir()
    for number in range(INPUTS):
        (folder / f"crash-{number}").write_text("fon"[number % 3] + "." * number)
    names = bench.scratch / "names"
    names.write_text("".join(f"{path}\0" for path in folder.iterdir()))
    jobs = str(len(os.sched_getaffinity(0)))
    costs = {
        SYMD: bench.run_once(SYMD, Command(
            [bench.build / "bin/symctl", "triage", "-j", jobs, "-fjson", folder, "--", program,
             "@@"])),
        NATIVE: bench.run_once(NATIVE, Command(["xargs", "-0", "-n1", "-P", jobs, program],
                                               stdin=names, status=123))}
    counts = [json.loads(line).get("count") for line in costs[SYMD].output.read_text().splitlines()]
    if len(counts) != 3 or sum(counts) != INPUTS or " in main " not in costs[NATIVE].errors:
        sys.exit(f"triage found {counts}, or the native reports have no names")
    yield Measurement("Sorting a folder of crashes", f"{INPUTS:,} inputs, {jobs} jobs",
                      Quantity.TIME, times(costs), [Target(NATIVE, 0.1)])
    shutil.rmtree(folder)


def time_first_report(bench: Bench, title: str) -> float:
    raw = bench.scratch / "first.json"
    raw.write_text(json.dumps({"title": title}))
    start = time.monotonic()
    symctl(bench, "show", symctl(bench, "submit", raw).strip())
    return time.monotonic() - start


def write_varied(reports: Path) -> Path:
    """Each has a number of its own in a note, so each must be resolved."""
    report, path = json.loads(reports.read_text()), reports.with_name("varied.jsonl")
    path.write_text("".join(json.dumps({**report, "notes": [{"key": "n", "value": str(number)}]})
                            + "\n" for number in range(VARIED)))
    return path


def multiply_entries(bench: Bench) -> None:
    """The copies are stored reports of 1,000 bugs and 100 tests, though they have no files."""
    [path] = bench.symd_dir.glob("catalog4-*.db")
    with closing(sqlite3.connect(path)) as catalog, catalog:
        for _ in range(COPIES - 1):
            catalog.execute(
                "INSERT INTO reports SELECT NULL, 0, received, bytes, input_size,"
                " lower(hex(randomblob(16))), printf('v1-%016x', sequence % 1000), run, kind, tool,"
                " program, title, function, position,"
                " 'Suite.Test' || (sequence / 1000 % 100), input, release, host, started_as,"
                " formerly, allocations"
                " FROM reports WHERE sequence <= ?", [FLOOD + 2])


def flood(bench: Bench) -> Iterator[Measurement]:
    reports = write_reports(bench, FRAMES, 1)
    bench.symd_dir.mkdir()
    (bench.symd_dir / "symd.conf").write_text(
        "store_reports_per_bug = 1\nreports_per_second = 1000000\n")
    with running(bench) as daemon, ThreadPoolExecutor(1) as pool:
        daemon.load(reports, 1, 1)
        alone = time_first_report(bench, "alone")
        load = pool.submit(daemon.load, reports, CLIENTS, FLOOD - 1)
        time.sleep(2)
        beside = time_first_report(bench, "beside the flood")
        seconds = load.result().seconds
        varied = daemon.load(write_varied(reports), CLIENTS, VARIED).seconds
    multiply_entries(bench)
    cost = bench.compare({SYMD: Command([bench.build / "bin/symctl", "groups", "-fjson"])})[SYMD]
    total = sum(json.loads(line)["total"] for line in cost.output.read_text().splitlines())
    if total != COPIES * (FLOOD + 2) + VARIED:
        sys.exit(f"groups counted {total} reports")
    work = f"A flood of one bug, only counted: {FRAMES}-frame reports from {CLIENTS} clients"
    yield Measurement(work, f"{FLOOD:,} equal reports", Quantity.RATE,
                      {SYMD: FLOOD / seconds}, [Target(None, 25_000)])
    yield Measurement(work, f"{VARIED:,} reports that all differ", Quantity.RATE,
                      {SYMD: VARIED / varied}, [Target(None, 25_000)])
    yield Measurement(work, "`submit` and `show` of another bug's first report", Quantity.TIME,
                      {SYMD: beside, "symd, with no flood": alone})
    yield Measurement(work, f"`groups` on {COPIES * FLOOD:,} reports", Quantity.TIME,
                      {SYMD: cost.seconds}, [Target(None, 1)])


def imports(bench: Bench) -> Iterator[Measurement]:
    with running(bench) as daemon:
        daemon.load(write_reports(bench, FRAMES), 1, SAMPLES)
    samples = [json.loads(line) for line in symctl(bench, "export").splitlines()]
    seconds: dict[str, dict[str, float]] = {"JSON Lines": {}, "a store": {}}
    for tool, count in ((TENTH, IMPORTED // 10), (SYMD, IMPORTED)):
        source = bench.scratch / f"export-{count}.jsonl"
        source.write_text("".join(json.dumps({**samples[number % SAMPLES], "id": f"{number:032x}"})
                                  + "\n" for number in range(count)))
        new_store(bench)
        for form in seconds:
            seconds[form][tool] = bench.run_once(
                SYMD, Command([bench.build / "bin/symctl", "import", source])).seconds
            source = bench.symd_dir.rename(tempfile.mkdtemp(dir=bench.scratch))
    for form, values in seconds.items():
        yield Measurement("Ten times the import", f"{IMPORTED:,} reports from {form}",
                          Quantity.TIME, values, [Target(TENTH, 12.5)])


def crash_stripped(bench: Bench, number: int, root: Path) -> dict[str, object]:
    """The report of one more build, of which only the debug file is left, under `root`."""
    program, build_id = bench.scratch / "tickets", f"{number + 1:040x}"
    debug_file = root / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-g", "-O2", f"-Wl,--build-id=0x{build_id}", SERVER, "-o", program],
                   check=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug_file], check=True)
    subprocess.run(["strip", program], check=True)
    symctl(bench, "run", "-q", "--no-summary", "--", "sh", "-c",
           'ulimit -c 0; exec 2>&-; echo book 9 | "$0"; true', program)
    program.unlink()
    return dict(json.loads(symctl(bench, "show", "-fjson")))


def resolve(bench: Bench) -> Iterator[Measurement]:
    """Each side gets one run, and those that look up start on an empty cache."""
    root, source = bench.scratch / "debug", bench.scratch / "bare.jsonl"
    samples = [crash_stripped(bench, number, root) for number in range(BUILDS)]
    source.write_text("".join(
        json.dumps({**samples[number % BUILDS], "id": f"{number:032x}",
                    "received": f"2026-01-01T00:00:00.{number:06}Z"}) + "\n"
        for number in range(BARE)))

    def rate(*words: str | Path) -> float:
        os.sync()
        command = Command([bench.build / "bin/symctl", *words], env={"SYMD_DEBUG_DIRS": str(root)})
        return BARE / bench.run_once(SYMD, command).seconds

    def check_names() -> None:
        bugs = [json.loads(line) for line in symctl(bench, "groups", "-fjson").splitlines()]
        if [(bug["function"], bug["count"]) for bug in bugs] != [("book", BARE)]:
            sys.exit(f"after resolving, the bugs are {bugs}")

    new_store(bench)
    plain = rate("import", "--no-resolve", source)
    rates = {"`resolve`": rate("resolve")}
    check_names()
    new_store(bench)
    rates["`import`"] = rate("import", source)
    check_names()
    for command, value in rates.items():
        yield Measurement("Names that come later", f"{command} of {BARE:,} bare reports of "
                          f"{BUILDS} builds", Quantity.RATE, {SYMD: value, PLAIN: plain},
                          [Target(PLAIN, 0.5)])


BENCHMARKS = {"triage": triage, "flood": flood, "import": imports, "resolve": resolve}
