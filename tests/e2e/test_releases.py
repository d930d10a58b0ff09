"""Releases, hosts and the names of programs; `status` with no daemon; and what `watch` sees."""
import json
import subprocess
from contextlib import contextmanager

import pytest

from bug_programs import configure, groups
from fleet import Release, elsewhere, lines_of
from harness import SYMCTL, Symd, wait_until
from stores import export_of, fill, id_of

pytestmark = pytest.mark.sanitized


def store(symd, *sightings, first=0):
    """Each is a bug's number, a release and a host. They are imported newest first."""
    reports = [{**json.loads(export_of([number])), "signature": f"v1-{bug:016x}",
                "release": release, "host": host}
               for number, (bug, release, host) in enumerate(sightings, first)]
    symd.ctl("import", "-", input=lines_of(reversed(reports)))


def bugs(symd, *options):
    return sorted(int(bug["signature"][3:], 16) for bug in groups(symd, *options))


def test_choosing_by_release_and_host(symd):
    store(symd, (1, "1.3", "web2"), (1, "1.4", "web1"), (2, "1.4", "db"), (3, "", "db"))
    assert [(entry["release"], entry["host"]) for entry in symd.list("--release", "1.4")] == [
        ("1.4", "web1"), ("1.4", "db")]
    assert bugs(symd, "--host", "web*") == [1] and bugs(symd, "--release", "*") == [1, 2]
    [bug] = groups(symd, "--release", "1.4", "--host", "web1")
    assert (bug["count"], bug["releases"], bug["hosts"]) == (1, ["1.3", "1.4"], ["web2", "web1"])
    assert "  since 1.3  at web2, web1" in symd.ctl("groups").stdout
    symd.ctl("run", "true")
    symd.ctl("prune", "--host", "db", "--release", "1.*")
    assert bugs(symd) == [1, 3] and symd.ctl("runs").stdout


def test_what_is_new_in_a_release(symd):
    store(symd, (1, "1.9", "a"), (1, "1.10", "a"), (2, "1.10", "a"), (2, "1.11", "a"),
          (3, "1.10", "a"), (3, "1.9", "behind"), (4, "f00d", "a"), (4, "beef", "a"), (5, "", "a"))
    assert [bugs(symd, "--new-in", name) for name in ("1.9", "1.10", "1.11", "f00d", "beef")] == [
        [1, 3], [2], [], [4], []]


def test_the_first_hundred_are_listed(symd):
    store(symd, *((1, f"r{200 - number}", f"h{200 - number}") for number in range(103)))
    [bug] = groups(symd)
    assert bug["hosts"] == [f"h{200 - number}" for number in range(100)]
    assert len(bug["releases"]) == 100 and "and over 97 more" in symd.ctl("groups").stdout


def test_a_release_is_remembered_when_its_reports_are_forgotten(symd):
    configure(symd, "store_reports = 1\nstore_history = 1\npending_reports = 1\n")
    store(symd, *[(1, "1.3", "a")] * 2)
    store(symd, *[(1, "1.4", "a")] * 9, first=2)
    symd.ctl("prune", "--release", "1.3")
    symd.start()
    symd.show(symd.submit({"title": "another"}))
    wait_until(lambda: not symd.query("SELECT * FROM reports WHERE release = '1.3'"), "forgetting")
    assert symd.query("SELECT count FROM history WHERE release = '1.3'") == [(2,)]
    store(symd, (1, "1.4", "a"), first=20)
    assert groups(symd, "--group", "v1-0000000000000001")[0]["releases"] == ["1.3", "1.4"]


def test_the_package_note_gives_the_release_that_the_process_does_not(symd, tmp_path):
    note = json.dumps({"type": "deb", "name": "tickets", "version": "1.4-2"})
    release = Release(tmp_path / "1.4", "1.4", "-Xlinker", f"--package-metadata={note}")
    release.crash(symd)
    release.crash(symd, env={"SYMD_RELEASE": ""})
    assert [entry["release"] for entry in symd.list()] == ["1.4", "1.4-2"]

    other = Symd(tmp_path / "other")
    [report] = elsewhere(symd.ctl("export", "--release", "1.4").stdout)
    other.ctl("import", "-", input=lines_of([{**report, "release": ""}]),
              env={"SYMD_DEBUG_DIRS": str(release.root)})
    assert other.show()["release"] == "1.4-2"


def test_a_program_is_found_by_the_name_that_it_was_started_under(symd, tmp_path):
    release = Release(tmp_path / "1.4", "1.4")
    (tmp_path / "box-office").symlink_to(release.program)
    release.crash(symd, program=tmp_path / "box-office")
    names = "box-office", "box*", f"{tmp_path}/box-office", "tickets", "office"
    assert [len(symd.list("--program", name)) for name in names] == [1, 1, 1, 1, 0]
    symd.ctl("prune", "--program", "box-office")
    assert not symd.list()
    script = tmp_path / "close-the-books-at-night.sh"
    script.write_text("#!/bin/sh -u\nulimit -c 0; kill -SEGV $$\n")
    script.chmod(0o755)
    symd.ctl("run", "--", script, check=False)
    assert len(symd.list("--program", script.name)) == 1


def test_a_title_loses_its_padding_and_empty_arguments_stay(daemon):
    def stored(*words):
        raw = {"title": "t", "process": {"program": "/bin/shop-1", "argv": words}}
        return daemon.show(daemon.submit(raw))["process"]["argv"]
    for words in (["shop: worker", ""], ["shop: worker    "], ["shop: worker", "", "", "rt", "80"]):
        assert stored(*words) == ["shop: worker"]
    assert len(daemon.list("--program", "shop")) == 3
    assert stored("worker", *[""] * 30) == ["worker"]
    assert stored("shop: worker", "3", *[""] * 30) == ["shop: worker", "3"]
    for words in (["./shop-1", ""], ["shop", "", "-x", "", ""], ["/my files/shop", " "]):
        assert stored(*words) == words


def test_status_without_a_daemon_shows_the_store_and_the_cache(symd, orchard):
    fill(symd, range(3))
    symd.ctl("index", orchard.apples.path)
    result = symd.ctl("status", check=False)
    assert result.returncode == 3 and "no daemon answers" in result.stderr
    assert "Store:     3 reports" in result.stdout and "Cache:     1 indexes" in result.stdout
    status = json.loads(symd.ctl("status", "-fjson", check=False).stdout)
    assert (status["running"], status["cache"]["indexes"]) == (False, 1)
    assert status["store"]["bytes"] == sum(
        path.stat().st_size for path in symd.directory.glob("reports/*/*"))
    assert status["programs"] == [{"program": "app", "kind": "data race", "count": 3}]


@contextmanager
def watching(symd, tmp_path):
    """Gives a function that waits for a report, and returns the ids that have been printed."""
    output = tmp_path / "watched"

    def wait_for(number):
        wait_until(lambda: id_of(number) in output.read_text(), "the watch")
        return sorted(int(json.loads(line)["id"], 16) for line in output.read_text().splitlines())
    with output.open("w") as file, subprocess.Popen(
            [SYMCTL, "watch", "-fjson"], env=symd.env, stdout=file,
            stderr=subprocess.PIPE) as watch:
        try:
            assert b"watching" in watch.stderr.readline()
            yield wait_for
        finally:
            watch.terminate()


def test_watch_sees_old_reports_that_come_into_a_new_store(symd, tmp_path):
    with watching(symd, tmp_path) as wait_for:
        fill(symd, [9])
        assert wait_for(9) == [9]
        symd.directory.rename(tmp_path / "old")
        fill(symd, [5])
        assert wait_for(5) == [5, 9]


def test_watch_sees_each_report_once_across_a_lost_catalog(symd, tmp_path):
    fill(symd, [8, 9])
    with watching(symd, tmp_path) as wait_for:
        fill(symd, [7])
        assert wait_for(7) == [7]
        symd.catalog().unlink()
        fill(symd, [3])
        assert wait_for(3) == [3, 7]


def test_watch_sees_reports_that_are_only_counted(symd, tmp_path):
    configure(symd, "store_reports_per_bug = 1\n")
    source = Symd(tmp_path / "source")
    fill(source, [1, 2])
    with watching(symd, tmp_path) as wait_for:
        symd.ctl("import", source.directory)
        wait_for(1)
        assert wait_for(2) == [1, 2] and len(symd.list()) == 1
