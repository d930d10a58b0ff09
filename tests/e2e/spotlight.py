"""Sentry's own receiver, in a network namespace where it can reach nothing but the test."""
import contextlib
import json
import os
import subprocess
from pathlib import Path

from harness import CLEAN_ENV, TIMEOUT, wait_until
from namespaces import require_namespaces
from sentry_mock import KEY, RAISE_LOOPBACK

PORT = 8969
DSN = f"http://{KEY}@127.0.0.1:{PORT}/42"
START = RAISE_LOOPBACK + "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"


class Spotlight:
    def __init__(self, process, output):
        self.output = output
        # A command after these words runs in the receiver's network.
        self.enter = ["nsenter", "--user", "--net", "--preserve-credentials",
                      f"--target={process.pid}"]

    def errors(self):
        """What it has printed of each event. Of the frames, that is the outermost with in_app."""
        lines = self.output.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]


@contextlib.contextmanager
def receiving(folder):
    require_namespaces("--net")
    command = ["unshare", "--map-root-user", "--net", "python3", "-IS", "-c", START,
               os.environ["SYMD_NODE"], os.environ["SYMD_SPOTLIGHT"],
               "tail", "errors", "-f", "json", "-p", str(PORT)]
    output = folder / "spotlight.out"
    with output.open("w") as file, subprocess.Popen(
            command, env={**CLEAN_ENV, "HOME": str(folder)}, stdin=subprocess.DEVNULL,
            stdout=file) as process:
        def listens():
            assert process.poll() is None
            proc = Path(f"/proc/{process.pid}")
            return os.readlink(proc / "ns/net") != os.readlink("/proc/self/ns/net") and any(
                f":{PORT:04X} " in table.read_text() for table in proc.glob("net/tcp*"))
        try:
            wait_until(listens, "the receiver")
            yield Spotlight(process, output)
        finally:
            process.kill()
            process.wait(TIMEOUT)
