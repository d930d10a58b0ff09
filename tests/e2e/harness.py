"""What the end-to-end tests share: the build, compilers, and a symd in a folder of its own."""
import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SYMD_BUILD", ROOT / "build")).absolute()
FIXTURES = ROOT / "tests" / "fixtures"
PROGRAMS = FIXTURES / "programs"
SYMD = BUILD / "bin" / "symd"
SYMCTL = BUILD / "bin" / "symctl"
SYMBOLIZER = BUILD / "bin" / "llvm-symbolizer-symd"
ADDR2LINE = BUILD / "libexec" / "symd" / "addr2line"
INDEXER = BUILD / "libexec" / "symd" / "symd-indexer"
COMPARE_PARTS = BUILD / "tests" / "compare_parts"
PRELOAD = BUILD / "lib" / "libsymd-preload.so"
TIMEOUT = 120

# Nothing of the caller's may steer a test, or let it reach a real daemon or server.
PATH = [os.environ.get("SYMD_TEST_PATH"), "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
CLEAN_ENV = {"PATH": ":".join(filter(None, PATH)), "LC_ALL": "C.UTF-8"}


def run(*command, check=True, env=None, **options):
    """Runs a command to its end and returns the CompletedProcess, with its output as text."""
    if options.get("text", True):
        options.update(encoding="utf-8", errors="surrogateescape")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    options.setdefault("timeout", TIMEOUT)
    result = subprocess.run([str(word) for word in command], env=env or CLEAN_ENV, **options)
    assert not check or result.returncode == 0, f"{command}: {result.returncode}\n{result.stderr}"
    return result


def wait_until(condition, what):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT / 2
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


def watched_by_clean_gate(stderr):
    """The count in the one line that a gate without reports prints. There must be nothing else."""
    line = re.fullmatch(r"symctl: no reports in run [0-9a-f.]+; (\d+) watched\n", stderr)
    assert line, stderr
    return int(line[1])


def marked_line(source, mark):
    """The number of the one line of `source` that has the comment `MARK: mark`."""
    lines = Path(source).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1)
                if line.removesuffix("*/").rstrip().endswith(f"MARK: {mark}")]
    return number


def symbol_address(module, name):
    """The link-time address of a symbol, according to nm."""
    [address] = {int(fields[0], 16) for line in run("nm", module).stdout.splitlines()
                 if len(fields := line.split()) == 3 and fields[2] == name}
    return address


def places(stack):
    """(function, file's base name, line) for each source frame of a stack in a JSON report."""
    return [(source["function"], os.path.basename(source["file"] or ""), source["line"])
            for frame in stack["frames"] for source in frame["source"]]


class Symd:
    """A SYMD_DIR, the programs run with it, and the daemon if one was started."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.socket = self.directory / "symd.sock"
        self.log = self.directory.with_name(self.directory.name + ".log")
        # A slow machine must not make a client give up. Tests of the deadline set their own.
        self.env = {**CLEAN_ENV, "SYMD_DIR": str(directory), "SYMD_DEADLINE_MS": "30000"}
        self.daemon = None

    def run(self, *command, env=None, **options):
        return run(*command, env={**self.env, **(env or {})}, **options)

    def ctl(self, *arguments, **options):
        return self.run(SYMCTL, *arguments, **options)

    def start(self, *arguments, program=(SYMD,), env=None, **options):
        with self.log.open("ab") as log:
            self.daemon = subprocess.Popen([*program, *arguments], env={**self.env, **(env or {})},
                                           stdin=subprocess.DEVNULL, stderr=log, **options)

        def answers():
            assert self.daemon.poll() is None, self.log.read_text()
            return self.ctl("status", check=False).returncode == 0
        wait_until(answers, "the daemon")

    def stop(self, how=signal.SIGTERM):
        daemon, self.daemon = self.daemon, None
        if how != signal.SIGKILL:
            # Sent later, this could cancel the stop that LeakSanitizer waits for at exit.
            daemon.send_signal(signal.SIGCONT)
        daemon.send_signal(how)
        status = daemon.wait(TIMEOUT)
        assert status == (0 if how == signal.SIGTERM else -how), self.log.read_text()

    def status(self):
        return json.loads(self.ctl("status", "--format", "json").stdout)

    def list(self, *filters):
        lines = self.ctl("list", "--format", "json", *filters).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def show(self, *report_id):
        return json.loads(self.ctl("show", "--format", "json", *report_id).stdout)

    def text(self, *report_id):
        """The report as `show` prints it, without the lines on its test."""
        return self.ctl("show", *report_id).stdout.partition("\nTest:   ")[0]

    def catalog(self):
        [path] = self.directory.glob("catalog4-*.db")
        return path

    def query(self, sql, *values):
        """Reads the catalog as it is, which symctl would first bring up to date."""
        with closing(sqlite3.connect(self.catalog())) as catalog:
            return catalog.execute(sql, values).fetchall()

    def reports(self):
        return [self.show(entry["id"]) for entry in self.list()]

    def submit(self, raw_report):
        return self.ctl("submit", "-", input=json.dumps(raw_report)).stdout.strip()
