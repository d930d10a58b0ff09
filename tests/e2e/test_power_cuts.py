"""Real power cuts, at seeded moments under load: `make check-power-cuts`."""
import json
import os
import random
import shutil
from collections import Counter

import pytest

from fleet import Release, elsewhere, lines_of
from harness import BUILD, ROOT, places
from stores import id_of, preload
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


RESOLVE = """
export PATH={build}/bin:$PATH SYMD_DEBUG_DIRS={root}
for store in done halfway; do SYMD_DIR=/disk/$store symctl import --no-resolve bare.jsonl; done
SYMD_DIR=/disk/halfway LD_PRELOAD={stopper} STOP_CALLS=exchange STOP_NTH=280 STOP_SIGNAL=9 \\
    symctl resolve
SYMD_DIR=/disk/done symctl resolve --until 2020-01-01T00:00:00.000020Z && cut-power
"""
LOOK = """
for store in done halfway; do
    SYMD_DIR=/disk/$store {build}/bin/symctl list --format json >$store.list
    cat /disk/$store/reports/*/report.json >$store.json
    cat /disk/$store/reports/*/report.txt >$store.text
done
"""


@pytest.mark.opt_in
def test_a_report_that_is_being_resolved_is_the_old_one_or_the_new(symd, compiled, tmp_path):
    """One `resolve` has ended. Another was killed in its second batch, and the first one's syncs
    have put its renames on the disk."""
    release, job = Release(tmp_path / "1.4", "1.4"), tmp_path / "job"
    disk = make_disk(tmp_path / "disk")
    release.crash(symd)
    [bare] = elsewhere(symd.ctl("export").stdout)
    job.mkdir()
    (job / "bare.jsonl").write_text(lines_of(
        {**bare, "id": id_of(number), "received": f"2020-01-01T00:00:00.{number:06}Z"}
        for number in range(300)))
    shutil.copytree(release.root, job / "debug")
    shutil.copy(preload(compiled, "stop_nth"), job / "stopper.so")
    outcome = boot(RESOLVE.format(build=BUILD, root="/job/debug", stopper="/job/stopper.so"), job,
                   disk=disk)
    assert outcome.status is None, outcome.output
    assert boot(LOOK.format(build=BUILD), job, disk=disk).status == 0
    for store, least in ("done", 20), ("halfway", 1):
        entries, reports = (parse((job / f"{store}.{end}").read_text()) for end in ("list", "json"))
        assert len(entries) == 300 and [(each["id"], each["signature"]) for each in entries] == [
            (each["id"], each["signature"]) for each in reports]
        named = sum(entry["function"] == "book" for entry in entries)
        assert least <= named == (job / f"{store}.text").read_text().count(" in book /") < 300
