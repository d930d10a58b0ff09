"""Signatures, measured on real projects from Debian's source packages. `make check-planted` runs
this, and lib/finish/README.md has the method and the figures."""
import re
import shutil

import pytest

from bug_programs import UNMERGED_CALLS, json_lines
from harness import BUILD, CLEAN_ENV, Symd, run
from planted_bugs import FIRST_SAMPLE, HELD_OUT_SAMPLE

pytestmark = pytest.mark.opt_in
GCC, CLANG = ("gcc", "g++"), ("clang-19", "clang++-19")
# The manual asks for these in an optimized build.
WHOLE_STACKS = "-fno-omit-frame-pointer -fno-optimize-sibling-calls"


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
    for path in (*folder.rglob("*.[ch]"), *folder.rglob("*.cpp"), *folder.rglob("*.cc")):
        text, count = re.subn(rf"\b({project.callers})\b(?!\.)", r"renamed_\1",
                              path.read_text("latin-1"))
        if count:
            path.write_text(text, "latin-1")
        renamed += count
    assert renamed


# Each build is in a checkout of its own.
CHANGES = {"code added above": {"change": add_code}, "reformatted": {"change": reformat},
           "callers renamed": {"change": rename_callers}, "gcc -O2": {"flags": "-O2"},
           **{f"clang -O{level}": {"compilers": CLANG, "flags": f"-O{level}"}
              for level in range(3)}}
# The changes that do turn the gate red. lib/finish/README.md says why.
MERGING = ["gcc -O2", "clang -O1", "clang -O2"]
RED = {"libyaml-address-fatal": MERGING, "expat-address-leaks": ["callers renamed"]}


def name_of(project):
    return f"{project.package}-{project.sanitizer}"


def is_repeatable(project):
    """Which accesses race, if any, changes from run to run."""
    return project.sanitizer != "thread"


def build(checkout, project, compilers, flags):
    flags = f"-g -w -fsanitize={project.sanitizer} {flags} {WHOLE_STACKS}"
    run("sh", "-c", project.build, cwd=checkout, timeout=900,
        env={**CLEAN_ENV, "CC": compilers[0], "CXX": compilers[1], "FLAGS": flags})


def check_out(checkout, project, compilers, flags):
    """A large project is built once with each compiler, and its objects are kept."""
    source = BUILD / "planted" / project.package
    if project.reuses_objects:
        built = source.with_name(f"{name_of(project)}-{compilers[0]}{flags}")
        if not built.exists():
            shutil.copytree(source, built)
        build(built, project, compilers, flags)
        source = built
    return shutil.copytree(source, checkout)


def plant(checkout, project, bugs, change=None, compilers=GCC, flags="-O0"):
    check_out(checkout, project, compilers, flags)
    for bug in bugs:
        text = (checkout / bug.file).read_text()
        at = text.index(bug.old, text.rindex(bug.after))
        (checkout / bug.file).write_text(text[:at] + bug.new + text[at + len(bug.old):])
    if change:
        change(checkout, project)
    build(checkout, project, compilers, flags)


def run_suite(folder, project, bugs, **how):
    """Returns the store of one run of the project's tests."""
    checkout = folder / "checkout"
    plant(checkout, project, bugs, **how)
    symd = Symd(folder / "symd")
    symd.ctl("run", "-q", "--", "sh", "-c", f"{project.suite}; exit 0", cwd=checkout, timeout=600)
    shutil.rmtree(checkout)
    return symd


def signatures(symd, key="signature"):
    return {report[key] for report in json_lines(symd.ctl("export"))}


def accept(symd):
    """The text of a baseline that has all of the store's bugs."""
    symd.ctl("baseline", symd.directory / "own", "--add")
    return (symd.directory / "own").read_text()


def passes(symd, known):
    baseline = symd.directory / "known"
    baseline.write_text(known)
    status = symd.ctl("gate", "--baseline", baseline, check=False).returncode
    assert status in (0, 1)
    return status == 0


@pytest.mark.parametrize("sample, most_rows", [(FIRST_SAMPLE, 26), (HELD_OUT_SAMPLE, 37)],
                         ids=["first", "held-out"])
def test_no_bug_passes_as_another_or_gains_rows(tmp_path, sample, most_rows):
    rows = old_rows = count = 0
    passed = []
    for project in sample:
        folder = tmp_path / name_of(project)
        clean = run_suite(folder / "clean", project, [])
        before, old_before = signatures(clean), signatures(clean, "signature_v1")
        stores = {bug: run_suite(folder / str(number), project, [bug])
                  for number, bug in enumerate(project.bugs)}
        found = {bug: signatures(symd) - before for bug, symd in stores.items()}
        clean_lines, lines = accept(clean), {bug: accept(symd) for bug, symd in stores.items()}
        for bug, symd in stores.items():
            others = clean_lines + "".join(lines[other] for other in lines if other != bug)
            old = len(signatures(symd, "signature_v1") - old_before)
            print(f"{project.package}: {bug.name}: {len(found[bug])} rows, {old} in version 1")
            if not is_repeatable(project):
                assert not found[bug] or not passes(symd, others)
                continue
            assert found[bug], "the tests do not reach it"
            passed += [bug.name] * passes(symd, others)
            rows, old_rows, count = rows + len(found[bug]), old_rows + old, count + 1
    print(f"{count} repeatable: {rows} rows, {old_rows} in version 1; passed as known: {passed}")
    assert not passed and rows <= most_rows


@pytest.mark.parametrize("project, are_fatal", [
    pytest.param(project, are_fatal, id=f"{name_of(project)}-{'fatal' if are_fatal else 'leaks'}")
    for project in filter(is_repeatable, FIRST_SAMPLE + HELD_OUT_SAMPLE)
    for are_fatal in sorted({bug.is_fatal for bug in project.bugs})])
def test_refactorings_leave_the_gate_green(request, tmp_path, project, are_fatal):
    bugs = [bug for bug in project.bugs if bug.is_fatal == are_fatal]
    known = accept(run_suite(tmp_path / "before", project, bugs))
    red = []
    for name, how in CHANGES.items():
        symd = run_suite(tmp_path / name.replace(" ", "-"), project, bugs, **how)
        assert signatures(symd)
        red += [name] * (not passes(symd, known))
    assert red == RED.get(request.node.callspec.id, [])


def test_the_manuals_flags_keep_calls_apart(tmp_path):
    [project] = [project for project in FIRST_SAMPLE if project.package == "libyaml"]
    bugs = [bug for bug in project.bugs if bug.is_fatal]
    known = signatures(run_suite(tmp_path / "before", project, bugs))
    for number, name in enumerate(MERGING):
        compilers = CHANGES[name].get("compilers", GCC)
        flags = f"{CHANGES[name]['flags']} {UNMERGED_CALLS[compilers[0]]}"
        symd = run_suite(tmp_path / str(number), project, bugs, compilers=compilers, flags=flags)
        assert signatures(symd) == known
