"""`symctl import`, and stores that are unpacked over each other."""
import gzip
import json
import os
import re
import shutil

import pytest

from bug_programs import ASAN, build, configure, groups, script
from harness import FIXTURES, Symd

pytestmark = pytest.mark.sanitized


@pytest.fixture
def shards(tmp_path):
    """Each has three reports of a common bug, of which one is only counted, and one of its own."""
    (tmp_path / "shards").mkdir()
    both = [Symd(tmp_path / "shards" / name) for name in ("north", "south")]
    for shard in both:
        configure(shard, "store_reports_per_bug = 2")
        for number, title in enumerate(["common"] * 3 + [shard.directory.name]):
            shard.submit({"title": title, "test": f"{shard.directory.name} {number}"})
        (shard.directory / "symd.conf").unlink()
    return both


def files_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_has_both(symd, stored=4):
    common, *own = groups(symd)
    assert (common["count"], common["total"]) == (stored, 6)
    assert common["tests"] == [f"{name} {n}" for name in ("north", "south") for n in range(3)]
    assert sorted(group["tests"] for group in own) == [["north 3"], ["south 3"]]


def test_importing_twice_changes_nothing(symd, shards, tmp_path):
    before = files_of(tmp_path / "shards")
    assert symd.ctl("import", tmp_path / "shards").stdout == (
        "Reports: 6 stored, 2 counted, 0 known already, 0 skipped\n")
    assert files_of(tmp_path / "shards") == before
    assert_has_both(symd)
    assert symd.reports() == shards[0].reports() + shards[1].reports()
    rows = groups(symd)
    again = symd.ctl("import", *(shard.directory for shard in shards), symd.directory, "-",
                     input=shards[0].ctl("export").stdout)
    assert again.stdout.startswith("Reports: 0 stored, 0 counted") and groups(symd) == rows
    symd.ctl("prune", "--all")
    symd.ctl("import", tmp_path / "shards")
    assert groups(symd) == rows


def test_an_import_keeps_to_the_limit_for_each_bug(symd, shards):
    configure(symd, "store_reports_per_bug = 1")
    for _ in range(2):
        symd.ctl("import", *(shard.directory for shard in shards))
        assert_has_both(symd, stored=1)


def test_history_that_a_shard_has_only_as_a_number(symd, tmp_path):
    shard = Symd(tmp_path / "shard")
    configure(shard, "store_reports_per_bug = 1\nstore_history = 1")
    for _ in range(4):
        shard.submit({"title": "common"})
    for _ in range(2):
        symd.ctl("import", shard.directory)
        assert groups(symd) == groups(shard) and groups(symd)[0]["total"] == 4


@pytest.mark.parametrize("with_daemon", [False, True])
def test_stores_unpacked_over_each_other(symd, shards, with_daemon):
    if with_daemon:
        symd.start()
    for _ in range(2):
        for shard in shards:
            shutil.copytree(shard.directory, symd.directory, dirs_exist_ok=True)
        assert_has_both(symd)
    symd.show(symd.submit({"title": "later"}))
    assert len(symd.list()) == 7 and symd.catalog()


def test_a_store_of_the_first_release_imported_or_unpacked(symd, shards):
    old = FIXTURES / "formats" / "1" / "store"
    symd.ctl("import", old)
    shutil.copytree(old, shards[0].directory, dirs_exist_ok=True)
    assert symd.list() == shards[0].list()[:3] and len(symd.list()) == 3


@pytest.mark.parametrize("defer", ["auto", "never"])
def test_an_export_gets_its_text_back(symd, compiled, tmp_path, defer):
    program = build(compiled, "clang-19", ASAN, "-O1")
    commands = [(program, "stale_row"), ("sh", "-c", "kill -SEGV $$")]
    symd.ctl("run", "--defer", defer, *script(commands))
    lines = symd.ctl("export").stdout
    (tmp_path / "saved.gz").write_bytes(gzip.compress(
        ("\ufeff" + lines.replace("\n", "\r\n\r\n")).rstrip().encode()))
    other = Symd(tmp_path / "other")
    other.ctl("import", tmp_path / "saved.gz")
    assert other.ctl("export").stdout == lines and other.list() == symd.list()
    left_out_by_runtimes = r" \(BuildId: \w+\)|(?<= )\./|_+interceptor_"
    for entry in symd.list():
        here, there = (re.sub(left_out_by_runtimes, "", each.ctl("show", entry["id"]).stdout)
                       for each in (symd, other))
        assert here == there


def test_damaged_lines_are_named_and_skipped(symd, shards, tmp_path):
    good = shards[0].ctl("export").stdout.splitlines()
    bad = [good[0][:50], "[]", *(json.dumps({**json.loads(good[0]), **change}) for change in (
        {"id": "../../outside"}, {"signature": "v1-\n../x"}, {"version": 99}))]
    (tmp_path / "mixed.jsonl").write_text("\n".join([good[1], *bad, good[2]]))
    result = symd.ctl("import", "mixed.jsonl", cwd=tmp_path, check=False)
    assert re.findall(r"mixed.jsonl:(\d+): ", result.stderr) == ["2", "3", "4", "5", "6"]
    assert result.returncode == 1 and len(symd.list()) == 2
    (tmp_path / "text").write_text("no report\n" * 1000)
    for path, complaint in [("text", "is not JSON Lines"), ("absent", "No such file"),
                            (FIXTURES / "triage", "not a SYMD_DIR")]:
        result = symd.ctl("import", path, cwd=tmp_path, check=False)
        assert result.returncode == 1 and complaint in result.stderr
        assert len(result.stderr.splitlines()) < 30


@pytest.mark.parametrize("name", ["cache", "reports"])
def test_a_folder_of_stores_may_have_a_name_that_a_store_has(symd, shards, tmp_path, name):
    (tmp_path / "shards" / name).mkdir()
    assert f"{name} is left out" in symd.ctl("import", tmp_path / "shards").stderr
    assert_has_both(symd)


def test_exports_beside_a_store_are_imported(symd, shards, tmp_path):
    export = shards[1].ctl("export").stdout
    shutil.rmtree(shards[1].directory)
    (tmp_path / "shards" / "south.jsonl.gz").write_bytes(gzip.compress(export.encode()))
    (tmp_path / "elsewhere.jsonl").write_text("no report\n")
    (tmp_path / "shards" / "link.jsonl").symlink_to(tmp_path / "elsewhere.jsonl")
    result = symd.ctl("import", tmp_path / "shards")
    assert result.stdout.startswith("Reports: 6 stored") and "link.jsonl is left" in result.stderr


def test_damaged_folders_and_links_are_named_and_skipped(symd, shards, tmp_path):
    reports = shards[0].directory / "reports"
    cut, linked, whole = (entry["id"] for entry in shards[0].list())
    (reports / cut / "report.json").write_text("{")
    (tmp_path / "secret").write_text("secret\n")
    (reports / linked / "report.txt").unlink()
    (reports / linked / "report.txt").symlink_to(tmp_path / "secret")
    renamed, elsewhere = "0" * 32, shards[1].list()[0]["id"]
    shutil.copytree(reports / whole, reports / renamed)
    (reports / elsewhere).symlink_to(shards[1].directory / "reports" / elsewhere)
    shards[0].catalog().write_bytes(bytes(range(256)) * 100)
    shutil.copytree(FIXTURES / "formats" / "1" / "spool", shards[0].directory / "spool")
    result = symd.ctl("import", shards[0].directory, check=False)
    assert result.returncode == 1
    assert all(name in result.stderr for name in (cut, linked, renamed, elsewhere, "catalog4-",
                                                  "wait in its spool"))
    assert os.listdir(symd.directory / "reports") == [whole]
