"""What CI systems get: run's verdict, the exports and the metrics."""
import json
import os
import re
import shutil
import signal
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import pytest

from bug_programs import ASAN, BUGS, build, groups, json_lines, push, script
from harness import FIXTURES, PROGRAMS, ROOT, SYMCTL, marked_line, run
from stores import export_of, id_of

HOSTILE = b"\x1b[2J\x1b]0;x\x07\r\nv1-0\t\"'<b>&amp;]]>{0}[a](1)%s\\\xff\xc2\x9b\xe2\x80\xaeend"
AS_TEXT = (r"""\x1b[2J\x1b]0;x\x07\x0d\x0av1-0\x09"'<b>&amp;]]>{0}[a](1)%s"""
           r"\\xff\xc2\x9b\xe2\x80\xaeend")
IN_JSON = HOSTILE.decode(errors="backslashreplace")


@pytest.fixture
def bugs(compiled):
    program = build(compiled, "gcc", ASAN, "-O0")
    return lambda *names: script([(program, name) for name in names])


def sarif_run(symd, *options, **more):
    """With SARIF_SCHEMA, the path of the specification's JSON schema, that is checked too."""
    log = json.loads(symd.ctl("export", "--format", "sarif", *options, **more).stdout)
    if "SARIF_SCHEMA" in os.environ:
        with open(os.environ["SARIF_SCHEMA"]) as schema:
            jsonschema.validate(log, json.load(schema), format_checker=jsonschema.FormatChecker())
    [only] = log["runs"]
    assert log["version"] == "2.1.0" and only["tool"]["driver"]["name"] == "symd"
    rules = [rule["id"] for rule in only["tool"]["driver"]["rules"]]
    assert len(set(rules)) == len(rules)
    for result in only["results"]:
        assert rules[result["ruleIndex"]] == result["ruleId"]
        assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        assert len(set(map(json.dumps, result["stacks"]))) == len(result["stacks"])
    return only


def junit_suite(symd, *options):
    document = symd.ctl("export", "--format", "junit", *options).stdout
    run("xmllint", "--noout", "-", input=document)
    [suite] = ElementTree.fromstring(document)
    assert [int(suite.get(key)) for key in ("tests", "failures", "skipped")] == [
        len(suite.findall(path)) for path in ("testcase", "*/failure", "*/skipped")]
    return suite


@pytest.mark.sanitized
def test_a_run_ends_with_a_summary_by_bug(symd, bugs):
    symd.ctl("run", *bugs("sum_row"))
    result = symd.ctl("run", *bugs("copy_name", "stale_row", "stale_row"))
    stale, copy = groups(symd, "--run", "last")
    assert (result.stdout, result.stderr.count("ERROR: AddressSanitizer")) == ("", 3)
    program = stale["program"]
    assert result.stderr.splitlines()[-3:] == [
        f"symctl: 3 reports of 2 bugs in run {symd.list()[-1]['run']}",
        f"  {stale['signature']}      2  heap-use-after-free in read_cell "
        f"(bugs.c:{marked_line(BUGS, 'read_cell')})  from {program} stale_row",
        f"  {copy['signature']}      1  heap-buffer-overflow in copy_name "
        f"(bugs.c:{marked_line(BUGS, 'copy_name')})  from {program} copy_name"]
    assert symd.ctl("run", "-q", *bugs("sum_row")).stderr.startswith("symctl: 1 report of 1 bug ")
    assert symd.ctl("run", "-q", "--no-summary", *bugs("sum_row")).stderr == ""


def test_error_exitcode_fails_only_a_command_that_passed_with_reports(symd):
    def status(command):
        return symd.ctl("run", "--error-exitcode=42", "sh", "-c", command, check=False).returncode
    report = f"""echo '{{"title": "x"}}' | {SYMCTL} submit -"""
    assert [status(command) for command in (report, "true", f"{report}; exit 7", "exit 7",
                                            f"{report}; kill $$")] == [42, 0, 7, 7, -signal.SIGTERM]


def test_reports_that_cannot_be_seen_do_not_pass_for_none(daemon):
    """As with a socket that is mounted into a container."""
    push(daemon, "early")  # by now the daemon's first pruning, which remakes the folder, is over
    (daemon.directory / "reports").rename(daemon.directory / "out-of-sight")
    result = daemon.ctl("run", "--error-exitcode=1", "true", check=False)
    assert result.returncode == 125 and "could not be checked" in result.stderr
    daemon.ctl("run", "true")


@pytest.mark.sanitized
def test_a_baseline_lets_known_bugs_pass(symd, bugs, tmp_path):
    known = tmp_path / "known.txt"
    summary = symd.ctl("run", "-q", *bugs("sum_row")).stderr
    [signature] = [group["signature"] for group in groups(symd)]
    for content in (summary, symd.ctl("groups").stdout, symd.ctl("groups", "-fjson").stdout,
                    f"\ufeff# known\r\n\r\n \t\x1b[1m{signature.upper()}\x1b[0m # flaky"):
        known.write_text(content)
        result = symd.ctl("run", "-q", "--baseline", known, *bugs("sum_row"))
        assert f"; 0 not in {known}\n  {signature}  known " in result.stderr
    for options, status in (((), 1), (("--error-exitcode=9",), 9), (("--error-exitcode=0",), 0)):
        result = symd.ctl("run", "-q", *options, "--baseline", known,
                          *bugs("sum_row", "stale_row"), check=False)
        assert result.returncode == status
        assert [line.split()[1] for line in result.stderr.splitlines()[1:]] == ["new", "known"]


@pytest.mark.parametrize("content, complaint", [
    (None, "No such file"), (b"\n\nv1-0123\n", "known.txt:3: 'v1-0123' does not start with"),
    (b'{"count": 1}', "known.txt:1: a line of JSON must be"),
    ("v1-0123456789abcdef\n".encode("utf-16"), "UTF-16"),
    (b"# old\rv1-0123456789abcdef\r", "CR alone")])
def test_a_bad_baseline_stops_the_run_before_it_starts(symd, tmp_path, content, complaint):
    if content:
        (tmp_path / "known.txt").write_bytes(content)
    result = symd.ctl("run", "--baseline", tmp_path / "known.txt", "echo", "ran", check=False)
    assert (result.returncode, result.stdout) == (125, "") and complaint in result.stderr


def test_a_baseline_of_another_version_is_pointed_out(symd):
    result = symd.ctl("run", "--baseline", "/dev/stdin", "true", input="v3-0123456789abcdef\n")
    assert "signatures that do not start with v1- or v2-" in result.stderr


@pytest.mark.sanitized
def test_exports(symd, bugs, tmp_path):
    symd.ctl("run", *bugs("copy_name", "stale_row", "stale_row"))
    stale, copy = groups(symd)
    assert json_lines(symd.ctl("export", "--format", "jsonl")) == symd.reports()
    known = tmp_path / "known.txt"
    known.write_text(stale["signature"])
    assert json_lines(symd.ctl("export", "--baseline", known)) == [symd.show(copy["latest"])]

    log = sarif_run(symd, "--baseline", known, cwd=ROOT)
    assert unquote(log["originalUriBaseIds"]["SRCROOT"]["uri"]) == f"file://{ROOT}/"
    assert [(result["ruleId"], result["occurrenceCount"], result["baselineState"],
             result["partialFingerprints"], len(result["stacks"])) for result in log["results"]
            ] == [("heap-use-after-free", 2, "unchanged",
                   {"symdSignature/v1": stale["signature"]}, 3),
                  ("heap-buffer-overflow", 1, "new", {"symdSignature/v1": copy["signature"]}, 2)]
    [place] = log["results"][1]["locations"]
    assert place["logicalLocations"][0]["fullyQualifiedName"] == "copy_name"
    assert place["physicalLocation"]["region"]["startLine"] == marked_line(BUGS, "copy_name")
    assert place["physicalLocation"]["artifactLocation"] == {
        "uri": "tests/fixtures/triage/bugs.c", "uriBaseId": "SRCROOT"}
    assert "/../" not in json.dumps(log)
    [outside] = sarif_run(symd, "--source-root", "/absent/", "--kind", "*overflow")["results"]
    assert unquote(outside["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == (
        f"file://{BUGS}")

    [whole] = sarif_run(symd, "--source-root", "/", "--kind", "*overflow")["results"]
    assert unquote(whole["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == (
        str(BUGS)[1:])

    skipped, failed = junit_suite(symd, "--baseline", known)
    assert skipped.find("skipped") is not None
    assert failed.get("name") == f"heap-buffer-overflow in copy_name ({copy['signature']})"
    assert failed.find("failure").text.endswith(symd.ctl("show", copy["latest"]).stdout)


def test_exports_of_nothing(symd):
    assert sarif_run(symd)["results"] == []
    assert [case.get("name") for case in junit_suite(symd)] == ["no reports"]


def test_sarif_of_reports_with_little_in_them(symd, compiled, orchard):
    source = PROGRAMS / "signed_overflow.c"
    symd.ctl("run", build(compiled, "gcc", "-fsanitize=undefined", source=source))
    stack = {"frames": [{"pc": "0xffffffffffffff00", "kind": "exact"}]}
    symd.submit({"stacks": [stack, stack, {}]})
    symd.submit(orchard.apples.report(path="/absent/lib a.so"))
    found = {result["ruleId"]: result.get("locations", [{}])[0].get("physicalLocation")
             for result in sarif_run(symd, cwd=PROGRAMS)["results"]}
    assert found["signed-integer-overflow"]["artifactLocation"]["uri"] == source.name
    assert found["report"]["artifactLocation"]["uri"] == "unknown-program"
    assert found["bruised"] == {
        "artifactLocation": {"uri": "file:///absent/lib%20a.so"},
        "address": {"absoluteAddress": orchard.apples.return_address - 1 - orchard.apples.bias}}


@pytest.mark.parametrize("form", ["jsonl", "sarif", "junit"])
def test_a_damaged_report_fails_an_export_but_not_its_other_reports(daemon, form):
    lost, whole = push(daemon, "lost"), push(daemon, "whole")
    for file in (daemon.directory / "reports" / lost["id"]).iterdir():
        file.write_text("{")
    result = daemon.ctl("export", "--format", form, check=False)
    assert result.returncode == 1 and lost["id"] in result.stderr
    assert whole["signature"] in result.stdout
    assert result.stdout.count('"physicalLocation"') == (form == "sarif")


def test_reports_held_by_a_stuck_daemon_fail_an_export(daemon):
    stored = push(daemon, "stored")
    daemon.daemon.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.daemon.pid, os.WSTOPPED)
    hasty = {"SYMD_DEADLINE_MS": "20"}
    shutil.copytree(FIXTURES / "formats" / "1" / "journal", daemon.directory / "journal",
                    dirs_exist_ok=True)
    result = daemon.ctl("export", env=hasty, check=False)
    assert result.returncode == 1 and "pending in the daemon" in result.stderr
    assert json_lines(result) == [stored]
    assert json_lines(daemon.ctl("show", "-fjson", stored["id"], env=hasty)) == [stored]


def metrics(symd):
    result = symd.ctl("status", "--format", "prometheus", check=False)
    run("promtool", "check", "metrics", input=result.stdout)
    return result.returncode, dict(line.rsplit(" ", 1) for line in result.stdout.splitlines()
                                   if not line.startswith("#"))


@pytest.mark.ci
def test_prometheus(symd, orchard):
    status, values = metrics(symd)
    assert (status, values["symd_up"], values["symd_store_reports"]) == (3, "0", "0")
    symd.start()
    for _ in range(3):
        symd.show(symd.submit(orchard.apples.report()))
    status, values = metrics(symd)
    expected = {"symd_up": "1", "symd_reports_received_total": "3", "symd_store_reports": "3",
                "symd_cache_hits_total": "2", "symd_indexes_built_total": "1",
                'symd_latency_seconds_count{step="acknowledge"}': "3"}
    assert status == 0 and {name: values[name] for name in expected} == expected
    assert 0 < float(values['symd_latency_seconds{step="store",quantile="0.5"}']) < 120
    longest = float(values['symd_latency_seconds{step="store",quantile="1"}'])
    assert longest <= float(values['symd_latency_seconds_sum{step="store"}']) <= 3 * longest


@pytest.mark.ci
def test_prometheus_counts_programs_within_a_limit_and_never_down(symd):
    sample = json.loads(export_of([0]))
    names = ['a"b\\c\n'] * 2 + [f"program-{number}" for number in range(210)]
    symd.ctl("import", "-", input="".join(
        json.dumps({**sample, "id": id_of(number), "process": {"program": f"/bin/{name}"}}) + "\n"
        for number, name in enumerate(names)))
    symd.ctl("prune", "--all")
    counts = {name.partition("{")[2]: int(value) for name, value in metrics(symd)[1].items()
              if name.startswith("symd_program_reports_total")}
    assert len(counts) == 201 and sum(counts.values()) == len(names)
    assert counts['program="(other)",kind="(other)"}'] == 11
    assert counts[r'program="a\"b\\c\\x0a",kind="data race"}'] == 2


def assert_harmless(output):
    output.encode()
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e]", output)
    assert "\nv1-0\t" not in output


def sarif_text(message):
    """As a viewer shows it, by sections 3.11.5 and 3.11.6."""
    assert not re.search(r"[][{}]", re.sub(r"\\[][\\]|{{|}}", "", message["text"]))
    return re.sub(r"\\([][\\])|([{}])\2", lambda match: match[1] or match[2], message["text"])


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [(), (ASAN,)])
def test_hostile_names_stay_text(symd, tmp_path, flags):
    name, file = "f" * len(HOSTILE), "s" * len(HOSTILE)
    (tmp_path / f"{file}.c").write_text(
        f"static int {name}(char *p) {{ return *p; }}\nint main(void) {{ return {name}(0); }}\n")
    run("gcc", "-g", *flags, f"{file}.c", "-o", "tame", cwd=tmp_path)
    program = tmp_path / "app"
    program.write_bytes((tmp_path / "tame").read_bytes().replace(name.encode(), HOSTILE)
                        .replace(file.encode(), HOSTILE))
    program.chmod(0o755)
    printed = symd.ctl("run", "--", program, os.fsdecode(HOSTILE), check=False).stderr
    assert_harmless(printed)
    assert f"in {AS_TEXT} {tmp_path}/{AS_TEXT}.c:1" in printed
    assert f"({AS_TEXT}.c:1)" in printed.splitlines()[-1]
    check_every_format(symd, "function")
    [result] = sarif_run(symd, cwd=tmp_path)["results"]
    assert sarif_text(result["message"]).endswith(f" in {AS_TEXT}")
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%.-]+", uri, re.ASCII) and unquote(uri) == f"{IN_JSON}.c"


@pytest.mark.sanitized
@pytest.mark.ci
def test_hostile_titles_stay_text(daemon):
    push(daemon, HOSTILE, program=HOSTILE, title=HOSTILE)
    check_every_format(daemon, "title")
    log = sarif_run(daemon)
    assert sarif_text(log["results"][0]["message"]) == AS_TEXT
    assert sarif_text(log["tool"]["driver"]["rules"][0]["shortDescription"]) == AS_TEXT
    assert re.fullmatch(r"[\w-]+", log["results"][0]["ruleId"], re.ASCII)
    assert metrics(daemon)[0] == 0


def check_every_format(symd, key):
    def output(*arguments):
        text = symd.ctl(*arguments, text=False).stdout.decode()
        assert_harmless(re.sub("\x1b\\[(0|1|2|1;3[134])m", "", text))
        return text
    for command in (("list",), ("groups",), ("watch", "--since=1h", "-n1")):
        [row] = output(*command).splitlines()
        assert AS_TEXT in row
        assert json.loads(output(*command, "-fjson"))[key] == IN_JSON
    for command in (("show",), ("show", "--color=always", "-C1"), ("show", "--resolve"),
                    ("watch", "--since=1h", "-n1", "--full")):
        assert AS_TEXT in output(*command)
    for command in (("show", "-fjson"), ("show", "-fraw"), ("export",)):
        [line] = output(*command).splitlines()
        report = json.loads(line)
        assert IN_JSON in (report["process"]["program"], *report["process"]["argv"])
    output("export", "-fsarif")
    output("export", "-fjunit")
    [case] = junit_suite(symd)
    [failure] = case
    assert AS_TEXT in failure.text and len(failure) == 0


def test_every_command_has_help_with_examples_and_a_version(symd):
    commands = re.findall(r"^  ([a-z]+) +[a-z]", symd.ctl("--help").stdout.split("Examples")[0],
                          re.MULTILINE)
    assert {"run", "groups", "watch", "export", "prune", "index"} <= set(commands)
    for command in commands:
        assert f"symctl {command}" in symd.ctl(command, "--help").stdout.split("Example")[1]
        assert symd.ctl(command, "--version").stdout == symd.ctl("--version").stdout
