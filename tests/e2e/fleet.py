"""Releases of a stripped server, their reports, and Debian's debuginfod on loopback."""
import json
import re
import socket
import subprocess
from contextlib import contextmanager

from harness import CLEAN_ENV, FIXTURES, run, wait_until

SERVER = FIXTURES / "recipes" / "fleet" / "tickets.c"


def check_out(folder, release):
    """Release 1.3 has one bug, and on another line than 1.4, which has two."""
    lines = SERVER.read_text().splitlines(keepends=True)
    folder.mkdir(parents=True)
    (folder / SERVER.name).write_text("".join(
        line for line in lines if release == "1.4" or "/* 1.4 */" not in line))
    return folder


class Release:
    """A stripped program, and a debug root that has its debug file."""

    def __init__(self, folder, name, *flags):
        self.name, self.program, self.root = name, folder / "tickets", folder / "debug"
        self.source = check_out(folder, name) / SERVER.name
        self.unstripped = folder / "whole" / "tickets"
        self.unstripped.parent.mkdir()
        run("gcc", "-g", "-O1", "-Wl,--build-id", *flags, self.source, "-o", self.unstripped)
        self.build_id = split(self.unstripped, self.program, self.root)

    def crash(self, symd, request="book", times=1, program=None, env=None):
        symd.ctl("run", "-q", "--", "sh", "-c",
                 f'ulimit -c 0; for i in $(seq {times}); do echo {request} 9 | "$0"; done; true',
                 program or self.program, env={"SYMD_RELEASE": self.name, **(env or {})})


def split(whole, stripped, root):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", whole).stdout)[1]
    debug_file = root / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", whole, debug_file)
    run("strip", whole, "-o", stripped)
    return build_id


def elsewhere(export):
    """The reports of an export as another machine sees them: none of their files is there."""
    reports = [json.loads(line) for line in export.splitlines()]
    for report in reports:
        for module in report.get("modules", []):
            module["path"] = "/nowhere" + module["path"]
    return reports


def lines_of(reports):
    return "".join(json.dumps(report) + "\n" for report in reports)


@contextmanager
def debuginfod_on(compiled, archive, files):
    """Gives the server's URL once it has found so many files in the archive."""
    library = compiled("given_socket.so", "gcc", "-shared", "-fPIC",
                       FIXTURES / "cache" / "given_socket.c")
    log = archive.with_suffix(".log")
    with socket.create_server(("127.0.0.1", 0)) as listener, log.open("w") as output:
        listener.setblocking(False)
        server = subprocess.Popen(["debuginfod", "-vvv", "-d", ":memory:", "-F", "-c1", archive],
                                  env={**CLEAN_ENV, "LD_PRELOAD": str(library)}, stdin=listener,
                                  stdout=output, stderr=output)
        try:
            wait_until(lambda: log.read_text().count("recorded buildid=") >= files, "the scan")
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()
            server.wait()
