"""The shim and the crash handler on AArch64, under qemu-user: `make check-aarch64`."""
from signal import SIGABRT, SIGBUS, SIGILL, SIGSEGV

import pytest

from harness import ROOT, places, run, symbol_address
from shim_support import INCLUDE, SOURCES, at, frame_of, functions, notes
from test_crash_handler import CALL, LOAD
from test_shim import SENT, SPOOLED, check_everything, check_signal_stacks, report_of, submit

pytestmark = pytest.mark.opt_in
COMPILER = "aarch64-linux-gnu-gcc"
QEMU = ("qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu")


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    build = tmp_path_factory.mktemp("aarch64")
    run(COMPILER, "-c", "-fPIC", "-fvisibility=hidden", SOURCES / "no_demangler.c", cwd=build)
    run("aarch64-linux-gnu-ar", "qcs", "libiberty.a", "no_demangler.o", cwd=build)
    run("make", "-C", ROOT, f"BUILD={build}", f"CC={COMPILER}", "WERROR=-Werror",
        "OBJCOPY=aarch64-linux-gnu-objcopy", f"LDFLAGS=-L{build}",
        *(build / "lib" / name for name in ("libsymd.so", "libsymd.a", "libsymd-preload.so")))
    return build / "lib"


@pytest.fixture(params=["none", "standard"])
def flags(request):
    """The second signs its return addresses."""
    return "-O2", "-g", f"-mbranch-protection={request.param}"


@pytest.mark.parametrize("linking", ["libsymd.a", "libsymd.so"])
def test_api(symd, compiled, libraries, flags, linking):
    api = compiled("api", COMPILER, *flags, INCLUDE, SOURCES / "api.c", libraries / linking,
                   f"-Wl,-z,now,-rpath,{libraries}")
    outcome, report_id = submit(symd, *QEMU, api, "everything")
    assert outcome == SPOOLED
    symd.start()
    check_everything(symd.show(report_id))
    report = report_of(symd, *QEMU, api, "everything")
    check_everything(report)
    frame = frame_of(report["stacks"][0], "main")
    assert int(frame["pc"], 16) - int(frame["lookup_pc"], 16) == 4
    check_signal_stacks(report_of(symd, *QEMU, api, "in_handler"))
    for use in "noise", "stack_use", "bad_arguments":
        assert submit(symd, *QEMU, api, use)[0] == SENT


def test_crash_handler(daemon, compiled, libraries, flags):
    program = compiled("crashes", COMPILER, *flags, SOURCES / "crashes.c")

    def stack_of(way, fatal):
        count = len(daemon.list())
        result = daemon.run(*QEMU, "-E", f"LD_PRELOAD={libraries}/libsymd-preload.so", program,
                            way, check=False)
        assert result.returncode == -fatal, result.stderr
        report = daemon.show()
        assert len(daemon.list()) == count + 1 and notes(report)["signal"] == fatal.name
        return report["stacks"][0]

    stack = stack_of("segv", SIGSEGV)
    landing_pad = 4 if "-mbranch-protection=standard" in flags else 0
    assert int(stack["frames"][0]["offset"], 16) == symbol_address(program, "load") + landing_pad
    assert places(stack)[:3] == [LOAD, CALL, at("main", "crashes.c", "main")]
    assert places(stack_of("last_call", SIGSEGV))[1] == at("last_call", "crashes.c", "last call")
    assert places(stack_of("null_call", SIGSEGV))[0] == at("null_call", "crashes.c", "null call")
    assert places(stack_of("bus", SIGBUS))[0] == LOAD
    assert functions(stack_of("ill", SIGILL))[0] == "ill"
    stack = stack_of("through_handler", SIGABRT)
    assert [frame_of(stack, name)["kind"] for name in ("fail_in_handler", "load", "segv")] == [
        "return", "exact", "return"]
    for way in "overflow", "thread_overflow":
        assert set(functions(stack_of(way, SIGSEGV))) == {"recurse"}
