"""What users get: an installed prefix, the Debian package and the tarball."""
import os
import re
import shutil
import signal
import tarfile

import pytest

from harness import FIXTURES, PROGRAMS, ROOT, SYMCTL, marked_line, places, run
from namespaces import require_namespaces
from shim_support import example_of_the_manual, functions

ESSENTIALS = {
    "bin/symd", "bin/symctl", "bin/llvm-symbolizer-symd", "libexec/symd/addr2line",
    "include/symd.h", "lib/libsymd.so", "lib/libsymd.so.0", "lib/libsymd.a",
    "lib/libsymd-preload.so", "lib/pkgconfig/symd.pc", "lib/systemd/system/symd.socket",
    "lib/systemd/system/symd.service", "lib/systemd/user/symd.socket",
    "lib/systemd/system/symd-forward.service", "libexec/symd/symd-forwarder",
    "share/bash-completion/completions/symctl",
}


@pytest.fixture
def release(compiled):
    return compiled("release", "sh", FIXTURES / "install" / "release.sh", ROOT)


@pytest.fixture
def package(release):
    [path] = release.glob("symd_*.deb")
    return path


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_files(prefix):
    assert ESSENTIALS <= files_under(prefix)
    assert list(prefix.glob("share/zsh/*/_symd"))
    run("man", "-M", prefix / "share/man", "--where", "symctl", "symd", "symd.conf", "symd_submit")
    for path in prefix.rglob("*"):
        runs = path.is_dir() or path.parent.name == "bin" or path.parent.parent.name == "libexec"
        assert path.stat().st_mode & 0o7777 == (0o755 if runs else 0o644), path


def check_use(symd, compiled, prefix, folder, **variables):
    """The main job, a drop-in, and the manual's example by the manual's commands."""
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
           **variables}
    source = PROGRAMS / "segv.c"
    program = compiled("segv", "gcc", "-O2", "-g", source)
    result = symd.run("symctl", "run", "--", program, env=env, check=False)
    line = marked_line(source, "fault")
    assert result.returncode == -signal.SIGSEGV
    assert re.search(rf"#0 .* read_gauge .*segv.c:{line}", result.stderr)
    [stack] = symd.show()["stacks"]
    assert places(stack)[0] == ("read_gauge", "segv.c", line)
    answer = symd.run(prefix / "libexec/symd/addr2line", "-e", program,
                      stack["frames"][0]["offset"])
    assert answer.stdout == f"{source}:{line}\n"

    (folder / "ledger.c").write_text(example_of_the_manual("c"))
    result = symd.run("sh", "-ec", example_of_the_manual("sh"), env=env, cwd=folder)
    report = symd.show(result.stdout.split()[-1])
    assert functions(report["stacks"][0])[:3] == ["report_overdraft", "withdraw", "main"]
    assert f"libsymd.so.0 => {prefix}/lib/" in run("ldd", folder / "ledger", env=env).stdout


def test_installed_from_a_clone(symd, compiled, release, tmp_path):
    assert (release / "changes").read_text() == ""
    check_files(release / "prefix")
    check_use(symd, compiled, release / "prefix", tmp_path)


def test_static_program_through_pkg_config(daemon, release, tmp_path):
    (tmp_path / "ledger.c").write_text(example_of_the_manual("c"))
    daemon.run("sh", "-ec", "cc -static -g ledger.c $(pkg-config --static --cflags --libs symd)\n"
               "./a.out", env={"PKG_CONFIG_PATH": f"{release}/prefix/lib/pkgconfig"}, cwd=tmp_path)
    assert functions(daemon.show()["stacks"][0])[:3] == ["report_overdraft", "withdraw", "main"]


def test_staged_files_name_only_the_prefix(release):
    stage = release / "my stage"
    assert files_under(stage) == {f"opt/symd/{name}" for name in files_under(release / "prefix")}
    assert not [name for name in files_under(stage) if b"my stage" in (stage / name).read_bytes()]
    for unit in stage.glob("opt/symd/lib/systemd/*/*.service"):
        [program] = re.findall(r"^ExecStart=/(\S+)", unit.read_text(), re.M)
        assert os.access(stage / program, os.X_OK)


def test_moved_prefix_still_works(symd, release):
    result = symd.run(release / "my stage/opt/symd/bin/symctl", "run", "--", "sh", "-c",
                      "kill -BUS $$", check=False)
    assert result.returncode == -signal.SIGBUS
    assert "kill" in functions(symd.show()["stacks"][0])[0]


def test_uninstall_removes_only_its_own(release, tmp_path):
    stage = shutil.copytree(release / "my stage", tmp_path / "my stage", symlinks=True)
    (stage / "opt/symd/bin/neighbour").touch()
    for _ in range(2):
        run("make", "-C", ROOT, f"BUILD={tmp_path}/none", "PREFIX=/opt/symd", f"DESTDIR={stage}",
            "uninstall")
    assert files_under(stage) == {"opt/symd/bin/neighbour"}
    assert not list(stage.glob("opt/symd/**/symd"))


def test_prefix_must_be_absolute(tmp_path):
    result = run("make", "-C", ROOT, "PREFIX=~/.local", f"DESTDIR={tmp_path}/", "install",
                 check=False)
    assert "absolute path" in result.stderr and not os.listdir(tmp_path)


def test_tarball_has_the_source(release):
    version = run(SYMCTL, "--version").stdout.split()[-1]
    with tarfile.open(release / f"symd-{version}.tar.gz") as tarball:
        names = {entry.name for entry in tarball if entry.isfile()}
    assert all(name.startswith(f"symd-{version}/") for name in names)
    assert {name.partition("/")[2] for name in names} >= {"Makefile", "LICENSE"} | {
        f"{folder}/{name}" for folder in ("client", "mk") for name in files_under(ROOT / folder)}


def test_unpacked_from_the_package(symd, compiled, package, tmp_path):
    root = tmp_path / "root"
    run("dpkg-deb", "--extract", package, root)
    check_files(root / "usr")
    check_use(symd, compiled, root / "usr", tmp_path, PKG_CONFIG_SYSROOT_DIR=str(root),
              LD_LIBRARY_PATH=f"{root}/usr/lib")


def dpkg(root, *arguments):
    """Installs into a folder. The package's scripts run with the host's places covered over."""
    covered = ("for place in /run /var/lib /var/cache /var/spool /etc/systemd; do "
               'mount -t tmpfs none $place; done; exec "$@"')
    for folder in "var/lib/dpkg", "etc":
        (root / folder).mkdir(parents=True, exist_ok=True)
    result = run("unshare", "--map-root-user", "--mount", "sh", "-ec", covered, "sh", "dpkg",
                 f"--root={root}", "--log=/dev/null", "--force-script-chrootless",
                 "--force-depends", *arguments)
    return result.stdout


def test_life_of_the_package(package, tmp_path):
    require_namespaces()
    root = tmp_path / "root"
    enabled = root / "etc/systemd/system/sockets.target.wants/symd.socket"
    dpkg(root, "--install", package)
    assert dpkg(root, "--verify", "symd") == ""
    assert enabled.is_symlink() and (root / "var/spool/symd").is_dir()

    enabled.unlink()
    (root / "etc/symd.conf").write_text("cache_size = 1G\n")
    dpkg(root, "--install", package)
    assert not enabled.is_symlink(), "an upgrade keeps the administrator's choices"
    assert (root / "etc/symd.conf").read_text() == "cache_size = 1G\n"

    report = root / "var/lib/symd/0/report"
    report.parent.mkdir(parents=True)
    report.touch()
    dpkg(root, "--remove", "symd")
    assert report.exists() and not (root / "usr/bin").exists()
    dpkg(root, "--purge", "symd")
    assert not list(root.rglob("*symd*"))


def test_package_depends_on_what_it_loads(package, tmp_path):
    def field(name):
        return set(re.findall(r"(?:^|, )([^\s,]+)", run("dpkg-deb", "-f", package, name).stdout))

    run("dpkg-deb", "--extract", package, tmp_path)
    binaries = [*tmp_path.glob("usr/bin/*"), *tmp_path.glob("usr/libexec/symd/*")]
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", *binaries).stdout))
    owners = run("dpkg", "--search", *(f"*/lib/*-gnu/{name}" for name in needed)).stdout
    assert {name for name in re.findall(r"^[^:]+", owners, re.M)
            if not name.endswith("-cross")} == field("Depends")
    assert {name.removesuffix("t64") for name in field("Depends")} >= {"libisal2", "libev4"}
    assert field("Built-Using") >= {"libiberty", "xxhash", "llvm-toolchain-19", "sqlite3",
                                    "libarchive"}
    licences = tmp_path / "usr/share/doc/symd/licences"
    assert "Yann Collet" in (licences / "libxxhash-dev").read_text()
    assert len(list(licences.iterdir())) >= len(field("Built-Using"))
    notice = (tmp_path / "usr/share/doc/symd/copyright").read_text()
    assert " ".join((ROOT / "LICENSE").read_text().partition("authors")[2].split()) in " ".join(
        word for word in notice.split() if word != ".")
