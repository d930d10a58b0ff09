"""No password or token reaches a file or an output, whichever way its report came."""
import json
import signal
import sqlite3
from contextlib import closing, suppress

import pytest

import wire
from bug_programs import ASAN, build, configure, groups, json_lines
from hang_support import gcore, hanging, threads_program
from harness import BUILD, PRELOAD, Symd, wait_until

pytestmark = pytest.mark.sanitized

SECRET = "MadeUp"  # each one starts so
ARGUMENTS = ["--password=MadeUp one", "--token", "MadeUpTwo", "postgres://user:MadeUp3@db/rows"]
MASKED = ["--password=***", "--token", "***", "postgres://user:***@db/rows"]
CRASH = ["sh", "-c", "kill -SEGV $$", "sh"]
OUTPUTS = [
    ["list"], ["list", "-fjson"], ["groups"], ["groups", "-fjson"], ["groups", "--by=frame"],
    ["show"], ["show", "-fjson"], ["show", "-fraw"], ["show", "--resolve"],
    ["show", "--color=always"], ["export"], ["export", "-fsarif"], ["export", "-fjunit"],
    ["export", "-fgithub"], ["export", "-fmarkdown"], ["export", "-fhtml"],
    ["export", "-fsuppressions"], ["watch", "--since=@1", "-n1", "-fjson"],
    ["watch", "--since=@1", "-n1", "--full"]]


def assert_no_file_has_a_secret(symd):
    files = [path for path in symd.directory.rglob("*") if path.is_file()]
    assert files and [path for path in files if SECRET.encode() in path.read_bytes()] == []


def assert_no_output_has_a_secret(symd, *results):
    results += tuple(symd.ctl(*command) for command in OUTPUTS)
    results += tuple(symd.ctl("show", group["signature"]) for group in groups(symd))
    assert [result.args for result in results if SECRET in result.stdout + result.stderr] == []


def assert_nothing_is_published(symd, *results):
    assert_no_output_has_a_secret(symd, *results)
    assert_no_file_has_a_secret(symd)


def test_a_crash_under_run(symd):
    result = symd.ctl("run", "--", *CRASH, *ARGUMENTS, check=False)
    assert_nothing_is_published(symd, result)
    assert symd.show()["process"]["argv"] == CRASH + MASKED
    quoted = "'--password=***' --token '***' 'postgres://user:***@db/rows'"
    assert result.stderr.endswith(f" sh {quoted}\n")
    assert symd.ctl("show").stdout.endswith(f" sh {quoted}\n")


def test_a_sanitizer_that_prints_the_command_line(symd, compiled):
    program = build(compiled, "clang-19", ASAN, "-O0")
    result = symd.ctl("run", "--", program, "copy_name", *ARGUMENTS[1:], check=False, env={
        "ASAN_OPTIONS": "print_cmdline=1",
        "PYTEST_CURRENT_TEST": "t.py::test_login[redis://:MadeUp@cache] (call)"})
    assert_nothing_is_published(symd, result)
    assert symd.show()["test"] == "t.py::test_login[redis://:***@cache]"


def test_a_script_and_a_name_of_the_test(symd):
    script = ": --password='MadeUp a b' --level 3; API_KEY=MadeUp; kill -SEGV $$"
    first = symd.ctl("run", "--", "sh", "-c", script, check=False)
    second = symd.ctl("run", "--", *CRASH, check=False, env={"SYMD_TEST": "login token=MadeUp ok"})
    assert_nothing_is_published(symd, first, second)
    scripted, named = symd.reports()
    assert scripted["process"]["argv"][2] == (
        ": --password='***' --level 3; API_KEY=***; kill -SEGV $$")
    assert named["test"] == "login token=*** ok"


def test_a_changed_title(symd):
    retitle = '$0 = "worker --password=MadeUp --port 80"; kill "SEGV", $$'
    source = symd.directory.with_name("retitle.pl")
    source.write_text(retitle)
    result = symd.ctl("run", "--", "perl", source, "x" * 80, check=False)
    assert_nothing_is_published(symd, result)
    assert symd.show()["process"]["argv"][0].strip() == "worker --password=*** --port 80"


def test_innocent_arguments_stay(symd):
    words = ["--gtest_filter=TokenTest.KeepsSecret", "--max-tokens=5", "--password-file=/run/pw1"]
    symd.ctl("run", "--", *CRASH, *words, check=False)
    report = symd.show()
    assert (report["test"], report["process"]["argv"]) == ("TokenTest.KeepsSecret", CRASH + words)


def test_the_journal_of_a_daemon(daemon):
    """The client is not symd's, and masks nothing."""
    message = wire.message(wire.title("cannot reach amqp://u:MadeUp@queue")
                           + wire.process(1, "/opt/app", arguments=["app", *ARGUMENTS])
                           + wire.thread(1, 0, "a --token=MadeUp")
                           + wire.record(wire.NOTE, wire.string("why") + wire.string("pw=MadeUp")))
    assert wire.exchange(daemon.socket, message)[0] == wire.OK
    assert any(b"postgres://user:" in path.read_bytes()
               for path in (daemon.directory / "journal").iterdir())
    assert_no_file_has_a_secret(daemon)
    assert daemon.show()["process"]["argv"] == ["app", *MASKED]
    assert_nothing_is_published(daemon)


def test_what_submit_spools(symd):
    configure(symd, "secret_names = pin\nreports_per_second = 1")
    symd.start()
    raw = {"title": "lost", "test": "app --pin MadeUp", "process": {"argv": ["app", *ARGUMENTS]}}

    def find_spooled():
        symd.ctl("submit", "-", input=json.dumps(raw), check=False)
        with suppress(FileNotFoundError):
            return [path.read_bytes() for path in symd.directory.glob("spool/*.symd")]
    for content in wait_until(find_spooled, "a refused report"):
        assert b"app --pin *" in content and SECRET.encode() not in content


def test_a_live_process_and_its_core(symd, compiled, tmp_path):
    with hanging(threads_program(compiled), "deadlock", *ARGUMENTS) as process:
        results = [symd.ctl("stack", "-fjson", process.pid),
                   symd.ctl("core", "-fjson", gcore(process.pid, tmp_path / "core"))]
    for result in results:
        assert json.loads(result.stdout)["process"]["argv"][2:] == MASKED
    assert_nothing_is_published(symd, *results)


def test_a_fuzzer_and_the_triage_of_its_crashes(symd, compiled, tmp_path):
    source = tmp_path / "target.c"
    source.write_text("int LLVMFuzzerTestOneInput(char *d, long n) { return n ? d[n] : 0; }\n")
    fuzzer = compiled("fuzzer", "clang-19", "-g", "-fsanitize=fuzzer,address", source)
    (tmp_path / "crashes").mkdir()
    found = symd.ctl("run", "--", fuzzer, "-artifact_prefix=crashes/", "--token=MadeUp",
                     cwd=tmp_path, check=False)
    sorted_out = symd.ctl("triage", "-fjson", "crashes", "--", fuzzer, "--token=MadeUp", "@@",
                          cwd=tmp_path)
    assert json_lines(sorted_out)[0]["tests"] == [f"{fuzzer} '--token=***' @@"]
    assert len(symd.list()) == 2
    assert_nothing_is_published(symd, found, sorted_out)


def test_a_log_that_filter_stores(symd, compiled):
    program = build(compiled, "gcc", ASAN, "-O0")
    log = symd.run(program, "copy_name", check=False).stderr.replace(
        "\nSUMMARY:", "\nconnecting to https://ci:MadeUp@host\nSUMMARY:")
    symd.ctl("filter", "--store", input=log, env={"SYMD_TEST": "deploy --secret MadeUp"})
    assert symd.show()["test"] == "deploy --secret ***"
    assert_nothing_is_published(symd)


@pytest.fixture
def old_store(symd):
    """As a release that masked nothing left it, with one report stored and one counted."""
    configure(symd, "store_reports_per_bug = 1")
    for test in ("app '--password=***' --token ***", "app postgres://u:***@db"):
        symd.submit({"title": "no redis://:***@h", "test": test,
                     "process": {"argv": ["app", *MASKED]}})
    assert groups(symd)[0]["total"] == 2
    for path in symd.directory.glob("reports/*/*"):
        path.write_text(path.read_text().replace("***", SECRET))
    with closing(sqlite3.connect(symd.catalog())) as catalog, catalog:
        catalog.execute("UPDATE reports SET test = replace(test, '***', ?1), title = "
                        "replace(title, '***', ?1), kind = replace(kind, '***', ?1)", (SECRET,))
    assert all(SECRET in test for [test] in symd.query("SELECT test FROM reports"))
    return symd


def test_an_earlier_store_is_masked_on_the_way_out(old_store):
    assert_no_output_has_a_secret(old_store)
    assert groups(old_store)[0]["tests"] == ["app '--password=***' --token ***",
                                             "app postgres://u:***@db"]
    assert old_store.show()["process"]["argv"] == ["app", *MASKED]


@pytest.mark.parametrize("as_lines", [False, True])
def test_an_earlier_store_is_masked_when_it_is_imported(old_store, tmp_path, as_lines):
    [stored] = old_store.directory.glob("reports/*/report.json")
    lines = tmp_path / "old.jsonl"
    lines.write_text(json.dumps({**json.loads(stored.read_text()), "later": [1, {"key": 2}]}))
    merged = Symd(tmp_path / "merged")
    merged.ctl("import", lines if as_lines else old_store.directory)
    assert_nothing_is_published(merged)
    assert groups(merged)[0]["total"] == (1 if as_lines else 2)
    assert merged.show().get("later") == ([1, {"key": 2}] if as_lines else None)


@pytest.mark.parametrize("mistake", ["", "store_size = lots"])
def test_settings_add_patterns(symd, mistake):
    configure(symd, f"secret_names = --pin, *-licence\n{mistake}\nsecret_values = MadeUp_*")
    words = ["--PIN", "MadeUp", "--site-licence=MadeUp", "--id=MadeUp_7", "--spin=7"]
    result = symd.ctl("run", "--", *CRASH, *words, check=False)
    assert symd.show()["process"]["argv"][4:] == ["--PIN", "***", "--site-licence=***", "--id=***",
                                                  "--spin=7"]
    configure(symd, "")
    assert_nothing_is_published(symd, result)


def test_a_new_pattern_holds_for_stored_reports_and_a_running_daemon(daemon):
    raw = {"title": "x", "process": {"argv": ["app", "--pin=MadeUp"]}}
    daemon.submit(raw)
    assert daemon.show()["process"]["argv"][1] == "--pin=MadeUp"
    configure(daemon, "secret_names = pin")
    assert_no_output_has_a_secret(daemon)
    daemon.daemon.send_signal(signal.SIGHUP)

    def is_masked():
        message = wire.message(wire.title("x") + wire.process(1, arguments=raw["process"]["argv"]))
        wire.exchange(daemon.socket, message)
        stored = daemon.directory / "reports" / daemon.show(wire.id_of(message))["id"]
        return SECRET not in (stored / "report.json").read_text()
    wait_until(is_masked, "the new settings")


def test_a_pattern_that_cannot_match_is_refused_and_not_repeated(symd):
    configure(symd, "secret_values = MadeUp one")
    result = symd.ctl("prune", check=False)
    assert result.returncode == 1 and "symd.conf:1: secret_values takes" in result.stderr
    assert SECRET not in result.stderr


def test_what_the_crash_handler_spools(symd):
    symd.run(*CRASH, *ARGUMENTS, check=False,
             env={"LD_PRELOAD": str(PRELOAD), "SYMD_TEST": "token=MadeUp"})
    assert list(symd.directory.glob("spool/*"))
    assert_no_file_has_a_secret(symd)
    assert symd.show()["process"]["argv"] == CRASH + MASKED


def test_what_a_sanitized_process_spools(symd, compiled):
    program = build(compiled, "clang-19", ASAN, "-O0")
    symd.run(program, "copy_name", *ARGUMENTS[1:], check=False,
             env={"LD_PRELOAD": str(PRELOAD), "ASAN_OPTIONS": "print_cmdline=1"})
    assert list(symd.directory.glob("spool/*"))
    assert_no_file_has_a_secret(symd)
    assert symd.show()["process"]["argv"][2:] == MASKED[1:]


def test_what_the_shim_spools(symd, compiled, tmp_path):
    source = tmp_path / "reports.c"
    source.write_text("""#include <symd.h>
        int main(void)
        {
            static _Alignas(16) char memory[65536];
            return symd_submit(symd_begin(memory, sizeof memory, "no db://u:MadeUp@h", 0), -1) < 0;
        }""")
    program = compiled("reports", "gcc", f"-I{BUILD}/include", source, BUILD / "lib/libsymd.a")
    symd.run(program, *ARGUMENTS)
    assert list(symd.directory.glob("spool/*"))
    assert_no_file_has_a_secret(symd)
    report = symd.show()
    assert (report["title"], report["process"]["argv"][1:]) == ("no db://u:***@h", MASKED)
