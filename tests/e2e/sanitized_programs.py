"""What the tests of the sanitizer hooks share: building, running natively, and reading reports."""
import os
import re
from pathlib import Path

from distribution import OLDER_CLANG
from harness import BUILD, CLEAN_ENV, FIXTURES, PROGRAMS, run

COMPILERS = ["gcc", OLDER_CLANG, "clang-19"]
NEWEST_COMPILERS = ["newest-gcc", "newest-clang"]  # `make newest-compilers` installs them
NEWEST = Path(os.environ.get("SYMD_NEWEST", BUILD / "newest"))
BOTH_KINDS = ["gcc", "clang-19"]  # a runtime in a shared library, and one in the program
SOURCES = FIXTURES / "sanitizers"
AWKWARD = SOURCES / "awkward.c"
PLACEHOLDER = "__symd_"
HEADER = re.compile(r"(?:ERROR|WARNING): \w+Sanitizer: |runtime error: ")
DUMP = re.compile(r"(  |=>)0x[0-9a-f]+:| ( ?[0-9a-f]{2} ){8}| ?r\w+ = 0x")
PEERS_HABITS = [
    # llvm-symbolizer 14 repeats the folder of a DWARF 5 path that is relative, as libc's are.
    (r"(?<= )(\./)?(\w+)/(\./)?\2/", r"\2/"),
    # libstdc++ has no frame pointers, so ASan can take a stale word for the caller. And
    # libbacktrace misses the call that conda-forge's build has inlined there.
    (r"(?m)^    #1 .*(gthr-default\.h:|std::thread::_M_start_thread).*\n(    #.*\n)*", ""),
    # Of a symbol's aliases, libbacktrace takes whichever its unstable sort and its search lead to.
    (r"(?m)(?<= in )__interceptor_(?=\w+ \(\S+\)$)", ""),
    # An assembler describes each alias as a function. llvm-symbolizer takes the last, which in
    # glibc can be the internal one, and symd the name that it was defined under.
    (r"(?<= in )__GI_(?=\w+ \S+\.S:)", ""),
]


def build(compiled, compiler, sanitizer, source, *more):
    source = PROGRAMS / source
    driver = compiler.removeprefix("newest-")
    folder = NEWEST / driver / "bin" if compiler in NEWEST_COMPILERS else ""
    if source.suffix == ".cpp":
        driver = driver.replace("gcc", "g++").replace("clang", "clang++")
    return compiled(source.stem, Path(folder, driver), "-g", "-O1", "-pthread",
                    f"-fsanitize={sanitizer}", source, *more)


def build_awkward(compiled, compiler):
    """Without frame pointers, ASan's stacks would run on into whatever the environment holds."""
    return build(compiled, compiler, "address,undefined", AWKWARD, "-fsanitize-recover=address",
                 "-fno-sanitize=object-size", "-fno-omit-frame-pointer")


def native_variables(compiler):
    """What lets a native run find the symbolizer that comes with its compiler."""
    return {"PATH": f"{NEWEST}/llvm/bin:{CLEAN_ENV['PATH']}"} if compiler == "newest-clang" else {}


def run_natively(program, *arguments, env=None):
    return run(program, *arguments, env={**CLEAN_ENV, **(env or {})}, check=False)


def under_run(symd, *command, mode="auto", **options):
    result = symd.ctl("run", f"--defer={mode}", "--no-summary", "--", *command, check=False,
                      **options)
    assert PLACEHOLDER not in (result.stderr or "") + (result.stdout or "")
    return result


def report_count(text):
    return len(HEADER.findall(text))


def piped(symd, program, *arguments, **options):
    """Runs the program under a run, with its stderr in a pipe whose text becomes the stdout."""
    return under_run(symd, "sh", "-c", 'exec "$@" 2>&1 >/dev/null', "sh", program, *arguments,
                     **options)


def steady(text):
    """Each line without what differs between two runs of one program: addresses, ids, and the dumps
    of memory and registers."""
    varying = r"0x[0-9a-f]{8,}|==\d+==|[pt]id=\d+|\bM\d+|T\d\d+|running|finished|\[stack]\+\w+"
    for pattern, replacement in PEERS_HABITS:
        text = re.sub(pattern, replacement, text)
    return ["dump" if DUMP.match(line) else re.sub(varying, "_", line)
            for line in text.splitlines()]
