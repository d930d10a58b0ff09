"""symd on systems that have never seen it: `make check-bare`. It needs root and Debian's mirror."""
import os
import platform
import re
import shutil
import signal

import pytest

from glibc_versions import too_new_symbols
from harness import BUILD, PROGRAMS, ROOT, SYMCTL, marked_line, run
from sentry_mock import Sentry

pytestmark = pytest.mark.opt_in
BARE_DEBIAN = ROOT / "mk/bare-debian.sh"
RELEASES = ["bookworm", "trixie"]
THIS_RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME")
SOURCE = PROGRAMS / "heap_use_after_free.c"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


class Bare:
    def __init__(self, root):
        self.root = root

    def shell(self, commands, check=True):
        return run(BARE_DEBIAN, "run", self.root, "sh", "-ec", commands, check=check, timeout=3600)

    def clone(self):
        """What is committed, as a user gets it."""
        run("git", "clone", "--quiet", ROOT, self.root / "root/symd")

    def packages(self):
        return set(self.shell("dpkg-query -W -f '${db:Status-Status} ${Package}\\n'"
                              " | sed -n 's/^installed //p'").stdout.split())


@pytest.fixture(scope="module", params=RELEASES)
def pristine(request, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    run(BARE_DEBIAN, "create", root, request.param, env=dict(os.environ), timeout=1800)
    yield root
    shutil.rmtree(root)


@pytest.fixture
def bare(pristine, tmp_path):
    run("cp", "-a", pristine, tmp_path / "root")
    yield Bare(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")


def built(pattern):
    version = run(SYMCTL, "--version").stdout.split()[-1]
    [path] = BUILD.glob(pattern.format(version=version, machine=os.uname().machine))
    return path


def check_main_job(bare, compiled, symctl):
    """A crash and a sanitizer's report, as a user with no rights."""
    shutil.copy(compiled("segv", "gcc", "-O2", "-g", PROGRAMS / "segv.c"), bare.root / "tmp")
    shutil.copy(compiled("asan", "gcc", "-O1", "-g", "-fsanitize=address", "-static-libasan",
                         SOURCE), bare.root / "tmp")
    start = f"cd /tmp; exec {AS_NOBODY} env SYMD_DIR=/tmp/symd {symctl}"
    crash = bare.shell(f"{start} run -- ./segv", check=False)
    assert crash.returncode == 128 + signal.SIGSEGV, crash.stderr
    assert re.search(rf"#0 .* read_gauge .*segv.c:{marked_line(PROGRAMS / 'segv.c', 'fault')}",
                     crash.stderr)
    finding = bare.shell(f"{start} run -- ./asan", check=False)
    assert finding.returncode == 1
    assert re.search(rf"#0 .* refund_due .*free.c:{marked_line(SOURCE, 'fault')}", finding.stderr)
    groups = bare.shell(f"{start} groups").stdout
    assert "read_gauge" in groups and "refund_due" in groups
    with Sentry() as sentry:
        bare.shell(f"export SYMD_SENTRY_DSN={sentry.dsn}; {start} forward")
    assert "read_gauge" in str(sentry.events) and "refund_due" in str(sentry.events)


def test_tarball_needs_no_root_and_no_package(bare, compiled):
    tarball = built("symd-{version}-linux-{machine}.tar.gz")
    shutil.copy(tarball, bare.root / "tmp")
    bare.shell(f"{AS_NOBODY} sh -ec 'mkdir \"/tmp/any where\"; "
               f"tar -C \"/tmp/any where\" -xf /tmp/{tarball.name}'")
    [prefix] = (bare.root / "tmp/any where").iterdir()
    inside = f"/{prefix.relative_to(bare.root)}"
    check_main_job(bare, compiled, f"'{inside}/bin/symctl'")

    for program in [*prefix.glob("bin/*"), *prefix.glob("libexec/symd/*")]:
        loaded = bare.shell(f"ldd '/{program.relative_to(bare.root)}'").stdout
        assert set(re.findall(r"(\S+) => (?!/tmp/any where/)", loaded)) <= {
            "libc.so.6", "libm.so.6", "libresolv.so.2"}
    binaries = [path for pattern in ("bin/*", "libexec/symd/*", "lib/*.so", "lib/symd/*")
                for path in prefix.glob(pattern)]
    assert not too_new_symbols(binaries)
    licences = prefix / "share/doc/symd/licences"
    assert {"libdw-dev", "libisal2", "libiberty-dev", "libsqlite3-dev"} <= set(os.listdir(licences))
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (licences / "common-licenses/LGPL-3").read_text()
    assert re.search(r"^libdw-dev: elfutils \(= 0\.", (licences / "README").read_text(), re.M)


@pytest.mark.parametrize("pristine", [THIS_RELEASE], indirect=True)
def test_package_brings_all_that_it_needs(bare, compiled):
    shutil.copy(built("symd_{version}_*.deb"), bare.root / "tmp/symd.deb")
    bare.shell("apt-get update; apt-get install -y --no-install-recommends /tmp/symd.deb")
    check_main_job(bare, compiled, "symctl")
    for unit in bare.root.glob("usr/lib/systemd/*/symd*.service"):
        for program in re.findall(r"^Exec\w+=(\S+)", unit.read_text(), re.M):
            bare.shell(f"test -x {program}")


def test_readme_commands_pass_and_take_no_package_away(bare, compiled):
    first, second = re.findall(r"^make deps \w+", (ROOT / "README.md").read_text(), re.M)
    bare.clone()
    demo = bare.shell(f"cd /root/symd; {first}")
    assert re.search(r"#0 .* in weight_of .*demo\.c:\d+", demo.stderr)
    bare.shell("cd /root/symd; make install")
    check_main_job(bare, compiled, "symctl")

    # These conflict with packages that could also serve the build and the tests.
    bare.shell("apt-get install -y --no-install-recommends libc++-dev libc++abi-dev gcc-multilib")
    before = bare.packages()
    result = bare.shell(f"cd /root/symd; make clean; export CI=true; {second}", check=False)
    assert result.returncode == 0, result.stdout[-20000:] + result.stderr[-2000:]
    assert before <= bare.packages()


def test_deps_stops_before_it_would_remove_a_package(bare):
    shutil.copy(ROOT / "mk/install-packages.sh", bare.root / "tmp")
    (bare.root / "tmp/list").write_text("netcat-openbsd no-such-package|libeditreadline-dev\n")
    bare.shell("apt-get update; apt-get install -y --no-install-recommends libreadline-dev")
    before = bare.packages()
    result = bare.shell("/tmp/install-packages.sh /tmp/list", check=False)
    assert result.returncode == 1 and "would have to remove: libreadline-dev" in result.stderr
    assert bare.packages() == before
