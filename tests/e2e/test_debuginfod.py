"""Downloads of debug files: from Debian's debuginfod, and from servers that misbehave."""
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from coins import SOURCE, configure, indexes, mint
from distribution import DEBUG_PYTHON
from fleet import Release, debuginfod_on
from harness import SYMBOLIZER, TIMEOUT, run, symbol_address, wait_until


@pytest.fixture(scope="module")
def coins(compiled):
    return mint(compiled)


@pytest.fixture
def stripped(coins, tmp_path):
    return coins[0].strip(tmp_path / "lib.so")


@pytest.fixture(scope="module")
def archive(coins, tmp_path_factory):
    """The debug files of two coins. Those of `euro` went through dwz."""
    dime, _, euro = coins
    folder = tmp_path_factory.mktemp("archive")
    dime.debug_file(folder / "dime.debug")
    twins = [euro.debug_file(folder / name) for name in ("euro.debug", "twin.debug")]
    run("dwz", "-m", folder / "shared.debug", "-M", "/nowhere/shared.debug", *twins)
    assert ".gnu_debugaltlink" in run("readelf", "-SW", twins[0]).stdout
    return folder


@pytest.fixture(scope="module")
def debuginfod(compiled, archive):
    with debuginfod_on(compiled, archive, files=4) as url:
        yield url


class Mock(BaseHTTPRequestHandler):
    """Sends the server's `body`, or its `refusal` if it has none, once its `gate` is open."""

    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.gate.wait(TIMEOUT)
        try:
            self.send_response(200 if self.server.body else self.server.refusal)
            self.end_headers()
            self.wfile.write(self.server.body)
        except ConnectionError:
            pass

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mock(symd):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.requests, server.body, server.gate = [], b"", threading.Event()
        server.refusal = 404
        server.gate.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        symd.env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.gate.set()
        server.shutdown()


def downloads(symd):
    return list((symd.directory / "cache").rglob("*.debug"))


@pytest.mark.sanitized
@pytest.mark.ci
def test_a_stripped_module_gets_its_lines(symd, coins, stripped, debuginfod):
    dime, _, _ = coins
    assert dime.ask(symd, stripped) == dime.without_lines
    symd.env["DEBUGINFOD_URLS"] = debuginfod
    assert dime.ask(symd, stripped, "--no-debuginfod") == dime.without_lines
    assert not downloads(symd)
    assert dime.ask(symd, stripped) == dime.with_lines
    [download] = downloads(symd)
    assert f"used     build-id: {download}" in symd.ctl("explain", stripped).stdout
    download.unlink()
    assert dime.ask(symd, stripped) == dime.with_lines and not downloads(symd)


@pytest.mark.ci
def test_a_dwz_file_is_fetched_too(symd, coins, debuginfod, tmp_path):
    _, _, euro = coins
    symd.env["DEBUGINFOD_URLS"] = debuginfod
    module = euro.strip(tmp_path / "lib.so", "--strip-all")
    assert f"euro at {SOURCE}" in symd.ctl("lookup", module, euro.address).stdout
    assert len(downloads(symd)) == 2
    assert "Nothing is lacking" in symd.ctl("explain", module).stdout


@pytest.mark.ci
def test_a_module_that_is_gone(symd, coins, debuginfod):
    dime, _, euro = coins
    symd.env["DEBUGINFOD_URLS"] = debuginfod
    symd.start()
    assert dime.submit(symd, "/gone/lib.so", build_id=dime.build_id) == dime.with_lines
    assert euro.ask(symd, f"BUILDID:{euro.build_id}") == euro.with_lines
    assert dime.ask(symd, "BUILDID:0123456789") == "no index or debug file has its build-id"


def test_a_module_with_lines_asks_for_nothing(symd, coins, mock):
    dime, _, _ = coins
    assert dime.ask(symd, dime.path) == dime.with_lines
    assert not mock.requests


def test_a_miss_is_remembered_for_a_while(symd, coins, stripped, mock):
    dime, _, _ = coins
    for _ in range(3):
        assert dime.ask(symd, stripped) == dime.without_lines
    assert mock.requests == [f"/buildid/{dime.build_id}/debuginfo"]
    assert "no server has the file" in symd.ctl("explain", stripped).stdout
    mock.body = dime.path.read_bytes()
    for path in (symd.directory / "cache").iterdir():
        os.utime(path, (0, 0))
    assert dime.ask(symd, stripped) == dime.with_lines


@pytest.mark.parametrize("body", ["another build", "not ELF"])
def test_a_wrong_file_is_neither_used_nor_kept(symd, coins, stripped, mock, body):
    dime, _, euro = coins
    mock.body = euro.path.read_bytes() if body == "another build" else b"<html>Log in</html>"
    for _ in range(3):
        assert dime.ask(symd, stripped) == dime.without_lines
        assert isinstance(dime.ask(symd, "BUILDID:0123456789"), str)
    assert not downloads(symd)
    assert len(mock.requests) == 2
    assert "not the one asked for" in symd.ctl("explain", stripped).stdout


@pytest.mark.parametrize("excess", [0, 1, 1 << 20])
def test_a_file_at_or_past_the_size_limit(symd, coins, stripped, mock, excess):
    """The limit is odd, so that it falls inside one of the client's writes."""
    dime, _, _ = coins
    limit = (1 << 20) + 333
    mock.body = dime.path.read_bytes().ljust(limit + excess, b"\0")
    configure(symd, cache_size=limit)
    assert dime.ask(symd, stripped) == (dime.without_lines if excess else dime.with_lines)
    assert ("File too large" in symd.said) == bool(excess) and not downloads(symd)
    assert len(mock.requests) == 1


def test_a_right_file_outlasts_a_failed_indexer(symd, coins, mock):
    dime, _, _ = coins
    module = Path(DEBUG_PYTHON)
    mock.body = module.read_bytes()
    by_id = "BUILDID:" + re.search(r"Build ID: (\w+)", run("readelf", "-n", module).stdout)[1]
    configure(symd, indexer_memory="1M", small_module_size="1G")
    assert "ran out of memory" in dime.ask(symd, by_id)
    configure(symd)
    reply = symd.run(SYMBOLIZER, f"{by_id} {symbol_address(module, 'PyList_Append')}").stdout
    assert "listobject.c" in reply and len(mock.requests) == 1


def test_a_server_that_never_answers(symd, coins, stripped, mock):
    dime, _, _ = coins
    mock.gate.clear()
    configure(symd, indexer_time="2s")
    assert dime.ask(symd, stripped) == dime.without_lines
    assert "took longer than" in symd.said
    assert len(indexes(symd)) == 1


def test_a_slow_download_holds_up_no_other_report(symd, coins, stripped, mock):
    dime, _, euro = coins
    mock.gate.clear()
    mock.body = dime.path.read_bytes()
    symd.start()
    slow = symd.submit(dime.report(stripped))
    wait_until(lambda: mock.requests, "the request")
    assert euro.submit(symd, euro.path) == euro.with_lines
    wait_until(lambda: symd.status()["queue"]["pending"] == 1, "the slow report to be alone")
    mock.gate.set()
    assert dime.show(symd, slow) == dime.with_lines


@pytest.mark.parametrize("refusal, words", [(500, "answered with an error"), (403, "denied"),
                                            (404, None)])
def test_status_tells_of_a_failing_server_until_resolve_gets_an_answer(symd, mock, tmp_path,
                                                                       refusal, words):
    release = Release(tmp_path / "1.4", "1.4")
    mock.refusal = refusal
    symd.start()
    release.crash(symd)
    assert symd.status()["debuginfod"]["failing"] == bool(words)
    text = symd.ctl("status").stdout
    assert "a debuginfod server failed" in text and words in text if words else "Downl" not in text
    mock.refusal, mock.body = 404, next(release.root.rglob("*.debug")).read_bytes()
    assert symd.ctl("resolve").stdout.startswith("Reports: 1 resolved")
    assert symd.list()[0]["function"] == "book" and not symd.status()["debuginfod"]["failing"]
