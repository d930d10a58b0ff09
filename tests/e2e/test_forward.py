"""`symctl forward` sends each report once, whatever the server and the store do."""
import email.utils
import os
import shutil
import sqlite3
import ssl
import threading
import time
from contextlib import closing

import pytest

from harness import FIXTURES, PRELOAD, TIMEOUT, Symd, run, wait_until
from sentry_mock import HANG_UP, KEY, Sentry
from stores import empty_files, export_of, fill, id_of, listed

pytestmark = pytest.mark.sanitized


def slow(test):
    """For one that has to sit through the forwarder's own waits."""
    return pytest.mark.opt_in(pytest.mark.ci(test))


@pytest.fixture
def sentry():
    with Sentry() as server:
        yield server


def ids(numbers):
    return [id_of(number) for number in numbers]


def change_ledger(symd, sql):
    with closing(sqlite3.connect(symd.directory / "forwarded.db")) as ledger:
        ledger.executescript(sql)


def test_once_beside_imports_prunes_and_a_new_catalog(symd, sentry):
    assert sentry.forward(symd) == "symctl forward: 0 sent\n" and not symd.directory.exists()
    fill(symd, [5, 6])
    sentry.forward(symd)
    fill(symd, [1, 5])
    sentry.forward(symd)
    symd.ctl("prune", "--keep", "0")
    for file in symd.directory.glob("catalog*"):
        file.unlink()
    fill(symd, [6, 2, 1])
    sentry.forward(symd)
    sentry.forward(symd, dsn=sentry.dsn.replace(KEY, "newkey"))
    assert [request.id for request in sentry.requests] == ids([5, 6, 1, 2])


def test_a_crash_that_no_daemon_took_is_sent(symd, sentry):
    crash = symd.run("sh", "-c", "ulimit -c 0; kill -SEGV $$", env={"LD_PRELOAD": str(PRELOAD)},
                     check=False)
    assert "spooled" in crash.stderr
    sentry.forward(symd)
    assert sentry.ids() == [crash.stderr.split()[-1]]


def test_a_store_that_has_forwarded_can_be_imported(symd, sentry, tmp_path):
    fill(symd, [1])
    sentry.forward(symd)
    other = Symd(tmp_path / "other")
    other.ctl("import", symd.directory)
    assert listed(other) == ids([1])


def test_through_failures_of_the_server(symd, sentry):
    fill(symd, range(3))
    sentry.answer_first(500, HANG_UP, 200, 503)
    assert "HTTP 500" in sentry.forward(symd)
    assert sorted(sentry.ids()) == ids(range(3))


@slow
def test_a_server_that_does_not_answer(symd, sentry):
    fill(symd, [1])
    again = threading.Event()

    def answer(request):
        if len(sentry.requests) > 1:
            again.set()
            return 200
        again.wait(TIMEOUT)
        return HANG_UP
    sentry.answer = answer
    assert "timed out" in sentry.forward(symd)
    assert sentry.ids() == ids([1])


@pytest.mark.parametrize("status, headers", [
    (429, lambda: {"Retry-After": "1"}),
    (200, lambda: {"X-Sentry-Rate-Limits": "900:transaction:key, 1.0:default;error:project"}),
    pytest.param(429, lambda: {"Retry-After": "900", "x-sentry-rate-limits": "1::organization"},
                 marks=[pytest.mark.opt_in, pytest.mark.ci]),
    pytest.param(503, lambda: {"Retry-After": email.utils.formatdate(time.time() + 3, usegmt=True)},
                 marks=[pytest.mark.opt_in, pytest.mark.ci])])
def test_a_rate_limit_is_kept(symd, sentry, status, headers):
    fill(symd, range(2))
    sentry.answer = lambda request: (status, headers()) if len(sentry.requests) == 1 else 200
    sentry.forward(symd)
    assert sentry.requests[1].time - sentry.requests[0].time >= 1
    assert sorted(sentry.ids()) == ids(range(2))


def test_a_long_rate_limit_outlasts_the_process(symd, sentry):
    fill(symd, range(2))
    sentry.answer_first((429, {"Retry-After": "900"}))
    for _ in range(2):
        assert "2 still to send" in sentry.forward(symd, 1)
    assert len(sentry.requests) == 1


@pytest.mark.parametrize("status", [400, 413])
def test_a_refused_report_is_named_and_blocks_none(symd, sentry, status):
    fill(symd, range(3))
    sentry.answer = lambda request: status if request.id == id_of(0) else 200
    assert f"report {id_of(0)} was refused" in sentry.forward(symd, 1)
    asked = len(sentry.requests)
    sentry.forward(symd)
    assert sentry.ids() == ids([1, 2]) and len(sentry.requests) == asked


def test_a_report_that_always_fails_blocks_none(symd, sentry):
    fill(symd, range(3))
    sentry.answer = lambda request: 500 if request.id == id_of(0) else 200
    with sentry.forwarding(symd, "--follow"):
        wait_until(lambda: sentry.ids() == ids([1, 2]), "the others")


@pytest.mark.parametrize("status", [400, 401, 403, 404, 307])
def test_a_wrong_dsn_loses_nothing(symd, sentry, status):
    """Sentry answers a malformed key with 400. No redirect is followed."""
    fill(symd, range(2))
    with Sentry() as wrong:
        wrong.answer = lambda request: (status, {"Location": f"http://127.0.0.1:{sentry.port}/"})
        with wrong.forwarding(symd, "--follow"):
            wait_until(lambda: len(wrong.requests) >= 2, "an attempt at each")
    assert sentry.requests == []
    sentry.forward(symd)
    assert sorted(sentry.ids()) == ids(range(2))


@slow
def test_without_follow_it_gives_up(symd, sentry):
    fill(symd, range(20))
    sentry.answer = lambda request: 403
    said = sentry.forward(symd, 1)
    assert "check the key and the project" in said and "20 still to send" in said
    assert len(sentry.requests) == 5
    sentry.answer_first()
    sentry.forward(symd)
    assert sorted(sentry.ids()) == ids(range(20))


@pytest.mark.parametrize("how, again", [("kill", [1]), ("terminate", [])])
def test_a_signal_while_an_event_is_on_its_way(symd, sentry, how, again):
    fill(symd, range(3))
    started = threading.Event()

    def answer(request):
        if len(sentry.requests) == 2:
            started.wait(TIMEOUT)
            getattr(process, how)()
        return 200
    sentry.answer = answer
    with sentry.forwarding(symd, "--follow") as process:
        started.set()
        process.wait(TIMEOUT)
    sentry.forward(symd)
    assert [request.id for request in sentry.requests] == ids([0, 1, 2, *again])


def test_several_forwarders_at_once(symd, sentry):
    fill(symd, range(60), bugs=60)
    with sentry.forwarding(symd) as first, sentry.forwarding(symd, "--follow"):
        sentry.forward(symd)
        assert first.wait(TIMEOUT) == 0
    assert sorted(sentry.ids()) == ids(range(60))


def test_follow_from_before_the_store_to_after_its_removal(symd, sentry):
    with sentry.forwarding(symd, "--follow") as process:
        for count, number in enumerate([9, 3], 1):
            fill(symd, [number])
            wait_until(lambda: len(sentry.events) == count, "the event")
        assert KEY not in run("ps", "-ww", "-o", "args=", process.pid).stdout
        symd.directory.rename(symd.directory.with_name("old"))
        fill(symd, [4])
        wait_until(lambda: len(sentry.events) == 3, "the event")
    assert process.returncode == 0 and sentry.ids() == ids([9, 3, 4])


def thinned(sentry):
    return {event["event_id"]: event["extra"]["thinned"]
            for event in sentry.events if "thinned" in event["extra"]}


def test_a_flood_is_thinned_and_counted(symd, sentry):
    fill(symd, range(0, 300, 2), bugs=2)
    fill(symd, [1], bugs=2)
    symd.ctl("import", "-", input=export_of([400], bugs=2).replace("T00:", "T01:"))
    assert "103 sent, 49 thinned" in sentry.forward(symd)
    assert sentry.ids() == ids([*range(0, 200, 2), 298, 1, 400])
    assert thinned(sentry) == {id_of(298): 49}
    fill(symd, [500, 502, 504], bugs=2)
    sentry.forward(symd)
    assert sentry.ids()[103:] == ids([504]) and thinned(sentry)[id_of(504)] == 2


def test_counted_pruned_and_damaged_reports_are_in_the_count(symd, sentry):
    fill(symd, [0])
    symd.ctl("prune", "--keep", "0")
    (symd.directory / "symd.conf").write_text("store_reports_per_bug = 2\n")
    fill(symd, range(1, 7))
    empty_files(symd, id_of(1))
    assert id_of(1) in sentry.forward(symd)
    assert sentry.ids() == ids([2, 6]) and thinned(sentry) == {id_of(2): 2, id_of(6): 3}
    assert sentry.events[0]["fingerprint"] == sentry.events[1]["fingerprint"]
    fill(symd, [1])
    sentry.forward(symd)
    assert sentry.ids() == ids([2, 6, 1])


def test_a_report_of_a_later_release_waits_and_blocks_none(symd, sentry):
    fill(symd, range(2))
    path = symd.directory / "reports" / id_of(0) / "report.json"
    whole = path.read_text()
    path.write_text('{"version":2,' + whole.partition(",")[2])
    assert id_of(0) in sentry.forward(symd, 1)
    path.write_text(whole)
    sentry.forward(symd)
    assert sentry.ids() == ids([1, 0])


def test_the_ledger_of_each_version_opens(symd, sentry):
    """In the sample, report 1 was sent and report 2 waits."""
    fill(symd, [1, 2, 3])
    shutil.copy(FIXTURES / "formats/1/forwarded.db", symd.directory)
    sentry.forward(symd)
    assert sorted(sentry.ids()) == ids([2, 3])


def test_a_later_ledger_is_left_alone_and_a_damaged_one_replaced(symd, sentry):
    fill(symd, [1])
    sentry.forward(symd)
    change_ledger(symd, "PRAGMA user_version = 2")
    assert "a later symd" in sentry.forward(symd, 1)
    (symd.directory / "forwarded.db").write_text("no database" * 500)
    assert "damaged" in sentry.forward(symd)
    assert sentry.ids() == ids([1, 1])


def test_the_ledger_forgets_only_what_has_left_the_store(symd, sentry):
    fill(symd, [1, 2, 3])
    sentry.forward(symd)
    symd.ctl("prune", "--keep", "2")
    change_ledger(symd, f"UPDATE reports SET number = {2 ** 21 - 1} WHERE number = 3")
    fill(symd, [4])
    sentry.forward(symd)
    fill(symd, [1, 2])
    sentry.forward(symd)
    assert sentry.ids() == ids([1, 2, 3, 4, 1])


@pytest.mark.parametrize("dsn, words", [
    (" ", "is not set"), ("ftp://{key}@{host}/1", "neither"), ("{key}@{host}/1", "neither"),
    ("http://{host}/1", "no key"), ("http://{key}%0a@{host}/1", "no key"),
    ("http://{key}@{host}", "no project"), ("http://{key}@{host}x/1", "no URL"),
    ("http://{key}@{host}/" + "1" * 1024, "1,024")], ids=range(8))
def test_a_bad_dsn_is_explained_but_not_shown(symd, sentry, dsn, words):
    assert words in sentry.forward(symd, 2, dsn.format(key=KEY, host=f"127.0.0.1:{sentry.port}"))


def test_a_dsn_with_a_path_and_an_old_secret(symd, sentry):
    fill(symd, [1])
    sentry.forward(symd, dsn=f"http://{KEY}:old@127.0.0.1:{sentry.port}/our/sentry/7\n")
    [request] = sentry.requests
    assert request.path == "/our/sentry/api/7/envelope/" and "Authorization" not in request.headers


def certify(folder, name, *options):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options,
        cwd=folder)


@pytest.mark.parametrize("address, authority, is_trusted", [
    ("127.0.0.1", "ours", True), ("127.0.0.1", "other", False), ("127.0.0.1", None, False),
    ("127.0.0.2", "ours", False)])
def test_tls_is_verified(symd, tmp_path, capfd, address, authority, is_trusted):
    fill(symd, [1])
    certify(tmp_path, "ours")
    certify(tmp_path, "other")
    certify(tmp_path, "server", "-CA", "ours.pem", "-CAkey", "ours.key", "-addext",
            f"subjectAltName=IP:{address}", "-addext", "basicConstraints=CA:FALSE")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    if authority:
        symd.env["SSL_CERT_FILE"] = str(tmp_path / f"{authority}.pem")

    def has_objected():
        """Standard error is capfd's file. readouterr would empty it, and could lose a line."""
        return b"certificate" in os.pread(2, 1 << 20, 0)
    with Sentry(tls=tls) as sentry, sentry.forwarding(symd, "--follow"):
        wait_until(lambda: sentry.events or has_objected(), "a verdict")
    assert len(sentry.requests) == is_trusted
