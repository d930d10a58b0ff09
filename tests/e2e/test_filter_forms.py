"""symctl filter on traces as people really have them: with odd names, and inside other messages."""
import random
import re
import shutil
import subprocess

import pytest

import trace_logs
from harness import run
from sanitizer_logs import FINDINGS, frames, logs_fixture  # noqa: F401
from test_filter_dialects import (CALLS, FAULT, SOURCES, at, check, in_shop, stored_in_shop,
                                  traces)
from trace_logs import Stack

NAMES = ["my dir/my shop", "a (x86)/shop (copy)", "[v1]/shop[2]", "plug in [a]/c++ shop"]


@pytest.mark.sanitized
@pytest.mark.parametrize("name", NAMES)
def test_spaces_and_brackets_in_every_dialect(logs, symd, tmp_path, name):
    program = tmp_path / name
    program.parent.mkdir()
    shutil.copy(traces(logs), program)
    stack = Stack(program, fault=True)
    written = {dialect.__name__: dialect(stack) for dialect in trace_logs.WITHOUT_BUILD_IDS}
    written["tombstone"] = trace_logs.tombstone(stack)
    written["kernel"] = trace_logs.kernel(stack, True)
    for start in ".", program.parent.name:
        written[start] = run(f"{start}/{program.name}", "fd", "fault", cwd=(
            program.parent if start == "." else tmp_path)).stdout
    written["PATH"] = written["."].replace("./", "")
    # Seastar names a library, but never the program.
    stack.all = [frame._replace(path=frame.path or str(program)) for frame in stack.all]
    written["seastar"] = trace_logs.seastar(stack)
    written["one line"] = trace_logs.seastar(stack, " ")
    for dialect, log in written.items():
        expected = at("fault") if dialect == "kernel" else FAULT
        log = re.sub(r"(?m)^(?=.)", "17: ", log)
        text, messages = logs.filter(log, "-d", program.parent)
        assert (in_shop(text), messages) == (expected, ""), dialect
        assert logs.text(text, "-d", program.parent) == text, dialect
        reports = logs.stored(symd, log, "-d", program.parent)
        assert list(map(stored_in_shop, reports)) == [expected], dialect


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", ["-pie", "-rdynamic", "-no-pie"])
def test_a_process_that_changed_its_title(logs, symd, flags):
    program = traces(logs, flags)

    def log_of(title, way="fd"):
        return subprocess.run([title, way], executable=program, stdout=subprocess.PIPE, text=True,
                              check=True).stdout
    for title in ("traces *:6379", f"{program} 127.0.0.1:6379 [cluster]", "worker 3 is idle",
                  "traces: user db 10.0.0.1(5432) SELECT", "[kworker/0:1]"):
        for log in log_of(title), log_of(title, "strings"):
            text, messages = logs.filter(log, "-e", program)
            assert (in_shop(text), messages) == (CALLS, ""), title
            [report] = logs.stored(symd, log, "-e", program)
            assert stored_in_shop(report) == CALLS, title
    assert in_shop(logs.text(log_of(f"{program} *:6379"))) == CALLS
    other = traces(logs, flags, "-falign-functions=512")
    text, messages = logs.filter(log_of("worker 3 is idle"), "-e", other)
    assert not in_shop(text) and f"do not fit {other}" in messages


def in_syslog(log):
    """As rsyslog writes control characters."""
    escaped = re.sub(r"[\0-\x1f]", lambda found: f"#{ord(found[0]):03o}", log.rstrip("\n"))
    return f"Jan  2 03:04:05 host shop[77]: {escaped}\n"


@pytest.mark.sanitized
def test_a_message_that_syslog_put_on_one_line(logs, symd):
    program = traces(logs)
    stack = Stack(program, fault=True)
    written = [dialect(stack) for dialect in trace_logs.WITHOUT_BUILD_IDS]
    for log in *written, trace_logs.seastar(stack, " ") + "and more":
        for saved in log, log.replace("\n", "\r\n").replace("    #", "\t#"):
            text, messages = logs.filter(in_syslog(saved), "-e", program)
            assert (in_shop(text), messages) == (FAULT, "")
            assert all(line.startswith("Jan  2 03:04:05 host shop[77]: ")
                       for line in text.splitlines())
        [report] = logs.stored(symd, in_syslog(log), "-e", program)
        assert stored_in_shop(report) == FAULT
    coloured = logs.of(logs.build("gcc", "address"), "raw", "freed", options="color=always")
    assert frames(logs.text(in_syslog(coloured)), FINDINGS) == frames(logs.text(coloured), FINDINGS)
    other = in_syslog("ticket #0123\nhas\tno frames")
    assert logs.filter(other) == (other, "")


@pytest.mark.sanitized
@pytest.mark.parametrize("message, kind", [
    ("seastar - Exceptional future ignored: std::runtime_error (no row), backtrace:{}",
     "stack trace"),
    ("table - failed: backtraced<std::runtime_error> (no row Backtrace:{}) twice", "stack trace"),
    ("seastar_memory - oversized allocation: 1048576 bytes. Please report: at{}",
     "oversized allocation"),
    ("seastar_memory - Failed to allocate 1048576 bytes at{}", "failed allocation"),
])
def test_seastars_traces_inside_messages(logs, symd, message, kind):
    program = traces(logs)
    trace = trace_logs.seastar(Stack(program), " ").partition("Backtrace:")[2].rstrip()
    start = "WARN  2026-01-02 03:04:05,006 [shard 0:main] "
    for listed in trace, trace.replace(" ", "\n   "):
        log = f"{start}{message.format(listed)}\n"
        if "\n   " in listed:
            assert in_shop(logs.text(log, "-e", program)) == CALLS
        else:
            text = check(logs, symd, log, CALLS, "Seastar", kind, "-e", program)
            assert message.partition("{}")[2] in text
    other = f"{start}table - the row is at {trace.split()[0]}\n"
    assert logs.filter(other, "-e", program) == (other, "")


@pytest.mark.ci
def test_the_error_log_of_a_jvm(logs, symd, tmp_path):
    library = tmp_path / "my libs" / "libshop.so"
    library.parent.mkdir()
    run("gcc", "-g", "-O1", "-fno-omit-frame-pointer", "-shared", "-fPIC", "-Wl,-Bsymbolic",
        SOURCES / "native_shop.c", "-o", library)
    run("java", f"-XX:ErrorFile={tmp_path}/log", "-XX:-CreateCoredumpOnCrash", "-XX:-UsePerfData",
        SOURCES / "Shop.java", library, check=False)
    text, messages = logs.filter("", "--store", tmp_path / "log", symd=symd)
    problematic, _, listed = text.partition("Native frames:")
    assert in_shop(problematic) == in_shop(listed)[:1] == at("fault") and not messages
    assert re.search(r"Java_Shop_serve\+\w+ in Java_Shop_serve \S+native_shop\.c:9", listed)
    assert [line.partition(" in ")[0] for line in listed.splitlines()[:9]] == [
        line.rstrip() for line in
        (tmp_path / "log").read_text().partition("Native frames:")[2].splitlines()[:9]]
    [entry] = symd.list()
    assert (entry["tool"], entry["kind"], entry["function"]) == ("JVM", "SEGV", "peek")


def test_the_findings_of_the_numerical_sanitizer(logs, symd):
    """It prints no SUMMARY. The words are those of clang 22's runtime."""
    trace = trace_logs.sanitizer(Stack(traces(logs), fault=True)).partition("\n\n")[0]
    kinds = ["inconsistent shadow results while checking return value", "NaN detected"]
    log = "WARNING: NumericalStabilitySanitizer failed to allocate 0x10 bytes\n" + "".join(
        f"WARNING: NumericalStabilitySanitizer: {kind}\nRelative error: 100.0%\n"
        f"{trace.partition(chr(10))[2]}\n\n" for kind in kinds)
    assert [(report["tool"], report["kind"]) for report in logs.stored(symd, log)] == [
        ("NumericalStabilitySanitizer", kind) for kind in kinds]


def test_the_latest_of_many_mappings_counts(logs):
    chance = random.Random(5)
    mappings = [(chance.randrange(1, 4000), chance.randrange(chance.choice([9, 300])),
                 chance.randrange(50)) for _ in range(1500)]
    log = "".join(f"{{{{{{module:{module}:m{module}:elf:ab}}}}}}\n" for module in range(50))
    log += "".join(f"{{{{{{mmap:{start:#x}:{size}:load:{module}:rx:0x0}}}}}}\n"
                   for start, size, module in mappings)
    log += "".join(f"{{{{{{bt:0:{address:#x}:pc}}}}}}\n" for address in range(4400))
    expected = {address: (module, address - start) for start, size, module in mappings
                for address in range(start, start + size)}
    assert {int(address, 16): (int(module), int(offset, 16)) for address, module, offset
            in re.findall(r"0x(\w+) \(m(\d+)\+0x(\w+)\)", logs.text(log))} == expected


def test_many_demangled_names_are_all_placed(logs, tmp_path):
    """After some searches the program's symbols are sorted."""
    count = 400
    (tmp_path / "a.cpp").write_text("int main() {}\n" + "".join(
        f"namespace shop {{ void f{number}(int) {{ main(); }} }}\n" for number in range(count)))
    run("g++", "-g", "-w", "a.cpp", "-o", "a", cwd=tmp_path)
    code = run("objdump", "-dC", tmp_path / "a").stdout
    calls = re.findall(r"(?s)(\w+) <(shop::f\d+\(int\))>:.*?<main>\n +(\w+):", code)
    log = "".join(f"ceph version 16\n 1: ({name}+{int(after, 16) - int(start, 16):#x}) "
                  f"[{0x555555554000 + int(after, 16):#x}]\n" for start, name, after in calls)
    text = logs.text(log, "-e", tmp_path / "a")
    assert re.findall(r" in shop::f(\d+)\(int\) \S+:(\d+):", text) == [
        (str(number), str(number + 2)) for number in range(count)]
