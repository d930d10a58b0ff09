"""The guide's recipe "A fleet", as it is written. A host is a name in a namespace of its own."""
import re
import shutil
import textwrap

import pytest

from bug_programs import groups
from fleet import check_out, debuginfod_on
from harness import BUILD, ROOT, marked_line, places, wait_until
from namespaces import require_namespaces
from spotlight import DSN, receiving

# It stands in for ssh, and needs no network.
SSH = """#!/bin/sh
host=$1; shift; cd "$HOME/$host"
exec env -u DEBUGINFOD_URLS SYMD_DIR="$PWD/symd" unshare --map-root-user --uts \\
    sh -c "hostname $host; ulimit -c 0; $*"
"""


def steps():
    section = (ROOT / "docs" / "guide.md").read_text().split("\n## A fleet\n")[1].split("\n## ")[0]
    return [textwrap.dedent(block) for block in re.findall(r"(?:^    .*\n)+", section, re.M)]


@pytest.fixture
def printed(symd, compiled, tmp_path):
    """Follows the recipe until `symd` has the hosts' reports, and gives what that step printed."""
    require_namespaces("--uts")
    build, serve, collect, *_ = steps()
    for folder in "bin", "debug", "web1", "web2":
        (tmp_path / folder).mkdir()
    (tmp_path / "bin" / "ssh").write_text(SSH)
    (tmp_path / "bin" / "ssh").chmod(0o755)
    symd.env.update(PATH=f"{tmp_path}/bin:{BUILD}/bin:{symd.env['PATH']}", HOME=str(tmp_path))

    for host, release, requests in ("web1", "1.3", ["book"]), ("web2", "1.4", ["book", "refund"]):
        checkout = check_out(tmp_path / release, release)
        symd.run("sh", "-ec", build, cwd=checkout, env={"RELEASE": release})
        shutil.move(checkout / "tickets", tmp_path / host)
        for request in requests:
            result = symd.run("ssh", host, serve, input=f"{request} 9\n", env={"RELEASE": release},
                              check=False)
            assert "SEGV" in result.stderr and "tickets.c" not in result.stderr
        (tmp_path / host / "tickets").unlink()

    with debuginfod_on(compiled, tmp_path / "debug", files=2) as url:
        for _ in range(2):
            result = symd.run("sh", "-ec", collect, env={"DEBUGINFOD_URLS": url})
    return result.stdout


@pytest.mark.ci
def test_two_releases_on_two_hosts_are_one_bug(symd, printed, tmp_path):
    old, new = groups(symd)
    keys = "function", "total", "releases", "hosts"
    assert [tuple(bug[key] for key in keys) for bug in (old, new)] == [
        ("book", 2, ["1.3", "1.4"], ["web1", "web2"]), ("refund", 1, ["1.4"], ["web2"])]
    assert re.findall(r"SEGV in (\w+) .*  since (.*)  at (.*)  from", printed) == [
        ("book", "1.3", "web1, web2"), ("refund", "1.4", "web2"), ("refund", "1.4", "web2")]
    for entry in symd.list("--group", old["signature"]):
        line = marked_line(tmp_path / entry["release"] / "tickets.c", "book")
        assert places(symd.show(entry["id"])["stacks"][0])[0] == ("book", "tickets.c", line)


@pytest.mark.opt_in
def test_sentrys_receiver_gets_each_report_once_with_names(symd, printed, tmp_path):
    """`make check-sentry` runs it. A last report shows when the receiver has printed all."""
    (tmp_path / "sentry-dsn").write_text(DSN + "\n")
    forward = steps()[3]
    entries = symd.list()
    with receiving(tmp_path) as receiver:
        for _ in range(2):
            symd.run(*receiver.enter, "sh", "-ec", forward)
        last = symd.submit({"title": "the end"})
        symd.run(*receiver.enter, "sh", "-ec", forward)
        wait_until(lambda: last in str(receiver.errors()), "the last event")
    *errors, _ = receiver.errors()
    assert [error["event_id"] for error in errors] == [entry["id"] for entry in entries]
    assert [(error["release"], error["server_name"], error["function"], error["filename"])
            for error in errors] == [
        (release, host, "main", "tickets.c")
        for release, host in [("1.3", "web1"), ("1.4", "web2"), ("1.4", "web2")]]
