"""Compares symd's answers with llvm-symbolizer's, at addresses inside function symbols.

    python3 tests/e2e/differential.py FOLDER [INPUT...]

The inputs are downloaded or built in FOLDER. The exit status is 1 if, for any of them, fewer than
99.99% of the addresses agree on depth, path, line and column. That is from the whole index. Parts,
which are built from uncompressed debug info, must then give just what the whole does.
"""
import re
import shutil
import sys
import tempfile
from collections import Counter, namedtuple
from pathlib import Path

from harness import COMPARE_PARTS, FIXTURES, ROOT, SYMBOLIZER, Symd, run

sys.path.append(str(ROOT / "tests" / "bench"))
import inputs  # noqa: E402

PEER = "llvm-symbolizer-19"
ADDRESS_COUNT = 100_000
PART_COUNT, ADDRESSES_PER_PART = 200, 4
REQUIRED_SHARE = 0.9999
GOOGLETEST = Path("/usr/src/googletest")
SLOW = 1800

Frame = namedtuple("Frame", "function path line column")
Difference = namedtuple("Difference", "kind address ours theirs")


def parse_answers(text):
    """The frames of each answer, from llvm-symbolizer's default format."""
    answers = []
    for answer in text.split("\n\n")[:-1]:
        lines = answer.split("\n")
        places = (place.rsplit(":", 2) for place in lines[1::2])
        answers.append([Frame(function, path, int(line), int(column))
                        for function, (path, line, column) in zip(lines[::2], places)])
    return answers


def symbolize(runner, program, module, addresses, *flags):
    queries = "".join(f"{address:#x}\n" for address in addresses)
    output = runner(program, f"--obj={module}", *flags, input=queries, timeout=SLOW).stdout
    answers = parse_answers(output)
    assert len(answers) == len(addresses)
    return answers


def kind_of_difference(ours, theirs):
    """None if depth, paths, lines and columns agree."""
    if len(ours) != len(theirs):
        return "depth"
    for field in ("path", "line", "column"):
        if any(getattr(a, field) != getattr(b, field) for a, b in zip(ours, theirs)):
            return field
    return None


def names_agree(ours, theirs):
    """Of inlined functions only: the peer takes the outermost name from any symbol there. Where
    DWARF has no linkage name, ours has the namespaces in front."""
    return all(a.function == b.function or a.function.endswith("::" + b.function)
               or re.fullmatch(rf"__GI_.*|_*{re.escape(a.function)}\w*", b.function)
               for a, b in zip(ours[:-1], theirs[:-1]))


def compare(symd, module, addresses, *flags):
    """The differences in place, and those in the names of inlined functions alone."""
    ours, theirs = (symbolize(symd.run, program, module, addresses, "--no-demangle", *flags)
                    for program in (SYMBOLIZER, PEER))
    in_place, in_name = [], []
    for address, a, b in zip(addresses, ours, theirs):
        if kind := kind_of_difference(a, b):
            in_place.append(Difference(kind, address, a, b))
        elif not names_agree(a, b):
            in_name.append(Difference("inlined name", address, a, b))
    return in_place, in_name


def inflate(debug_file, folder):
    """A compressed file never has parts."""
    run("objcopy", "--decompress-debug-sections", debug_file, folder / "inflated", timeout=SLOW)
    return folder / "inflated"


def check_parts(symd, module, addresses, *roots):
    """Asks about a few addresses at a time, on an empty cache, and then has whole neighbourhoods
    compared. Returns the differences from the peer, and how many addresses were compared."""
    flags = ["--no-demangle", *(f"--debug-file-directory={root}" for root in roots)]
    ours = []
    for start in range(0, len(addresses), ADDRESSES_PER_PART):
        shutil.rmtree(symd.directory / "cache", ignore_errors=True)
        ours += symbolize(symd.run, SYMBOLIZER, module,
                          addresses[start:start + ADDRESSES_PER_PART], *flags)
    assert symd.ctl("index", module, env={"SYMD_DEBUG_DIRS": ":".join(map(str, roots))},
                    timeout=SLOW).stdout.startswith("1 indexed"), "that was no part"
    assert ours == symbolize(symd.run, SYMBOLIZER, module, addresses, *flags)
    result = run(COMPARE_PARTS, module, len(addresses) // ADDRESSES_PER_PART, *roots, check=False,
                 timeout=SLOW)
    assert result.returncode == 0, result.stdout
    theirs = symbolize(symd.run, PEER, module, addresses, *flags)
    return ([Difference(kind, address, a, b) for address, a, b in zip(addresses, ours, theirs)
             if (kind := kind_of_difference(a, b))], int(result.stdout.split()[0]))


def build_googletest(output):
    """GoogleTest, GoogleMock and some of their own tests: templates, lambdas and deep inlining."""
    sources = ["googletest/src/gtest-all.cc", "googlemock/src/gmock-all.cc",
               "googlemock/src/gmock_main.cc", "googletest/test/googletest-printers-test.cc",
               "googlemock/test/gmock-function-mocker_test.cc"]
    folders = [f"-I{GOOGLETEST / project / part}" for project in ("googletest", "googlemock")
               for part in (".", "include")]
    run("clang++-19", "-g", "-O2", "-w", *folders, *(GOOGLETEST / name for name in sources),
        "-o", output, timeout=SLOW)


def build_rust(output):
    """A test program, which brings in Rust's test runner and standard library."""
    run("rustc", "--edition=2021", "--test", "-g", "-O", FIXTURES / "dwarf" / "census.rs",
        "-o", output, timeout=SLOW)


BUILDERS = {"googletest": build_googletest, "rust": build_rust}


def get_input(name, folder):
    if name not in BUILDERS:
        return inputs.get(name, folder)
    module = folder.resolve() / name
    if not module.exists():
        folder.mkdir(parents=True, exist_ok=True)
        BUILDERS[name](module)
    return inputs.Input(name, module, module.parent, module)


def show(differences):
    """The count of each kind, and a few examples."""
    for kind, count in Counter(difference.kind for difference in differences).items():
        print(f"  {kind}: {count}")
        for _, address, ours, theirs in [d for d in differences if d.kind == kind][:3]:
            for who, frames in (("symd", ours), ("llvm", theirs)):
                places = " < ".join("{}@{}:{}:{}".format(*frame) for frame in frames)
                print(f"    {address:#x} {who} {places}")


def main(folder, *names):
    passed = True
    for name in names or [*inputs.SOURCES, *BUILDERS]:
        subject = get_input(name, Path(folder))
        addresses = inputs.sample_addresses(subject.debug_file, ADDRESS_COUNT)
        with tempfile.TemporaryDirectory() as directory:
            in_place, in_name = compare(Symd(directory), subject.module, addresses,
                                        f"--debug-file-directory={subject.debug_root}")
            in_parts, compared = check_parts(
                Symd(directory), inflate(subject.debug_file, Path(directory)),
                addresses[:PART_COUNT * ADDRESSES_PER_PART], subject.debug_root)
        share = 1 - len(in_place) / len(addresses)
        print(f"{name}: {share:.3%} of {len(addresses):,} addresses agree", flush=True)
        print(f"  parts equal the whole at {compared:,} addresses; {len(in_parts)} of "
              f"{PART_COUNT * ADDRESSES_PER_PART} differ from the peer", flush=True)
        show(in_place + in_name + in_parts)
        passed &= share >= REQUIRED_SHARE
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
