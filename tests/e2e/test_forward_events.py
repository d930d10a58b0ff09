"""What `symctl forward` puts in an event, and what it keeps out."""
import json
import re
import shutil

import pytest

from harness import BUILD, FIXTURES, PROGRAMS, SYMCTL, marked_line, run
from sentry_mock import KEY, Sentry, exception, frames
from stores import SAMPLE, id_of

pytestmark = pytest.mark.sanitized
TILL = FIXTURES / "forward" / "till.c"


@pytest.fixture
def sentry():
    with Sentry() as server:
        yield server


def own_places(owner):
    return [(frame["function"], frame["lineno"]) for frame in frames(owner) if frame["in_app"]]


def named_stack(thread, count, name="step"):
    return {"thread": thread, "frames": [
        {"source": [{"function": f"{name}_{depth}", "file": "/src/a.c", "line": depth + 1}]}
        for depth in range(count)]}


def test_a_crash_with_inlined_frames_and_threads(symd, sentry, compiled):
    program = compiled("till", "gcc", "-O2", "-g", "-pthread", TILL)
    symd.ctl("run", "--", program, check=False,
             env={"SYMD_RELEASE": "till@1.4", "SYMD_TEST": "closes at night"})
    report = symd.show()
    assert sentry.forward(symd) == "symctl forward: 1 sent\n"
    [request], [event] = sentry.requests, sentry.events
    assert request.path == "/api/42/envelope/"
    assert request.headers["Content-Type"] == "application/x-sentry-envelope"
    assert re.fullmatch(rf"Sentry sentry_version=7, .*sentry_key={KEY}",
                        request.headers["X-Sentry-Auth"])
    assert (event["event_id"], event["fingerprint"], event["timestamp"]) == (
        report["id"], [report["signature"]], report["received"])
    assert (event["release"], event["server_name"], event["tags"]["test"]) == (
        "till@1.4", run("uname", "-n").stdout.strip(), "closes at night")
    assert (exception(event)["type"], event["level"]) == ("ABRT", "fatal")
    assert own_places(exception(event)) == [
        (name, marked_line(TILL, mark))
        for name, mark in [("count_coins", "fault"), ("close_till", "inlined"), ("main", "call")]]
    assert "libc.so" in frames(exception(event))[0]["package"]
    crashed, other = event["threads"]["values"]
    assert crashed["crashed"] and crashed["id"] == exception(event)["thread_id"] != other["id"]
    assert other["name"] == "sweeper" and own_places(other)[0][0] == "sweep"
    assert "private_margin" in json.dumps(report) and b"private_margin" not in request.body


def test_a_sanitizers_further_stacks_are_threads(symd, sentry, compiled):
    source = PROGRAMS / "heap_use_after_free.c"
    symd.ctl("run", "--", compiled("asan", "gcc", "-O1", "-g", "-fsanitize=address",
                                   "-static-libasan", source), check=False)
    sentry.forward(symd)
    [event] = sentry.events
    assert exception(event)["type"] == "heap-use-after-free"
    assert own_places(exception(event))[0] == ("refund_due", marked_line(source, "fault"))
    threads = event["threads"]["values"]
    assert len({thread["id"] for thread in threads}) == len(threads)
    [freed] = [thread for thread in threads if "freed by" in thread["name"]]
    assert own_places(freed) and not frames(freed)[0]["in_app"]


def test_a_report_that_was_only_counted_has_its_top_frame(symd, sentry):
    symd.directory.mkdir()
    (symd.directory / "symd.conf").write_text("store_reports_per_bug = 1\n")
    ids = [symd.submit({"title": "again", "release": release, "host": "web-1",
                        "stacks": [named_stack(1, 3)]}) for release in ("1.3", "1.4")]
    sentry.forward(symd)
    assert sentry.ids() == ids
    counted = sentry.events[1]
    assert (counted["release"], counted["server_name"]) == ("1.4", "web-1")
    assert own_places(exception(counted)) == [("step_0", 1)]


def test_no_condition_of_a_check_leaves(daemon, sentry):
    for log in ("F0101 00:00:00.000000  77 a.cc:9] Check failed: margin > 4711 (1 vs. 4711)\n"
                "*** Check failure stack trace: ***\n    @     0x55d0c3a1b2aa  main\n",
                "a.cc: 9: FAILED ceph_assert(margin > 4711)\n ceph version 16.2.15\n"
                " 1: (OSD::tick(int)+0x19d) [0x55d0c3a1b1d6]\n",
                "Abort message: 'margin > 4711'\nbacktrace:\n"
                "      #00 pc 000000000001a2b4  /system/lib64/libc.so (abort+164)\n"):
        daemon.ctl("filter", "--store", input=log)
    daemon.submit({"title": "Assertion `margin > 4711' failed",
                   "stacks": [{"title": "CHECK(margin > 4711)", **named_stack(1, 1)}],
                   "notes": [{"key": key, "value": "margin > 4711"} for key in
                             ("assertion", "message", "panic", "what", "line_hash", "mine")]})
    stored = [daemon.ctl("show", entry["id"]).stdout for entry in daemon.list("--wait")]
    assert ["margin > 4711" in text for text in stored] == [True] * 4
    sentry.forward(daemon)
    assert [b"margin" in request.body for request in sentry.requests] == [False] * 4


def test_secrets_that_were_stored_earlier_are_masked(symd, sentry):
    """The first release stored them, and a pattern may be newer than the report."""
    folder = symd.directory / "reports" / id_of(1)
    shutil.copytree(SAMPLE.parent, folder)
    (folder / "report.json").write_text(json.dumps({
        **json.loads(SAMPLE.read_text()), "id": id_of(1), "title": "lost password=hunter2 acme_77",
        "release": "acme_77", "threads": [{"id": 1, "name": "token=hunter2"}],
        "process": {"program": "/srv/app", "argv": ["app", "--token", "hunter2"]}}) + "\n")
    (symd.directory / "symd.conf").write_text("secret_values = acme_*\n")
    sentry.forward(symd)
    [request] = sentry.requests
    assert b"hunter2" not in request.body and b"acme_77" not in request.body
    assert exception(request.event)["value"] == "lost password=*** ***"
    assert "--token" in request.event["tags"]["test"]


def test_the_dsn_reaches_no_file_and_no_event(symd, sentry):
    dsn = sentry.dsn.replace(KEY, "shortkey")
    symd.ctl("run", "--", "sh", "-c", "kill -SEGV $$", f"SYMD_SENTRY_DSN={dsn}",
             env={"SYMD_SENTRY_DSN": dsn}, check=False)
    sentry.forward(symd, dsn=dsn)
    assert b"shortkey" not in sentry.requests[0].body
    assert not [path for path in symd.directory.rglob("*")
                if path.is_file() and b"shortkey" in path.read_bytes()]


def test_a_large_report_is_cut_to_fit(daemon, sentry):
    daemon.submit({"title": "é" * 50000, "test": "€" * 300, "stacks": [
        named_stack(1, 5000), *(named_stack(id, 20, "x" * 200) for id in range(2, 1200))]})
    daemon.list("--wait")
    sentry.forward(daemon)
    [request] = sentry.requests
    assert 50000 < len(request.body) <= 200000 and request.event["extra"]["truncated"]
    names = [frame["function"] for frame in frames(exception(request.event))]
    assert names[:100] == [f"step_{depth}" for depth in range(100)] and names[-1] == "step_4999"
    assert request.event["tags"]["test"] == "€" * 66


def test_a_server_that_takes_less_gets_less(daemon, sentry):
    report_id = daemon.submit({"title": "deep", "stacks": [named_stack(1, 900)]})
    daemon.list("--wait")
    sentry.answer = lambda request: 413 if len(request.body) > 10000 else 200
    sentry.forward(daemon)
    assert sentry.ids() == [report_id] and len(sentry.requests) > 1
    assert frames(exception(sentry.events[0]))[0]["function"] == "step_0"


def test_only_the_forwarder_links_libcurl():
    programs = [*SYMCTL.parent.iterdir(), *BUILD.glob("libexec/symd/*"), *BUILD.glob("lib/*.so")]
    assert [program.name for program in programs
            if "libcurl" in run("readelf", "--dynamic", program).stdout] == ["symd-forwarder"]
