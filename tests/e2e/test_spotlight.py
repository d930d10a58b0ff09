"""What Sentry's own receiver makes of the events: `make check-sentry`."""
import pytest

from harness import FIXTURES, PROGRAMS, SYMCTL, marked_line, wait_until
from spotlight import DSN, receiving

pytestmark = pytest.mark.opt_in


def test_each_report_arrives_once_with_names(symd, compiled, tmp_path):
    till, freed = FIXTURES / "forward/till.c", PROGRAMS / "heap_use_after_free.c"
    programs = [compiled("till", "gcc", "-O2", "-g", "-pthread", till),
                compiled("asan", "gcc", "-O1", "-g", "-fsanitize=address", "-static-libasan",
                         freed)]
    with receiving(tmp_path) as receiver:
        for program in programs:
            symd.ctl("run", "--", program, check=False, env={"SYMD_RELEASE": "shop@1.4"})
            symd.run(*receiver.enter, SYMCTL, "forward", env={"SYMD_SENTRY_DSN": DSN})
        wait_until(lambda: len(receiver.errors()) >= 2, "both events")
    assert [(error["event_id"], error["exception_type"], error["release"], error["function"],
             error["filename"], error["lineno"]) for error in receiver.errors()] == [
        (entry["id"], kind, "shop@1.4", "main", source.name, marked_line(source, "call"))
        for entry, kind, source in zip(symd.list(), ("ABRT", "heap-use-after-free"), (till, freed))]
