"""The annotations, the job's summary and the page, and what every export says of its runs."""
import html
import json
import shutil
import subprocess

import pytest

from bug_programs import groups, push
from harness import SYMCTL, run, wait_until
from results import (annotations, check_out, export, in_own_code, junit_cases, line_of, multiply,
                     page_data, provoke, render, rows_of, sarif_place, sarif_results, signature_at,
                     signatures_in, text_of)
from test_large_outputs import stack_of, store

HOSTILE = ("`a`` | \\| </script><!--<img src=x onerror=alert(1)> [l](http://x.test) @me :tada: "
           "&amp; %0A,b=c::d {{data}}\r\n::error::e\n```\n\x1b[2J\u202e")
AS_TEXT = HOSTILE.partition("\r")[0] + r"\x0d\x0a::error::e\x0a```\x0a\x1b[2J\xe2\x80\xae"
FORMATS = ("sarif", "junit", "github", "markdown", "html")


@pytest.fixture
def project(symd, tmp_path):
    """A checkout with a new read, and a baseline with a known write and a fixed use after free."""
    checkout = check_out(tmp_path / "work")
    provoke(symd, checkout, "write", "freed")
    (checkout / "known.txt").write_text(symd.ctl("groups").stdout)
    shutil.rmtree(symd.directory)
    provoke(symd, checkout, "write", "read", "read")
    return checkout


@pytest.mark.sanitized
def test_an_annotation_on_the_line_of_each_new_bug(symd, project):
    run("git", "init", "-q", project)
    [(level, properties, message)] = annotations(symd, "--baseline", "../known.txt",
                                                 cwd=project / "build")
    assert (level, properties) == ("error", {
        "file": "src/table.c", "line": str(line_of("read")),
        "title": f"heap-buffer-overflow in read_past (table.c:{line_of('read')})"})
    assert f"{signature_at(symd, project, 'read')}, 2 reports" in message
    assert f"\nRerun: cd {project} && {project}/build/table read\n" in message
    assert f"  from read_past src/table.c:{line_of('read')}" in message
    assert [each["line"] for _, each, _ in annotations(symd, cwd=project)] == [
        str(line_of("write")), str(line_of("read"))]
    # A path outside the checkout would annotate nothing.
    (project.parent / "other").mkdir()
    assert all("file" not in each for _, each, _ in annotations(symd, cwd=project.parent / "other"))


@pytest.mark.sanitized
def test_a_summary_has_the_new_bugs_first(symd, project):
    body = render(export(symd, "markdown", "--baseline", "known.txt", cwd=project))
    assert text_of(body.find("p")) == (
        "Failed: 1 new bug. 1 new, 1 known and 1 fixed. 1 run watched 3 sanitized processes.")
    assert [each.text for each in body.findall("h3")] == [
        "New bugs", "Known bugs", "Fixed bugs", "Runs"]
    new, known, runs = map(rows_of, body.findall("table"))
    for rows, bug, count in ((new, "read", "2"), (known, "write", "1")):
        assert rows == [[f"heap-buffer-overflow in {bug}_past", f"src/table.c:{line_of(bug)}",
                         count, signature_at(symd, project, bug)]]
    assert [row[2:] for row in runs] == [["status 0", "3", "3"]]
    assert "READ of size 4" in run("sh", "-c", text_of(body.find("pre")), check=False).stderr
    assert "READ of size 4" in text_of(body.find("details/pre"))
    # A bug that was not looked for is not fixed.
    assert "0 fixed" in export(symd, "markdown", "--baseline=known.txt", "--kind=x", cwd=project)


def test_the_exports_of_an_empty_store_and_of_a_clean_run(symd):
    [(level, _, message)] = annotations(symd)
    assert level == "warning" and "no runs" in message
    assert all("In doubt" in export(symd, form) for form in ("markdown", "html"))
    symd.ctl("run", "true")
    assert annotations(symd) == []
    assert all("Passed: no new bugs" in export(symd, form) for form in ("markdown", "html"))
    assert "invocations" not in export(symd, "sarif") and "<error" not in export(symd, "junit")


def assert_all_say(symd, words, *options):
    [log] = json.loads(export(symd, "sarif", *options))["runs"]
    [invocation] = log["invocations"]
    assert invocation["executionSuccessful"] is False
    assert words in invocation["toolExecutionNotifications"][0]["message"]["text"]
    [case] = junit_cases(symd, *options)
    assert words in case.find("error").get("message")
    assert export(symd, "junit", *options).count('tests="1" failures="0" errors="1"') == 2
    [(level, _, message)] = annotations(symd, *options)
    assert level == "error" and words in message
    for form in ("markdown", "html"):
        text = html.unescape(export(symd, form, *options))
        assert "In doubt" in text and words in text and "Passed" not in text
    for form in ("jsonl", "suppressions"):
        assert words in symd.ctl("export", "-f", form, *options).stderr


@pytest.mark.sanitized
def test_every_export_says_that_a_run_was_blind(symd, tmp_path):
    (tmp_path / "a.c").write_text("int main(int count, char **words) { return count + 1 - 2; }")
    run("gcc", "-static", "-fsanitize=undefined", "a.c", "-o", "unheard", cwd=tmp_path)
    assert symd.ctl("run", "--error-exitcode=1", tmp_path / "unheard",
                    check=False).returncode == 125
    assert_all_say(symd, "unheard) is blind: ")
    symd.ctl("run", "true")
    assert annotations(symd, "--run", "last") == []


def test_every_export_says_that_a_run_is_unfinished(symd):
    with subprocess.Popen([SYMCTL, "run", "cat"], env=symd.env, stdin=subprocess.PIPE):
        wait_until(lambda: symd.ctl("runs").stdout, "the run's record")
        assert_all_say(symd, "(cat) is unfinished")


def test_every_export_says_that_a_shard_is_missing(symd):
    symd.ctl("run", "true")
    assert_all_say(symd, "2 of 3 runs left no record", "--runs", "3")


def test_a_bug_that_fails_the_gate_is_exported_after_its_reports_are_pruned(symd, tmp_path):
    checkout = check_out(tmp_path / "work")
    [signature] = signatures_in(provoke(symd, checkout, "write"))
    symd.ctl("prune", "--keep", "0")
    assert symd.ctl("gate", check=False).returncode == 1
    assert all(signature in export(symd, form) for form in FORMATS)
    assert sarif_place(*sarif_results(symd, cwd=checkout)) == ("src/table.c", line_of("write"))


@pytest.mark.sanitized
def test_text_from_programs_stays_text(symd, tmp_path):
    source = tmp_path / "a,b:c%0A`|.c"
    source.write_text("</script> \x1b[2J\n")
    store(symd, [in_own_code(1, kind=HOSTILE, title=HOSTILE, test=HOSTILE,
                             stacks=[{"title": HOSTILE, **stack_of([HOSTILE[:19]], str(source))}],
                             process={"argv": ["app", HOSTILE]})])
    symd.ctl("run", "true", HOSTILE)

    [(_, properties, message)] = annotations(symd, cwd=tmp_path)
    assert list(properties) == ["file", "line", "title"] and properties["file"] == source.name
    assert properties["title"].startswith(AS_TEXT) and message.startswith(AS_TEXT + "\n")

    body = render(export(symd, "markdown", cwd=tmp_path))
    assert {each.tag for each in body.iter()} == set(
        "body h2 h3 h4 p strong code pre table thead tbody tr th td details summary".split())
    [[name, place, count, _]], [[_, command, *_]] = map(rows_of, body.findall("table"))
    assert name.startswith(AS_TEXT + " in ") and (place, count) == (f"{source.name}:1", "1")
    assert "onerror" in command
    for code in body.iter("code"):
        code.text = ""
    assert "onerror" not in text_of(body)

    page = export(symd, "html", cwd=tmp_path)
    assert page.count("</script>") == 2 and "<img" not in page and "<!--" not in page
    [bug] = page_data(page)["bugs"]
    assert bug["kind"] == bug["title"] == bug["tests"][0] == AS_TEXT
    assert bug["details"]["stacks"][0]["frames"][0]["source"]["lines"] == [r"</script> \x1b[2J"]


def test_a_page_quotes_only_the_checkout_and_no_secret(symd, tmp_path):
    checkout = tmp_path / "checkout"
    (checkout / ".git").mkdir(parents=True)
    for private in (tmp_path / "private.c", checkout / ".git" / "config"):
        private.write_text("not for others\n")
    (checkout / "link.c").symlink_to(tmp_path / "private.c")
    (checkout / "login.c").write_text('login("https://me:hunter2@host.test/");\n')
    files = ("../private.c", f"{checkout}/../private.c", f"{checkout}/.git/config",
             f"{checkout}/link.c", f"{checkout}/login.c")
    store(symd, [in_own_code(number, stacks=[stack_of(["f"], file)],
                             process={"argv": ["app", "--password=hunter2"], "cwd": str(checkout)})
                 for number, file in enumerate(files)])
    symd.ctl("run", "true", "--password=hunter2")
    page = export(symd, "html", cwd=checkout)
    assert "not for others" not in page and "host.test" in page
    assert "not for others" not in export(symd, "html", cwd="/")
    assert all("hunter2" not in export(symd, form, cwd=checkout) for form in FORMATS)


@pytest.mark.parametrize("form", ["github", "markdown", "html"])
def test_a_damaged_report_puts_the_verdict_in_doubt(daemon, form):
    lost = push(daemon, "lost")
    (daemon.directory / "reports" / lost["id"] / "report.json").write_text("{")
    result = daemon.ctl("export", "--format", form, check=False)
    assert result.returncode == 1 and "some reports are damaged" in result.stdout


def test_huge_reports_stay_within_githubs_limits(symd):
    ticks = "`" * 9000
    deep = stack_of(f"descend<{'é%' * 150}>{i}" for i in range(2000))
    store(symd, [in_own_code(number, kind="|" * 900, title=ticks, test="\x01" * 900,
                             stacks=[stack_of(["wait"])] * 50 if number else [deep],
                             process={"argv": ["app", "`" * (1500 if number % 2 else 20_000)]})
                 for number in range(60)])
    found = annotations(symd)
    assert len(found) == 60 and all(len(message) <= 4096 for _, _, message in found)
    assert ["50 more are in" in message for _, _, message in found].index(True) == 9
    assert ["Rerun" in message for _, _, message in found] == [False, True] * 30
    summary = export(symd, "markdown")
    assert len(summary.encode()) <= 1024 * 1024
    assert len(rows_of(render(summary).find("table"))) == 60
    [stack] = page_data(export(symd, "html"))["bugs"][0]["details"]["stacks"]
    assert len(stack["frames"]) + stack["leftOut"] == 2000 and stack["leftOut"]


@pytest.mark.ci
def test_a_summary_counts_the_bugs_that_do_not_fit(symd, project):
    multiply(symd, 4000, kind="k" * 300)
    (project / "half.txt").write_text("".join(f"v1-{number:016x}\n" for number in range(1000)))
    summary = export(symd, "markdown", "--baseline", "half.txt", cwd=project)
    assert len(summary.encode()) <= 1024 * 1024
    new, known, _ = map(rows_of, render(summary).findall("table"))
    assert f"\n{len(groups(symd)) - 1000 - len(new)} more new bugs are left out" in summary
    assert f"\n{1000 - len(known)} more known bugs are left out" in summary
    assert len(new) > len(known)
