"""The rules that hold wherever bugs are shown: their order, their location and their command."""
import shutil

import pytest

from bug_programs import configure, json_lines
from harness import marked_line, run
from results import (RESULTS, check_out, export, junit_cases, line_of, provoke, sarif_place,
                     sarif_results, signature_at, signatures_in)

FORMATS = ("sarif", "junit", "github", "markdown", "html")


@pytest.mark.sanitized
def test_writes_and_uses_after_free_come_before_more_frequent_reads_and_leaks(symd, tmp_path):
    checkout = check_out(tmp_path / "work")
    counts = {"null": 3, "write": 2, "freed": 1, "read": 4, "leak": 5}
    summary = provoke(symd, checkout, *(bug for bug in counts for _ in range(counts[bug])))
    expected = [signature_at(symd, checkout, bug) for bug in counts]
    assert signatures_in(summary) == expected
    assert signatures_in(symd.ctl("groups").stdout) == expected
    assert signatures_in(symd.ctl("gate", check=False).stdout) == expected
    assert signatures_in(symd.ctl("groups", "-n1").stdout) == expected[:1]
    for form in FORMATS:
        assert signatures_in(export(symd, form)) == expected, form


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_the_location_is_the_top_frame_inside_the_checkout(symd, tmp_path, compiler):
    checkout = check_out(tmp_path / "work", compiler=compiler)
    run("git", "init", "-q", checkout)
    headline = f"heap-buffer-overflow in read_past (table.c:{line_of('read')})"
    assert headline in provoke(symd, checkout, "read", cwd=checkout / "build")
    assert headline in symd.ctl("groups", cwd=checkout / "build").stdout
    [group] = json_lines(symd.ctl("groups", "-fjson", cwd=checkout))
    assert group["function"] == "read_past"
    assert group["position"].endswith(f"src/table.c:{line_of('read')}")
    [result] = sarif_results(symd, cwd=checkout)
    assert sarif_place(result) == ("src/table.c", line_of("read"))
    assert result["message"]["text"].endswith(" in read_past")
    [case] = junit_cases(symd, cwd=checkout)
    assert " in read_past " in case.get("name")
    assert (case.get("file"), case.get("line")) == ("src/table.c", str(line_of("read")))

    # With no frame in the checkout, the top frame stays.
    (tmp_path / "other").mkdir()
    header = tmp_path / "work" / "dependency" / "src" / "cells.h"
    [result] = sarif_results(symd, cwd=tmp_path / "other")
    assert sarif_place(result) == (f"file://{header}", marked_line(header, "dependency"))


@pytest.mark.sanitized
@pytest.mark.parametrize("how", ["kept", "removed", "named", "mapped"])
def test_a_shard_that_was_built_in_another_folder(symd, tmp_path, how):
    shard = tmp_path / "shard" / "checkout"
    check_out(shard.parent, *([f"-ffile-prefix-map={shard}/build=build"] * (how == "mapped")))
    provoke(symd, shard, "read", "write")
    merge = shutil.copytree(RESULTS / "checkout", tmp_path / "merge")
    if how != "kept":
        shutil.rmtree(shard.parent)
    results = sarif_results(symd, *(["--source-root", shard] * (how == "named")), cwd=merge)
    assert list(map(sarif_place, results)) == [
        ("src/table.c", line_of("write")), ("src/table.c", line_of("read"))]


def test_a_dependency_that_the_build_downloads_is_not_the_checkout(symd, tmp_path):
    downloaded = tmp_path / "work" / "checkout" / "_deps"
    checkout = check_out(tmp_path / "work")
    shutil.copytree(RESULTS / "dependency", downloaded)
    run("gcc", "-g", "-fsanitize=address", f"-I{downloaded}", "src/table.c", "-o", "build/table",
        cwd=checkout)
    assert " in read_past " in provoke(symd, checkout, "read")


@pytest.mark.sanitized
@pytest.mark.parametrize("settings", ["", "store_reports_per_bug = 1"])
@pytest.mark.parametrize("word, shown", [("@@", " "), ("--file=@@", " --file="), ("-", " - &lt; ")])
def test_the_rerun_command_has_the_smallest_input(symd, tmp_path, settings, word, shown):
    """With that setting, the smallest input's report is only counted."""
    configure(symd, settings)
    checkout = check_out(tmp_path / "work")
    (tmp_path / "crashes").mkdir()
    for name, size in (("a-large", 500), ("m-small", 1), ("z-large", 900)):
        (tmp_path / "crashes" / name).write_bytes(bytes(size))
    symd.ctl("triage", "-j1", tmp_path / "crashes", "--", checkout / "build/table", "write", word)
    in_xml = f"/table write{shown}{tmp_path}/crashes/m-small"
    command = in_xml.replace("&lt;", "<")
    [result] = sarif_results(symd)
    assert result["properties"]["command"].endswith(command)
    assert "WRITE of size" in run("sh", "-c", result["properties"]["command"], check=False).stderr
    assert command in symd.ctl("show", *signatures_in(str(result))).stdout
    for form in FORMATS:
        text = export(symd, form).replace("\\u003c", "<")
        assert (command in text or in_xml in text) and "-large" not in text, form
