"""The virtual machine in which `symctl catch` is tested and measured."""
import os
import shutil

from harness import BUILD, CLEAN_ENV, FIXTURES, ROOT, run
from virtual_machine import boot, made_once

SOURCES = FIXTURES / "catch"

PREPARE = """set -e
for package in /job/packages/*.deb; do
    dpkg-deb --fsys-tarfile $package | tar -x -C / --keep-directory-symlink
done
cp -r /job/programs /opt/programs
chmod -R a+rX /opt/programs
for user in alice:4001 bob:4002; do
    echo "${user%:*}:x:${user#*:}:${user#*:}::/home/${user%:*}:/bin/sh" >>/etc/passwd
    install -d -m 700 -o ${user#*:} -g ${user#*:} /home/${user%:*}
done
"""

# symd is installed, and systemd takes over as the first process, with none of the host's services.
# The units that are masked would work through the host's files for minutes.
UNDER_SYSTEMD = """
cp -r /job/stage/usr/local /usr
rm -rf /etc/systemd/system/* /.dockerenv /etc/fstab /var/log/journal
systemd-machine-id-setup
systemd-sysusers systemd-coredump.conf
systemd-tmpfiles --create symd.conf
systemctl --root=/ -q mask ldconfig.service systemd-tmpfiles-{setup.service,clean.timer} \\
    systemd-{firstboot,sysusers,journal-catalog-update,binfmt}.service
systemctl --root=/ -q enable symd.socket symd.service symd-catch.service
cat >/etc/systemd/system/job.service <<'END'
[Unit]
Wants=symd.service systemd-coredump.socket
After=symd.service systemd-coredump.socket
[Service]
ExecStart=/bin/bash /run/first
END
echo '/lib/systemd/systemd --unit=job.service' >/run/next-init
"""


def download(folder):
    """The host's own distribution has the systemd-coredump that fits its systemd."""
    (folder / "archives/partial").mkdir(parents=True, exist_ok=True)
    run("apt-get", "-qq", "-o", f"Dir::Cache={folder}", "-o", "Debug::NoLocking=1", "install",
        "--yes", "--download-only", "--reinstall", "--no-install-recommends", "systemd-coredump",
        "memcached", env=dict(os.environ), timeout=1800)


def compile_programs(folder):
    folder.mkdir(parents=True)
    for name, *flags in ("victim",), ("static", "-static", "-Wl,--build-id=none"):
        run("gcc", "-g", "-pthread", *flags, SOURCES / "victim.c", "-o", folder / name)
    debug = folder / "victim.debug"
    run("objcopy", "--only-keep-debug", folder / "victim", debug)
    run("strip", "-o", folder / "stripped", folder / "victim")
    run("go", "build", "-o", folder / "panic", SOURCES / "panic.go", timeout=600,
        env={**CLEAN_ENV, "GOCACHE": str(BUILD / "machines/go"), "HOME": str(folder.parent)})


def run_in_machine(command, job, with_systemd):
    """Without systemd, symd runs from its build folder, and the machine has no handler of cores.
    With it, there is systemd-coredump, and the units have turned catching on."""
    compile_programs(job / "programs")
    shutil.copytree(made_once("catch-packages", download) / "archives", job / "packages")
    if not with_systemd:
        return boot(f"{PREPARE}SYMD_BUILD='{BUILD}' {command}", job, timeout=3000)
    run("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", "install",
        f"DESTDIR={job}/stage", timeout=1800)
    (job / "command").write_text(f"SYMD_BUILD=/usr/local {command}")
    return boot(f"{PREPARE}{UNDER_SYSTEMD}mv /job/command /job/script", job, timeout=3000)
