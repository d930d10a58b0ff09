"""For how long `symctl catch` holds a dying process, beside systemd-coredump. The kernel's
settings change only in a virtual machine, so these times are those of an emulated processor."""
import importlib
import json
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from model import SYMD, Bench, Measurement, Quantity, Target

HERE = Path(__file__).resolve().parent
WORK = "From a fault to the end of the process, when the kernel hands it over (emulated)"
SMALL = "symd, 1 MB"


def catch(bench: Bench) -> Iterator[Measurement]:
    os.environ["SYMD_BUILD"] = str(bench.build)
    sys.path.append(str(HERE.parent / "e2e"))
    job = bench.scratch / "catch"
    outcome = importlib.import_module("catch_machine").run_in_machine(
        f"python3 -B '{HERE}/hold_guest.py'", job, with_systemd=True)
    if outcome.status != 0:
        sys.exit(f"the virtual machine failed:\n{outcome.output}")
    small, large = ({tool: statistics.median(times) for tool, times in by_tool.items()}
                    for by_tool in json.loads((job / "times").read_text()))
    yield Measurement(WORK, "1 MB", Quantity.TIME, small)
    yield Measurement(WORK, "1 GB", Quantity.TIME, {**large, SMALL: small[SYMD]},
                      [Target(SMALL, 1.5)],
                      "With no handler, the time is the kernel's, which frees the memory.")


BENCHMARKS = {"catch": catch}
