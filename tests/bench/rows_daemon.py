"""The daemon under load, at rest, and with ten times the frames, clients and stored reports."""
import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inputs import sample_addresses
from model import SYMD, Bench, Command, Measurement, Quantity, Target

FRAMES, CLIENTS, SAMPLES, BIAS = 30, 64, 200, 0x550000000000
TARGET_RATE, STORED, IDLE_SECONDS = 5000, 100_000, 10
ROUNDS, STORED_IN_ROUND, RELEASE = 5, 30_000, "the release"
TENTH = "symd, a tenth of the size"


@dataclass(frozen=True)
class Load:
    seconds: float
    median: float
    p99: float


@dataclass(frozen=True)
class Daemon:
    bench: Bench
    pid: int

    def load(self, reports: Path, clients: int, count: int, rate: int = 0) -> Load:
        words = [self.bench.build / "bench/load", self.bench.symd_dir / "symd.sock", reports,
                 clients, count, rate]
        return Load(*map(float, subprocess.check_output(list(map(str, words))).split()))

    def private_memory(self) -> float:
        rollup = Path(f"/proc/{self.pid}/smaps_rollup").read_text()
        return 1024.0 * sum(map(int, re.findall(r"Private_\w+: +(\d+)", rollup)))

    def wake_ups(self) -> int:
        return sum(int(count) for status in Path(f"/proc/{self.pid}/task").glob("*/status")
                   for count in re.findall(r"ctxt_switches:\s+(\d+)", status.read_text()))


@contextmanager
def running(bench: Bench, build: Path | None = None) -> Iterator[Daemon]:
    with subprocess.Popen([(build or bench.build) / "bin/symd"], env=bench.env) as process:
        try:
            while process.poll() is None and not (bench.symd_dir / "symd.sock").exists():
                time.sleep(0.01)
            yield Daemon(bench, process.pid)
        finally:
            process.terminate()


def write_reports(bench: Bench, frames: int, count: int = SAMPLES) -> Path:
    """Raw reports whose frames are spread over all of python3.11d."""
    module = bench.input("python3.11d").module
    addresses = sample_addresses(module, frames * count)
    path = bench.scratch / f"reports-{frames}.jsonl"
    path.write_text("".join(json.dumps({
        "title": "heap-use-after-free",
        "modules": [{"path": str(module), "bias": hex(BIAS), "start": hex(BIAS),
                     "end": hex(BIAS + 2**32)}],
        "stacks": [{"frames": [{"pc": hex(BIAS + address + 1), "kind": "return"}
                               for address in addresses[first:first + frames]]}],
    }) + "\n" for first in range(0, len(addresses), frames)))
    return path


def time_queries(bench: Bench) -> dict[str, float]:
    queries = {"status": ["status"], "show": ["show"], "list -n 20": ["list", "-n", "20"]}
    costs = bench.compare({name: Command([bench.build / "bin/symctl", *words])
                           for name, words in queries.items()})
    return {name: cost.seconds for name, cost in costs.items()}


def at_rest(daemon: Daemon) -> Iterator[Measurement]:
    time.sleep(2)  # it gives memory back a second after its last work
    before = daemon.wake_ups()
    time.sleep(IDLE_SECONDS)
    work = "The idle daemon"
    yield Measurement(work, f"after {STORED:,} reports", Quantity.MEMORY,
                      {SYMD: daemon.private_memory()}, [Target(None, 10e6)],
                      note=f"{daemon.wake_ups() - before} wake-ups in {IDLE_SECONDS} s")


def under_load(bench: Bench) -> Iterator[Measurement]:
    reports, first = write_reports(bench, FRAMES), STORED // 10
    with running(bench) as daemon:
        daemon.load(reports, 1, SAMPLES)
        paced = daemon.load(reports, CLIENTS, first - SAMPLES, TARGET_RATE // 2)
        small = time_queries(bench)
        flat_out = daemon.load(reports, CLIENTS, STORED - first)
        large = time_queries(bench)
        work = f"The daemon, warm: {FRAMES}-frame reports from {CLIENTS} clients"
        yield Measurement(work, f"{STORED - first:,} reports stored", Quantity.RATE,
                          {SYMD: (STORED - first) / flat_out.seconds}, [Target(None, TARGET_RATE)])
        yield Measurement(work, f"p99 to the acknowledgement at {TARGET_RATE // 2:,} a second",
                          Quantity.TIME, {SYMD: paced.p99}, [Target(None, 0.010)])
        for name, seconds in large.items():
            yield Measurement("Ten times the stored reports", f"`{name}` with {STORED:,}",
                              Quantity.TIME, {SYMD: seconds, TENTH: small[name]},
                              [Target(None, 0.050)])
        yield from at_rest(daemon)


def growth(bench: Bench) -> Iterator[Measurement]:
    short, long = (write_reports(bench, frames, 20) for frames in (10 * FRAMES, 100 * FRAMES))
    usual = write_reports(bench, FRAMES)
    with running(bench) as daemon:
        daemon.load(long, 1, 20)
        by_frames = {SYMD: daemon.load(long, 8, 400).seconds,
                     TENTH: daemon.load(short, 8, 400).seconds}
        by_clients = {tool: daemon.load(usual, clients, 30 * clients).seconds
                      for tool, clients in ((TENTH, CLIENTS), (SYMD, 10 * CLIENTS))}
    linear = [Target(TENTH, 12.5)]  # 10, and room for noise
    work = "Ten times the daemon's work"
    yield Measurement(work, f"400 reports of {100 * FRAMES:,} frames", Quantity.TIME, by_frames,
                      linear)
    yield Measurement(work, f"{10 * CLIENTS} clients with 30 reports each", Quantity.TIME,
                      by_clients, linear)


def beside_release(bench: Bench) -> Iterator[Measurement]:
    """The two take turns. Each starts on an empty store, with nothing left for the disk to do."""
    if not bench.release:
        return
    reports = write_reports(bench, FRAMES)
    rates: dict[str, list[float]] = {SYMD: [], RELEASE: []}
    for number in range(ROUNDS):
        for tool, build in (SYMD, bench.build), (RELEASE, bench.release):
            subprocess.run(["sync", "--file-system", bench.scratch], check=True)
            with running(bench, build) as daemon:
                daemon.load(reports, 1, SAMPLES)
                load = daemon.load(reports, CLIENTS, STORED_IN_ROUND)
            rates[tool].append(STORED_IN_ROUND / load.seconds)
            bench.symd_dir.rename(bench.scratch / f"{tool}-{number}")
    ratios = " ".join(f"{ours / theirs:.2f}" for ours, theirs in zip(*rates.values()))
    yield Measurement(f"The daemon beside a release: {FRAMES}-frame reports from {CLIENTS} clients",
                      f"{STORED_IN_ROUND:,} reports stored", Quantity.RATE,
                      {tool: statistics.median(values) for tool, values in rates.items()},
                      [Target(RELEASE, 0.7)], note=f"ratios by round: {ratios}")


BENCHMARKS = {"daemon": under_load, "daemon-growth": growth, "daemon-release": beside_release}
