"""What the tests of the shim and of the crash handler share."""
import os
import re
import shutil
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BUILD, FIXTURES, ROOT, TIMEOUT, marked_line, places

SOURCES = FIXTURES / "shim"
INCLUDE = f"-I{BUILD / 'include'}"
SHARED = (f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-lsymd")
STATIC = BUILD / "lib" / "libsymd.a"
NOBODY = 65534

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def plugin(compiled, name, *flags):
    return compiled(f"lib{name}.so", "gcc", "-O2", "-g", "-shared", "-fPIC", *flags,
                    f"-DFUNCTION={name}_function", f"-DVARIABLE={name}_variable",
                    SOURCES / "plugin.c")


def example_of_the_manual(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/c-api.md").read_text(), re.S)[1]


def at(function, source, mark):
    return function, source, marked_line(SOURCES / source, mark)


def functions(stack):
    return [function for function, _, _ in places(stack)]


def frame_of(stack, function):
    [frame] = [frame for frame in stack["frames"]
               if function in (source["function"] for source in frame["source"])]
    return frame


def notes(report):
    return {note["key"]: note["value"] for note in report["notes"]}


def spooled(symd):
    return sorted(path.name for path in symd.directory.glob("spool/*"))


@contextmanager
def listening(symd, backlog=8):
    """A socket in the daemon's place, which does only what the test does with it."""
    symd.directory.mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(symd.socket))
        listener.listen(backlog)
        listener.settimeout(TIMEOUT)
        yield listener
    symd.socket.unlink()


@contextmanager
def privileged_copy(program, mode):
    """A setuid or setgid copy, and the words to run it by. It must make no socket and no folder."""
    with tempfile.TemporaryDirectory() as folder:
        copy, trace = Path(shutil.copy(program, folder)), Path(folder, "trace")
        os.chown(copy, NOBODY, NOBODY)
        copy.chmod(mode)
        yield copy, ("strace", "-f", "-o", trace, "-e", "trace=socket,mkdirat,execve")
        assert re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.M) == ["execve"]
