"""What the tests of the sanitizer hooks share: building, running natively, and reading reports."""
import re

from harness import CLEAN_ENV, FIXTURES, PROGRAMS, run

COMPILERS = ["gcc", "clang-14", "clang-19"]
BOTH_KINDS = ["gcc", "clang-19"]  # a runtime in a shared library, and one in the program
SOURCES = FIXTURES / "sanitizers"
AWKWARD = SOURCES / "awkward.c"
PLACEHOLDER = "__symd_"
HEADER = re.compile(r"(?:ERROR|WARNING): \w+Sanitizer: |runtime error: ")
OWN_SOURCE = re.compile(r"(programs|sanitizers)/\w+\.c|/c\+\+/")
DUMP = re.compile(r"(  |=>)0x[0-9a-f]+:| ( ?[0-9a-f]{2} ){8}| ?r\w+ = 0x")
FRAME = re.compile(r" +#\d+ ")


def build(compiled, compiler, sanitizer, source, *more):
    source = PROGRAMS / source
    if source.suffix == ".cpp":
        compiler = compiler.replace("gcc", "g++").replace("clang", "clang++")
    return compiled(source.stem, compiler, "-g", "-O1", "-pthread", f"-fsanitize={sanitizer}",
                    source, *more)


def run_natively(program, *arguments, env=None):
    return run(program, *arguments, env={**CLEAN_ENV, **(env or {})}, check=False)


def under_run(symd, *command, mode="auto", **options):
    result = symd.ctl("run", f"--defer={mode}", "--no-summary", "--", *command, check=False,
                      **options)
    assert PLACEHOLDER not in (result.stderr or "") + (result.stdout or "")
    return result


def report_count(text):
    return len(HEADER.findall(text))


def steady(line):
    """The line without what differs between two runs of one program. llvm-symbolizer 14 names an
    interceptor by whichever of its aliases comes last in the symbol table."""
    line = line.replace(") in __interceptor_", ") in ")
    return re.sub(r"0x[0-9a-f]{8,}|==\d+==|[pt]id=\d+|\bM\d+|T\d\d+|running|finished", "_", line)


def essentials(text):
    """The lines of a report that do not depend on how a library's own functions are named: all but
    the frames outside the test programs, and the dumps of memory and registers."""
    return [steady(line) for line in text.splitlines()
            if line and (OWN_SOURCE.search(line) or not FRAME.match(line))
            and not DUMP.match(line)]
