"""list, groups, watch, prune and show."""
import json
import os
import pty
import re
import shutil
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from bug_programs import ASAN, BUGS, build, groups, push, script
from harness import SYMCTL, TIMEOUT, marked_line, places, run

DIM, BOLD = "\x1b[2m", "\x1b[1m"


@pytest.fixture
def stored(daemon):
    """Five reports of three bugs."""
    return [push(daemon, "overrun", "/opt/north/app", "aa01"),
            push(daemon, "overrun", "/opt/south/app", "aa02.dd05"),
            push(daemon, "data race", "/opt/test_a[1]", "aa02"),
            push(daemon, "overrun", "/opt/north/app", "bb03.cc04"),
            push(daemon, "leak", "/opt/test_b")]


def numbers(symd, stored, *filters):
    ids = [report["id"] for report in stored]
    return [ids.index(entry["id"]) for entry in symd.list(*filters)]


@pytest.mark.sanitized
def test_filters(daemon, stored):
    third = stored[2]["received"]
    elsewhere = datetime.fromisoformat(third).astimezone(timezone(timedelta(hours=-7)))
    for filters, expected in [
            (("--program", "app"), [0, 1, 3]), (("--program", "ap"), []),
            (("--program", "/opt/north/*"), [0, 3]), (("--program", "test_*"), [2, 4]),
            (("--program", "test_a[1]"), [2]), (("--kind", "*race"), [2]),
            (("--group", stored[0]["signature"]), [0, 1, 3]),
            (("--group", stored[4]["signature"][3:9]), [4]),
            (("--run", "aa02"), [1, 2]), (("--run", "b"), [3]), (("--run", "last"), [3]),
            (("--run", "aa02.d"), [1]), (("--run", "cc"), []),
            (("--since", third), [2, 3, 4]), (("--until", third), [0, 1]),
            (("--since", elsewhere.isoformat()), [2, 3, 4]),
            (("--since", "1h"), [0, 1, 2, 3, 4]), (("--until", "1h"), []),
            (("--until", "@86400"), []), (("--since", "2001-02-03"), [0, 1, 2, 3, 4]),
            (("--kind", "overrun", "--run", "aa02"), [1]), (("--kind", "overrun", "-n2"), [1, 3])]:
        assert numbers(daemon, stored, *filters) == expected, filters
        if "-n2" not in filters:
            assert sum(group["count"] for group in groups(daemon, *filters)) == len(expected)
    local = daemon.ctl("list", "--until", elsewhere.strftime("%Y-%m-%d %H:%M:%S.%f"),
                       env={"TZ": "MST7"})
    assert [line[:12] for line in local.stdout.splitlines()] == [r["id"][:12] for r in stored[:2]]


def test_bad_filters_are_refused(daemon, stored):
    for option, value in [("--since", "yesterday"), ("--since", "2026-02-30"), ("--since", "12"),
                          ("--until", "01/02/2026"), ("--until", "2026-01-01T25:00"),
                          ("--group", "crash"), ("--group", ""), ("--program", ""), ("--run", "")]:
        result = daemon.ctl("prune", option, value, check=False)
        assert result.returncode == 2 and option in result.stderr, (option, value)
    for option in ("--kind", "--program", "--group", "--run"):
        result = daemon.ctl("prune", option, "a", option, "b", check=False)
        assert result.returncode == 2 and f"{option} can be given only once" in result.stderr
    result = daemon.ctl("prune", "--run", "aa", check=False)
    assert result.returncode == 1 and "several runs start with aa" in result.stderr
    assert len(daemon.list()) == 5


@pytest.mark.sanitized
def test_a_row_for_each_bug(daemon, stored):
    first, latest = stored[0], stored[3]
    assert groups(daemon, "-n1") == [{
        "signature": first["signature"], "count": 3, "first_seen": first["received"],
        "last_seen": latest["received"], "program": "/opt/north/app", "program_count": 1,
        "kind": "overrun", "tool": "", "title": "a overrun", "function": "", "position": "",
        "latest": latest["id"], "total": 3, "tests": [], "input": "", "releases": [], "hosts": []}]
    rows = daemon.ctl("groups").stdout.splitlines()
    assert len(rows) == 3 and rows[0].split() == [
        first["signature"], "3", first["received"][:19] + "Z", latest["received"][:19] + "Z",
        "app", "overrun"]
    assert daemon.show(first["signature"][:9])["id"] == latest["id"]


def test_a_name_too_long_for_a_row_is_shortened_and_not_cut(symd, tmp_path):
    (tmp_path / "long.cc").write_text(
        f"struct {'L' * 1100} {{ char c; }} *none;\n"
        "template <class T> T fetch(T *p) { return p[none->c]; }\nint main() { fetch(none); }\n")
    run("g++", "-g", "long.cc", "-o", "long", cwd=tmp_path)
    assert symd.ctl("run", "-q", *script([(tmp_path / "long",)])).stderr.endswith(
        f" SEGV in fetch (long.cc:2)  from {tmp_path}/long\n")


def test_shortened_ids(daemon):
    for start in ("ab12", "ab34"):
        push(daemon, start, report_id=bytes.fromhex(start).ljust(16, b"\0"))
    assert daemon.show("ab1")["kind"] == "ab12"
    assert "several ids start with ab" in daemon.ctl("show", "ab", check=False).stderr
    assert "no report v1-0000" in daemon.ctl("show", "v1-0000", check=False).stderr


def test_with_no_store_nothing_is_found_or_made(symd):
    for command in ("list", "groups", "export"):
        assert symd.ctl(command).stdout == ""
    assert symd.ctl("prune", "--all").stdout.count(" 0 removed") == 2
    assert not symd.directory.exists()


def start_watch(symd, *options):
    watch = subprocess.Popen(["timeout", str(TIMEOUT), SYMCTL, "watch", *options], env=symd.env,
                             text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert "watching" in watch.stderr.readline()
    return watch


@pytest.mark.sanitized
def test_watch_follows_a_store_that_is_made_pruned_rebuilt_and_made_again(symd):
    with start_watch(symd, "--format", "json", "--kind", "wanted*", "-n4") as watch:
        def submit_and_read(title):
            symd.submit({"title": "noise"})
            assert symd.submit({"title": title}) == json.loads(watch.stdout.readline())["id"]
        submit_and_read("wanted first")
        symd.ctl("prune", "--keep", "1")
        submit_and_read("wanted second")
        symd.catalog().unlink()
        submit_and_read("wanted third")
        shutil.rmtree(symd.directory)
        submit_and_read("wanted fourth")
        assert (watch.stdout.read(), watch.wait()) == ("", 0)


def test_watch_starts_in_the_past_only_if_asked(daemon, stored):
    with start_watch(daemon, "--full", "-n1") as watch:
        new = push(daemon, "fresh")
        assert watch.stdout.read() == daemon.ctl("show", new["id"]).stdout
    result = daemon.ctl("watch", "--since", stored[4]["received"], "--full", "-fjson", "-n2")
    assert list(map(json.loads, result.stdout.splitlines())) == [stored[4], new]


def test_watch_ends_with_its_reader(symd):
    with start_watch(symd) as watch:
        watch.stdout.close()
        assert watch.wait() == 0


def test_a_full_disk_ends_each_command(daemon):
    """The title is longer than stdio's buffer, so a failed write leaves nothing to flush."""
    push(daemon, "long", title="x" * 20000)
    with open("/dev/full", "w") as full:
        for command in ("list", "groups", "show", "status", "export", "export -fsarif",
                        "export -fjunit", "watch --since=1h", "watch --since=1h --full"):
            result = daemon.ctl(*command.split(), stdout=full, check=False)
            assert result.returncode == 1 and "No space left" in result.stderr, command


@pytest.mark.sanitized
@pytest.mark.parametrize("options, left", [
    ((), [0, 1, 2, 3, 4]), (("--keep", "3"), [2, 3, 4]), (("--older-than", "1h"), [0, 1, 2, 3, 4]),
    (("--older-than", "0"), []), (("--max-size", "0"), []), (("--kind", "overrun"), [2, 4]),
    (("--program", "/opt/north/*", "--keep", "1"), [1, 2, 3, 4]), (("--all",), [])])
def test_prune_reports(daemon, stored, options, left):
    count = 5 - len(left)
    assert f"Reports: {count} would be" in daemon.ctl("prune", "--dry-run", *options).stdout
    assert f"Reports: {count} removed" in daemon.ctl("prune", *options).stdout
    assert numbers(daemon, stored) == left
    assert set(os.listdir(daemon.directory / "reports")) == {stored[n]["id"] for n in left}
    push(daemon, "later")
    assert daemon.status()["store"]["reports"] == len(left) + 1


def test_prune_cache(daemon, orchard):
    def indexes():
        return len(list((daemon.directory / "cache").glob("*.index")))
    daemon.show(daemon.submit(orchard.apples.report()))
    for options in ((), ("--cache-size", "1G"), ("--all", "--dry-run"), ("--kind", "other")):
        daemon.ctl("prune", *options)
        assert indexes() == 1
    daemon.ctl("prune", "--cache-size", "0")
    assert (indexes(), len(daemon.list())) == (0, 1)
    again = daemon.show(daemon.submit(orchard.apples.report()))
    assert places(again["stacks"][0]) == orchard.apples.call_chain


def test_prune_without_options_takes_the_configured_limits(symd):
    for title in ("first", "second"):
        symd.submit({"title": title})
    (symd.directory / "symd.conf").write_text("store_reports = 1\n")
    symd.ctl("prune")
    assert [entry["title"] for entry in symd.list()] == ["second"]


def on_terminal(symd, *arguments, env=None):
    ours, theirs = pty.openpty()
    with subprocess.Popen([SYMCTL, *arguments], env={**symd.env, **(env or {})}, stdout=theirs):
        os.close(theirs)
        output = b""
        try:
            while data := os.read(ours, 65536):
                output += data
        except OSError:  # the end of a terminal's output
            os.close(ours)
    return output.decode().replace("\r\n", "\n")


@pytest.mark.sanitized
def test_show_on_a_terminal(symd, compiled):
    symd.ctl("run", *script([(build(compiled, "clang-19", ASAN, "-O1"), "copy_name")]))
    shown = on_terminal(symd, "show")
    frames = [re.sub(r" +#\d+ \S+ in (\S+).*", r"\1", line) for line in shown.splitlines()
              if re.search(r"#\d+ 0x", line)]
    assert frames[:3] == [DIM + "__asan_memcpy", BOLD + "copy_name", "main"]
    assert frames[3].startswith(DIM + "__libc_start")
    line = marked_line(BUGS, "copy_name")
    source = BUGS.read_text().splitlines()
    plain = re.sub("\x1b\\[[0-9;]*m", "", shown)
    assert "".join(f"      {'>' if n == line else ' '} {n:5} | {source[n - 1]}\n"
                   for n in range(line - 2, line + 3)) in plain
    for env in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert on_terminal(symd, "show", env=env) == plain
    assert symd.ctl("show", "--color=always", "-C2").stdout == shown
    [text] = (symd.directory / "reports").glob("*/report.txt")
    assert symd.text() == text.read_text()
    assert symd.ctl("show").stdout == on_terminal(symd, "show", "--color=never", "-C0")


def test_source_that_is_changed_unreadable_or_no_file(symd, tmp_path):
    source = tmp_path / "late.c"
    source.write_text("\nint main(int n, char **v) { return *v[n]; } /* \x1b[2J */\r\n")
    run("gcc", "-g", source, "-o", tmp_path / "late")
    symd.ctl("run", *script([(tmp_path / "late",)]))
    bare = symd.ctl("show").stdout
    shown = symd.ctl("show", "-C1").stdout
    assert "/* \\x1b[2J */\n" in shown and "has changed" not in shown
    os.utime(source, (2**32, 2**32))
    assert "has changed since" in symd.ctl("show", "-C1").stdout
    source.chmod(0)
    without_rights = ("setpriv", "--bounding-set=-all") if os.geteuid() == 0 else ()
    assert symd.run(*without_rights, SYMCTL, "show", "-C1").stdout == bare
    source.unlink()
    source.write_text("one line\n")
    assert symd.ctl("show", "-C1").stdout == bare
    source.unlink()
    os.mkfifo(source)
    assert symd.ctl("show", "-C1").stdout == bare


@pytest.mark.parametrize("flags", [(ASAN, "-O0"), ("-O0",)])
def test_names_come_later_or_elsewhere(symd, compiled, tmp_path, flags):
    def top(report):
        return places(report["stacks"][0])[:1]
    built, program = build(compiled, "gcc", *flags), tmp_path / "app"
    run("strip", built, "-o", program)
    symd.ctl("run", *script([(program, "write_null")]))
    before = symd.show()
    expected = [("write_null", BUGS.name, marked_line(BUGS, "write_null"))]
    assert top(before) != expected and symd.show("--resolve") == before

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", built).stdout)[1]
    debug = tmp_path / "debug" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", built, debug)
    installed = {"SYMD_DEBUG_DIRS": str(tmp_path / "debug")}
    after = json.loads(symd.ctl("show", "--resolve", "-fjson", env=installed).stdout)
    assert top(after) == expected
    assert all(after[key] == before[key] for key in ("id", "received", "run"))
    assert f"in write_null {BUGS}:" in symd.ctl("show", "--resolve", env=installed).stdout
    assert symd.reports() == [before]

    program.unlink()
    there = {**installed, "SYMD_DIR": str(tmp_path / "builder")}
    symd.ctl("submit", "-", input=symd.ctl("show", "--format", "raw").stdout, env=there)
    carried = json.loads(symd.ctl("show", "-fjson", env=there).stdout)
    assert (top(carried), carried["signature_v1"]) == (expected, after["signature_v1"])
    # Without the module, the statement is found by its place in its function.
    assert carried["signature"] == after["signature"] != before["signature"]
