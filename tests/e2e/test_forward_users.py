"""`symctl forward --all-users` on a machine of its own. test_systemd.py runs the unit."""
import pytest

from harness import BUILD, wait_until
from machine import ALICE, BOB, ROOT_UID, Machine, built_programs
from sentry_mock import sentry_in
from stores import export_of, id_of

FORWARDER = "libexec/symd/symd-forwarder"


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, {**built_programs(), f"usr/local/{FORWARDER}": BUILD / FORWARDER})
    yield machine
    machine.close()


def give_store(machine, uid, *numbers):
    machine.run(ROOT_UID, "install", "-d", "-m700", f"-o{uid}", f"/var/lib/symd/{uid}")
    machine.ctl(uid, "import", "-", input=export_of(numbers),
                env={"SYMD_DIR": f"/var/lib/symd/{uid}"})


def test_no_link_leads_to_another_users_reports(machine):
    give_store(machine, ALICE, 1)
    give_store(machine, BOB, 2)
    machine.ctl(ROOT_UID, "import", "-", input=export_of([3]), env={"SYMD_DIR": "/root/private"})
    machine.shell(BOB, f"cd /var/lib/symd/{BOB}; rm -r reports; ln -s /root/private/reports")
    with sentry_in(machine) as sentry:
        env = {"SYMD_SENTRY_DSN": sentry.dsn}
        result = machine.ctl(ROOT_UID, "forward", "--all-users", env=env, check=False)
        assert result.returncode == 1 and sentry.ids() == [id_of(1)]
        assert f"uid {BOB}: cannot open the reports" in result.stderr
        assert "only root" in machine.ctl(BOB, "forward", "--all-users", env=env,
                                          check=False).stderr


def test_users_who_come_later_are_followed_and_cannot_read_the_dsn(machine):
    with sentry_in(machine) as sentry:
        machine.write("/root/env", f"export SYMD_SENTRY_DSN={sentry.dsn}\n")
        machine.spawn(ROOT_UID, "sh", "-c", ". /root/env; exec symctl forward --all-users --follow")
        give_store(machine, ALICE, 1)
        wait_until(lambda: sentry.events, "Alice's report")
        child = machine.run(ROOT_UID, "pgrep", "-u", ALICE, "symd-forwarder").stdout.strip()
        assert int(machine.process_status(child)["CapPrm"][0], 16) == 0
        for name in "environ", "mem":
            assert "denied" in machine.run(ALICE, "cat", f"/proc/{child}/{name}",
                                           check=False).stderr
        machine.run(ALICE, "kill", "-STOP", child)
        give_store(machine, BOB, 2)
        wait_until(lambda: id_of(2) in sentry.ids(), "Bob's report")
