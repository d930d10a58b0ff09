"""symctl filter on logs as CI keeps them, on other bytes, and with modules that have moved."""
import itertools
import os
import random
import re
import select
import shutil
import subprocess

import pytest

from distribution import OLDER_CLANG
from harness import SYMBOLIZER, SYMCTL, TIMEOUT, marked_line, run, symbol_address
from sanitizer_logs import FINDINGS, decode, encode, frames, logs_fixture  # noqa: F401

PEEK = marked_line(FINDINGS, "peek")


def edit_lines(text, edit):
    return "".join(edit(line) for line in text.splitlines())


def stamped():
    ticks = itertools.count(9990)
    return lambda line: f"2026-01-02T03:04:05.{next(ticks)}Z {line}\n"


def unstamped(text):
    return re.sub(r"(?m)^2026-\S+Z", "TIME", text)


EDITS = {
    "crlf": lambda line: line + "\r\n",
    "ctest": lambda line: f"17: {line}\n",
    "buildkit": lambda line: f"#12 0.345 {line}\n",
    "compose": lambda line: f"\x1b[36mweb-1  |\x1b[0m {line}\x1b[0m\x1b[K\r\n",
    "syslog": lambda line: f"Jan  2 03:04:05 host app[77]: {line}\n",
}


@pytest.fixture(params=[("gcc", "address", "raw", "freed"), ("gcc", "thread", "raw", "race-memset"),
                        ("clang-19", "thread", "markup", "race")], ids=lambda case: "-".join(case))
def sample(request, logs):
    """A log, and the options with which its modules are found."""
    compiler, sanitizer, form, case = request.param
    program = logs.build(compiler, sanitizer)
    return logs.of(program, form, case), ["--search-dir", program.parent]


@pytest.mark.sanitized
def test_what_ci_adds_to_lines_is_kept_on_every_line(logs, sample):
    log, options = sample
    clean = logs.text(log, *options)
    assert frames(clean, FINDINGS)
    for name, edit in EDITS.items():
        text = logs.text(edit_lines(log, edit), *options)
        if name == "compose":
            text = re.sub(r"(?:\x1b\[36m\x1b\[0m)+(?=\x1b\[36m)", "", text)
        assert text == edit_lines(clean, edit), name
    assert (unstamped(logs.text(edit_lines(log, stamped()), *options))
            == unstamped(edit_lines(clean, stamped())))
    squeezed = edit_lines(log, lambda line: f"{line.strip()}\n" if line else "")
    assert frames(logs.text(squeezed, *options), FINDINGS) == frames(clean, FINDINGS)


def stack_sizes(reports):
    return [(report["kind"], [len(stack["frames"]) for stack in report["stacks"]])
            for report in reports]


MARKS = {
    "time": lambda number, line: f"03:04:{number:02} {line}\n",
    "elapsed": lambda number, line: f"[{number + 8:5}s] {line}\n",
    "long": lambda number, line: f"{'matrix, ' * 20}\t17: {line}\n",
    "buildkite": lambda number, line: f"\x1b_bk;t={1767323045000 + number}\a{line}\r\n",
    "terminfo": lambda number, line: f"\x1b[38:5:9m{line}\x1b(B\x1b[m\n",
    "unfinished": lambda number, line: "17: " + "sums ... " * ("error:" in line) + f"{line}\n",
}


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler, form", [("gcc", "raw"), ("clang-19", "markup")])
def test_a_report_stays_whole_where_the_start_of_its_lines_varies(logs, symd, compiler, form):
    log = logs.of(logs.build(compiler, "undefined"), form, "overflow")
    marked = "\ufeff" + "".join(mark(number, line) for mark in MARKS.values()
                                for number, line in enumerate(log.splitlines()))
    expected = [(kind, [len(re.findall(r"(?m)^ *(#|{{{bt:)", stack))]) for kind, stack in zip(
        ["signed-integer-overflow", "invalid-shift-exponent"], log.split("runtime error")[1:])]
    assert sorted(stack_sizes(logs.stored(symd, marked))) == sorted(expected * len(MARKS))
    assert frames(logs.text(marked), FINDINGS) == frames(logs.text(log), FINDINGS) * len(MARKS)


def test_a_finding_in_an_unfinished_line_takes_no_stack_of_a_later_one(logs, symd):
    log = logs.of(logs.build("gcc", "address"), "raw", "freed")
    reports = logs.stored(symd, "sums ... a.c:3:5: runtime error: division by zero\n" + log)
    assert sorted((report["kind"], len(report["stacks"])) for report in reports) == [
        ("heap-use-after-free", 4), ("integer-divide-by-zero", 0)]


@pytest.mark.sanitized
def test_interleaved_processes_come_out_as_each_does_alone(logs, symd):
    runs = [("gcc", "address", "raw", "freed"), ("clang-19", "address", "raw", "library"),
            ("gcc", "thread", "raw", "race"), (OLDER_CLANG, "thread", "raw", "race-heap"),
            ("clang-19", "thread", "markup", "race"), ("clang-19", "address", "markup", "null")]
    alone = [logs.of(logs.build(compiler, sanitizer), form, case)
             for compiler, sanitizer, form, case in runs]
    queues = [log.splitlines() for log in alone]
    turns = [number for number, queue in enumerate(queues) for _ in queue]
    random.Random(3).shuffle(turns)
    mixed = edit_lines("\n".join(f"{number}: {queues[number].pop(0)}" for number in turns),
                       stamped())
    text = logs.text(mixed)
    for number, log in enumerate(alone):
        assert re.findall(rf"(?m)^\S+ {number}: (.*)", text) == logs.text(log).splitlines()
    reports = logs.stored(symd, mixed)
    assert sorted((report["kind"], len(report["stacks"])) for report in reports) == [
        ("SEGV", 1), ("data race", 4), ("data race", 4), ("data race", 5),
        ("heap-use-after-free", 4), ("heap-use-after-free", 4)]


def test_stacks_that_take_turns_without_a_prefix_keep_their_own_numbers(logs):
    program = logs.build("gcc", "address")
    stacks = [re.search(r"(    #.*\n)+", logs.of(program, "raw", case))[0]
              for case in ("freed", "bare")]
    turns = itertools.zip_longest(*(stack.splitlines(True) for stack in stacks), fillvalue="")
    text = logs.text("".join(itertools.chain(*turns)))
    assert sorted(text.splitlines()) == sorted("".join(map(logs.text, stacks)).splitlines())


@pytest.mark.sanitized
def test_other_bytes_pass_through(logs):
    log = logs.of(logs.build("gcc", "address"), "raw", "freed")
    noise = decode(random.Random(5).randbytes(300_000)) + "\n"
    lookalikes = ("#0  0x00007f12 in poll () at poll.c:29\n#1 of 2 (x+0x1\n{{{bt:x}}} {{{ }}}\n"
                  "panic: runtime error: index out of range\n\0\r\r\n\x1b[3\n")
    long_line = "x" * 3_000_000 + log.replace("\n", " ") + "\n"
    other = noise + lookalikes + long_line
    assert logs.text(other + log + other + "no ending") == (
        other + logs.text(log) + other + "no ending")
    assert logs.text("") == ""


def test_a_last_frame_without_an_ending_is_expanded(logs):
    frame = re.search(r"    #0 .*", logs.of(logs.build("gcc", "address"), "raw", "freed"))[0]
    assert logs.text(frame) + "\n" == logs.text(frame + "\n")
    assert len(logs.text(frame).splitlines()) == 2


def read_until(pipe, wanted):
    data = b""
    while wanted not in data:
        assert select.select([pipe], [], [], TIMEOUT / 4)[0], f"only {data!r} came"
        assert (more := os.read(pipe.fileno(), 65536))
        data += more
    return data


@pytest.mark.sanitized
def test_output_follows_input_that_pauses(logs):
    log = logs.of(logs.build("gcc", "address"), "raw", "freed")
    race = logs.of(logs.build(OLDER_CLANG, "thread"), "raw", "race", options="print_summary=0")
    cut = log.index("#0 0x") + 8
    with subprocess.Popen([SYMCTL, "filter"], env=logs.symd.env, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as process:
        output = b""
        for part, wanted in [("Continue? ", b"Continue? "), ("y\n" + log[:cut], b"READ of"),
                             (log[cut:], b"ABORTING\n"), (race, b"1 warnings\n")]:
            process.stdin.write(encode(part))
            output += read_until(process.stdout, wanted)
        process.stdin.close()
    assert decode(output) == logs.text("Continue? y\n" + log + race)


def peak_memory(logs, path):
    with subprocess.Popen([SYMCTL, "filter"], env=logs.symd.env, stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as process:
        with open(path, "rb") as log:
            shutil.copyfileobj(log, process.stdin)
        process.stdin.flush()
        with open(f"/proc/{process.pid}/status") as status:
            peak = int(re.search(r"VmHWM:\s+(\d+)", status.read())[1])
        process.stdin.close()
    return peak * 1024


def test_memory_does_not_grow_with_the_log(logs, tmp_path):
    log = (logs.of(logs.build("clang-19", "address"), "markup", "freed")
           + logs.of(logs.build("gcc", "thread"), "raw", "race"))
    logs.text(log)
    peaks = []
    for count in (400, 3200):
        (tmp_path / "log").write_text("".join(re.sub("(?m)^", f"{number}: ", log.rstrip()) + "\n"
                                              for number in range(count)) + "x" * count * 8000)
        peaks.append(peak_memory(logs, tmp_path / "log"))
    assert peaks[1] < peaks[0] + 2 ** 20


@pytest.fixture
def moved(logs, tmp_path):
    """moved(compiler) gives a log, the path that it names, where nothing is now, and the file."""
    def make(compiler, sanitizer="address", case="freed"):
        original, path = logs.build(compiler, sanitizer), tmp_path / "a (b)" / "moved"
        path.parent.mkdir()
        shutil.copy(original, path)
        # Without libc's frames, a cache of the test's own stays cheap.
        log = re.sub(r".*\.so\..*\n", "", logs.of(path, "raw", case))
        if compiler == "gcc":  # it stands for runtimes that print no build-id, as its own did
            log = re.sub(r" \(BuildId: \w+\)", "", log)
        path.unlink()
        return log, path, original
    return make


def put(file, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(file, path)


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_modules_that_moved(logs, symd, moved, tmp_path, compiler):
    log, path, original = moved(compiler)
    text, messages = logs.filter(log, symd=symd)
    assert text == log
    assert messages.count(str(path)) == 1 and "--search-dir" in messages
    put(original, tmp_path / "root" / path.relative_to("/"))
    put(original, tmp_path / "artifacts" / "bin" / "moved")
    for options in (["--sysroot", tmp_path / "root"], ["-d", tmp_path / "artifacts"]):
        text, messages = logs.filter(log, *options, symd=symd)
        assert (frames(text, FINDINGS)[0][2], messages) == (PEEK, "")


def test_a_build_id_finds_its_file_and_no_other(logs, symd, moved, tmp_path):
    log, path, original = moved("clang-19")
    other = logs.build(OLDER_CLANG, "address")
    put(other, path)
    put(other, tmp_path / "wrong" / "moved")
    text, messages = logs.filter(log, "-d", tmp_path / "wrong", symd=symd)
    assert text == log and str(path) in messages and "build" in messages
    build_id = re.search(r"BuildId: (\w+)", log)[1]
    put(original, tmp_path / "debug" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug")
    text, _ = logs.filter(log, "-d", tmp_path / "debug", symd=symd)
    assert frames(text, FINDINGS)[0][2] == PEEK


def test_namesakes_without_a_build_id_are_not_guessed(logs, symd, moved, tmp_path):
    log, _, original = moved("gcc")
    put(original, tmp_path / "builds" / "one" / "moved")
    put(logs.build("gcc", "thread"), tmp_path / "builds" / "two" / "moved")
    text, messages = logs.filter(log, "-d", tmp_path / "builds", symd=symd)
    assert text == log and "several files" in messages


def test_a_newer_module_is_pointed_out_if_nothing_can_check_it(logs, symd, moved, tmp_path):
    log, path, original = moved("gcc")
    summary = re.search(r"SUMMARY: .*\n", log)[0]
    for name, text in ("whole", log), ("old", summary):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (1, 1))
    put(original, path)
    (tmp_path / "fresh").write_text(summary)
    assert symd.ctl("filter", tmp_path / "fresh", tmp_path / "whole").stderr == ""
    result = symd.ctl("filter", tmp_path / "fresh", tmp_path / "old", tmp_path / "old")
    assert result.stderr.count("newer than the log") == 1


def test_bad_arguments_and_files_are_named(symd, tmp_path):
    (tmp_path / "good").write_text("kept\n")
    result = symd.ctl("filter", tmp_path / "absent", tmp_path, tmp_path / "good", check=False)
    assert (result.returncode, result.stdout) == (1, "kept\n")
    assert "absent: No such file" in result.stderr and "Is a directory" in result.stderr
    result = symd.ctl("filter", "--sysroot", tmp_path / "good", check=False)
    assert result.returncode == 2 and "Not a directory" in result.stderr
    with open("/dev/full", "w") as full:
        result = symd.ctl("filter", tmp_path / "good", stdout=full, check=False)
    assert result.returncode == 1 and "No space left" in result.stderr
    assert b"carriage return" in symd.ctl("filter", input=b"log\r    #0 0x1\r", text=False).stderr


def test_a_path_prefix_is_stripped(logs):
    log = logs.of(logs.build("gcc", "address"), "raw", "freed")
    assert f" filter/findings.cpp:{PEEK}\n" in logs.text(log, "--strip-path-prefix", "/fixtures/")


@pytest.mark.sanitized
def test_hostile_names_stay_text(logs, symd, tmp_path):
    (tmp_path / "odd.c").write_text('int table[4];\n#line 7 "/a\\033[2J\\nb\\377.c"\n'
                                    "int odd(void) { return table[0]; }\nint main(void) {}\n")
    run("gcc", "-g", "-c", "odd.c", cwd=tmp_path)
    run("objcopy", "--redefine-sym", "table=t\x1b]0;x\a\n\udcfe", "odd.o", cwd=tmp_path)
    run("gcc", "-no-pie", "odd.o", "-o", "odd", cwd=tmp_path)
    program, code = tmp_path / "odd", symbol_address(tmp_path / "odd", "odd")
    log = (f"==1==ERROR: AddressSanitizer: SEGV on \x1b]0;title\a\udcff\n"
           f"    #0 {code:#x}  ({program}+{code:#x})\n\n"
           f"SUMMARY: AddressSanitizer: SEGV ({program}+{code:#x}) \n")
    markup = (f"{{{{{{module:0:{program}:elf:}}}}}}\n{{{{{{mmap:0:0x500000:load:0:rx:0}}}}}}\n"
              f"{{{{{{bt:0:{code:#x}:pc}}}}}}\n{{{{{{pc:{code:#x}}}}}}}\n")
    escaped = r"/a\x1b[2J\x0ab\xff.c:7"
    for source in (log, markup):
        lines = logs.text(source).split("\n")
        assert len(lines) == source.count("\n") + 1 - (source == markup)
        assert sum(escaped in line for line in lines) == 2
    [report] = logs.stored(symd, log)
    shown = symd.ctl("show", report["id"], text=False).stdout.decode("utf-8")
    assert shown.count(escaped) == 2 and not re.search("[\x00-\x09\x0b-\x1f]", shown)


@pytest.fixture
def markup(logs, tmp_path):
    """Every element, for a program that llvm-symbolizer finds under `tmp_path`."""
    program = logs.build("clang-19", "address")
    log = logs.of(program, "raw", "freed")
    offset, build_id = re.search(r"#0 .*\+(\w+)\) \(BuildId: (\w+)", log).groups()
    put(program, tmp_path / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug")
    base = 0x7000000000
    pc, main = base + int(offset, 16), base + symbol_address(program, "main")
    data = base + symbol_address(program, "_ZN5depot7shelvesE") + 4
    return f"""<reset>
[1] <module:0:app:elf:{build_id}> dropped
<mmap:{base + 0x1000:#x}:0x4000000:load:0:rx:0x1000>
<mmap:{base:#x}:4096:load:0:r:0>
text
<mmap:0x1000:0x10:load:0:rw:0x10>
<bt:0:{pc:#x}:pc> after
<bt:1:{pc + 1:#x}:ra>
<bt:12:{pc + 1:#x}>
<bt:3:{base + 16:#x}>
<bt:4:0x10>
<pc:{main:#x}> <pc:{main + 1:#x}:ra> <pc:0> <data:{data:#x}>
<symbol:_ZN5depot4openEi> <symbol:plain> <hexdict:a:0x1> <dumpfile:type:name>
<module:0x1:second:elf:abcd>
<reset>
<bt:0:{pc:#x}>
""".replace("<", "{{{").replace(">", "}}}")


@pytest.mark.sanitized
def test_markup_has_the_layout_of_llvm_symbolizer(logs, markup, tmp_path):
    expected = run("llvm-symbolizer-19", "--filter-markup", f"--debug-file-directory={tmp_path}",
                   input=markup).stdout
    assert f"findings.cpp:{PEEK}:" in expected and "depot::shelves" in expected
    assert logs.text(markup, "-d", tmp_path) == expected
    assert logs.text(expected) == expected
    assert logs.symd.run(SYMBOLIZER, "--filter-markup", input=markup,
                         env={"SYMD_DEBUG_DIRS": str(tmp_path)}).stdout == expected


def test_the_drop_in_does_not_adjust_a_sanitizers_markup_again(logs):
    log = logs.of(logs.build("clang-19", "address"), "markup", "null")
    pc = int(re.search(r"\(pc (\w+)", log)[1], 16)
    text = logs.symd.run(SYMBOLIZER, "--filter-markup", input=log).stdout
    assert re.search(rf"#0\.1  {pc:#018x} peek\S* \S* \S* \S+findings.cpp:{PEEK}:", text)
