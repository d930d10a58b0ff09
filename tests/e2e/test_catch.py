"""symctl catch. The quick tests give it files in place of the kernel's settings, in namespaces
whose root is not the host's. `make check-catch` has a real kernel, in a virtual machine."""
import os
import shlex

import pytest

from catch_machine import run_in_machine
from harness import BUILD, ROOT
from machine import ALICE, ROOT_UID, Machine, built_programs

CATCHER = "libexec/symd/symd-catcher"
PATTERN, PIPE_LIMIT, SUID_DUMPABLE = SETTINGS = [
    f"/proc/sys/{name}" for name in ("kernel/core_pattern", "kernel/core_pipe_limit",
                                     "fs/suid_dumpable")]


def fake_settings(machine):
    machine.run(ROOT_UID, "mount", "-t", "tmpfs", "-o", "mode=755", "settings", "/proc/sys")
    for path, value in zip(SETTINGS, ("core.%t", "0", "0")):
        machine.write(path, f"{value}\n")


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, {**built_programs(), f"usr/local/{CATCHER}": BUILD / CATCHER})
    fake_settings(machine)
    yield machine
    machine.close()


def settings(machine):
    return machine.run(ROOT_UID, "cat", *SETTINGS).stdout.splitlines()


def catch(machine, action, uid=ROOT_UID, **options):
    return machine.ctl(uid, "catch", action, **options)


def test_off_puts_back_what_on_found(machine):
    before = settings(machine)
    for _ in range(2):
        catch(machine, "on")
        pattern, limit, suid_dumpable = settings(machine)
        assert pattern.startswith("|/") and "%t" in pattern and int(limit) and suid_dumpable == "2"
    assert catch(machine, "status", ALICE).stdout == "catching is on\ncores go to core.%t\n"
    assert "only root" in catch(machine, "off", ALICE, check=False).stderr
    for _ in range(2):
        assert catch(machine, "off").stderr == "" and settings(machine) == before
    assert catch(machine, "status", ALICE).stdout == "catching is off\ncores go to core.%t\n"


@pytest.mark.parametrize("actions", [["off"], ["on", "off"]])
def test_a_setting_that_another_has_changed_is_kept(machine, actions):
    catch(machine, "on")
    machine.write(PATTERN, "|/bin/other %p\n")
    status = catch(machine, "status")
    assert "is off" in status.stdout and "core_pattern has been changed" in status.stderr
    for action in actions:
        catch(machine, action)
    assert settings(machine) == ["|/bin/other %p", "0", "0"]


@pytest.mark.parametrize("obstacle, words", [
    (f"echo @/run/cores >{PATTERN}", "cannot pass cores on"),
    (f"rm /usr/local/{CATCHER}", "cannot find"),
    (f"mount --bind -o ro {SUID_DUMPABLE} {SUID_DUMPABLE}", "Read-only")])
def test_an_on_that_fails_changes_nothing(machine, obstacle, words):
    machine.shell(ROOT_UID, obstacle)
    before, result = settings(machine), catch(machine, "on", check=False)
    assert result.returncode == 1 and words in result.stderr and settings(machine) == before


def test_a_process_that_has_gone_is_reported_and_its_core_passed_on(machine):
    machine.write("/handler", '#!/bin/sh\nprintf "<%s>" "$@"; cat\n')
    machine.shell(ROOT_UID, f"chmod +x /handler; echo '|/handler %e.%t  %%p %z' >{PATTERN}")
    catch(machine, "on")
    # The first process is not the one that died, so it must not be read.
    values = f"P1 I1 p1 u{ALICE} g{ALICE} d1 s11 c0 hbox t77 'ethe shop'"
    output = machine.shell(ROOT_UID, f"echo the core | /run/symd-catch/symd-catcher {values}")
    assert output == "<the shop.77><%p><>the core\n"
    [report] = machine.json(ALICE, "show")
    assert (report["kind"], report["process"]["program"]) == ("SEGV", "the shop")
    [entry] = machine.json(ROOT_UID, "list", "--all-users")
    assert (entry["id"], entry["user"]) == (report["id"], "alice")


@pytest.mark.opt_in
@pytest.mark.parametrize("tests", ["TestAlone", "TestWithSystemd"])
def test_under_a_real_kernel(tests, tmp_path):
    """CATCH_TESTS chooses among those in the machine, as pytest's -k does."""
    command = (f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -B -m pytest -q --noconftest --tb=short "
               f"-k {shlex.quote(os.environ.get('CATCH_TESTS', ''))} "
               f"'{ROOT}/tests/e2e/catch_guest.py::{tests}'")
    outcome = run_in_machine(command, tmp_path / "job", tests == "TestWithSystemd")
    print(outcome.output)
    assert outcome.status == 0
