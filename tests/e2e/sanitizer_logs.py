"""Real sanitizer logs, in each of their forms, for the tests of `symctl filter`."""
import re

import pytest

from distribution import OLDER_CLANG, OLDER_CLANGXX
from harness import CLEAN_ENV, FIXTURES, ROOT, Symd, run

FINDINGS = FIXTURES / "filter" / "findings.cpp"
COMPILERS = {"gcc": "g++", OLDER_CLANG: OLDER_CLANGXX, "clang-19": "clang++-19"}
FORMS = {"native": "", "raw": "symbolize=0", "deferred": "", "markup": "enable_symbolizer_markup=1"}


class Logs:
    """Builds programs and runs them. All filters share one cache, so libc is indexed once."""

    def __init__(self, compiled, directory):
        self.compiled = compiled
        self.symd = Symd(directory)

    def build(self, compiler, sanitizer, source=FINDINGS):
        driver = COMPILERS[compiler] if source.suffix == ".cpp" else compiler
        origins = ["-fsanitize-memory-track-origins"] if sanitizer == "memory" else []
        return self.compiled(source.stem, driver, "-w", "-g", "-O1", "-fno-omit-frame-pointer",
                             "-pthread", f"-fsanitize={sanitizer}", *origins, source)

    def of(self, program, form, *arguments, options=""):
        """The program's stderr, as bytes decoded one to one."""
        settings = f"verify_asan_link_order=0:print_stacktrace=1:{FORMS[form]}:{options}"
        env = {**CLEAN_ENV, **{f"{tool}SAN_OPTIONS": settings for tool in ("A", "T", "M", "UB")}}
        if form == "deferred":
            env["LD_PRELOAD"] = str(self.compiled(
                "placeholders.so", "gcc", "-O1", "-fno-builtin", "-shared", "-fPIC", f"-I{ROOT}",
                FIXTURES / "filter" / "placeholders.c"))
        return decode(run(program, *arguments, env=env, check=False, text=False).stderr)

    def filter(self, log, *arguments, symd=None):
        """The output and the messages."""
        result = (symd or self.symd).ctl("filter", *arguments, input=encode(log), text=False)
        return decode(result.stdout), decode(result.stderr)

    def text(self, log, *arguments):
        return self.filter(log, *arguments)[0]

    def stored(self, symd, log, *arguments):
        """The reports that --store files in the empty `symd`."""
        (self.symd.directory / "cache").mkdir(parents=True, exist_ok=True, mode=0o700)
        if not symd.directory.exists():
            symd.directory.mkdir(mode=0o700)
            (symd.directory / "cache").symlink_to(self.symd.directory / "cache")
        known = len(symd.list())
        self.filter(log, "--store", *arguments, symd=symd)
        return [symd.show(entry["id"]) for entry in symd.list()[known:]]


@pytest.fixture(scope="session", name="logs")
def logs_fixture(compiled):
    anchor = compiled("anchor.o", "gcc", "-c", "-xc", "/dev/null")
    return Logs(compiled, anchor.parent / "symd")


def encode(text):
    return text.encode("utf-8", "surrogateescape")


def decode(data):
    return data.decode("utf-8", "surrogateescape")


def frames(text, source):
    """(number, function, line) of each frame in `source`, in any layout."""
    pattern = rf"#(\d+)\S* +(?:0x[0-9a-f]+ (?:in )?)?(.+?) \S*{re.escape(source.name)}:(\d+)"
    return [(int(number), function, int(line)) for number, function, line
            in re.findall(pattern, text)]
