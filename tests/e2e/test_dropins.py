"""The drop-ins, beside the programs that they replace and under those programs' callers."""
import json
import os
import random
import re
import subprocess

import pytest

import perf_data
from coins import LINE, SOURCE, mint
from harness import ADDR2LINE, FIXTURES, PROGRAMS, SYMBOLIZER, run, symbol_address

LLVM = "/usr/bin/llvm-symbolizer-19"
LEDGER = FIXTURES / "cache" / "ledger.cpp"


@pytest.fixture(scope="module")
def ledger(compiled):
    """Compiled under a relative name, and with discriminators."""
    return compiled("ledger", "clang++-19", "-g", "-O1", "-fdebug-info-for-profiling",
                    f"-fdebug-prefix-map={FIXTURES}/=", "-fdebug-compilation-dir=/src", LEDGER)


@pytest.fixture(scope="module")
def addresses(ledger):
    """Every other byte of the functions in the source, then a byte of none."""
    functions = re.findall(r"(?m)^(\w+) (\w+) [TW] (?:main|_ZN4bank\w+)$",
                           run("nm", "-S", ledger).stdout)
    assert len(functions) == 4
    return [hex(int(start, 16) + offset) for start, size in functions
            for offset in range(0, int(size, 16), 2)] + ["0x1"]


def lines(words):
    return "".join(f"{word}\n" for word in words)


def both(symd, ours, theirs, *arguments, **how):
    results = [symd.run(program, *arguments, check=False, **how) for program in (ours, theirs)]
    assert results[0].returncode == results[1].returncode
    return [result.stdout for result in results]


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [
    "", "--demangle --inlines --default-arch=x86_64", "-a", "--addresses --pretty-print", "-aps",
    "--basenames", "--relativenames", "--no-inlines", "--inlining=false -demangle=false",
    "--no-demangle", "--no-demangle -C --no-inlines -i", "--functions=short", "-f=none",
    "-p --functions=none", "--functions=none -f", "--output-style=GNU", "--output-style=GNU -ap",
    "--output-style=GNU --no-inlines"])
def test_flags_as_llvm_symbolizer(symd, ledger, addresses, flags):
    ours, theirs = both(symd, SYMBOLIZER, LLVM, f"--obj={ledger}", *flags.split(),
                        input=lines(addresses))
    assert "ledger.cpp:17" in ours and ours == theirs


@pytest.mark.parametrize("flags", [
    "", "-a", "-f", "-i", "-fi", "-Cfi", "-Cfipa", "-s", "-pi",
    "--addresses --functions --inlines --demangle --pretty-print --basenames"])
def test_flags_as_addr2line(symd, ledger, addresses, flags):
    """addr2line repeats the innermost frame's discriminator on each of its callers."""
    ours, theirs = both(symd, ADDR2LINE, "addr2line", "-e", ledger, *flags.split(),
                        input=lines(addresses))
    if "i" in flags:
        ours, theirs = (re.sub(r" \(discriminator \d+\)", "", text) for text in (ours, theirs))
    assert "ledger.cpp:17" in ours and ours == theirs


def test_ways_to_name_the_module_and_the_address(symd, ledger, addresses, tmp_path):
    spaced = tmp_path / "my ledger"
    spaced.symlink_to(ledger)
    at = int(addresses[9], 16)
    for arguments in (["-e", spaced, hex(at), str(at), f"0{at:o}", bin(at), f"CODE {at:#X}"],
                      [f"-e={spaced}", hex(at)], [hex(at), "--exe", spaced],
                      [f'"{spaced}" {at}', f"CODE '{spaced}' {at}", f'FILE:"{spaced}" {at} more'],
                      ["-e", spaced, "-a", "--adjust-vma=0x1000", hex(at + 0x1000)]):
        ours, theirs = both(symd, SYMBOLIZER, LLVM, *arguments)
        assert "ledger.cpp" in ours and "??" not in ours and ours == theirs


@pytest.mark.sanitized
def test_variables_and_locals(symd, ledger):
    """Inside an inlined call llvm-symbolizer leaves out its callers' locals, and we do not."""
    variable = symbol_address(ledger, "_ZN4bank8balancesE")
    starts = [symbol_address(ledger, name) for name in ("main", "_ZN4bank6LedgerIlEclEl")]
    requests = [f"DATA {variable + 9}", "DATA 1", *(f"FRAME {at}" for at in starts)]
    ours, theirs = both(symd, SYMBOLIZER, LLVM, "-e", ledger, input=lines(requests))
    assert f"bank::balances\n{variable} 64\n" in ours and "\nnote\n" in ours and ours == theirs


def comparable(reply):
    """Without what no index has, and the wording of errors."""
    for inlined in reply.get("Symbol", [])[:-1]:
        del inlined["StartAddress"]
    return {key: "" if key == "Message" else value for key, value in reply.items()
            if key not in ("StartFileName", "StartLine")}


@pytest.mark.sanitized
def test_json(symd, ledger, addresses):
    variable = symbol_address(ledger, "_ZN4bank8balancesE")
    requests = [*(f"{ledger} {at}" for at in addresses), f"DATA {ledger} {variable}",
                f"FRAME {ledger} {addresses[0]}", "absent 1", f"{ledger} 12ab", "", "word",
                *(f"{kind} {ledger} word" for kind in ("CODE", "DATA", "FRAME"))]
    outputs = both(symd, SYMBOLIZER, LLVM, "--output-style=JSON", input=lines(requests))
    ours, theirs = ([json.loads(line, object_hook=comparable) for line in text.splitlines()]
                    for text in outputs)
    assert len(ours) == len(requests) and ours == theirs
    for arguments in ["-p", "-e", ledger, *addresses[:3]], ["-e", "absent", "1"]:
        ours, theirs = both(symd, SYMBOLIZER, LLVM, "--output-style=JSON", *arguments)
        assert json.loads(ours, object_hook=comparable) == json.loads(theirs,
                                                                      object_hook=comparable)


@pytest.mark.parametrize("flags", [["-g"], []])
def test_json_gives_where_a_function_starts(symd, compiled, flags):
    """With a cold part, and with more rows than one block of an index has."""
    program = compiled("long", "gcc", "-O2", *flags, FIXTURES / "cache" / "long.c")
    functions = re.findall(r"(?m)^(\w+) (\w+) [Tt] (?:main|walk|walk.cold)$",
                           run("nm", "-S", program).stdout)
    assert len(functions) == 3
    starts = {int(start, 16) + offset: hex(int(start, 16))
              for start, size in functions for offset in range(int(size, 16))}
    replies = symd.run(SYMBOLIZER, "--output-style=JSON", "-e", program, input=lines(starts)).stdout
    assert [json.loads(line)["Symbol"][-1]["StartAddress"]
            for line in replies.splitlines()] == list(starts.values())


@pytest.mark.parametrize("program, real", [(SYMBOLIZER, LLVM), (ADDR2LINE, "addr2line")])
def test_a_local_function_without_lines_has_its_symbols_file(symd, ledger, program, real):
    ours, theirs = both(symd, program, real, "-f", "-e", ledger,
                        hex(symbol_address(ledger, "frame_dummy")))
    assert ours.startswith("frame_dummy\ncrtstuff.c:") and ours == theirs


def test_a_module_cannot_be_named_in_two_ways(symd, ledger):
    assert both(symd, SYMBOLIZER, LLVM, "-e", ledger, "--build-id=abcd", "1") == ["", ""]


@pytest.mark.sanitized
@pytest.mark.parametrize("style", ["LLVM", "GNU"])
def test_bad_lines_get_llvm_symbolizers_replies(symd, ledger, style):
    requests = ["", "word", "absent 0x1", f"{LEDGER} 1", "/ 1", f'"{ledger} 1', str(ledger),
                f"FILE:FILE:{ledger} 1", "BUILDID:zz 1", "BUILDID:abcd 1", 'DATA "[stack]" 0x1',
                "DATA", "FRAME absent 1", f"FRAME {ledger} 1", f"{ledger} 0xzz", f"{ledger} -1",
                f"{ledger} 0x{'f' * 17}", f"{ledger} no_such_symbol"]
    ours, theirs = both(symd, SYMBOLIZER, LLVM, "-a", f"--output-style={style}",
                        input=lines(requests))
    assert ours.count("??") >= len(requests) and ours == theirs


@pytest.mark.sanitized
def test_bad_lines_get_addr2lines_replies(symd, ledger, addresses):
    requests = ["", ",", "word", "0x", "-1", "0x" + "f" * 16, "f" * 20, f" {addresses[3]}: mov"]
    ours, theirs = both(symd, ADDR2LINE, "addr2line", "-afe", ledger, input=lines(requests))
    assert ours.count("\n") == 3 * len(requests) and ours == theirs


@pytest.mark.parametrize("program, real", [(SYMBOLIZER, LLVM), (ADDR2LINE, "addr2line")])
def test_what_is_refused_is_named(symd, ledger, tmp_path, program, real):
    for module in "absent", LEDGER:
        assert both(symd, program, real, "-e", module, "1") == ["", ""]
        assert str(module) in symd.run(program, "-e", module, "1", check=False).stderr
    run("gcc", "-g", "-c", "-DCOIN=coin", "-DVALUE=2", SOURCE, cwd=tmp_path)
    (tmp_path / "half").write_bytes(ledger.read_bytes()[:5000])
    for module, reason in ("coin.o", "neither an executable nor"), ("half", "truncated"):
        result = symd.run(program, "-e", tmp_path / module, "0", check=False)
        assert result.returncode == 1 and reason in result.stderr and not result.stdout
    for flag in "--verbose", "--section=.text", "--print-source-context-lines=3":
        result = symd.run(program, flag, "-e", ledger, "1", check=False)
        assert result.returncode == 1 and flag in result.stderr and not result.stdout
    assert "'main+4' is not an address" in symd.run(program, "-e", ledger, "main+4").stderr
    with open("/dev/full", "w") as full:
        result = symd.run(program, "-e", ledger, "1", stdout=full, check=False)
    assert result.returncode == 1 and "No space left" in result.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("program", [SYMBOLIZER, ADDR2LINE])
def test_input_as_it_is_really_saved(symd, ledger, addresses, program):
    def answers(text):
        return symd.run(program, "-e", ledger, input=text)
    clean = answers(lines(addresses * 100)).stdout
    assert answers("\ufeff" + "\r\n".join(addresses * 100)).stdout == clean
    endless = answers("1" * 200_000 + "\n" + lines(addresses * 100))
    assert endless.stdout == answers("\n").stdout + clean and "longer than" in endless.stderr


@pytest.mark.sanitized
def test_any_line_gets_one_reply(symd, ledger, addresses):
    pieces = ["CODE ", "DATA ", "FRAME ", "FILE:", "BUILDID:", "ledger ", "ab", '"', "'", " ", "\t",
              "\r", "\0", "\udcff", "\ufeff", "0x", "0", "9" * 30, "+", f" {addresses[9]}"]
    generator = random.Random(1)
    text = lines("".join(generator.choices(pieces, k=generator.randrange(7))) for _ in range(3000))

    def replies(*command):
        return symd.run(*command, input=text, cwd=ledger.parent).stdout
    assert replies(SYMBOLIZER).count("\n\n") == 3000
    assert len([json.loads(line) for line in
                replies(SYMBOLIZER, "--output-style=JSON").split("\n")[:-1]]) == 3000
    assert replies(ADDR2LINE, "-e", ledger).count("\n") == 3000


@pytest.mark.parametrize("program", [SYMBOLIZER, ADDR2LINE])
def test_each_line_is_answered_as_it_arrives(symd, ledger, addresses, program):
    with subprocess.Popen(["timeout", "60", program, "-e", ledger], env=symd.env, text=True,
                          bufsize=1, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for request in addresses[5], "", addresses[-2]:
            expected = symd.run(program, "-e", ledger, input=f"{request}\n").stdout
            process.stdin.write(f"{request}\n")
            assert expected and process.stdout.read(len(expected)) == expected


def test_a_name_cannot_break_the_protocol(symd, compiled):
    module = compiled("odd.so", "gcc", "-g", "-O1", "-shared", "-fPIC", "-DCOIN=coin", "-DVALUE=2",
                      f"-fdebug-prefix-map={SOURCE.parent}=/two\n\n\033[2Jlines", SOURCE)
    reply = symd.run(SYMBOLIZER, "-e", module, symbol_address(module, "coin")).stdout
    assert re.fullmatch(rf"coin\n/two\\x0a\\x0a\\x1b\[2Jlines/coin.c:{LINE}:\d+\n\n", reply)


def test_debug_files_named_on_the_command_line(symd, compiled, tmp_path):
    dime, _, _ = mint(compiled)
    dime.debug_file(dime.place_in(tmp_path / "root"))
    for module in (["-e", dime.strip(tmp_path / "lib.so")], [f"--build-id={dime.build_id}"]):
        ours, theirs = both(symd, SYMBOLIZER, LLVM, *module, dime.address,
                            "--debug-file-directory=absent", "--debug-file-directory", "root",
                            cwd=tmp_path)
        assert f"coin.c:{LINE}:" in ours and ours == theirs


def test_a_package_named_on_the_command_line(symd, tmp_path):
    run("clang++-19", "-g", "-O1", "-gsplit-dwarf", "-c", LEDGER, cwd=tmp_path)
    run("clang++-19", "ledger.o", "-o", "split", cwd=tmp_path)
    run("llvm-dwp-19", "ledger.dwo", "-o", "far.dwp", cwd=tmp_path)
    (tmp_path / "ledger.dwo").unlink()
    start = symbol_address(tmp_path / "split", "_ZN4bank6LedgerIlEclEl")
    asked = ["-e", "split", *range(start, start + 120, 4)]
    assert "bank::fee" not in symd.run(SYMBOLIZER, *asked, cwd=tmp_path).stdout
    ours, theirs = both(symd, SYMBOLIZER, LLVM, "--dwp=far.dwp", *asked, cwd=tmp_path)
    assert "bank::fee" in ours and ours == theirs


def test_markup(symd, compiled, tmp_path):
    dime, _, _ = mint(compiled)
    dime.debug_file(dime.place_in(tmp_path))
    log = ("{{{reset}}}\n{{{module:0:libdime.so:elf:%s}}}\n{{{mmap:0x10000:0x8000:load:0:rx:0}}}\n"
           "at {{{pc:%#x:pc}}}\n" % (dime.build_id, 0x10000 + int(dime.address, 16)))
    ours, theirs = both(symd, SYMBOLIZER, LLVM, "--filter-markup",
                        f"--debug-file-directory={tmp_path}", input=log)
    assert f"at dime[{SOURCE}:{LINE}]" in ours and ours == theirs


def own_frames(report, from_addr2line=False):
    """(function, file, line) of the frames that lie in the fixtures, with LLVM's spacing."""
    report = report.replace("> >", ">>") if from_addr2line else report
    return re.findall(rf"#\d+ 0x\w+ in (.*) {re.escape(str(PROGRAMS))}/([\w.]+):(\d+)", report)


@pytest.fixture(scope="module")
def overflow(compiled):
    return compiled("chain", "clang++-19", "-g", "-O1", "-fsanitize=address",
                    PROGRAMS / "inline_chain.cpp")


@pytest.fixture(scope="module")
def native_frames(overflow):
    frames = own_frames(run(overflow, check=False, env={"ASAN_SYMBOLIZER_PATH": LLVM}).stderr)
    assert len(frames) >= 3
    return frames


@pytest.mark.parametrize("program", [SYMBOLIZER, ADDR2LINE])
def test_asan_calls_it(symd, overflow, native_frames, program):
    result = symd.run(overflow, check=False, env={"ASAN_SYMBOLIZER_PATH": str(program)})
    assert result.returncode == 1
    assert own_frames(result.stderr, program == ADDR2LINE) == native_frames
    assert "WARNING" not in result.stderr and list((symd.directory / "cache").glob("*.index"))


@pytest.mark.parametrize("options", [[], ["--force-system-symbolizer"]])
def test_asan_symbolize_calls_it(symd, overflow, native_frames, options):
    raw = run(overflow, check=False, env={"ASAN_OPTIONS": "symbolize=0"}).stderr
    env = ({"PATH": f"{ADDR2LINE.parent}:{symd.env['PATH']}"} if options
           else {"LLVM_SYMBOLIZER_PATH": str(SYMBOLIZER)})
    result = symd.run("asan_symbolize-19", "--demangle", *options, input=raw, env=env)
    assert not own_frames(raw) and own_frames(result.stdout, bool(options)) == native_frames
    assert list((symd.directory / "cache").glob("*.index"))


def test_perf_calls_it(symd, compiled, tmp_path):
    """The profile is written here, since few hosts let a test record one."""
    program = compiled("ledger", "g++", "-g", "-O1", "-no-pie", LEDGER)
    [(start, size)] = re.findall(r"(\w+) (\w+) W _ZN4bank6Ledger", run("nm", "-S", program).stdout)
    samples = range(int(start, 16), int(start, 16) + int(size, 16))
    (tmp_path / "perf.data").write_bytes(perf_data.profile(program, 0x400000, samples))

    def report(path):
        text = symd.run("perf", "report", "--stdio", "-n", "--sort", "srcline", cwd=tmp_path,
                        env={"PATH": path, "HOME": str(tmp_path)}).stdout
        return sorted(line.split() for line in text.splitlines() if line and line[0] != "#")
    ours = report(f"{ADDR2LINE.parent}{os.pathsep}{symd.env['PATH']}")
    assert list((symd.directory / "cache").glob("*.index"))
    assert any(row[2] == "ledger.cpp:17" for row in ours) and ours == report(symd.env["PATH"])
