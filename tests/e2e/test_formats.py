"""What each released format version stored must open, whole, in this build.

tests/fixtures/formats has a folder for each version. Its files are never changed."""
import fcntl
import json
import os
import shutil
import signal

import pytest

import wire
from harness import FIXTURES, wait_until
from raw_reports import wait_until_idle
from stores import start_and_stop

pytestmark = pytest.mark.sanitized
VERSIONS = sorted((FIXTURES / "formats").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def sample(request):
    return request.param


def contains(whole, part):
    """Whether `whole` has all that `part` has. Later releases may add keys."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def every_record():
    """A message with each record of a report, and the JSON that docs/formats.md makes of it."""
    records = (
        wire.title("data race on 0x1000", "data race")
        + wire.process(4242, "/srv/app", "/srv", ["app", "--fast"])
        + wire.module("/srv/app", 0x400000, build_id=bytes(range(20))) + wire.descriptors(0)
        + wire.stack([0x401234], kind=1, name="Write of size 8") + wire.stack([0x405678, 0x9])
        + wire.location(0, 0x404090) + wire.location(1, 0x602000000010, size=64, thread=1)
        + wire.location(4, 0, descriptor=7) + wire.thread(1, 0, "worker")
        + wire.record(wire.NOTE, wire.string("shard") + wire.string("3"))
        + wire.record(wire.TRUNCATED))
    return wire.message(records, report_id=bytes(range(16))), {
        "id": bytes(range(16)).hex(), "title": "data race on 0x1000", "kind": "data race",
        "truncated": True,
        "process": {"pid": 4242, "machine": 62, "program": "/srv/app", "cwd": "/srv",
                    "argv": ["app", "--fast"]},
        "modules": [{"path": "/srv/app", "bias": "0x400000", "start": "0x400000",
                     "end": "0x500000", "build_id": bytes(range(20)).hex()}],
        "stacks": [
            {"title": "Write of size 8", "frames": [
                {"pc": "0x401234", "kind": "exact", "lookup_pc": "0x401234", "offset": "0x1234"}]},
            {"frames": [{"pc": "0x405678", "kind": "return", "lookup_pc": "0x405677", "module": 0},
                        {"pc": "0x9", "source": []}]}],
        "locations": [{"kind": "unresolved", "address": "0x404090"},
                      {"kind": "heap", "address": "0x602000000010", "size": 64, "thread": 1},
                      {"kind": "fd", "fd": 7}],
        "threads": [{"id": 1, "parent": 0, "name": "worker"}],
        "notes": [{"key": "shard", "value": "3"}]}


def test_the_first_spool_sample_is_what_the_manual_describes(symd):
    message, expected = every_record()
    name = f"{expected['id']}.symd"
    assert (VERSIONS[0] / "spool" / name).read_bytes() == message
    (symd.directory / "spool").mkdir(mode=0o700, parents=True)
    shutil.copy(VERSIONS[0] / "spool" / name, symd.directory / "spool")
    symd.start()
    wait_until_idle(symd)
    assert contains(symd.show(expected["id"]), expected)


@pytest.mark.parametrize("part", ["spool", "journal"])
def test_what_was_left_pending_is_stored_whole(symd, sample, part):
    shutil.copytree(sample / part, symd.directory / part)
    (symd.directory / part).chmod(0o700)
    symd.start()
    wait_until_idle(symd)
    shim_report, sanitizer_report = sorted(symd.reports(), key=lambda report: report["tool"])
    assert contains(shim_report, every_record()[1])
    assert contains(sanitizer_report, {"tool": "AddressSanitizer", "kind": "heap-use-after-free"})
    assert len(sanitizer_report["stacks"]) == 3
    assert symd.status()["reports"]["set_aside"] == 0


@pytest.mark.parametrize("catalog", ["kept", "lost", "garbled"])
def test_stored_reports_open(symd, sample, catalog):
    shutil.copytree(sample / "store", symd.directory)
    if catalog == "lost":
        (symd.directory / "catalog").unlink()
    elif catalog == "garbled":
        (symd.directory / "catalog").write_bytes(bytes(1000))
    stored = [json.loads(path.read_text()) for path in sample.glob("store/reports/*/*.json")]
    stored.sort(key=lambda report: report["received"])
    assert len(stored) == 3
    assert contains(symd.list(), [{key: report[key] for key in ("id", "title", "signature")}
                                  for report in stored])
    for report in stored:
        text = (sample / "store" / "reports" / report["id"] / "report.txt").read_text()
        assert symd.ctl("show", report["id"]).stdout == text
        assert contains(symd.show(report["id"]), report)
        raw = symd.ctl("show", "--format", "raw", report["id"]).stdout
        again = symd.show(symd.submit({**json.loads(raw), "id": None}))
        assert contains(again, {
            **{key: report[key] for key in ("title", "kind", "tool", "process", "notes")},
            "stacks": [{"frames": [{"pc": frame["pc"]} for frame in stack["frames"]]}
                       for stack in report["stacks"]]})
    assert len(symd.list()) == 6


def test_the_first_catalog_is_migrated_even_by_a_daemon_that_was_killed_at_it(symd):
    shutil.copytree(VERSIONS[0] / "store", symd.directory)
    lines = (symd.directory / "catalog").read_text().splitlines()[1:]
    (symd.directory / "catalog.new").write_text("half of a new one")
    symd.start()
    wait_until(lambda: symd.status()["store"]["reports"] == 3, "the migration")
    keys = "id signature run kind tool program title function position".split()
    assert sorted([entry[key] for key in keys] for entry in symd.list()) == sorted(
        line.split("\t")[:len(keys)] for line in lines)
    assert symd.status()["store"]["bytes"] == int(lines[-1].split("\t")[-2])
    assert all(entry["test"] for entry in symd.list())
    assert not (symd.directory / "catalog").exists()


@pytest.mark.parametrize("way", ["opened", "imported", "killed early", "killed late"])
def test_the_second_catalog_keeps_what_only_it_knows(symd, compiled, way):
    """Its one bug came five times. One report is stored, two are counted, and two are history."""
    if way == "imported":
        for _ in range(2):
            symd.ctl("import", FIXTURES / "catalog-2")
    else:
        shutil.copytree(FIXTURES / "catalog-2", symd.directory)
    if way.startswith("killed"):
        calls = "rename" if way == "killed early" else "unlink"
        start_and_stop(symd, compiled, ["list"], calls, 1, signal.SIGKILL)[0].communicate()
    [group] = map(json.loads, symd.ctl("groups", "-fjson").stdout.splitlines())
    assert not list(symd.directory.glob("catalog2-*.db"))
    assert (group["count"], group["total"], group["tests"], group["input"]) == (
        1, 5, ["test 1", "test 4", "test 5"], "/inputs/5")


def test_the_second_catalog_is_read_while_a_suspended_writer_has_the_lock(symd):
    shutil.copytree(FIXTURES / "catalog-2", symd.directory)
    with open(symd.directory / "store.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert json.loads(symd.ctl("groups", "-fjson").stdout)["total"] == 5
    assert list(symd.directory.glob("catalog2-*.db"))


def test_the_third_catalog_keeps_releases_and_hosts(symd):
    """It is the second, migrated, with one more counted report."""
    shutil.copytree(FIXTURES / "catalog-3", symd.directory)
    group = json.loads(symd.ctl("groups", "-fjson").stdout)
    assert (group["count"], group["total"], group["releases"]) == (1, 6, ["1.4"])
    assert group["hosts"][-1] == "web1"


def test_the_fourth_catalog_keeps_allocations(symd):
    """It is the third, migrated, with a leak whose second report was only counted. That one has
    all four allocations of baselines/held.c."""
    shutil.copytree(FIXTURES / "catalog-4", symd.directory)
    other, leak = map(json.loads, symd.ctl("groups", "-fjson").stdout.splitlines())
    assert (other["total"], leak["count"], leak["total"]) == (6, 1, 2)
    assert len(leak["allocations"].split(",")) == 4


def test_a_report_of_a_later_version_is_not_misread(symd):
    shutil.copytree(VERSIONS[-1] / "store", symd.directory)
    report_id = min(os.listdir(symd.directory / "reports"))
    path = symd.directory / "reports" / report_id / "report.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "version": 99}) + "\n")
    result = symd.ctl("show", "--format", "raw", report_id, check=False)
    assert result.returncode == 1 and "a later symd wrote this report" in result.stderr


def test_records_of_runs_are_read_whole(symd, tmp_path):
    shutil.copytree(VERSIONS[0] / "runs", symd.directory / "runs")
    written = [json.loads(path.read_text().splitlines()[-1])
               for path in sorted((VERSIONS[0] / "runs").iterdir())]
    lines = symd.ctl("runs", "--format", "json").stdout.splitlines()
    assert len(written) == 2 and contains([json.loads(line) for line in lines], written)
    assert symd.ctl("gate", check=False).returncode == 1
    known = tmp_path / "known"
    known.write_text(written[0]["bugs"][0]["signature"] + "\n")
    result = symd.ctl("gate", "--baseline", known, "--runs", "3", check=False)
    assert result.returncode == 125 and result.stdout.endswith(
        "0 new bugs, 1 known; 2 runs, 1 missing, 1 unfinished, 1 blind; 12 watched\n")
