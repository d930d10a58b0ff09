"""The drop-ins, beside the programs that they replace and under those programs' callers."""
import json
import random
import re
import shutil
import subprocess

import pytest

from coins import LINE, SOURCE, configure, mint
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
    "--output-style=GNU --no-inlines", "--verbose", "--verbose -aps", "--verbose --no-inlines",
    "--verbose --output-style=GNU --relativenames", "--verbose --no-inlines --functions=short",
    "--untag-addresses --no-untag-addresses --relative-address --color=never --cache-size=1"])
def test_flags_as_llvm_symbolizer(symd, ledger, addresses, flags):
    ours, theirs = both(symd, SYMBOLIZER, LLVM, f"--obj={ledger}", *flags.split(),
                        input=lines(addresses))
    assert re.search("ledger.cpp:17|Line: 17", ours) and ours == theirs


def test_many_names_and_lines_of_source(symd, tmp_path):
    """After some searches the symbols are sorted, and each file has marks for its lines."""
    count = 400
    for name in "ab":
        (tmp_path / f"{name}.cpp").write_text("".join(
            f"namespace {name} {{ int f{number}(int) {{ return {number}; }} }}\n"
            for number in range(count)))
    run("g++", "-g", "-shared", "a.cpp", "b.cpp", "-o", "many.so", cwd=tmp_path)
    asked = [(name, number) for number in range(count) for name in "ab"]
    text = symd.run(SYMBOLIZER, "-e", tmp_path / "many.so", "--print-source-context-lines=1",
                    input=lines(f"{name}::f{number}{'(int)' * (number % 2)}"
                                for name, number in asked)).stdout
    assert re.findall(r"(\d+) >: namespace (\w) { int f(\d+)", text) == [
        (str(number + 1), name, str(number)) for name, number in asked]


@pytest.mark.ci
@pytest.mark.parametrize("flags", [
    "--skip-line-zero", "--skip-line-zero --no-inlines -p", "--skip-line-zero --verbose",
    "--skip-line-zero --output-style=GNU", "--skip-line-zero --output-style=JSON",
    "--disable-gsym --gsym-file-directory=/nowhere --gsym-file-directory /nowhere"])
def test_flags_as_the_newest_llvm_symbolizer(symd, ledger, addresses, flags):
    ours, theirs = both(symd, SYMBOLIZER, "llvm-symbolizer-22", f"--obj={ledger}", *flags.split(),
                        input=lines(addresses[:-1]))
    assert ours == theirs and ("pproximate" in ours) == ("zero" in flags)


@pytest.mark.parametrize("flags", [
    "", "-a", "-f", "-i", "-fi", "-Cfi", "-Cfipa", "-s", "-pi", "-fCr -R -b elf64-x86-64",
    "-f --demangle=gnu-v3 --no-recurse-limit", "-f -C --demangle=none",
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
    """Without the wording of errors."""
    return {key: "" if key == "Message" else value for key, value in reply.items()}


@pytest.mark.sanitized
def test_json(symd, ledger, addresses):
    variable = symbol_address(ledger, "_ZN4bank8balancesE")
    requests = [*(f"{ledger} {at}" for at in addresses), f"DATA {ledger} {variable}",
                f"FRAME {ledger} {addresses[0]}", "absent 1", f"{ledger} 12ab", "", "word",
                *(f"{kind} {ledger} word" for kind in ("CODE", "DATA", "FRAME")),
                f"{ledger} main+4"]
    outputs = both(symd, SYMBOLIZER, LLVM, "--output-style=JSON", input=lines(requests))
    ours, theirs = ([json.loads(line, object_hook=comparable) for line in text.splitlines()]
                    for text in outputs)
    assert len(ours) == len(requests) and ours == theirs
    assert {frame["StartLine"] for reply in ours for frame in reply.get("Symbol", [])} >= {15, 21}
    for arguments in (["-p", "-e", ledger, *addresses[:3]], ["-e", "absent", "1"],
                      ["--no-inlines", "-s", "-e", ledger, *addresses]):
        ours, theirs = both(symd, SYMBOLIZER, LLVM, "--output-style=JSON", *arguments)
        assert json.loads(ours, object_hook=comparable) == json.loads(theirs,
                                                                      object_hook=comparable)


def test_starts_in_a_partial_index_and_with_the_module_gone(symd, ledger, addresses, tmp_path):
    configure(symd, small_module_size=1)
    for at in addresses[:-1:16]:
        shutil.rmtree(symd.directory / "cache", ignore_errors=True)
        ours, theirs = both(symd, SYMBOLIZER, LLVM, "--verbose", "-e", ledger, at)
        assert "start line" in ours and ours == theirs
    shutil.rmtree(symd.directory / "cache")
    symd.run(SYMBOLIZER, "-e", ledger, addresses[0])
    [build_id] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", ledger).stdout)
    assert "ledger.cpp" in symd.run(SYMBOLIZER, f"--build-id={build_id}", "--output-style=JSON",
                                    addresses[0]).stdout


@pytest.mark.sanitized
def test_a_symbol_in_place_of_an_address(symd, ledger):
    call = "_ZN4bank6LedgerIlEclEl"
    requests = ["main", "main+0x4", "frame_dummy+0", "absent+4", "main+x",
                *(f"{call}+{offset}" for offset in range(0, 120, 3))]
    for flags in "-a", "--verbose", "--output-style=GNU":
        ours, theirs = both(symd, SYMBOLIZER, LLVM, "-e", ledger, flags, "_start", "+4", *requests)
        assert "operator()" in ours and ours == theirs
    ours, theirs = (re.sub(r" \(discriminator \d+\)", "", text) for text in both(
        symd, ADDR2LINE, "addr2line", "-afie", ledger, "main + 4", *requests[:3], *requests[5:]))
    assert "ledger.cpp:17" in ours and ours == theirs

    def answer(program, request):
        return symd.run(program, "-e", ledger, request).stdout
    at = symbol_address(ledger, call)
    for readable in "bank::Ledger<long>::operator()(long)", "bank::Ledger<long>::operator()":
        assert answer(ADDR2LINE, f"{readable}+60") == answer(ADDR2LINE, hex(at + 60)) != "??:0\n"
    assert answer(SYMBOLIZER, "DATA bank::balances+9").startswith("bank::balances\n")
    assert "\nnote\n" in answer(SYMBOLIZER, f"FRAME {call}")


def test_each_function_of_a_name_is_listed(symd, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.c").write_text(
            f"static int add(int n) {{ return n + {ord(name)}; }}\nint (*{name})(int) = add;\n")
    run("gcc", "-g", "-shared", "-fPIC", "a.c", "b.c", "-o", "lib.so", cwd=tmp_path)
    ours, theirs = both(symd, SYMBOLIZER, LLVM, "-se", "lib.so", "add+4", cwd=tmp_path)
    assert re.findall(r"(\w)\.c:1", ours) == ["a", "b"] and ours == theirs
    ours, theirs = both(symd, ADDR2LINE, "addr2line", "-se", "lib.so", "add+0", "add", cwd=tmp_path)
    assert ours == theirs == "a.c:1\n??:0\n"


def test_offsets_in_a_section(symd, ledger, addresses):
    [start] = re.findall(r" \.text +PROGBITS +(\w+)", run("readelf", "-SW", ledger).stdout)
    offsets = [hex(int(at, 16) - int(start, 16)) for at in addresses[:-1]]
    ours, theirs = both(symd, ADDR2LINE, "addr2line", "-afe", ledger, "-j", ".text", *offsets,
                        "0x3000")
    assert "ledger.cpp:17" in ours and ours == theirs


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", ["1", "4 --output-style=GNU", "3 --output-style=JSON", "100"])
def test_lines_of_source(symd, compiled, flags):
    program = compiled("ledger", "clang++-19", "-g", "-O1", LEDGER)
    start = symbol_address(program, "_ZN4bank6LedgerIlEclEl")
    ours, theirs = both(symd, SYMBOLIZER, LLVM, "-e", program, "--print-source-context-lines",
                        *flags.split(), *range(start, start + 160, 4), 1)
    assert "23 >:     return rounded(amount) / 50;" in ours and ours == theirs


@pytest.mark.sanitized
def test_options_from_a_file_and_from_the_environment(symd, ledger, addresses, tmp_path):
    (tmp_path / "my ledger").symlink_to(ledger)
    (tmp_path / "outer").write_text("-e 'my ledger'\r\n@inner\n")
    (tmp_path / "inner").write_text(f"-a -f\n{addresses[9]}\n")
    for program, real in (SYMBOLIZER, LLVM), (ADDR2LINE, "addr2line"):
        ours, theirs = both(symd, program, real, "-s", "@outer", cwd=tmp_path)
        assert "\nledger.cpp:" in ours and ours == theirs
    for preset in "", "--no-demangle  --output-style=GNU --no-inlines":
        ours, theirs = both(symd, SYMBOLIZER, LLVM, "-e", ledger, "-i", *addresses,
                            env={"LLVM_SYMBOLIZER_OPTS": preset})
        assert ("_ZN4bank" in ours) == bool(preset) and ours == theirs


def test_adas_names_on_request(symd, tmp_path):
    run("gcc", "-g", "-shared", "-xc", "-", "-o", "lib.so", cwd=tmp_path,
        input="void harbour__cranes__lift__2(void) {}")
    ours, theirs = both(symd, ADDR2LINE, "addr2line", "-fe", "lib.so", "--demangle=gnat",
                        "harbour__cranes__lift__2", cwd=tmp_path)
    assert ours.split()[0] == theirs.split()[0] == "harbour.cranes.lift"


def test_a_variable_whose_symbol_has_a_tag(symd, tmp_path):
    run("clang-19", "--target=aarch64-linux-gnu", "-fsanitize=hwaddress", "-fPIC", "-c", "-xc", "-",
        "-o", "tagged.o", input="long pool[4];", cwd=tmp_path)
    run("ld.lld-19", "-shared", "tagged.o", "-o", "lib.so", cwd=tmp_path)
    tagged = symbol_address(tmp_path / "lib.so", "pool")
    plain = tagged % (1 << 56)
    ours, theirs = both(symd, SYMBOLIZER, LLVM, "-e", "lib.so", f"DATA {plain + 8}", cwd=tmp_path)
    assert tagged != plain and ours.startswith("pool\n") and ours == theirs
    assert symd.run(SYMBOLIZER, "-e", "lib.so", "--no-untag-addresses", f"DATA {tagged}",
                    cwd=tmp_path).stdout == ours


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
    whole = ledger.read_bytes()
    (tmp_path / "core").write_bytes(whole[:16] + b"\4" + whole[17:])
    (tmp_path / "half").write_bytes(whole[:5000])
    for module, reason in ("core", "neither an executable nor"), ("half", "truncated"):
        result = symd.run(program, "-e", tmp_path / module, "0", check=False)
        assert result.returncode == 1 and reason in result.stderr and not result.stdout
    for flag in "--no-such-flag", "--section=.absent", "--target=pdb", "--demangle=cobol":
        result = symd.run(program, flag, "-e", ledger, "1", check=False)
        assert result.returncode == 1 and flag[-3:] in result.stderr and not result.stdout
    assert "named 'niam'" in symd.run(program, "-e", ledger, "niam+4").stderr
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
