"""Damaged reports and catalogs, and readers beside a prune."""
import itertools
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

import wire
from bug_programs import configure, groups
from harness import SYMCTL, Symd, wait_until
from raw_reports import wait_until_idle
from stores import CRASH, empty_files, export_of, fill, id_of, listed, resume, start_and_stop
from test_durability import spool

PAGE = 4096
DAMAGE = {
    "empty": lambda folder: [os.truncate(file, 0) for file in folder.iterdir()],
    "no files": lambda folder: [file.unlink() for file in folder.iterdir()],
    "no text": lambda folder: os.truncate(folder / "report.txt", 0),
    "short": lambda folder: os.truncate(folder / "report.json", 40),
    "zeros": lambda folder: [file.write_bytes(bytes(file.stat().st_size - 1) + b"\n")
                             for file in folder.iterdir()],
}


def set_aside(symd):
    return [path.name[:32] for path in symd.directory.glob("set-aside/*")]


@pytest.mark.sanitized
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("way", ["export", "store", "socket", "spool"])
def test_a_whole_copy_mends_a_report(symd, tmp_path, damage, way):
    message = wire.message(wire.title("bruised"))
    spool(symd, message)
    (tmp_path / "export").write_text(symd.ctl("export").stdout)
    shutil.copytree(symd.directory, tmp_path / "store")
    DAMAGE[damage](symd.directory / "reports" / wire.id_of(message))
    if way == "socket":
        symd.start()
        assert wire.exchange(symd.socket, message)[0] == wire.OK
    elif way == "spool":
        spool(symd, message)
    else:
        assert symd.ctl("import", tmp_path / way).stdout.startswith("Reports: 1 stored")
    assert "bruised" in symd.text(wire.id_of(message)) and symd.show()["title"] == "bruised"
    assert [(group["count"], group["total"]) for group in groups(symd)] == [(1, 1)]


def test_a_damaged_copy_does_not_replace_a_whole_report(symd, tmp_path):
    fill(symd, [1])
    before, other = symd.show(), Symd(tmp_path / "other")
    shutil.copytree(symd.directory, other.directory)
    empty_files(other, id_of(1))
    symd.ctl("import", other.directory)
    assert symd.show() == before
    assert set_aside(symd) == set_aside(other) == []


@pytest.mark.sanitized
@pytest.mark.parametrize("command", [
    "show", "show --format json", "show --format raw", "show --resolve", "show v1-0", "groups",
    "export", "export -f sarif", "export -f junit", "export -f suppressions", "prune",
    "prune --keep 1"])
def test_a_damaged_report_is_set_aside_once_and_the_one_before_takes_its_place(symd, command):
    fill(symd, [1, 2])
    empty_files(symd, id_of(2))
    first, second = (symd.ctl(*command.split(), check=False) for _ in range(2))
    assert first.stderr.count("is now in set-aside") == 1
    assert first.returncode == command.startswith("export")
    assert (second.returncode, second.stdout) == (0, first.stdout)
    assert id_of(2) not in second.stderr + second.stdout
    assert (listed(symd), set_aside(symd)) == ([id_of(1)], [id_of(2)])


@pytest.mark.parametrize("limit", ["store_reports = 2", "store_reports_per_bug = 2"])
def test_a_damaged_report_takes_no_place_under_a_limit(symd, limit):
    configure(symd, limit)
    older, damaged = (symd.submit({"title": "bruised"}) for _ in range(2))
    empty_files(symd, damaged)
    newer = symd.submit({"title": "bruised"})
    assert listed(symd) == [older, newer]


def test_a_survey_finds_damage_once_a_report_cannot_be_in_the_middle_of_unpacking(symd):
    fill(symd, [1, 2, 3])
    empty_files(symd, id_of(2))
    (symd.directory / "reports" / id_of(4)).mkdir()
    symd.ctl("list")
    unpacked = (symd.directory / "reports" / id_of(1)).stat().st_ctime
    assert set_aside(symd) == [] or time.time() >= int(unpacked) + 2
    wait_until(lambda: symd.ctl("list") and len(set_aside(symd)) == 2, "the unpacking to be over")
    assert listed(symd) == [id_of(1), id_of(3)] and symd.ctl("list").stderr == ""


def test_a_report_of_a_later_release_is_not_damaged(symd):
    fill(symd, [1])
    file = symd.directory / "reports" / id_of(1) / "report.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "version": 99},
                               separators=(",", ":")) + "\n")
    assert symd.ctl("show", "--format", "raw", check=False).returncode == 1
    symd.ctl("prune")
    assert file.exists()


def watch(symd):
    return symd.ctl("watch", "--since", "2000-01-01", "-n", "60", "--format", "json").stdout


def submit_to_daemon(symd):
    symd.start()
    try:
        symd.submit({"title": "t"})
        wait_until_idle(symd)
        return symd.status()["reports"]["written"], symd.status()["store"]["reports"]
    finally:
        symd.stop()


def output_of(*command, **options):
    return lambda symd: symd.ctl(*command, **options).stdout


JOBS = {
    "list": output_of("list"),
    "list of a bug": output_of("list", "--group", "v1-0000000000000001"),
    "groups": output_of("groups"),
    "show": output_of("show"),
    "show a prefix": output_of("show", id_of(48)[:-1], check=False),
    "show a bug": output_of("show", "v1-0000000000000001"),
    "export": output_of("export"),
    "sarif": output_of("export", "-f", "sarif"),
    "junit": output_of("export", "-f", "junit"),
    "watch": watch,
    "prune": lambda symd: symd.ctl("prune", "--keep", "10") and listed(symd),
    "dry prune": output_of("prune", "--keep", "10", "--dry-run"),
    "import": output_of("import", "-", input=export_of(range(50, 70))),
    "run": lambda symd: symd.ctl("run", "--error-exitcode=7", *CRASH, check=False).returncode,
    "submit": lambda symd: symd.submit({"title": "t"}) and len(symd.list()),
    "daemon": submit_to_daemon,
}


@pytest.mark.sanitized
@pytest.mark.parametrize("job", JOBS)
def test_the_command_that_meets_a_damaged_catalog_does_its_job(symd, tmp_path, job):
    fill(symd, range(1, 61), bugs=3)

    def outcome(page):
        copy = Symd(tmp_path / f"copy-{page}")
        shutil.copytree(symd.directory, copy.directory)
        copy.list()  # so that the catalog agrees with the folders, and no survey meets the damage
        if page is not None:
            with copy.catalog().open("r+b") as file:
                file.seek(page * PAGE)
                file.write(b"Z" * PAGE)
        return JOBS[job](copy)
    expected = outcome(None)
    for page in range(symd.catalog().stat().st_size // PAGE):
        assert outcome(page) == expected, page
    assert list(tmp_path.glob("copy-*/catalog.damaged"))


def test_a_prune_that_is_killed_leaves_each_report_whole_or_gone(compiled, tmp_path):
    for nth in itertools.count(1):
        symd = Symd(tmp_path / str(nth))
        fill(symd, [1, 2])
        prune, _ = start_and_stop(symd, compiled, ["prune", "--keep", "0"], "rename unlink", nth,
                                  signal.SIGKILL)
        prune.communicate()
        left = sorted((symd.directory / "reports").iterdir())
        assert all(len(os.listdir(folder)) == 2 for folder in left)
        assert listed(symd) == [folder.name for folder in left]
        assert not list(symd.directory.glob("outgoing*")) and not set_aside(symd)
        if prune.returncode == 0:
            break
    assert nth > 6 and not left


@pytest.mark.parametrize("command", [
    "list --format json", "export", "export -f sarif", "export -f junit", "groups --format json",
    "export -f suppressions", "watch --full --since 2000-01-01 -n 200"])
def test_a_reader_that_a_prune_overtakes(symd, command):
    """The reader waits for a full pipe, in the middle of its output."""
    fill(symd, range(200), bugs=200)
    with subprocess.Popen([SYMCTL, *command.split()], env=symd.env, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, bufsize=0, pipesize=PAGE) as reader:
        output = reader.stdout.read(1) + reader.stdout.read(PAGE)
        while b"watching" in output and len(output) < PAGE:
            output += reader.stdout.read(PAGE)
        assert symd.ctl("prune", "--all").stdout.startswith("Reports: 200 removed")
        if command.startswith("watch"):
            fill(symd, range(200, 400))
        output += reader.stdout.readall()
    assert reader.returncode == 0 and b"symctl: cannot" not in output
    assert not set_aside(symd)


def test_an_import_from_a_store_that_is_being_pruned(symd, compiled, tmp_path):
    source = Symd(tmp_path / "source")
    fill(source, range(300))
    importing, _ = start_and_stop(symd, compiled, ["import", source.directory], "rename", 5)
    source.ctl("prune", "--all")
    assert resume(importing).endswith(" 0 skipped\n")
    assert [group["total"] for group in groups(symd)] == [300]
