"""A daemon's memory and descriptors stay flat, however many reports pass through it."""
import json
import os
import re
from pathlib import Path

import pytest

from harness import BUILD, run

LOAD = BUILD / "bench" / "load"
ROUNDS, CLIENTS = 10, 16


def usage(pid):
    """The kilobytes of the heap and the stacks, and the number of descriptors."""
    memory = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(memory[1]), len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.parametrize("total", [2_000, pytest.param(1_000_000, marks=pytest.mark.opt_in)])
def test_memory_and_descriptors_stay_flat(symd, orchard, tmp_path, total):
    kept = total // 50
    (tmp_path / "symd.conf").write_text(f"store_reports = {kept}\n")
    symd.start("--config", tmp_path / "symd.conf")
    reports = tmp_path / "reports.jsonl"
    reports.write_text("".join(json.dumps(library.report()) + "\n"
                               for library in (orchard.apples, orchard.pears)))
    rare = symd.submit(orchard.apples.report("a rare bug"))
    readings = []
    for _ in range(ROUNDS):
        run(LOAD, symd.socket, reports, CLIENTS, total // ROUNDS, timeout=600)
        readings.append(usage(symd.daemon.pid))
    memory, descriptors = zip(*readings)
    print(f"\nkB: {memory}\ndescriptors: {descriptors}")
    # The smallest readings are those least disturbed by reports in flight.
    assert min(memory[-3:]) - min(memory[1:4]) < 1024 + total * 2 / 1024
    assert max(descriptors) - min(descriptors) <= 3

    status = symd.status()
    assert status["reports"]["written"] == total + 1
    assert status["reports"]["evicted"] == total + 1 - status["store"]["reports"]
    assert len(os.listdir(symd.directory / "reports")) == status["store"]["reports"] <= kept
    assert symd.show(rare)["title"] == "a rare bug"
