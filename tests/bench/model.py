"""What every benchmark is given, how it times commands, and what it returns."""
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from inputs import Input, get

SYMD = "symd"
RUNS_WANTED, RUNS_MAX = 3, 21
PATIENCE = 4  # how many budgets a slow command may take for the runs that are wanted


class Quantity(Enum):
    TIME = "time"  # in seconds
    PROCESSOR = "CPU time"  # in seconds, of all processes
    MEMORY = "memory"  # in bytes
    SIZE = "file size"  # in bytes
    RATE = "rate"  # a second; the only one of which more is better


@dataclass(frozen=True)
class Target:
    """symd's value over the peer's may be at most `limit`; for a rate, at least. With no peer, the
    limit is on symd's value itself."""
    peer: str | None
    limit: float


@dataclass(frozen=True)
class Measurement:
    work: str  # the heading of its table
    subject: str  # its row
    quantity: Quantity
    values: Mapping[str, float]  # by tool; one is SYMD
    targets: Sequence[Target] = ()
    note: str = ""

    def figure(self, target: Target) -> float:
        return self.values[SYMD] / (self.values[target.peer] if target.peer else 1)

    def meets(self, target: Target) -> bool:
        figure = self.figure(target)
        return figure >= target.limit if self.quantity is Quantity.RATE else figure <= target.limit


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    stdin: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    prepare: Callable[[], None] | None = None  # before each run, and not timed
    status: int = 0


@dataclass(frozen=True)
class Cost:
    """Medians, and the standard output and error of the last run."""
    seconds: float
    processor: float
    memory: float
    output: Path
    errors: str


@dataclass(frozen=True)
class Bench:
    build: Path
    inputs: Sequence[Input]  # those that were asked for
    inputs_folder: Path
    budget: float  # a command is repeated until it has had this many seconds
    release: Path | None = None  # the build folder or prefix of a release to compare with

    @property
    def scratch(self) -> Path:
        return self.build / "bench" / "scratch"

    @property
    def symd_dir(self) -> Path:
        return self.scratch / "symd"

    @property
    def env(self) -> dict[str, str]:
        """Nothing of the caller's may steer a measurement."""
        return {"PATH": "/usr/bin:/bin", "SYMD_DIR": str(self.symd_dir)}

    def input(self, name: str) -> Input:
        return get(name, self.inputs_folder)

    def empty_cache(self, symd_dir: Path | None = None) -> None:
        shutil.rmtree(symd_dir or self.symd_dir, ignore_errors=True)

    def run_once(self, tool: str, command: Command) -> Cost:
        if command.prepare:
            command.prepare()
        result, output = self.scratch / "cost", self.scratch / f"{tool}.out"
        output.unlink(missing_ok=True)  # ext4 would write a truncated file out at once
        env = {**self.env, **command.env}
        with open(command.stdin or "/dev/null", "rb") as stdin, open(output, "wb") as stdout:
            done = subprocess.run([self.build / "bench" / "measure", result, *command.words],
                                  stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, env=env)
        if done.returncode != command.status:
            sys.exit(f"{tool} exited with {done.returncode}:\n{done.stderr.decode()[-2000:]}")
        seconds, memory, processor = map(float, result.read_text().split())
        return Cost(seconds, processor, memory, output, done.stderr.decode(errors="replace"))

    def compare(self, commands: Mapping[str, Command]) -> dict[str, Cost]:
        """The tools take turns, so that a change in the machine's speed falls on all of them."""
        runs: dict[str, list[Cost]] = {tool: [] for tool in commands}
        for _ in range(RUNS_MAX):
            for tool, command in commands.items():
                budget = self.budget * (PATIENCE if len(runs[tool]) < RUNS_WANTED else 1)
                if not runs[tool] or sum(run.seconds for run in runs[tool]) < budget:
                    runs[tool].append(self.run_once(tool, command))
        return {tool: Cost(statistics.median(run.seconds for run in costs),
                           statistics.median(run.processor for run in costs),
                           statistics.median(run.memory for run in costs),
                           costs[-1].output, costs[-1].errors)
                for tool, costs in runs.items()}


def times(costs: Mapping[str, Cost]) -> dict[str, float]:
    return {tool: cost.seconds for tool, cost in costs.items()}


def memories(costs: Mapping[str, Cost]) -> dict[str, float]:
    return {tool: cost.memory for tool, cost in costs.items()}
