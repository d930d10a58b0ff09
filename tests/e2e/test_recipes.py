"""The first commands of each recipe in docs/guide.md, run on its project."""
import json
import re
import shutil
import textwrap

import pytest

from bug_programs import groups, rerun
from harness import BUILD, FIXTURES, ROOT, Symd

in_ci = (pytest.mark.opt_in, pytest.mark.ci)


def follow(symd, tmp_path, title, project, env=None):
    section = (ROOT / "docs" / "guide.md").read_text().split(f"\n### {title}\n")[1]
    commands = textwrap.dedent(re.search(r"^    .*\n(?:\n?    .*\n)*", section, re.M)[0])
    shutil.copytree(FIXTURES / "recipes" / project, tmp_path / project)
    variables = {"PATH": f"{BUILD}/bin:{symd.env['PATH']}", "HOME": str(tmp_path), **(env or {})}
    return symd.run("sh", "-ec", f"ulimit -c 0\n{commands}", cwd=tmp_path / project, env=variables,
                    check=False)


def test_two_shards_of_a_googletest_suite(symd, tmp_path):
    result = follow(symd, tmp_path, "Shards", "shards")
    assert result.returncode == 0, result.stderr
    assert all(Symd(shard).list() for shard in (tmp_path / "shards" / "artifacts").iterdir())
    found = groups(symd)
    assert {group["kind"]: group["tests"] for group in found} == {
        "heap-use-after-free": ["Ledger.Closes", "Ledger.Closes_twice"],
        "signed-integer-overflow": ["Interest.Huge", "Interest.Large"],
        "heap-buffer-overflow": ["Entries.Last"]}
    for group, words in zip(sorted(found, key=lambda group: group["kind"]),
                            ("heap-buffer-overflow", "heap-use-after-free", "integer overflow")):
        assert words in rerun(symd, group["signature"]).stderr
    [log] = json.loads((tmp_path / "shards" / "symd.sarif").read_text())["runs"]
    assert [each["baselineState"] for each in log["results"]] == ["new"] * 3

    # With no filter, the test is the one on the stack.
    program = tmp_path / "shards" / "build" / "ledger_test"
    symd.ctl("run", "--", program, "--gtest_filter=*twice", check=False)
    assert symd.list()[-1]["test"] == "Ledger.Closes_twice"


@pytest.mark.parametrize("title, project, test", [
    pytest.param("pytest with a sanitized extension", "pytest", r"test_cells\.py::test_freed",
                 marks=in_ci),
    pytest.param("Meson", "meson", "freed", marks=in_ci),
    pytest.param("Automake", "automake", r"freed\.sh", marks=in_ci),
    pytest.param("cargo", "cargo", r".*/deps/cells-\w+", marks=in_ci)])
def test_a_build_system(symd, tmp_path, title, project, test):
    result = follow(symd, tmp_path, title, project)
    assert result.returncode != 0 and "1 report of 1 bug" in result.stderr, result.stderr
    [group] = groups(symd)
    assert "read_freed" in group["function"] and re.fullmatch(test, *group["tests"])
    again = rerun(symd)
    assert again.returncode != 0 and "not found" not in again.stderr


@pytest.mark.opt_in
@pytest.mark.ci
def test_afl(symd, tmp_path):
    """The host's settings stay as they are, and the search ends at its first crash."""
    env = dict.fromkeys(("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_SKIP_CPUFREQ",
                         "AFL_NO_AFFINITY", "AFL_BENCH_UNTIL_CRASH", "AFL_NO_UI"), "1")
    result = follow(symd, tmp_path, "AFL++", "afl", env)
    assert result.returncode == 0, result.stdout + result.stderr
    crashes = set(map(str, (tmp_path / "afl" / "out" / "default" / "crashes").glob("id:*")))
    assert {entry["input"] for entry in symd.list()} == crashes != set()
    assert all(group["signature"] in result.stdout for group in groups(symd))
