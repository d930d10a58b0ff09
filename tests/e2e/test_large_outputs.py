"""Huge reports and stores: reading takes little memory, and what is written fits its readers."""
import gzip
import json
import random
import re
import resource
from datetime import datetime, timezone
from xml.etree import ElementTree

import pytest

from bug_programs import json_lines
from harness import SYMCTL, run

LONG = 300_000  # JSON of more bytes than this is read in pieces


def finished(number, **more):
    """A report as `export` writes it, and the only one of its bug."""
    return {"id": f"{number:032x}", "received": "2026-01-31T12:30:00.000000Z",
            "signature": f"v1-{number:016x}", "title": "bad", "kind": "bad", **more}


def stack_of(functions, file="/src/a.c", column=0):
    return {"frames": [
        {"pc": "0x10", "lookup_pc": "0x10", "kind": "exact",
         "source": [{"function": function, "file": file, "line": line, "column": column}]}
        for line, function in enumerate(functions, 1)]}


def store(symd, reports):
    symd.ctl("import", "-", input="".join(json.dumps(report) + "\n" for report in reports))


def noise(generator, size):
    return generator.randbytes(size // 2).hex()


def sarif_within_limits(symd, *options):
    result = symd.ctl("export", "-fsarif", *options)
    assert len(gzip.compress(result.stdout.encode(), 6)) < 10_000_000
    [log] = json.loads(result.stdout)["runs"]
    rules = log["tool"]["driver"]["rules"]
    assert len(log["results"]) <= 25_000 and len(rules) <= 25_000
    assert all(len(rule["id"]) <= 255 and len(rule["shortDescription"]["text"]) <= 1024
               for rule in rules)
    for each in log["results"]:
        assert rules[each["ruleIndex"]]["id"] == each["ruleId"]
        assert sum(len(stack["frames"]) for stack in each["stacks"]) <= 1000
    [notice] = log["invocations"][0]["toolExecutionNotifications"]
    assert notice["message"]["text"] in result.stderr
    return log["results"], result.stderr


def junit_within_limits(symd, *options):
    result = symd.ctl("export", "-fjunit", *options)
    assert len(result.stdout.encode()) < 30_000_000
    run("xmllint", "--noout", "-", input=result.stdout)
    [suite] = ElementTree.fromstring(result.stdout)
    assert [int(suite.get(key)) for key in ("tests", "failures", "skipped")] == [
        len(suite.findall(path)) for path in ("testcase", "*/failure", "*/skipped")]
    return suite, result.stderr


def test_one_huge_report(symd):
    deep = stack_of(f"descend<{'é&' * 150}>{i}" for i in range(10_000))
    report = finished(1, kind="{k" * 500, stacks=[deep] + [stack_of(["wait"])] * 149, test="deep",
                      process={"argv": ["app", "x" * 20_000]})
    store(symd, [report])
    assert symd.show()["stacks"] == report["stacks"]

    [result], _ = sarif_within_limits(symd)
    assert result["properties"]["leftOut"] == {"commands": 1, "stacks": 50}
    first = result["stacks"][0]
    assert len(first["frames"]) + first["properties"]["leftOut"]["frames"] == 10_000

    [[failure]], said = junit_within_limits(symd)
    head, tail = re.split(r"\[\d+ bytes are left out\]\n", failure.text.partition("\n\n")[2])
    whole = symd.ctl("show").stdout
    assert whole.startswith(head) and whole.endswith(tail) and "left out" in said
    assert "#0 " in head and "\nSUMMARY: " in tail and "\nRerun: " in tail


@pytest.mark.ci
def test_more_bugs_than_github_takes(symd, tmp_path):
    store(symd, (finished(i, stacks=[stack_of([f"f{i}"])]) for i in range(25_100)))
    known = tmp_path / "known.txt"
    known.write_text("".join(f"v1-{i:016x}\n" for i in range(25_000)))
    results, said = sarif_within_limits(symd, "--baseline", known)
    assert len(results) == 25_000 and "100 bugs are left out, 0 of them new" in said
    assert [each["baselineState"] for each in results].count("new") == 100
    assert len(junit_within_limits(symd)[0]) == 25_100


@pytest.mark.ci
def test_bugs_that_do_not_compress(symd):
    generator = random.Random(1)
    store(symd, (finished(i, title=noise(generator, 400) + '"' * 600, kind=noise(generator, 1000),
                          stacks=[stack_of([noise(generator, 1000)])]) for i in range(9000)))
    results, said = sarif_within_limits(symd)
    assert f"{9000 - len(results)} bugs are left out" in said
    assert results[0]["stacks"] and results[-1]["properties"]["leftOut"] == {"stacks": 1}
    suite, _ = junit_within_limits(symd)
    assert suite[-1][0].get("message").startswith(f"{9001 - len(suite)} more new bugs are left out")


@pytest.mark.ci
def test_a_suppression_file_ends_where_a_runtime_stops_reading(symd):
    leaks = [[f"leak_{bug}_{i}_{'x' * 100_000}" for i in range(240)] for bug in range(3)]
    store(symd, (finished(bug, tool="LeakSanitizer", kind="memory leak",
                          stacks=[stack_of([name]) for name in names])
                 for bug, names in enumerate(leaks)))
    result = symd.ctl("export", "-fsuppressions")
    assert len(result.stdout) < 1 << 26 and "1 bugs are left out" in result.stderr
    assert set(re.findall(r"^leak:\^(.*)\$$", result.stdout, re.M)) == {*leaks[0], *leaks[1]}


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_sarif_columns_count_characters(symd, tmp_path, compiler):
    """The compiler's column for the same line in ASCII is the right one."""
    for name, comment in (("wide", "é→𝄞"), ("thin", "abc")):
        (tmp_path / f"{name}.c").write_text(
            f"int {name}(int *p) {{ /* {comment} */ return *p; }}\nint main() {{ {name}(0); }}\n")
        run(compiler, "-g", f"{name}.c", "-o", name, cwd=tmp_path)
        symd.ctl("run", tmp_path / name, check=False)
    wide, narrow = (report["stacks"][0]["frames"][0]["source"][0]["column"]
                    for report in symd.reports())
    assert wide == narrow + 6

    def regions(*options):
        [log] = json.loads(symd.ctl("export", "-fsarif", *options, cwd=tmp_path).stdout)["runs"]
        assert log["columnKind"] == "unicodeCodePoints"
        return [place["physicalLocation"]["region"] for result in log["results"]
                for place in (result["locations"][0], result["stacks"][0]["frames"][0]["location"])]
    assert regions() == [{"startLine": 1, "startColumn": narrow}] * 4
    (tmp_path / "wide.c").unlink()
    assert regions("--program=wide") == [{"startLine": 1}] * 2


def with_little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))


@pytest.mark.parametrize("command", ["submit", "import"])
@pytest.mark.parametrize("member, complaint", [
    ('"notes":[%s]', "more than 4096 notes"), ('"threads":[%s]', "more than 100000 threads"),
    ('"stacks":[{"frames":[%s]}]', "frames[0].pc is missing"),
    ('"process":{"argv":[[%s]]}', "argv[0] must be a string"),
    ('"later":{"a":[%s,]}', "not valid JSON")])
def test_long_json_is_refused_in_little_memory(symd, command, member, complaint):
    """jansson's tree for each of these takes over 200 MB."""
    text = json.dumps(finished(1))[:-1] + "," + member % ",".join(["{}"] * 1_000_000) + "}"
    result = symd.run(SYMCTL, command, "-", input=text, check=False, preexec_fn=with_little_memory)
    assert result.returncode == 1 and complaint in result.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("end", [
    '"a":[1,2],"b":{"c":[[],{}]} } ', '"a":"\\\\","b":"\\"]"}', '"a":[1,]}', '"a":[1 2]}',
    '"a":[1}}', '"a":[1]} x', '"a" 1}', 'a:1}', '"a":[tru]}', '"a":{"b":[{"c":}]}}', '"a":[1]',
    '"a":[1]2}', '"a":"\\x"}', '"a":"', '"a":[,1]}', '"a":}', '"a":1,}'])
def test_long_json_is_as_strict_as_short(symd, end):
    text = json.dumps(finished(1))[:-1] + "," + " " * LONG + end
    result = symd.ctl("import", "-", input=text, check=False)
    try:
        wanted = json.loads(text)
    except ValueError:
        assert result.returncode == 1 and "not valid JSON" in result.stderr
    else:
        assert json_lines(symd.ctl("export")) == [wanted]


@pytest.mark.sanitized
def test_import_takes_every_spelling_of_a_time(symd):
    good = ["2026-01-31T12:30:00Z", "2026-01-31t12:30:00.25z", "2026-01-31 14:30:00.5+02:00",
            "2025-12-31T23:59:59.123456789-05:30", "2024-02-29T00:00:00-00:00",
            "2026-01-31T12:30:00+0100", "1970-01-01T01:00:00+01:00"]
    wanted = [datetime.fromisoformat(text.upper()).astimezone(timezone.utc)
              .strftime("%Y-%m-%dT%H:%M:%S.%fZ") for text in good] + ["2017-01-01T00:00:00.000000Z"]
    store(symd, (finished(i, received=text)
                 for i, text in enumerate([*good, "2016-12-31T23:59:60Z"])))
    for lines in (symd.list(), json_lines(symd.ctl("export"))):
        assert [line["received"] for line in sorted(lines, key=lambda line: line["id"])] == wanted
    bad = ["2026-02-29T00:00:00Z", "2026-01-31T12:30:00", "2026-01-31T24:00:00Z", "2026-01-31",
           "2026-01-31T12:30:00.Z", "2026-01-31T12:30:00Zx", "1969-12-31T23:59:59Z",
           "2026-00-31T12:30:00Z", "2026-01-00T12:30:00Z", "2026-01-31T12:30:00+24:00"]
    result = symd.ctl("import", "-", check=False, input="\n".join(
        json.dumps(finished(100 + i, received=text)) for i, text in enumerate(bad)))
    assert result.stderr.count("received must be a time since 1970, as in RFC 3339") == len(bad)
