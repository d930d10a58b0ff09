"""The records of runs: symctl runs and gate, --run last, and how they are imported and pruned."""
import json
import os
import re
import shutil
import signal
import subprocess
from datetime import datetime, timezone

import pytest

from harness import FIXTURES, PRELOAD, SYMCTL, TIMEOUT, Symd, wait_until
from sanitized_programs import AWKWARD, build


@pytest.fixture
def program(compiled):
    """Each of the arguments `overflow` and `shift` makes a bug of its own."""
    return build(compiled, "gcc", "undefined", AWKWARD)


def rows(symd, *words):
    return [json.loads(line) for line in symd.ctl(*words, "-f", "json").stdout.splitlines()]


def runs(symd, *choice):
    return rows(symd, "runs", *choice)


def gate(symd, *words):
    return symd.ctl("gate", *words, check=False).returncode


def shard(tmp_path, name, *commands):
    store = Symd(tmp_path / "shards" / name)
    for command in commands:
        store.ctl("run", "-q", "--", *command, check=False)
    return store


def accept(symd, path):
    path.write_text(symd.ctl("groups").stdout)
    return path


def start_waiting(symd):
    symctl = subprocess.Popen([SYMCTL, "run", "--", "sh", "-c", "echo; exec cat"], env=symd.env,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    symctl.stdout.readline()
    return symctl


@pytest.mark.sanitized
def test_each_run_has_a_line(symd, program):
    before = datetime.now(timezone.utc)
    symd.ctl("run", "--", "true")
    script = f"{program}; {program} overflow shift; {program} shift; exit 3"
    symd.ctl("run", "--", "sh", "-c", script, check=False)
    symd.ctl("run", "--", "sh", "-c", "kill $$", check=False)
    symd.ctl("run", "--", "no\x1bsuch", check=False)
    listed = runs(symd)
    assert [(run["command"], run["status"], run["reports"], run["blind"]) for run in listed] == [
        ("true", 0, 0, []), (f"sh -c '{script}'", 3, 3, []), ("sh -c 'kill $$'", 143, 0, []),
        (r"$'no\x1bsuch'", 127, 0, [])]
    assert [run["watched"] for run in listed] == [0, 3, 0, 0]
    assert before <= datetime.fromisoformat(listed[0]["started"]) <= datetime.now(timezone.utc)
    assert {entry["run"] for entry in symd.list()} == {listed[1]["id"]}
    text = symd.ctl("runs", "-n", "3").stdout.splitlines()
    assert len(text) == 3 and re.match(rf"{listed[1]['id']} .* status 3 +3 watched +3 reports",
                                       text[0])
    assert runs(symd, "--run", listed[0]["id"][:8]) == listed[:1]
    assert runs(symd, "--since", listed[2]["started"]) == listed[2:]


def test_last_run_may_be_a_clean_one(symd, program):
    symd.ctl("run", "--", program, "overflow")
    assert len(symd.list("--run", "last")) == 1 and gate(symd, "--run", "last") == 1
    symd.ctl("run", "--", program)
    assert symd.list("--run", "last") == [] and gate(symd, "--run", "last") == 0
    assert gate(symd) == 1


@pytest.mark.sanitized
def test_gate_prefers_a_new_bug_to_doubt_and_doubt_to_passing(symd, program, tmp_path):
    assert (gate(symd), gate(symd, "--runs", "0")) == (125, 0)
    symd.ctl("run", "--", program, "overflow")
    result = symd.ctl("gate", "--runs", "2", check=False)
    assert result.returncode == 1 and "signed-integer-overflow" in result.stdout
    known = tmp_path / "known"
    known.write_text(result.stdout)
    assert gate(symd, "--baseline", known, "--runs", "2") == 125
    assert symd.ctl("gate", "--baseline", known, "--runs", "1").stdout == (
        "# gate passed: 0 new bugs, 1 known; 1 run; 1 watched\n")
    assert gate(symd, "--baseline", known, "--run", "0123456789abcdef0") == 125
    assert gate(symd, "--baseline", tmp_path / "missing") == 125


def test_blind_run_says_why_also_after_an_import(symd, compiled, tmp_path):
    unheard = build(compiled, "gcc", "undefined", "lingering.c", "-static")
    symd.ctl("import", shard(tmp_path, "a", [unheard, "overflow"]).directory)
    [run] = runs(symd)
    assert run["blind"] == [f"cannot hear {unheard}: it has a sanitizer, but is linked statically"]
    result = symd.ctl("gate", check=False)
    assert result.returncode == 125 and "linked statically" in result.stdout


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_run_that_is_killed_or_cancelled_is_unfinished(symd, how):
    with start_waiting(symd) as symctl:
        assert [run["status"] for run in runs(symd)] == [None] and gate(symd) == 125
        symctl.send_signal(how)
        symctl.wait(TIMEOUT)
    wait_until(lambda: runs(symd)[0]["ended"], "the collector")
    assert [run["status"] for run in runs(symd)] == [None] and gate(symd) == 125


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-20],
                                    lambda data: bytes(len(data)),
                                    lambda data: data.splitlines(True)[0],
                                    lambda data: data.replace(b'"version": 1', b'"version": 2')])
def test_what_a_power_cut_leaves_is_unfinished_until_a_whole_copy_comes(symd, tmp_path, damage):
    source = shard(tmp_path, "a", ["true"])
    shutil.copytree(source.directory / "runs", tmp_path / "cut" / "runs")
    [path] = (tmp_path / "cut" / "runs").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert gate(Symd(tmp_path / "cut")) == 125
    symd.ctl("import", tmp_path / "cut")
    assert [run["status"] for run in runs(symd)] == [None] and gate(symd) == 125
    symd.ctl("import", source.directory, tmp_path / "cut")
    assert [run["status"] for run in runs(symd)] == [0] and gate(symd) == 0


def test_only_a_run_in_doubt_waits_for_its_record(daemon, compiled, tmp_path):
    unheard = build(compiled, "gcc", "undefined", "lingering.c", "-static")
    for command, is_synced in (("true", False), (unheard, True)):
        daemon.run("strace", "-f", "-y", "-e", "trace=fsync,fdatasync,syncfs", "-o",
                   tmp_path / "trace", SYMCTL, "run", "--", command)
        assert (".jsonl>)" in (tmp_path / "trace").read_text()) == is_synced


def test_runs_inside_another_are_listed_but_count_once(symd, program):
    inner = f"{SYMCTL} run -- {program}"
    symd.ctl("run", "--", "sh", "-c", f"{inner} overflow; {inner}")
    outer, first, second = runs(symd)
    assert first["id"].startswith(outer["id"] + ".") and second["id"].startswith(outer["id"] + ".")
    assert [(run["watched"], run["reports"]) for run in runs(symd)] == [(2, 1), (1, 1), (1, 0)]
    assert len(symd.list("--run", "last")) == 1 and symd.list("--run", second["id"]) == []
    assert symd.ctl("gate", check=False).stdout.endswith("; 1 run; 2 watched\n")


def test_triage_is_a_run(symd, program, tmp_path):
    (tmp_path / "inputs").mkdir()
    for name in "ab":
        (tmp_path / "inputs" / name).touch()
    symd.ctl("triage", tmp_path / "inputs", "--", program, "overflow")
    [run] = runs(symd)
    assert (run["command"], run["status"], run["watched"]) == (f"{program} overflow", 0, 2)


def test_secrets_in_the_command_never_reach_the_disk(symd):
    symd.ctl("run", "--", "env", "API_TOKEN=swordfish1", "sh", "-c", ": --password swordfish2", "-",
             "--token", "swordfish3", "https://me:swordfish4@localhost/", "x" * 100000)
    [path] = (symd.directory / "runs").iterdir()
    assert "swordfish" not in path.read_text() and "API_TOKEN" in path.read_text()
    assert len(runs(symd)[0]["command"]) == 4096


@pytest.mark.sanitized
@pytest.mark.parametrize("form", ["folders", "artifacts", "exports"])
def test_shards_are_merged_once_each(symd, program, tmp_path, form):
    shards = [shard(tmp_path, "a", [program, "overflow"]), shard(tmp_path, "b", [program]),
              shard(tmp_path, "c", [program, "shift"], [program])]
    expected = [{**run, "imported": None} for each in shards for run in runs(each)]
    for each in shards:
        if form == "exports":
            text = each.ctl("export", "--with-runs").stdout
            assert text == each.ctl("export").stdout + each.ctl("runs", "-f", "json").stdout
            assert len(each.ctl("export").stdout.splitlines()) == len(each.list())
            shutil.rmtree(each.directory)
            each.directory.with_suffix(".jsonl").write_text(text.replace("\n", "\r\n"))
        elif form == "artifacts":
            each.run("find", each.directory, "-empty", "-delete")
    for path in sorted((tmp_path / "shards").iterdir()):
        symd.ctl("import", path)
    assert "Runs:    0 stored, 4 known already" in symd.ctl("import", tmp_path / "shards").stdout
    assert [{**run, "imported": None} for run in runs(symd)] == expected
    known = accept(symd, tmp_path / "known")
    assert [gate(symd, "--baseline", known, "--runs", count) for count in (4, 5)] == [0, 125]
    assert [run["id"] for run in runs(symd, "--run", "last")] == [
        expected[i]["id"] for i in (0, 1, 3)]
    assert [entry["kind"] for entry in symd.list("--run", "last")] == ["signed-integer-overflow"]
    symd.ctl("run", "--", "true")
    assert [run["command"] for run in runs(symd, "--run", "last")] == ["true"]


@pytest.mark.parametrize("change", [{"id": "../outside"}, {"status": "0"}, {"blind": None},
                                    {"bugs": [{}]}, {"watched": -1}, {"version": 2}])
def test_bad_record_is_refused_by_its_line(symd, tmp_path, change):
    [run] = runs(shard(tmp_path, "a", ["true"]))
    result = symd.ctl("import", "-", input="\n" + json.dumps({**run, **change}), check=False)
    assert result.returncode == 1 and "input:2: the record of a run is" in result.stderr
    assert runs(symd) == []


def test_store_of_a_release_without_records(symd, program, tmp_path):
    shutil.copytree(FIXTURES / "formats" / "1" / "store", symd.directory)
    old = [entry for entry in symd.list() if entry["run"]]
    assert symd.list("--run", "last") == old[-1:] != [] and runs(symd) == []
    known = accept(symd, tmp_path / "known")
    assert (gate(symd), gate(symd, "--baseline", known)) == (1, 0)
    assert gate(symd, "--baseline", known, "--runs", "1") == 125
    symd.ctl("run", "--", program)
    assert symd.list("--run", "last") == []


def test_record_outlasts_its_reports_and_goes_by_run_or_time(symd, program):
    for step in ("overflow", "shift", "shift"):
        symd.ctl("run", "--", program, step)
    first, second, third = runs(symd)
    for words in (["--all"], ["--keep", "0"], ["--kind", "*"], ["--older-than", "1h"], [],
                  ["--run", "last", "--dry-run"]):
        symd.ctl("prune", *words)
    result = symd.ctl("gate", check=False)
    assert runs(symd) == [first, second, third] and symd.list() == []
    assert result.returncode == 1 and "2 new bugs" in result.stdout
    symd.ctl("prune", "--run", "last")
    assert runs(symd) == [first, second]
    symd.ctl("prune", "--until", second["ended"])
    assert runs(symd) == [second]
    symd.ctl("prune", "--older-than", "0s")
    assert runs(symd) == []


def test_past_the_limit_clean_records_go_first(symd, tmp_path):
    [clean] = runs(shard(tmp_path, "a", ["true"]))
    os.makedirs(symd.directory / "runs")
    for number in range(10000):
        run = {**clean, "id": f"{number:016x}", "started": "2020-01-01T00:00:00Z",
               "status": 0 if number else None}
        (symd.directory / "runs" / f"{run['id']}.jsonl").write_text(json.dumps(run))
    symd.ctl("import", "-", input=json.dumps(clean))
    kept = [run["id"] for run in runs(symd)]
    assert kept == [f"{number:016x}" for number in (0, *range(1002, 10000))] + [clean["id"]]


def test_gate_ends_with_how_many_it_watched(symd, program):
    for command, count in ((["true"], 0), (["sh", "-c", f"{program}; {program}"], 2)):
        said = symd.ctl("run", "--error-exitcode=1", "--", *command).stderr
        assert said == f"symctl: no reports in run {runs(symd)[-1]['id']}; {count} watched\n"
    assert symd.ctl("run", "--", program).stderr == ""
    assert symd.ctl("run", "--error-exitcode=1", "--no-summary", "--", program).stderr == ""


def test_bug_is_fixed_only_if_no_chosen_run_saw_it_or_may_have(symd, program, tmp_path):
    old = Symd(tmp_path / "old")
    old.ctl("run", "--", program, "overflow", "shift")
    known = accept(old, tmp_path / "known")
    kinds = {bug["signature"]: bug["kind"] for bug in rows(old, "groups")}

    def states(*choice):
        return {kinds[bug["signature"]] == "signed-integer-overflow": bug["state"]
                for bug in rows(symd, "groups", "--baseline", known, *choice)}
    shard(tmp_path, "a", [program, "overflow"]).ctl("prune", "--all")
    shard(tmp_path, "b", [program])
    symd.ctl("import", tmp_path / "shards")
    assert states() == states("--run", "last") == {True: "known", False: "fixed"}
    assert states("--run", runs(symd)[1]["id"]) == {True: "fixed", False: "fixed"}
    with start_waiting(symd):
        assert states() == {True: "known"}
        assert "no bug is called fixed" in symd.ctl("groups", "--baseline", known).stderr


def test_a_report_that_cannot_be_read_leaves_the_gate_in_doubt(symd):
    symd.ctl("run", "--", "true")
    symd.run("sh", "-c", "kill -SEGV $$", env={"LD_PRELOAD": str(PRELOAD)}, check=False)
    [spooled] = symd.directory.glob("spool/*")
    spooled.write_bytes(spooled.read_bytes()[:-20])
    assert [gate(symd), gate(symd)] == [125, 125]
    known = symd.directory / "known.txt"
    known.write_text("v2-0123456789abcdef\n")
    summary = symd.ctl("export", "--format", "markdown", "--baseline", known).stdout
    assert "In doubt" in summary and " 0 fixed" in summary
    assert "fixed" not in symd.ctl("groups", "--baseline", known).stdout
    assert symd.ctl("baseline", known, "--drop-fixed", check=False).returncode == 1
    assert known.read_text() == "v2-0123456789abcdef\n"
    [kept] = symd.directory.glob("set-aside/*")
    kept.unlink()
    assert gate(symd) == 0
