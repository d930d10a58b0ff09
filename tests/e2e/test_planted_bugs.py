"""Signatures, measured on real projects from Debian's source packages. `make check-planted` runs
this, and docs/triage.md has the method and the figures."""
import re
import shutil

import pytest

from bug_programs import json_lines
from harness import BUILD, CLEAN_ENV, Symd, run
from planted_bugs import PROJECTS

pytestmark = pytest.mark.opt_in
GCC = {"CC": "gcc", "CXX": "g++", "FLAGS": "-g -w -fsanitize=address"}
CLANG = {"CC": "clang-19", "CXX": "clang++-19",
         "FLAGS": GCC["FLAGS"] + " -fno-omit-frame-pointer -fno-optimize-sibling-calls"}


def add_code(folder, project):
    for name in project.files.split():
        path = folder / name
        function = f"static int added_{re.sub('[^a-z]', '', name)}(int n) {{ return n; }}\n"
        path.write_text(f"/* A new\n * comment. */\n{function}{path.read_text()}")


def reformat(folder, project):
    run("clang-format-19", "-i", "--style={BasedOnStyle: GNU, ColumnLimit: 50, SortIncludes: false,"
        " InsertBraces: true}", *project.files.split(), cwd=folder)


def rename_callers(folder, project):
    renamed = 0
    for path in (*folder.rglob("*.[ch]"), *folder.rglob("*.cpp")):
        text, count = re.subn(rf"\b({project.callers})\b(?!\.)", r"renamed_\1",
                              path.read_text("latin-1"))
        path.write_text(text, "latin-1")
        renamed += count
    assert renamed


# Each build is in a checkout of its own.
CHANGES = {"code added above": (add_code, GCC), "reformatted": (reformat, GCC),
           "callers renamed": (rename_callers, GCC), "clang": (None, CLANG)}


def run_suite(folder, project, bugs, change=None, compiler=GCC):
    """Returns the store of one run of the project's tests."""
    checkout = shutil.copytree(BUILD / "planted" / project.package, folder / "checkout")
    for bug in bugs:
        text = (checkout / bug.file).read_text()
        at = text.index(bug.old, text.rindex(bug.after))
        (checkout / bug.file).write_text(text[:at] + bug.new + text[at + len(bug.old):])
    if change:
        change(checkout, project)
    if compiler is CLANG:
        compiler = {**CLANG, "FLAGS": f"{CLANG['FLAGS']} {project.clang_level}"}
    run("sh", "-c", project.build, cwd=checkout, env={**CLEAN_ENV, **compiler}, timeout=600)
    symd = Symd(folder / "symd")
    symd.ctl("run", "-q", "--", "sh", "-c", f"{project.suite}; exit 0", cwd=checkout)
    shutil.rmtree(checkout)
    return symd


def signatures(symd, key="signature"):
    return {report[key] for report in json_lines(symd.ctl("export"))}


def passes(symd, known):
    baseline = symd.directory / "known"
    baseline.write_text("".join(f"{signature}\n" for signature in known))
    status = symd.ctl("gate", "--baseline", baseline, check=False).returncode
    assert status in (0, 1)
    return status == 0


def test_each_bug_is_about_one_row_and_none_passes_as_another(tmp_path):
    rows = old_rows = count = 0
    passed = []
    for project in PROJECTS:
        folder = tmp_path / project.package
        clean = run_suite(folder / "clean", project, [])
        before, old_before = signatures(clean), signatures(clean, "signature_v1")
        stores = {bug: run_suite(folder / str(number), project, [bug])
                  for number, bug in enumerate(project.bugs)}
        found = {bug: signatures(symd) - before for bug, symd in stores.items()}
        for bug, symd in stores.items():
            others = before.union(*(found[other] for other in found if other != bug))
            old = len(signatures(symd, "signature_v1") - old_before)
            print(f"{project.package}: {bug.name}: {len(found[bug])} rows, {old} in version 1")
            assert found[bug], "the tests do not reach it"
            passed += [bug.name] * passes(symd, others)
            rows, old_rows, count = rows + len(found[bug]), old_rows + old, count + 1
    print(f"{count} bugs: {rows} rows, {old_rows} in version 1; passed as known: {passed}")
    # These are the manual's figures.
    assert not passed and count == 20 and rows <= 26


@pytest.mark.parametrize("project", PROJECTS, ids=lambda project: project.package)
@pytest.mark.parametrize("are_fatal", [False, True], ids=["leaks", "fatal"])
def test_no_refactoring_turns_the_gate_red(tmp_path, project, are_fatal):
    bugs = [bug for bug in project.bugs if bug.is_fatal == are_fatal]
    known = signatures(run_suite(tmp_path / "before", project, bugs))
    red = []
    for name, (change, compiler) in CHANGES.items():
        symd = run_suite(tmp_path / name.replace(" ", "-"), project, bugs, change, compiler)
        assert signatures(symd)
        red += [name] * (not passes(symd, known))
    assert not red
