"""Real power cuts, at seeded moments under load: `make check-power-cuts`."""
import json
import os
import random
from collections import Counter

import pytest

from harness import BUILD, ROOT, places
from virtual_machine import boot, make_disk

CUTS = int(os.environ.get("POWER_CUTS", "8"))
SEED = int(os.environ.get("POWER_CUTS_SEED", "1"))


def parse(lines):
    return [json.loads(line) for line in lines.splitlines()]


def check(found, promises, library):
    for store in found.values():
        assert set(store["verdicts"]) <= {"ok"} and not store["damaged"]
        assert len(store["known"]) == len(set(store["known"]))
    reports = parse(found["all"]["export"])
    assert all(places(report["stacks"][0]) == library.call_chain for report in reports)
    at_first_look = {entry["test"] for entry in parse(found["commands"]["first look"])}
    kept = {"all": {report["id"] for report in reports},
            "counting": set(found["counting"]["known"]),
            "commands": {report["test"] for report in parse(found["commands"]["export"])
                         if report["test"] in at_first_look}}
    lost = Counter(source for store, source, name in promises if name not in kept[store])
    assert not lost


@pytest.mark.opt_in
def test_nothing_that_was_promised_is_lost(orchard, tmp_path):
    generator, job, disk = random.Random(SEED), tmp_path / "job", make_disk(tmp_path / "disk")
    job.mkdir()
    (job / "promises").touch()
    script = f"SYMD_BUILD='{BUILD}' python3 -B '{ROOT}/tests/e2e/power_cut_guest.py'"
    for number in range(CUTS + 1):
        lines = (job / "promises").read_text().split("\n")[:-1]
        (job / "promises").write_text("".join(f"{line}\n" for line in lines))
        # ext4 commits every 5 s. After that, a name can be on the disk without its bytes.
        seconds = generator.uniform(0, 12) if number < CUTS else None
        (job / "plan").write_text(json.dumps({"round": number, "seconds": seconds,
                                              "records": orchard.apples.records().hex()}))
        outcome = boot(script, job, disk=disk)
        assert outcome.status == (0 if seconds is None else None), outcome.output
        promises = [line.split() for line in lines]
        check(json.loads((job / "found").read_text()), promises, orchard.apples)
    sources = Counter(source for _, source, _ in promises)
    print(f"{CUTS} cuts lost none of {dict(sources)}")
    assert len(sources) == 7
