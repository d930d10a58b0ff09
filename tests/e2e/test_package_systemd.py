"""The Debian package under the host's systemd, booted in private namespaces: `make check-deb`."""
import re

import pytest

from harness import BUILD, SYMCTL, places, run
from machine import ALICE, ROOT_UID, SOCKET
from test_catch import fake_settings, settings
from test_systemd import SYSTEMD, boot, cgroup  # noqa: F401

pytestmark = pytest.mark.opt_in

# /usr gets a layer in memory. The package's folders are made in it first, since those of the host
# belong to a user that does not exist here. Neither the host's units nor its policy apply.
BOOT = f"""
mkdir -p /layer/upper /layer/work /var/lib/dpkg
(cd /layer/upper; mkdir -p sbin $FOLDERS; mknod sbin/policy-rc.d c 0 0)
mount -t overlay -o lowerdir=/usr,upperdir=/layer/upper,workdir=/layer/work,userxattr usr /usr
mount -t tmpfs -o mode=755 units /usr/lib/systemd/system
exec {SYSTEMD}/systemd --unit=multi-user.target
"""


@pytest.fixture
def booted(tmp_path, cgroup):  # noqa: F811
    [package] = BUILD.glob(f"symd_{run(SYMCTL, '--version').stdout.split()[-1]}_*.deb")
    folders = re.findall(r"^d.* \./usr/(\S+)", run("dpkg-deb", "-c", package).stdout, re.M)
    with boot(tmp_path, cgroup, {"symd.deb": package}, ("sh", "-ec", BOOT),
              {"FOLDERS": " ".join(folders)}) as machine:
        yield machine


def test_install_upgrade_and_purge(booted):
    def dpkg(*arguments):
        booted.run(ROOT_UID, "dpkg", "--force-depends", *arguments)

    def crash():
        return booted.run(ALICE, "sh", "-c", "kill -SEGV $$", check=False,
                          env={"LD_PRELOAD": "/usr/lib/libsymd-preload.so"}).stderr

    dpkg("--install", "/symd.deb")
    for unit in "symd.socket", "symd.service":
        assert booted.property("UnitFileState", unit) == "enabled"
        assert booted.property("ActiveState", unit) == "active"
    assert "symctl show" in crash() and booted.status(ALICE)["socket"] == SOCKET
    assert "kill" in places(booted.json(ALICE, "show")[0]["stacks"][0])[0][0]

    broker, listening = booted.property("MainPID"), booted.property("InvocationID", "symd.socket")
    dpkg("--install", "/symd.deb")
    assert booted.property("MainPID") not in ("0", broker)
    assert booted.property("InvocationID", "symd.socket") == listening
    assert "symctl show" in crash() and len(booted.json(ALICE, "list", "--wait")) == 2

    dpkg("--remove", "symd")
    assert booted.property("ActiveState") == "inactive" and not booted.servers()
    assert booted.run(ROOT_UID, "test", "-e", SOCKET, check=False).returncode
    dpkg("--install", "/symd.deb")
    assert booted.property("ActiveState") == "active" and len(booted.json(ALICE, "list")) == 2

    dpkg("--purge", "symd")
    assert booted.shell(ROOT_UID, "find /etc /var /run /layer/upper -name '*symd*'") == ""


def test_removal_turns_catching_off(booted):
    fake_settings(booted)
    before = settings(booted)
    booted.run(ROOT_UID, "dpkg", "--force-depends", "--install", "/symd.deb")
    booted.run(ROOT_UID, "symctl", "catch", "on")
    assert settings(booted)[0].startswith("|/")
    booted.run(ROOT_UID, "dpkg", "--remove", "symd")
    assert settings(booted) == before
