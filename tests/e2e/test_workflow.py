"""The GitHub Actions workflow in docs/guide.md."""
import re
import shutil

import pytest

from harness import BUILD, FIXTURES, marked_line, run
from workflow import AFTER_WORKFLOW, WORKFLOW, WorkflowRun, pack


@pytest.mark.opt_in
def test_actionlint_accepts_it():
    """`make check-workflow` installs actionlint, which also gives the commands to shellcheck."""
    run("actionlint", "-", input=WORKFLOW)
    assert run("actionlint", "-", input=WORKFLOW.replace("matrix.shard", "matrix.part"),
               check=False).returncode == 1


@pytest.fixture
def repository(tmp_path):
    return shutil.copytree(FIXTURES / "recipes" / "workflow", tmp_path / "repository")


@pytest.fixture
def push(tmp_path, repository):
    pack(tmp_path / "symd.tar.gz")
    return lambda name, **more: WorkflowRun(tmp_path / name, repository, tmp_path / "symd.tar.gz",
                                            **more)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.ci
def test_it_is_red_for_a_planted_bug_and_green_once_that_is_accepted(symd, repository, push):
    clean = push("clean")
    assert clean.passed and "::" not in clean.log, clean.log
    assert "Passed" in clean.summary and "2 runs watched 2 sanitized" in clean.summary

    source = repository / "src" / "rows.c"
    edit(source, "i < count", "i <= count")
    planted = push("planted")
    assert not planted.passed and "Failed: 1 new bug" in planted.summary, planted.log
    assert re.findall(r"^::error file=(.*?),line=(\d+),", planted.log, re.M) == [
        ("src/rows.c", str(marked_line(source, "fill")))]
    assert "rows[i] = i;" in (planted.artifacts / "symd" / "symd.html").read_text()

    planted.download(repository, {"pattern": "shard-*", "path": "shards"})
    commands = "\n".join(re.findall(r"^    (.*)", AFTER_WORKFLOW, re.M))
    symd.run("sh", "-ec", commands, cwd=repository,
             env={"PATH": f"{BUILD}/bin:{symd.env['PATH']}", "TMPDIR": str(repository.parent)})
    shutil.rmtree(repository / "shards")
    accepted = push("accepted")
    assert accepted.passed and "0 new, 1 known" in accepted.summary, accepted.log


@pytest.mark.ci
def test_it_is_red_for_a_missing_shard_and_for_a_failed_test(repository, push):
    lost = push("lost", lost_shard=2)
    assert not lost.passed and "1 of 2 runs left no record" in lost.summary, lost.log
    edit(repository / "src" / "rows.c", "EXIT_SUCCESS", "EXIT_FAILURE")
    failed = push("failed")
    assert not failed.passed and "gate passed" in failed.log, failed.log
