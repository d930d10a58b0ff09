"""With --error-exitcode, a run hears each finding of its command's tree, or says that it cannot."""
import os
import resource
import signal
import socket
import subprocess

import pytest

from distribution import OLDER_CLANG
from harness import FIXTURES, SYMCTL, marked_line, places, run, wait_until, watched_by_clean_gate
from namespaces import require_namespaces
from sanitized_programs import (AWKWARD, BOTH_KINDS, SOURCES, build, build_awkward, report_count)

FOUND, BLIND = 9, 125
USE_LINE = f"in use_freed {AWKWARD}:{marked_line(AWKWARD, 'use')}"
GATE = ["run", f"--error-exitcode={FOUND}", "--"]


@pytest.fixture(params=BOTH_KINDS)
def undefined(compiled, request):
    return build(compiled, request.param, "undefined", AWKWARD)


@pytest.fixture
def awkward(compiled):
    return build_awkward(compiled, "gcc")


def gate(symd, *command, **options):
    return symd.ctl(*GATE, *command, check=False, **options)


def shell(symd, script, **options):
    return gate(symd, "sh", "-c", script, **options)


def kinds(symd):
    return [entry["kind"] for entry in symd.list()]


def test_a_clean_command_passes(symd, undefined):
    result = shell(symd, f"env -i {undefined} say; /sbin/ldconfig --version >/dev/null")
    assert (result.returncode, watched_by_clean_gate(result.stderr)) == (0, 1)


@pytest.mark.parametrize("script", [
    "env -i {} overflow", "env -i sh -c '{} overflow'", "LD_PRELOAD=libm.so.6 {} overflow",
    "unset LD_PRELOAD; {} overflow", "ulimit -f 0; {} overflow", "ulimit -n 5; {} overflow",
    "{} overflow 2>&-", "{} detach overflow"])
def test_a_finding_is_heard_however_its_process_starts(symd, undefined, script):
    assert shell(symd, script.format(undefined)).returncode == FOUND
    assert kinds(symd) == ["signed-integer-overflow"]


def test_each_way_to_start_a_child_without_an_environment(symd, awkward):
    ways = "execve execvp execl execle fexecve posix_spawn system popen".split()
    result = shell(symd, f"for way in {' '.join(ways)}; do {awkward} bare $way; done")
    assert (result.returncode, report_count(result.stderr)) == (FOUND, len(ways))
    assert len(symd.list()) == len(ways)


def test_findings_are_heard_from_jails(symd, undefined, tmp_path):
    require_namespaces("--net")
    (tmp_path / "jail").mkdir()
    script = (f"{undefined} chroot jail overflow; {undefined} no-network overflow; "
              f"{undefined} no-network chroot jail overflow; {undefined} chroot jail abort; true")
    result = gate(symd, "unshare", "--map-root-user", "sh", "-c", script, cwd=tmp_path)
    assert (result.returncode, os.listdir(tmp_path / "jail")) == (FOUND, [])
    assert sorted(kinds(symd)) == ["ABRT"] + ["signed-integer-overflow"] * 3


@pytest.mark.parametrize("load_flags", ["0", "RTLD_DEEPBIND"])
def test_a_runtime_that_comes_by_dlopen(symd, compiled, load_flags):
    library = build(compiled, "gcc", "undefined", SOURCES / "early.c", "-shared", "-fPIC")
    loader = compiled("loader", "gcc", "-D_GNU_SOURCE", f"-DFLAGS={load_flags}",
                      SOURCES / "loader.c")
    native = run(loader, library, library)
    result = gate(symd, loader, library, library)
    assert result.returncode == FOUND
    assert len(symd.list()) == report_count(result.stderr) == report_count(native.stderr) > 0


@pytest.mark.parametrize("clang", [OLDER_CLANG, "clang-19"])
def test_the_minimal_runtime(symd, compiled, clang):
    program = build(compiled, clang, "undefined", FIXTURES / "programs" / "signed_overflow.c",
                    "-fsanitize-minimal-runtime")
    result = gate(symd, program)
    assert (result.returncode, result.stderr.count("ubsan: ")) == (FOUND, 1)
    report = symd.show()
    assert (report["tool"], report["kind"]) == ("UndefinedBehaviorSanitizer",
                                                run(program).stderr.split()[1])
    if clang == "clang-19":  # the older one prints no address
        assert places(report["stacks"][0])[0][:2] == ("drive", "signed_overflow.c")


@pytest.mark.parametrize("sanitizer, case, kind", [
    ("thread", "join-twice", "CHECK failed"),
    ("address", "join-twice", "Joining already joined thread"),
    ("thread", "ignoring", "main thread finished with ignores enabled"),
    ("address", "write-execute", "writable-executable")])
def test_a_finding_with_an_unusual_first_line(symd, compiled, sanitizer, case, kind):
    program = build(compiled, "clang-19", sanitizer, SOURCES / "unusual.c")
    result = shell(symd, f"{program} {case}; true", env={"ASAN_OPTIONS": "detect_write_exec=1"})
    assert (result.returncode, kinds(symd)) == (FOUND, [kind])
    assert symd.show()["tool"] == f"{sanitizer.title()}Sanitizer"


@pytest.mark.parametrize("flag, reason", [("-static", "is linked statically"),
                                          ("-m32", "is for another architecture")])
def test_a_sanitized_program_that_takes_no_preload(symd, compiled, flag, reason):
    source = FIXTURES / "programs" / "signed_overflow.c"
    program = compiled("unheard", "gcc", flag, "-fsanitize=undefined", source)
    for command in ([program], ["sh", "-c", f"{program}; {program}"]):
        result = gate(symd, *command)
        assert result.returncode == BLIND and "LD_PRELOAD" not in result.stderr
        [line] = [line for line in result.stderr.splitlines() if "cannot hear" in line]
        assert str(program) in line and reason in line
    assert "cannot hear" in symd.ctl("run", "--", program).stderr
    assert gate(symd, SYMCTL, "run", "--", program).returncode == BLIND
    plain = gate(symd, compiled("plain", "gcc", flag, source))
    assert (plain.returncode, watched_by_clean_gate(plain.stderr)) == (0, 0)


@pytest.mark.parametrize("finding", ["overflow", "abort"])
def test_a_process_that_is_not_dumpable(symd, undefined, finding):
    result = shell(symd, f"{undefined} private {finding}; true")
    assert (result.returncode, symd.list()) == (BLIND, [])
    assert f"cannot hear {undefined} (pid " in result.stderr and "not dumpable" in result.stderr


def test_a_sandbox_that_is_out_of_reach(symd, undefined, tmp_path):
    require_namespaces("--net")
    (tmp_path / "temporary").mkdir()
    result = gate(symd, "unshare", "--map-root-user", "--mount", "--net", "sh", "-c",
                  f'for d in "$TMPDIR" "$SYMD_DIR"; do mount -t tmpfs none "$d"; done; '
                  f'{undefined} overflow',
                  env={"TMPDIR": str(tmp_path / "temporary")})
    assert (result.returncode, report_count(result.stderr)) == (BLIND, 1)
    assert f"cannot hear {undefined} (pid " in result.stderr


def test_more_than_the_mailbox_holds(symd, awkward, tmp_path):
    def overflows(count):
        """Each report holds the command line, and so takes a tenth of the mailbox."""
        return ("collector=$(pgrep -P $PPID -x symd-collector); kill -STOP $collector; "
                f"for i in $(seq {count}); do {awkward} use {'x' * 100_000}; done 2>&-; "
                "kill -CONT $collector")
    assert shell(symd, overflows(1)).returncode == FOUND
    (tmp_path / "known").write_text(symd.ctl("groups").stdout)
    for count, status in ((3, 0), (12, BLIND)):
        result = symd.ctl("run", "-q", "--baseline", tmp_path / "known", "--", "sh", "-c",
                          overflows(count), check=False)
        assert (result.returncode, "are lost" in result.stderr) == (status, status == BLIND)


def test_a_run_with_few_descriptors(symd, awkward):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
    result = shell(symd, f"for i in $(seq 30); do {awkward} use & done; wait", preexec_fn=limit)
    assert (result.returncode, result.stderr.count(USE_LINE), len(symd.list())) == (FOUND, 30, 30)


def test_a_run_waits_out_a_short_shortage_in_the_daemon(symd, awkward):
    limit = "prlimit --pid $daemon --fsize"
    script = (f"daemon=$(pgrep -P $PPID -x symd); {awkward} use; {SYMCTL} list --wait; {limit}=1:; "
              f"{awkward} use; (sleep 0.8; {limit}=unlimited:) & true")
    result = shell(symd, script)
    assert (result.returncode, len(symd.list())) == (FOUND, 2)
    assert "is not stored" not in result.stderr


def test_a_gate_waits_for_the_reports_that_come_after_an_inner_run(symd, awkward):
    late = f"(until [ -e $SYMD_DIR/ended ]; do sleep 0.01; done; echo) | {awkward} pause use"
    inner = f"{SYMCTL} run --defer=always -- sh -c '{late} &' | head -n 1"
    result = shell(symd, f"{inner}; touch $SYMD_DIR/ended")
    assert (result.returncode, kinds(symd)) == (FOUND, ["heap-use-after-free"])


def test_a_gate_is_blind_if_an_inner_run_loses_its_collector(symd, undefined):
    script = ("collector=$(pgrep -P $PPID -x symd-collector); kill -STOP $collector; "
              f"{undefined} overflow; kill -KILL $collector")
    result = gate(symd, SYMCTL, "run", "--", "sh", "-c", script)
    assert (result.returncode, kinds(symd)) == (BLIND, [])
    assert "a run inside this one" in result.stderr


@pytest.mark.parametrize("options, depth", [("LSAN_OPTIONS=max_leaks=2", 2),
                                            pytest.param("", 13, marks=pytest.mark.ci)])
def test_a_baseline_does_not_pass_the_leaks_that_a_sanitizer_leaves_out(symd, compiled, tmp_path,
                                                                        options, depth):
    program = build(compiled, "gcc", "address", SOURCES / "many_leaks.c", "-O0")
    baseline = tmp_path / "baseline"
    baseline.touch()

    def check(command):
        return symd.ctl("run", "--quiet", "--baseline", baseline, "--", "sh", "-c",
                        f"{command}; true", check=False)
    assert check(f"{program} 2").returncode == 1
    baseline.write_text(symd.ctl("groups", "--format", "json").stdout)
    assert check(f"{program} 2").returncode == 0
    result = check(f"{options} {program} {depth}")
    assert result.returncode == BLIND and "more leaks than its sanitizer lists" in result.stderr
    assert symd.ctl("gate", "--baseline", baseline, check=False).returncode == BLIND


@pytest.mark.parametrize("afterwards, status", [("true", BLIND), ('rm "$SYMD_DIR/filler"', FOUND)])
def test_a_full_disk_loses_no_text(symd, awkward, afterwards, status):
    require_namespaces()
    symd.directory.mkdir()
    command = (f'cat /dev/zero >"$SYMD_DIR/filler" 2>&-; {awkward} overflow use; {afterwards}')
    script = ('mount -t tmpfs -o size=8m none "$SYMD_DIR"; '
              f'exec {SYMCTL} {" ".join(GATE)} sh -c "$0"')
    result = symd.run("unshare", "--map-root-user", "--mount", "sh", "-c", script, command,
                      check=False)
    assert (result.returncode, report_count(result.stderr)) == (status, 2)
    assert USE_LINE in result.stderr
    assert (f"the report of {awkward} (pid " in result.stderr) == (status == BLIND)


@pytest.mark.sanitized
def test_retention_waits_for_the_run(symd, awkward):
    symd.directory.mkdir()
    (symd.directory / "symd.conf").write_text("store_reports = 2\n")
    crashes = "for i in $(seq 20); do sh -c 'kill -SEGV $$'; done 2>&-"
    script = (f"collector=$(pgrep -P $PPID -x symd-collector); kill -STOP $collector; {crashes}; "
              f"{awkward} use; kill -CONT $collector")
    result = shell(symd, script)
    assert (result.returncode, result.stderr.count("ERROR: symd: SEGV")) == (FOUND, 20)
    assert "21 reports of 2 bugs" in result.stderr and len(symd.list()) <= 2


@pytest.mark.sanitized
def test_a_private_daemon_that_dies_is_replaced(symd, awkward):
    kill = "kill -KILL $(pgrep -P $PPID -x symd)"
    result = shell(symd, f"{awkward} use; {kill}; {awkward} use; {awkward} overflow")
    assert (result.returncode, result.stderr.count(USE_LINE), len(symd.list())) == (FOUND, 2, 3)


def test_a_report_that_is_too_large_keeps_no_other_out(symd):
    def report(count):
        frames = [{"pc": hex(4096 + n), "kind": "exact"} for n in range(count)]
        return {"title": f"{count} frames", "stacks": [{"frames": frames}]}
    symd.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    symd.submit(report(4000))
    wait_until(lambda: "stays in the journal" in symd.log.read_text(), "the failure")
    small = symd.submit(report(1))
    assert symd.show(small)["title"] == "1 frames"
    symd.stop(signal.SIGKILL)
    assert sorted(entry["title"] for entry in symd.list("--wait")) == ["1 frames", "4000 frames"]


@pytest.mark.sanitized
def test_the_door_gives_the_mailbox_only_for_the_key(symd):
    def descriptors_for(words):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect(f"\0symd-run-{key[:16]}".ljust(108, "\0"))
            connection.send(words.encode())
            fds = socket.recv_fds(connection, 1, 4)[1]
        for fd in fds:
            os.close(fd)
        return len(fds)
    with subprocess.Popen([SYMCTL, *GATE, "sh", "-c", 'echo "$SYMD_RUN_KEY"; cat'], env=symd.env,
                          text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        key = process.stdout.readline().strip()
        assert [descriptors_for(words) for words in (key[:16], key[:-1], "x" * 999, key)] == [
            0, 0, 0, 1]
    assert process.returncode == 0


@pytest.mark.sanitized
@pytest.mark.parametrize("offset", [0, 21_000])
def test_a_mailbox_that_was_scribbled_on_fails_the_gate(symd, undefined, offset):
    collector = "$(pgrep -P $PPID -x symd-collector)"
    result = shell(symd, f"kill -STOP {collector}; env true; {undefined} private overflow; "
                         f'yes | dd of="$SYMD_RUN_FOLDER/mailbox" bs=1 seek={offset} count=8 '
                         f"conv=notrunc; kill -CONT {collector}")
    assert result.returncode == BLIND
