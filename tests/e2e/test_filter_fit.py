"""symctl filter gives no names from a file that is another build than the log's, and loses none of
the right one's."""
import os
import re
import select
import shutil
import subprocess

import pytest

import trace_logs
from distribution import DEBUG_PYTHON
from harness import SYMCTL, TIMEOUT, places, run
from sanitizer_logs import logs_fixture  # noqa: F401
from test_filter_dialects import CALLS, FAULT, SOURCES, at, in_shop, loggers, traces
from trace_logs import Stack

MACHINES = {"x86-64": ("gcc", ()),
            "AArch64": ("aarch64-linux-gnu-gcc", ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"))}
# Code that comes before all of the program's own: much of it, and a few instructions.
GROWN = [("-include", SOURCES / "never_ran.h", f"-DSTEPS={steps}") for steps in (400, 1)]


def own_names(text):
    return re.findall(r"never_ran|shop\.h|traces\.c|/loggers\.cpp", text)


def install(program, folder):
    """Under one path, as a new build is."""
    (folder / "shop").unlink(missing_ok=True)
    return shutil.copy(program, folder / "shop")


@pytest.mark.sanitized
@pytest.mark.parametrize("machine", ["x86-64", pytest.param("AArch64", marks=pytest.mark.ci)])
def test_each_dialect_tells_a_rebuilt_file(logs, symd, tmp_path, machine):
    compiler, emulator = MACHINES[machine]
    program = install(traces(logs, compiler=compiler), tmp_path)
    stack = Stack(program, fault=True, emulator=emulator)
    fault_line = int(run("llvm-symbolizer-19", "-e", program, hex(
        stack.frames[0].pc - stack.frames[0].bias)).stdout.split(":")[-2])
    written = {dialect.__name__: dialect(stack) for dialect in trace_logs.WITHOUT_BUILD_IDS}
    for name, log in written.items():
        # The file is newer than the log, as a copy is, and that proves nothing.
        (tmp_path / "log").write_text(log)
        os.utime(tmp_path / "log", (1, 1))
        text, messages = logs.filter("", "-e", program, tmp_path / "log")
        assert in_shop(text) == [("peek", fault_line), *at("peek")] and " in main " in text, name
        assert str(program) not in messages, name
    for flags in GROWN:
        install(traces(logs, *flags, compiler=compiler), tmp_path)
        for name, log in written.items():
            text, messages = logs.filter(log, "-e", program)
            assert not own_names(text), name
            assert re.search(f"{program}: .*another build", messages), name
    for report in logs.stored(symd, "".join(written.values()), "-e", program):
        assert not own_names(str(places(report["stacks"][0])))
        assert not own_names(symd.ctl("show", report["id"]).stdout)
    assert len(symd.list()) == len(written)


@pytest.mark.parametrize("machine", ["x86-64", pytest.param("AArch64", marks=pytest.mark.ci)])
def test_a_fault_that_has_moved_below_callers_that_have_not(logs, tmp_path, machine):
    """A tail call leads to the fault, and leaves no frame."""
    compiler, emulator = MACHINES[machine]

    def build(*flags):
        return install(logs.compiled("tail_call", compiler, "-g", "-O2", "-fno-toplevel-reorder",
                                     *flags, SOURCES / "tail_call.c"), tmp_path)
    log = run(*emulator, build(), check=False).stdout
    text, messages = logs.filter(log)
    assert re.findall(r" in (\w+) \S+tail_call\.c", text) == ["report", "peek", "main"]
    build("-DGROWN")
    text, messages = logs.filter(log)
    assert "tail_call.c" not in text and "its caller reaches" in messages


@pytest.mark.parametrize("sanitizer, case", [("address", "freed"), ("thread", "race")])
def test_a_sanitizers_log_of_a_rebuilt_file(logs, tmp_path, sanitizer, case):
    def build(*flags):
        return install(logs.compiled("findings", "g++", "-w", "-g", "-O1", "-pthread",
                                     f"-fsanitize={sanitizer}", "-Wl,--build-id=none", *flags,
                                     SOURCES / "findings.cpp"), tmp_path)
    log = logs.of(build(), "raw", case)
    assert "findings.cpp" in logs.text(log, "-d", tmp_path)
    build(*GROWN[0])
    text, messages = logs.filter(log, "-d", tmp_path)
    assert not re.search("findings.cpp|never_ran", text) and "another build" in messages


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_glogs_names_tell_a_rebuilt_file(logs, tmp_path, flags):
    program = install(loggers(logs, flags, "-lglog"), tmp_path)
    log = run(program, check=False).stderr
    install(loggers(logs, flags, "-lglog", *GROWN[0]), tmp_path)
    text, messages = logs.filter(log, "-e", program)
    assert not own_names(text) and str(program) in messages


def test_a_function_of_another_name_tells_it_where_all_calls_fit(logs, tmp_path):
    program = install(traces(logs), tmp_path)
    log = trace_logs.coredump(Stack(program, fault=True)).replace("n/a", "peek", 1)
    assert in_shop(logs.text(log, "-e", program)) == FAULT
    install(traces(logs, "-Dpeek=never_ran"), tmp_path)
    text, messages = logs.filter(log, "-e", program)
    assert not own_names(text) and "a symbol is not where the log has it" in messages


def test_the_kernels_code_tells_it(logs, tmp_path):
    program = install(traces(logs), tmp_path)
    stack = Stack(program, fault=True)
    start, _, offset, _ = stack.mapping(pc := stack.frames[0].pc)
    code = [f"{byte:02x}" for byte in program.read_bytes()[pc - start + offset - 42:][:64]]
    code[42] = f"<{code[42]}>"
    written = [f"{trace_logs.kernel(stack, form)}Code: {' '.join(code)}\n"
               for form in (True, False)]
    for log in written:
        assert in_shop(logs.text(log, "-e", program)) == at("fault")
    for flags in GROWN:
        install(traces(logs, *flags), tmp_path)
        for log in written:
            text, messages = logs.filter(log, "-e", program)
            assert text == log and str(program) in messages


def test_each_trace_of_a_log_is_judged_by_itself(logs, tmp_path):
    old = run(install(traces(logs, *GROWN[0]), tmp_path), "fd").stdout
    new = run(install(traces(logs), tmp_path), "fd").stdout
    text = logs.text(old + new + old + new)
    assert in_shop(text) == CALLS * 2 and text.count(old.splitlines(keepends=True)[0]) == 2


def test_a_log_that_is_followed_across_a_rebuild(logs, tmp_path):
    with subprocess.Popen([SYMCTL, "filter"], env=logs.symd.env, bufsize=0, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        for flags in (), GROWN[0]:
            process.stdin.write(run(install(traces(logs, *flags), tmp_path), "fd").stdout.encode())
            text = ""
            while " in _start" not in text:
                assert select.select([process.stdout], [], [], TIMEOUT)[0]
                text += os.read(process.stdout.fileno(), 9999).decode()
            assert in_shop(text) == CALLS


def test_frames_that_follow_no_call_keep_their_names(logs, tmp_path):
    """Handlers leave out their own frames, or put the fault in place of their return. libc may be
    missing, and an unwinder can end with any value."""
    program = traces(logs)
    lines = run(program, "fd", "fault").stdout.splitlines(keepends=True)
    offset, pc = re.findall(r"0x\w+", lines[0].rpartition("(")[2])
    bias = int(pc, 16) - int(offset, 16)
    for changed in (
            lines[2:], [lines[0], lines[2], *lines[2:]],
            [re.sub(r"\S+/libc", "/gone/libc", line) for line in lines],
            [f"{number}. {line}" for number, line in enumerate(lines)],
            lines[:5] + [f"{program}(+0x4008)[{bias + 0x4008:#x}]\n"]):
        text, messages = logs.filter("".join(changed))
        assert in_shop(text)[-2:] == FAULT
        assert str(program) not in messages
    run("objcopy", "--only-keep-debug", program, tmp_path / program.name)
    log = "".join(lines).replace(str(program.parent), str(tmp_path))
    assert in_shop(logs.text(log)) == FAULT


def test_no_frame_of_an_interrupted_program_loses_its_name(logs, tmp_path):
    """A profiler's signal stops it at any instruction. Each stack is also taken without the frames
    of the handler, and without its outer ones."""
    sampler = logs.compiled("sampler.so", "gcc", "-shared", "-fPIC", SOURCES / "sampler.c")
    samples = run(DEBUG_PYTHON, "-c", "for _ in range(9000): sorted(map(str, range(50)))",
                  env={"LD_PRELOAD": str(sampler)}).stdout.split("next\n")[:-1]
    assert len(samples) > 9
    for part in slice(None), slice(2, None), slice(5):
        (tmp_path / "log").write_text("".join(
            "".join(sample.splitlines(keepends=True)[part]) + "next\n" for sample in samples))
        text, messages = logs.filter("", tmp_path / "log")
        assert text.count("/Objects/") > len(samples) / 2 and not messages


def test_the_stack_of_a_coroutine(logs):
    program = logs.compiled("coroutine", "gcc", "-g", "-O1", SOURCES / "coroutine.c")
    text, messages = logs.filter(run(program).stdout)
    assert re.findall(r" in (\w+)", text) == ["work", "__start_context"] and not messages


@pytest.mark.parametrize("separator, gap", [(" ", ""), ("\n  ", ""), ("\n  ", "\n")])
def test_seastars_build_id_is_the_programs(logs, symd, tmp_path, separator, gap):
    """The other build has the same code, and the trace ends in libc."""
    right, other = (traces(logs, f"-Wl,--build-id=0x{digit * 40}", *more)
                    for digit, more in (("1", []), ("2", ["-Dserve=never_ran"])))
    stack = Stack(right)
    stack.all.pop()
    log = f"{trace_logs.seastar(stack, separator)[:-1]}{gap} (BuildId: {'1' * 40})\n"
    text, messages = logs.filter(log, "-e", other, "--store", symd=symd)
    assert not own_names(text) and re.search(f"{other}: .*another build", messages)
    assert not own_names(str(places(symd.show()["stacks"][0])))
    text, messages = logs.filter(log, "-e", right)
    assert (in_shop(text), messages) == (CALLS, "") and " in __libc_start_main" in text


def test_traces_without_their_files_are_told_apart(logs, symd, tmp_path):
    """They differ below the frames of the code that printed them, and each comes from two runs."""
    program = install(traces(logs), tmp_path)
    stacks = [Stack(program, fault) for fault in (True, False, True, False)]
    program.unlink()
    for stack in stacks:
        stack.all[:0] = [stack.all[0]._replace(pc=stack.all[0].pc + step) for step in (5, 10, 15)]

    def kernel(stack):
        return trace_logs.kernel(stack, False)

    def unknown(stack):
        return re.sub(r"\(/.*", "(unknown)", trace_logs.glog(stack))

    def named(stack):
        names = ["gsignal", "abort", "give_up" if stack.frames is stack.all else "shop::peek()"]
        return "*** SIGABRT (@0x0) received by PID 77; stack trace: ***\n" + "".join(
            f"    @ {stack.all[0].pc + number:#18x} {name}\n" for number, name in enumerate(names))

    for dialect in *trace_logs.WITHOUT_BUILD_IDS, kernel, unknown, named:
        signatures = [report["signature"]
                      for report in logs.stored(symd, "\n".join(map(dialect, stacks)))]
        assert [signatures.index(each) for each in signatures] == [0, 1, 0, 1], dialect.__name__
    assert [entry["function"] for entry in symd.list()[-2:]] == ["shop::peek()", "give_up"]
