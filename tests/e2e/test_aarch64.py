"""The AArch64 tarball under a real AArch64 kernel: `make check-aarch64`.

Booting is slow, so each test is a job, and one machine does them all before the first test looks at
its results. The programs are cross-compiled, once plainly and once with signed return addresses."""
import hashlib
import json
import re
import shlex
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

import hang_support
from harness import BUILD, PROGRAMS, SYMCTL, places, run, symbol_address
from sanitized_programs import PLACEHOLDER, report_count, steady
from shim_support import SOURCES, at, frame_of, functions, notes
from test_crash_handler import CALL, LOAD
from test_sanitizer_matrix import CASES
from test_shim import check_everything, check_signal_stacks
from virtual_machine import boot, made_once, unpack_debian

pytestmark = pytest.mark.opt_in
PROTECTIONS = ["none", "standard"]
FRAME_POINTERS = "-fno-omit-frame-pointer"  # which only AArch64 keeps by default
GUEST_PACKAGES = ["bash", "dash", "coreutils", "grep", "libstdc++-12-dev", "libclang-rt-19-dev",
                  "libclang-common-19-dev", "llvm-19"]
# The compiler, the protection and the linker. Emulation is slow, so the plain build gets one report
# of each sanitizer, and the others every kind.
BUILDS = [("gcc", "none", "bfd"), ("gcc", "standard", "bfd"), ("clang", "standard", "lld-19")]
FIRST_OF_EACH = ["heap_use_after_free.c", "race_global.c", "signed_overflow.c"]
SANITIZED = {f"{compiler}-{protection}-{number}-{case[0]}": (compiler, protection, linker, case)
             for compiler, protection, linker in BUILDS for number, case in enumerate(CASES)
             if (compiler == "clang" or case[1] != "memory")
             and (protection == "standard" or case[0] in FIRST_OF_EACH)}
CRASHES = {"segv": signal.SIGSEGV, "last_call": signal.SIGSEGV, "null_call": signal.SIGSEGV,
           "bus": signal.SIGBUS, "ill": signal.SIGILL, "through_handler": signal.SIGABRT,
           "overflow": signal.SIGSEGV, "thread_overflow": signal.SIGSEGV}
API_USES = ["everything", "in_handler"]
# `threads deadlock` says when it is ready, and all of its threads block soon after.
BLOCKED = """mkfifo input ready; {0} <input >ready & exec 3>input; read -r _ <ready
while sleep 1; read -r _ _ _ running _ </proc/loadavg; [ "${{running%/*}}" != 1 ]; do :; done
"""
DEADLOCK = "ulimit -c unlimited; " + BLOCKED + """symctl stack --format json $!
kill -ABRT $!; wait $! 2>/dev/null
symctl core --format json core"""
FAULT_BESIDE_DEADLOCK = BLOCKED + "exec 3>&-; wait $!"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    raw: str  # the last report's text, as the runtime printed it
    reports: list


class Guest:
    """Collects programs and jobs in a folder, which the machine has as /job."""

    def __init__(self, folder, root):
        self.folder, self.root = folder, root
        version = run(SYMCTL, "--version").stdout.split()[-1]
        (folder / "symd").mkdir()
        run("tar", "-xf", BUILD / f"symd-{version}-linux-aarch64.tar.gz", "--strip-components=1",
            cwd=folder / "symd")
        # Which leaks are one bug is told from the source, so the machine has that too.
        shutil.copytree(PROGRAMS, folder / "sources")
        sources = shlex.quote(str(PROGRAMS))
        self.script = ["cp -r /job/symd / || exit; PATH=/symd/bin:$PATH:/usr/lib/llvm-19/bin",
                       f"mkdir -p {sources} && cp -p /job/sources/* {sources} || exit",
                       "export SYMD_DIR=/tmp/symd SYMD_DEADLINE_MS=60000 LD_LIBRARY_PATH=/symd/lib"]

    def compile(self, name, compiler, protection, source, *flags):
        driver = {"gcc": ["aarch64-linux-gnu-g++" if source.suffix == ".cpp" else
                          "aarch64-linux-gnu-gcc"],
                  "clang": ["clang++-19" if source.suffix == ".cpp" else "clang-19",
                            "--target=aarch64-linux-gnu", f"--sysroot={self.root}",
                            f"-resource-dir={self.root}/usr/lib/llvm-19/lib/clang/19"]}[compiler]
        run(*driver, "-g", "-pthread", f"-mbranch-protection={protection}", source, *flags,
            "-o", self.folder / name)
        return f"/job/{name}"

    def add(self, name, commands, env=None):
        variables = " ".join(f"{key}={shlex.quote(value)}" for key, value in (env or {}).items())
        self.script.append(f"""mkdir '/tmp/{name}' && cd '/tmp/{name}'
            result='/job/{name}'
            {variables} bash -c {shlex.quote(commands)} >stdout 2>stderr
            echo $? >"$result.status"; cp stdout "$result.stdout"; cp stderr "$result.stderr"
            if [ -d $SYMD_DIR/reports ]; then
                symctl export >"$result.reports"; symctl show --format raw >"$result.raw" 2>&1
                rm -r $SYMD_DIR/reports $SYMD_DIR/catalog*
            fi""")

    def result(self, name):
        def read(kind):
            path = self.folder / f"{name}.{kind}"
            return path.read_text() if path.exists() else ""
        return Result(int(read("status")), read("stdout"), read("stderr"), read("raw"),
                      [json.loads(line) for line in read("reports").splitlines()])


def add_sanitizer_jobs(guest, name, compiler, protection, linker, case):
    source, sanitizer, env = case[:3]
    program = guest.compile(name, compiler, protection, PROGRAMS / source, "-O1",
                            FRAME_POINTERS, f"-fsanitize={sanitizer}", f"-fuse-ld={linker}")
    guest.add(f"{name}.native", f"exec {program}", env)
    guest.add(f"{name}.run", f"exec symctl run --no-summary -- {program}", env)


def add_other_jobs(guest, protection):
    crashes = guest.compile(f"crashes-{protection}", "gcc", protection, SOURCES / "crashes.c",
                            "-O2")
    for way in CRASHES:
        guest.add(f"{way}-{protection}", f"exec symctl run -- {crashes} {way}")
    for library in "libsymd.a", "libsymd.so":
        api = guest.compile(f"api-{library}-{protection}", "gcc", protection, SOURCES / "api.c",
                            "-O2", f"-I{guest.folder}/symd/include", "-Wl,-z,now",
                            guest.folder / "symd/lib" / library)
        for use in API_USES:
            guest.add(f"{use}-{library}-{protection}", f"exec symctl run -- {api} {use}")
    threads = guest.compile(f"threads-{protection}", "gcc", protection,
                            hang_support.SOURCES / "threads.c", "-O2")
    guest.add(f"deadlock-{protection}", DEADLOCK.format(f"{threads} deadlock"))
    guest.add(f"beside-{protection}",
              FAULT_BESIDE_DEADLOCK.format(f"symctl run -- {threads} fault_beside_deadlock"))


def add_stripped_job(guest):
    """With no symbols, only the search through its code finds where the runtime prints."""
    program = guest.compile("stripped", "clang", "standard", PROGRAMS / "heap_use_after_free.c",
                            "-O1", "-fsanitize=address", "-fuse-ld=bfd", "-s")
    guest.add("stripped", f"exec symctl run --error-exitcode=7 -- {program}")


@pytest.fixture(scope="module")
def guest(tmp_path_factory, request):
    chosen = {item.callspec.params.get("name") for item in request.session.items
              if hasattr(item, "callspec")}
    edition = hashlib.sha256(str(GUEST_PACKAGES).encode()).hexdigest()[:8]
    root = made_once(f"arm64-{edition}", lambda path: unpack_debian("arm64", path, GUEST_PACKAGES))
    machine = Guest(tmp_path_factory.mktemp("aarch64"), root)
    for name in sorted(chosen & set(SANITIZED)):
        add_sanitizer_jobs(machine, name, *SANITIZED[name])
    for protection in PROTECTIONS:
        add_other_jobs(machine, protection)
    add_stripped_job(machine)
    outcome = boot("\n".join(machine.script), machine.folder, "arm64", root, timeout=3600)
    assert outcome.status == 0, outcome.output
    yield machine
    shutil.rmtree(machine.folder / "symd")


def comparable(text, protection):
    """Where a runtime follows frame pointers, it has no names for signed callers, and symd has."""
    callers = r"(?m)^    #([2-9]|\d\d+) 0x.*\n"
    return steady(re.sub(callers, "", text) if protection == "standard" else text)


def own_frames(report):
    """Each stack's frames in the fixtures' source."""
    sources = {path.name for path in PROGRAMS.iterdir()}
    return [[place for place in places(stack) if place[1] in sources] for stack in report["stacks"]]


@pytest.mark.parametrize("name", SANITIZED)
def test_report_is_the_native_one_and_that_of_x86_64(guest, symd, compiled, name):
    compiler, protection, _, (source, sanitizer, env, kind, _, _) = SANITIZED[name]
    native, result = guest.result(f"{name}.native"), guest.result(f"{name}.run")
    assert result.status == native.status
    assert comparable(result.stderr, protection) == comparable(native.stderr, protection)
    assert len(result.reports) == report_count(native.stderr) > 0
    assert kind in result.reports[-1]["kind"]

    driver = {"gcc": ("gcc", "g++"), "clang": ("clang-19", "clang++-19")}[compiler]
    symd.ctl("run", "--", compiled(Path(source).stem, driver[source.endswith(".cpp")], "-g", "-O1",
                                   "-pthread", FRAME_POINTERS, f"-fsanitize={sanitizer}",
                                   PROGRAMS / source),
             env=env, check=False)
    here = [json.loads(line) for line in symd.ctl("export").stdout.splitlines()]
    if kind != "stack-overflow":  # where that strikes depends on the size of each frame
        assert sorted(map(own_frames, result.reports)) == sorted(map(own_frames, here))
    # Placeholders in the runtime's text show that its print call was redirected.
    assert (PLACEHOLDER in result.raw) == (
        PLACEHOLDER in symd.ctl("show", "--format", "raw").stdout)


def test_stripped_program_is_heard(guest):
    result = guest.result("stripped")
    assert [report["kind"] for report in result.reports] == ["heap-use-after-free"]
    assert PLACEHOLDER in result.raw
    assert report_count(result.stderr) == 1 and result.status not in (0, 125)


@pytest.mark.parametrize("protection", PROTECTIONS)
def test_crash_handler(guest, protection):
    def stack_of(way):
        result = guest.result(f"{way}-{protection}")
        [report] = result.reports
        assert (result.status, notes(report)["signal"]) == (128 + CRASHES[way], CRASHES[way].name)
        return report["stacks"][0]

    stack = stack_of("segv")
    landing_pad = 4 if protection == "standard" else 0
    load = symbol_address(guest.folder / f"crashes-{protection}", "load")
    assert int(stack["frames"][0]["offset"], 16) == load + landing_pad
    assert places(stack)[:3] == [LOAD, CALL, at("main", "crashes.c", "main")]
    assert places(stack_of("last_call"))[1] == at("last_call", "crashes.c", "last call")
    assert places(stack_of("null_call"))[0] == at("null_call", "crashes.c", "null call")
    assert places(stack_of("bus"))[0] == LOAD
    assert functions(stack_of("ill"))[0] == "ill"
    stack = stack_of("through_handler")
    assert [frame_of(stack, name)["kind"] for name in ("fail_in_handler", "load", "segv")] == [
        "return", "exact", "return"]
    for way in "overflow", "thread_overflow":
        assert set(functions(stack_of(way))[:100]) == {"recurse"}


@pytest.mark.parametrize("protection", PROTECTIONS)
@pytest.mark.parametrize("library", ["libsymd.a", "libsymd.so"])
def test_api(guest, library, protection):
    [report] = guest.result(f"everything-{library}-{protection}").reports
    check_everything(report)
    frame = frame_of(report["stacks"][0], "main")
    assert int(frame["pc"], 16) - int(frame["lookup_pc"], 16) == 4
    [report] = guest.result(f"in_handler-{library}-{protection}").reports
    check_signal_stacks(report)


@pytest.mark.parametrize("protection", PROTECTIONS)
def test_every_thread_of_a_live_process_a_core_and_a_crash(guest, protection):
    result = guest.result(f"deadlock-{protection}")
    live, core = (json.loads(line) for line in result.stdout.splitlines())
    for report in live, core:
        hang_support.check_deadlock(report)
        assert "missing" not in notes(report)
        for stack in report["stacks"]:
            addresses = [frame["pc"] for frame in stack["frames"]]
            assert "truncated" not in stack and len(set(addresses)) == len(addresses)
    [crash] = guest.result(f"beside-{protection}").reports
    hang_support.check_deadlock(crash)
