"""Names that come later: `resolve`, and `import` and `submit` of reports that lack them."""
import json
import os
import pty
import re
import shutil
import signal
from contextlib import suppress

import pytest

from bug_programs import configure, groups, json_lines
from fleet import Release, elsewhere, lines_of, split
from harness import PROGRAMS, Symd, marked_line, places, run
from stores import id_of, preload, resume, start_and_stop

pytestmark = pytest.mark.sanitized


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release") / "1.4", "1.4")


@pytest.fixture(scope="module")
def bare(release, tmp_path_factory):
    host = Symd(tmp_path_factory.mktemp("host") / "symd")
    release.crash(host)
    [report] = elsewhere(host.ctl("export").stdout)
    assert not report["stacks"][0]["frames"][0]["source"]
    return report


def roots(*releases):
    return {"SYMD_DEBUG_DIRS": ":".join(str(each.root) for each in releases)}


def store_copies(symd, report, count):
    symd.ctl("import", "--no-resolve", "-",
             input=lines_of({**report, "id": id_of(number)} for number in range(count)))


def totals(symd):
    return {bug["function"]: bug["total"] for bug in groups(symd)}


def leftovers(symd):
    return list(symd.directory.glob("replacing-*"))


def test_a_report_keeps_its_id_and_joins_the_bug_of_the_unstripped_build(symd, release, tmp_path):
    release.crash(symd)
    before = symd.show()
    result = symd.ctl("resolve")
    assert result.stdout.startswith("Reports: 0 resolved, 1 unchanged")
    assert release.build_id in result.stderr and symd.show() == before

    assert " 0 resolved" in symd.ctl("resolve", "--host", "other", env=roots(release)).stdout
    assert symd.ctl("resolve", env=roots(release)).stdout.startswith("Reports: 1 resolved")
    after = symd.show()
    line = marked_line(release.source, "book")
    assert places(after["stacks"][0])[0] == ("book", "tickets.c", line)
    assert f"in book {release.source}:{line}" in symd.text() and not leftovers(symd)
    for key in "id", "received", "run", "host", "release", "process", "notes":
        assert after[key] == before[key]
    assert before["signature"] in after["formerly"].split()
    release.crash(symd, program=release.unstripped)
    assert totals(symd) == {"book": 2}
    assert symd.ctl("resolve", env=roots(release)).stdout.startswith("Reports: 0 resolved")


def test_names_that_only_the_host_had_are_kept(symd, release, bare):
    report = json.loads(json.dumps(bare))
    frame = report["stacks"][0]["frames"][2]
    frame["source"] = [{"function": "only_there", "file": "/there.c", "line": 7, "column": 0}]
    report["modules"][frame["module"]]["build_id"] = "ab" * 20
    symd.ctl("import", "-", input=lines_of([report]), env=roots(release))
    assert [name for name, _, _ in places(symd.show()["stacks"][0])][:3] == [
        "book", "main", "only_there"]
    assert "in only_there /there.c:7" in symd.text()


def test_another_build_at_the_same_path_gives_no_names(symd, bare, tmp_path):
    other = Release(tmp_path / "1.3", "1.3")
    for has_build_id in True, False:
        report = json.loads(json.dumps({**bare, "id": id_of(has_build_id)}))
        module = report["modules"][report["stacks"][0]["frames"][0]["module"]]
        module["path"] = str(other.unstripped)
        if not has_build_id:
            del module["build_id"]
        symd.ctl("import", "-", input=lines_of([report]), env=roots(other))
    assert totals(symd) == {"": 2}


def test_names_that_do_not_bear_on_the_signature_leave_it(symd, release, bare, tmp_path):
    """It was signed on a machine that had other sources."""
    builder = Symd(tmp_path / "builder")
    builder.ctl("import", "-", input=lines_of([bare]), env=roots(release))
    report = {**builder.show(), "signature": "v2-0123456789abcdef", "formerly": ""}
    assert report["stacks"][0]["frames"][-1]["source"].pop()["function"] == "_start"
    symd.ctl("import", "-", input=lines_of([report]), env=roots(release))
    stored = symd.show()
    assert places(stored["stacks"][0])[-1][0] == "_start"
    assert stored["signature"] == report["signature"] and "formerly" not in stored


def test_the_copy_with_more_names_stays_whichever_comes_first(symd, release, bare, tmp_path):
    symd.ctl("import", "-", input=lines_of([bare]), env=roots(release))
    named = symd.ctl("export").stdout
    shutil.rmtree(symd.directory / "cache")
    symd.ctl("import", "-", input=lines_of([bare]))
    assert symd.ctl("export").stdout == named and totals(symd) == {"book": 1}

    for number, (source, env) in enumerate([(symd.directory, {}), ("-", roots(release))]):
        other = Symd(tmp_path / f"other-{number}")
        other.ctl("import", "-", input=lines_of([bare]))
        other.ctl("import", source, input=lines_of([bare]), env=env)
        assert other.show() == json.loads(named) and totals(other) == {"book": 1}


@pytest.mark.parametrize("form", ["raw", "json"])
def test_a_report_that_is_submitted_again_counts_once(symd, release, bare, tmp_path, form):
    store_copies(symd, bare, 2)
    shown = symd.ctl("show", "--format", form, id_of(1)).stdout
    other = Symd(tmp_path / "other")
    for store in symd, other, other:
        assert store.ctl("submit", "-", input=shown, env=roots(release)).stdout.strip() == id_of(1)
    other.ctl("import", "-", input=lines_of([{**bare, "id": id_of(1)}]))
    assert totals(symd) == {"book": 1, "": 1} and totals(other) == {"book": 1}
    assert symd.submit({**json.loads(shown), "title": "edited"}) != id_of(1)


def test_runs_gates_baselines_and_counted_reports_follow(symd, release, tmp_path):
    configure(symd, "store_reports_per_bug = 2\n")
    release.crash(symd, times=3)
    known = tmp_path / "known"
    symd.ctl("baseline", "--add", known)
    release.crash(symd, "refund")
    symd.ctl("resolve", env=roots(release))
    merged = Symd(tmp_path / "merged")
    merged.ctl("import", symd.directory)

    for store in symd, merged:
        assert totals(store) == {"book": 3, "refund": 1}
        book, refund = (bug["signature"] for bug in groups(store))
        runs = json_lines(store.ctl("runs", "-fjson"))
        assert [[(bug["signature"], bug["count"]) for bug in each["bugs"]] for each in runs] == [
            [(book, 3)], [(refund, 1)]]
        verdict = store.ctl("gate", "--baseline", known, check=False)
        assert verdict.returncode == 1 and verdict.stdout.startswith(refund)
        assert "1 new bug, 1 known" in verdict.stdout
        store.ctl("gate", "--baseline", known, "--run", runs[0]["id"])
    symd.ctl("prune", "--keep", "0")
    assert "1 new bug, 1 known" in symd.ctl("gate", "--baseline", known, check=False).stdout
    symd.ctl("baseline", "--drop-fixed", known)
    assert [line.split()[0] for line in known.read_text().splitlines()] == [book]


@pytest.mark.parametrize("sanitizer, source, names", [
    ("address", "heap_use_after_free.c", 3),
    pytest.param("thread", "race_global.c", 2, marks=pytest.mark.ci)])
def test_a_sanitizers_report_reads_as_that_of_the_unstripped_build(symd, compiled, tmp_path,
                                                                   sanitizer, source, names):
    whole = compiled("whole", "gcc", "-g", f"-fsanitize={sanitizer}", PROGRAMS / source)
    program = tmp_path / "whole"
    split(whole, program, tmp_path / "debug")
    symd.ctl("run", "--", program, check=False)
    program.unlink()
    assert source not in symd.text()
    symd.ctl("resolve", env={"SYMD_DEBUG_DIRS": str(tmp_path / "debug")})
    frames = rf"#\d+ (?:0x\w+ in )?(\w+) \S*/{source}:(\d+)"
    native = run(whole, check=False).stderr
    expected = re.findall(frames, native)
    assert len(expected) >= names and set(re.findall(frames, symd.text())) == set(expected)
    variables = r"Location is global '\w+'"
    assert re.findall(variables, symd.text()) == re.findall(variables, native)
    other = Symd(tmp_path / "other")
    other.ctl("import", "-", input=symd.ctl("export").stdout)
    assert re.findall(variables, other.text()) == re.findall(variables, native)
    symd.ctl("run", "--", whole, check=False)
    assert list(totals(symd).values()) == [2]


def assert_whole(symd, count):
    """Each report is the old copy or the new one, and the catalog says which."""
    entries = symd.list()
    assert len(entries) == count == sum(totals(symd).values())
    for entry in entries:
        folder = symd.directory / "reports" / entry["id"]
        report = json.loads((folder / "report.json").read_text())
        assert (report["id"], report["signature"]) == (entry["id"], entry["signature"])
        assert (" in book " in (folder / "report.txt").read_text()) == (entry["function"] == "book")


@pytest.mark.parametrize("calls, nth, done",
                         [("exchange", 1, 1), ("exchange", 4, 4), ("flock", 1, 0)])
def test_it_goes_on_after_a_kill(symd, compiled, release, bare, calls, nth, done):
    store_copies(symd, bare, 4)
    symd.env.update(roots(release))
    process, _ = start_and_stop(symd, compiled, ["resolve"], calls, nth, signal.SIGKILL)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert_whole(symd, 4)
    assert symd.ctl("resolve").stdout.startswith(f"Reports: {4 - done} resolved")
    assert totals(symd) == {"book": 4} and not leftovers(symd)


def test_a_reader_and_a_prune_in_the_middle(symd, compiled, release, bare):
    store_copies(symd, bare, 4)
    symd.env.update(roots(release))
    process, is_stopped = start_and_stop(symd, compiled, ["resolve"], "exchange", 2)
    assert is_stopped and len(json_lines(symd.ctl("export"))) == 4
    shutil.rmtree(symd.directory / "reports" / id_of(3))
    assert resume(process).startswith("Reports: 3 resolved")
    assert [entry["function"] for entry in symd.list()] == ["book"] * 3
    assert totals(symd) == {"book": 4} and not leftovers(symd)


@pytest.mark.ci
def test_a_backup_that_is_under_way_never_gets_another_report(symd, release, bare, tmp_path):
    """tar opens a folder and then each file in it, and rsync links files. 8,200 reports make more
    than one batch."""
    store_copies(symd, bare, 8200)
    folders = [symd.directory / "reports" / id_of(number) for number in (0, 1, 2, 8199)]
    before = [(folder / "report.json").read_text() for folder in folders[:2]]
    os.link(folders[0] / "report.json", tmp_path / "backup")
    (folders[2] / "remark").touch()
    entered = [os.open(folder, os.O_RDONLY) for folder in folders]
    with (folders[1] / "report.json").open() as held:
        symd.ctl("resolve", env=roots(release))
        assert [(tmp_path / "backup").read_text(), held.read()] == before
    for folder in entered:
        assert os.listdir(folder) == []
        os.close(folder)
    assert_whole(symd, 8200)
    assert totals(symd) == {"book": 8200} and not list(symd.directory.glob("reports/*/remark"))


def test_the_new_copy_is_synced_before_the_old_one_goes(symd, compiled, release, bare, tmp_path):
    store_copies(symd, bare, 1)
    disk = tmp_path / "disk"
    disk.mkdir()
    env = {**roots(release), "LD_PRELOAD": preload(compiled, "watched_disk"), "DISK": str(disk)}
    for name in "report.txt", "report.json":
        (disk / "broken").write_text(name)
        result = symd.ctl("resolve", env=env, check=False)
        assert result.returncode == 1 and "cannot replace" in result.stderr
        assert totals(symd) == {"": 1}
    (disk / "broken").write_text(f"{symd.directory}/reports")
    assert symd.ctl("resolve", env=env, check=False).returncode == 1
    [old] = symd.directory.glob("replacing-*/reports/*/report.json")
    assert json.loads(old.read_text())["signature"] == bare["signature"]


def test_a_terminal_gets_a_progress_bar(symd, release, bare):
    store_copies(symd, bare, 3)
    ours, theirs = pty.openpty()
    symd.ctl("resolve", env=roots(release), stderr=theirs)
    os.close(theirs)
    drawn = b""
    with suppress(OSError):
        while piece := os.read(ours, 4096):
            drawn += piece
    os.close(ours)
    assert re.match(rb"\r0/3 \[\.+\]", drawn) and drawn.endswith(b"\r\x1b[K")
