"""symctl filter on the traces of other producers than the sanitizers."""
import glob
import re
import shutil
import sys

import pytest

import trace_logs
from harness import FIXTURES, marked_line, places, run
from sanitizer_logs import logs_fixture  # noqa: F401
from trace_logs import Stack

SOURCES = FIXTURES / "filter"
SHOP = SOURCES / "shop.h"


def at(*marks):
    functions = {"fault": "peek", "peek": "serve", "inlined": "give_up", "last call": "close_down",
                 "close": "serve"}
    return [(functions[mark], marked_line(SHOP, mark)) for mark in marks]


CALLS, FAULT = at("inlined", "last call", "close"), at("fault", "peek")
EDITS = [
    lambda number, line: f"2026-01-02T03:04:{number:02}.5Z {line}\r\n",
    lambda number, line: f"\x1b[31m{line}\x1b[0m\n",
    lambda number, line: f"17: {line}\n",
    lambda number, line: f"Jan  2 03:04:05 host shop[77]: {line.strip()}\n",
]


def in_shop(text):
    found = re.findall(r" in (?:shop::)?(\w+)(?:\(.*\))? \S*/shop\.h:(\d+)", text)
    return [(function, int(line)) for function, line in found]


def stored_in_shop(report):
    return [(re.search(r"(\w+)(\(|$)", function)[1], line)
            for function, file, line in places(report["stacks"][0]) if file == "shop.h"]


def check(logs, symd, log, expected, tool, kind, *options):
    """The log, as it is and as it is kept, gives those frames, and one bug when it is stored."""
    text, messages = logs.filter(log, *options)
    assert (in_shop(text), messages) == (expected, "")
    assert logs.text(text, *options) == text
    edited = ["".join(edit(*item) for item in enumerate(log.splitlines())) for edit in EDITS]
    assert in_shop(logs.text("".join(edited), *options)) == expected * len(EDITS)
    reports = logs.stored(symd, "".join([log, log, *edited, text]), *options)
    assert [stored_in_shop(report) for report in reports] == [expected] * (len(EDITS) + 3)
    assert {(report["tool"], report["kind"]) for report in reports} == {(tool, kind)}
    assert len({report["signature"] for report in reports}) == 1
    assert in_shop(symd.ctl("show", reports[0]["id"]).stdout) == expected
    return text


def traces(logs, *flags, compiler="gcc"):
    return logs.compiled("traces", compiler, "-g", "-O1", "-w", SOURCES / "traces.c", *flags)


def loggers(logs, *flags):
    return logs.compiled("loggers", "g++", "-g", "-O1", "-w", SOURCES / "loggers.cpp", *flags)


@pytest.mark.sanitized
@pytest.mark.parametrize("way", ["fd", "strings"])
@pytest.mark.parametrize("flags", ["-pie", "-rdynamic", "-no-pie"])
def test_glibc(logs, symd, way, flags):
    log = run(traces(logs, flags), way).stdout
    text = check(logs, symd, log, CALLS, "glibc", "stack trace")
    assert re.search(r"\(__libc_start_main\+\w+\) ?\[\w+\] in __libc_start_main\w* \S+\.c:\d+",
                     text)
    assert [line.partition(" in ")[0] for line in text.splitlines()
            if "(inlined)" not in line] == log.splitlines()


def test_a_fault_under_a_handler_is_not_moved_back_and_is_the_top_frame(logs, symd):
    check(logs, symd, run(traces(logs), "fd", "fault").stdout, FAULT, "glibc", "stack trace")
    assert {entry["function"] for entry in symd.list()} == {"peek"}


def test_so_is_one_under_a_libc_that_has_no_symbols(logs, tmp_path):
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    run("objcopy", "-R", ".gnu_debuglink", "-R", ".note.gnu.build-id", libc, tmp_path / "libc.so.6")
    log = run(traces(logs), "fd", "fault").stdout
    text = logs.text(re.sub(r"(?m)^\S+/libc\.so\.6", f"{tmp_path}/libc.so.6", log))
    assert in_shop(text) == FAULT and "libc_start_call_main" not in text


def test_bare_addresses_need_the_program(logs, symd):
    program = traces(logs, "-static")
    log = run(program, "fd").stdout
    assert log.startswith("[0x")
    check(logs, symd, log, CALLS, "glibc", "stack trace", "--exe", program)
    text, messages = logs.filter(log)
    assert text == log and "--exe" in messages


def test_a_load_address_is_never_guessed(logs):
    program = traces(logs)
    stack = Stack(program)
    log = "".join(f"[{frame.pc:#x}]\n" for frame in stack.frames)
    text, messages = logs.filter(log, "--exe", program)
    assert text == log and "--load-address" in messages
    address = hex(stack.frames[0].bias)
    assert in_shop(logs.text(log, "--exe", program, "--load-address", address)) == CALLS


def test_a_symbol_that_has_moved_shows_another_build(logs, tmp_path):
    program = shutil.copy(traces(logs, "-rdynamic"), tmp_path)
    log = run(program, "fd").stdout
    shutil.copy(traces(logs, "-rdynamic", "-falign-functions=512"), program)
    text, messages = logs.filter(log)
    assert in_shop(text) == [] and "another build" in messages


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_glog(logs, symd, flags):
    program = loggers(logs, flags, "-lglog")
    check(logs, symd, run(program, check=False).stderr, CALLS, "glog", "Check failed", "-e",
          program)
    log = run(program, "fault", env={"HANDLER": "1"}, check=False).stderr
    check(logs, symd, log, FAULT, "glog", "SEGV", "-e", program)


def test_checks_in_one_function_are_told_apart_by_their_conditions_alone(logs, symd):
    program = loggers(logs, "-pie", "-lglog")
    log = run(program, check=False).stderr
    words = ["f(a, b) == 0 (1 vs. 0) in /tmp/x", "f(a, b) == 0 (7 vs. 0) in /tmp/y",
             "f(a, b) == 1 (0 vs. 1) ", "is_open /tmp/x is gone", "is_open /tmp/y is gone"]
    reports = logs.stored(symd, "".join(log.replace("!what closed", each) for each in words),
                          "-e", program)
    signatures = [report["signature"] for report in reports]
    assert [signatures.index(each) for each in signatures] == [0, 0, 2, 3, 3]


def test_abseil(logs, symd):
    flags = run("pkg-config", "--libs", "absl_failure_signal_handler", "absl_symbolize").stdout
    program = loggers(logs, "-DABSEIL", *flags.split())
    # Debian's build walks by frame pointers and has none, so only the PC is of use.
    log = run(program, "fault", check=False).stderr
    check(logs, symd, log, at("fault"), "glog", "SEGV", "-e", program)
    # Newer releases then print no frame at all below the PC.
    bare = "".join(line for line in log.splitlines(True) if not line.startswith(" "))
    assert len(logs.stored(symd, bare * 2, "-e", program)) == 2


@pytest.mark.ci
def test_ceph(logs, symd):
    [library] = glob.glob("/usr/lib/*/ceph/libceph-common.so.2")
    program = loggers(logs, "-DCEPH", "-rdynamic", library,
                      f"-Wl,-rpath,{library.rpartition('/')[0]}")
    log = run(program, check=False).stderr
    # Ceph names a last call after the next function, and drops the address if that is main.
    assert "(shop::serve(int)+0) [0x" in log
    check(logs, symd, log, CALLS[:2], "Ceph", "failed assertion", "-e", program)


@pytest.mark.sanitized
def test_cephs_signals_and_names(logs, symd):
    log = trace_logs.ceph(Stack(traces(logs), fault=True))
    check(logs, symd, log, FAULT, "Ceph", "SEGV")
    program = loggers(logs, "-pie", "-lglog")
    [(start, size)] = re.findall(r"(\w+) (\w+) T shop::close_down",
                                 run("nm", "-SC", program).stdout)
    pc = 0x555555554000 + int(start, 16) + int(size, 16)
    frame = f"(shop::close_down(int)+{int(size, 16):#x}) [{pc:#x}]"
    for form in (f" 3: {frame}\n", f'        "{frame}",\n'):
        assert in_shop(logs.text(form, "-e", program)) == CALLS[:2]


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_seastar(logs, symd, flags):
    program = traces(logs, flags)
    check(logs, symd, trace_logs.seastar(Stack(program, fault=True)), FAULT, "Seastar", "SEGV",
          "-e", program)
    check(logs, symd, trace_logs.seastar(Stack(program), " "), CALLS, "Seastar", "reactor stall",
          "-e", program)
    frames = trace_logs.seastar(Stack(program), " ").partition("Backtrace:")[2]
    check(logs, symd, f"ERROR 2026-01-02 03:04:05,006 [shard 0] shop - no till, at:{frames}", CALLS,
          "Seastar", "internal error", "-e", program)
    assert logs.text(f"no till, at:{frames}", "-e", program) == f"no till, at:{frames}"


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-fuse-ld=lld", "-Wl,-z,noseparate-code"])
def test_the_kernel(logs, symd, flags):
    program = traces(logs, flags)
    stack = Stack(program, fault=True)
    for with_offset in (False, True):
        check(logs, symd, trace_logs.kernel(stack, with_offset), at("fault"), "kernel", "SEGV",
              "-d", program.parent)
    assert in_shop(logs.text(trace_logs.kernel(stack, True, trap=True), "-e",
                             program)) == at("fault")
    part = re.sub(r"\+\w+\]", "+7000]", trace_logs.kernel(stack, False))
    text, messages = logs.filter(part, "-e", program)
    assert text == part and "where it was loaded is unknown" in messages


@pytest.mark.sanitized
def test_a_tombstone(logs, symd):
    program = traces(logs)
    check(logs, symd, trace_logs.tombstone(Stack(program, fault=True)), FAULT, "Android", "SEGV",
          "-d", program.parent)
    assert symd.show()["stacks"][0]["thread"] == 78
    assert in_shop(logs.text(trace_logs.tombstone(Stack(program)), "-d", program.parent)) == CALLS


SYSTEMD = """import ctypes, glob, os, sys
[library] = glob.glob("/usr/lib/*/systemd/libsystemd-shared-*.so")
text = ctypes.c_char_p()
root = [None] * (int(library.rpartition("-")[2][:3]) >= 257)  # a parameter of newer releases
assert ctypes.CDLL(library).parse_elf_object(os.open(sys.argv[1], 0), sys.argv[2].encode(), *root,
                                             False, ctypes.byref(text), None) >= 0
print(text.value.decode())"""


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_systemd_coredump(logs, symd, tmp_path, flags):
    """The trace is written by the function of systemd's that its coredump program calls."""
    program = traces(logs, flags)
    for expected, arguments in ((CALLS, "trap"), (FAULT, "trap fault")):
        run("gdb", "-batch", "-nx", "-ex", f"run {arguments}", "-ex", f"gcore {tmp_path}/core",
            program)
        trace = run(sys.executable, "-c", SYSTEMD, tmp_path / "core", program).stdout
        log = f"Process 77 (traces) of user 1000 dumped core.\n\n{trace}"
        check(logs, symd, log, expected, "systemd-coredump", "core dump", "-d", program.parent)
    journal = "Jan 02 03:04:05 host systemd-coredump[80]: " + log.replace("\n", "\n" + " " * 43)
    [report] = logs.stored(symd, journal, "-d", program.parent)
    assert (report["kind"], stored_in_shop(report)) == ("core dump", FAULT)
    other = log.replace("Stack trace", "Module traces with build-id 00ff\nStack trace", 1)
    other = re.sub(rf"\({program} ", "(traces ", other)
    text, messages = logs.filter(other, "-d", program.parent)
    assert in_shop(text) == [] and "build" in messages


def test_interleaved_traces_are_stored_apart(logs, symd):
    runs = [run(traces(logs), "fd", *more).stdout.splitlines() for more in ([], ["fault"])]
    mixed = "".join(f"{test}: {lines[number]}\n" for number in range(9)
                    for test, lines in enumerate(runs, 1) if number < len(lines))
    assert sorted(map(stored_in_shop, logs.stored(symd, mixed))) == [CALLS, FAULT]


def test_what_only_looks_like_a_frame_is_left_alone_and_store_says_so(logs, symd):
    log = ("allocated buffer [0x401136]\nBacktrace:\nthe value is 0x401136\n"
           "ceph version 16.2.15\nmail me @  0x401136\n"
           "#3  0x0000000000401136 in main () at a.c:3\n"
           "regs[0x1f]\nmem[0x401136] = 5\n[0x401136] was freed\n[h264 @ 0x401136] no frame\n"
           "Backtrace: 0x401136 was cut short\nBacktrace: 0x400d1234:0x3ffb1234\n"
           f"{'.' * 1024} Backtrace: 0x401136 0x401136\n")
    assert logs.filter(log, "--exe", traces(logs, "-no-pie")) == (log, "")
    log += "Session::open() [0x55d0c3a1b2a0]\nThread[0x7f32a1400000]\n"
    text, messages = logs.filter(log, "--store", symd=symd)
    assert (text, symd.list()) == (log, []) and "nothing was stored" in messages


def test_lines_that_end_in_a_carriage_return_get_a_message(logs):
    log = run(traces(logs), "fd").stdout.replace("\n", "\r")
    assert "carriage return" in logs.filter(log)[1]


def test_a_damaged_index_is_built_again(logs, symd):
    log = "".join(line for line in run(traces(logs), "fd").stdout.splitlines(True)
                  if "libc" not in line)
    assert in_shop(logs.filter(log, symd=symd)[0]) == CALLS
    [index] = (symd.directory / "cache").glob("*.index")
    sound = index.read_bytes()
    for start in range(len(sound) // 8, len(sound), len(sound) // 8):
        index.write_bytes(sound[:start] + b"\xff" * 16 + sound[start + 16:])
        assert in_shop(logs.filter(log, symd=symd)[0]) == CALLS, start
