import fcntl
import hashlib
import os

import pytest

from harness import Symd, run
from raw_reports import ORCHARD_SOURCE, Orchard

BUILD_TIMEOUT = 600  # one of the builds is of the whole project


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A user's host may lack a privilege that a test needs. CI must have them all."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI", "").lower() not in ("", "0", "false"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped when CI is set. {report.longrepr[-1]}"


@pytest.fixture
def symd(tmp_path):
    """An empty SYMD_DIR with no daemon. One that the test starts must stop cleanly."""
    instance = Symd(tmp_path / "symd")
    yield instance
    if instance.daemon:
        instance.stop()


@pytest.fixture
def daemon(symd):
    """The same with a daemon running."""
    symd.start()
    return symd


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """compiled(name, compiler, *arguments) builds once for all tests and workers, and gives the
    output's path. Tests must not change that file."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def build(name, *command):
        words = "\0".join(map(str, command))
        folder = shared / "compiled" / hashlib.sha256(words.encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / name).exists():
                run(*command, "-o", name, cwd=folder, timeout=BUILD_TIMEOUT)
        return folder / name
    return build


@pytest.fixture(scope="session")
def orchard(compiled):
    """Two small libraries, `apples` and `pears`, as modules of a raw report."""
    return Orchard(*(compiled(f"lib{fruit}.so", "gcc", "-g", "-O1", "-shared", "-fPIC",
                              f"-DFRUIT={fruit}", ORCHARD_SOURCE) for fruit in ("apples", "pears")))
