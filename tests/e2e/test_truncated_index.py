"""An index that is cut short while it is mapped is built again, whoever has mapped it."""
import os
import signal
import subprocess

import pytest

from coins import indexes
from harness import ADDR2LINE, SYMBOLIZER, SYMCTL, places, run, symbol_address

CUTS = {"to nothing": lambda size: 0, "by half": lambda size: size // 2,
        "by a byte or two": lambda size: size - 2}


@pytest.fixture(scope="module")
def program(compiled, tmp_path_factory):
    source = tmp_path_factory.mktemp("many") / "many.c"
    source.write_text("".join(f"int f{n}(int x) {{ return x + {n}; }}\n" for n in range(1000))
                      + "int main(void) {}\n")
    return compiled("many", "gcc", "-g", source)


def cut(symd, how):
    assert indexes(symd)
    for index in indexes(symd):
        os.truncate(index, CUTS[how](index.stat().st_size))


USERS = {
    "symbolizer": ([SYMBOLIZER, "-e", "{program}"], "{address:#x}\n"),
    "symbolizer's JSON": ([SYMBOLIZER, "--output-style=JSON", "-e", "{program}"], "{address:#x}\n"),
    "symbolizer by name": ([SYMBOLIZER, "-e", "{program}"], "{name}\n"),
    "addr2line": ([ADDR2LINE, "-f", "-e", "{program}"], "{address:#x}\n"),
    "filter": ([SYMCTL, "filter"], "    #0 0x1000  ({program}+{address:#x})\n\n"),
}


@pytest.mark.parametrize("how", CUTS)
@pytest.mark.parametrize("user", USERS)
def test_a_program_that_serves_a_pipe(symd, program, user, how):
    command, request = USERS[user]
    with subprocess.Popen([str(word).format(program=program) for word in command], env=symd.env,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        def ask(*numbers):
            for name in (f"f{number}" for number in numbers):
                server.stdin.write(request.format(program=program, name=name,
                                                  address=symbol_address(program, name) + 4))
            server.stdin.flush()
        ask(11)
        assert any("f11" in line for line in iter(server.stdout.readline, ""))
        cut(symd, how)
        ask(11, 990)
        server.stdin.close()
        answers = server.stdout.read()
    assert server.returncode == 0
    assert "f11" in answers and "f990" in answers and "991" in answers


@pytest.mark.parametrize("frames", [1, 30000], ids=["on the loop", "in a thread"])
def test_a_daemon_whose_index_is_cut_just_after_it_is_mapped(symd, orchard, tmp_path, frames):
    armed = tmp_path / "armed"
    (tmp_path / "cut.c").write_text(f"""#define _GNU_SOURCE
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        void *mmap64(void *at, size_t size, int access, int flags, int fd, off64_t offset) {{
            char link[64], path[4096] = "";
            snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
            if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/cache/")
                && unlink("{armed}") == 0 && truncate(path, 0) != 0)
                _exit(1);
            return (void *)syscall(SYS_mmap, at, size, access, flags, fd, offset);
        }}""")
    run("gcc", "-shared", "-fPIC", "cut.c", "-o", "cut.so", cwd=tmp_path)
    library = orchard.apples
    symd.ctl("index", library.path)
    armed.touch()
    symd.start(env={"LD_PRELOAD": str(tmp_path / "cut.so")})
    report = library.report()
    report["stacks"][0]["frames"] *= frames
    assert places(symd.show(symd.submit(report))["stacks"][0]) == library.call_chain * frames
    assert not armed.exists()


def test_another_bus_error_still_ends_the_process(symd, program):
    with subprocess.Popen(["sh", "-c", 'ulimit -c 0; exec "$@"', "-", SYMBOLIZER, "-e", program],
                          env=symd.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(b"%#x\n" % symbol_address(program, "f1"))
        server.stdin.flush()
        assert server.stdout.readline() == b"f1\n"
        server.send_signal(signal.SIGBUS)
    assert server.returncode == -signal.SIGBUS
