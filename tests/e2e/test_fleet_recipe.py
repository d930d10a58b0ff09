"""The guide's recipe "A fleet", as it is written. A host is a name in a namespace of its own."""
import re
import shutil
import textwrap

import pytest

from bug_programs import groups
from fleet import check_out, debuginfod_on
from harness import BUILD, ROOT, marked_line, places
from namespaces import require_namespaces

# It stands in for ssh, and needs no network.
SSH = """#!/bin/sh
host=$1; shift; cd "$HOME/$host"
exec env -u DEBUGINFOD_URLS SYMD_DIR="$PWD/symd" unshare --map-root-user --uts \\
    sh -c "hostname $host; ulimit -c 0; $*"
"""


def steps():
    section = (ROOT / "docs" / "guide.md").read_text().split("\n## A fleet\n")[1].split("\n## ")[0]
    return [textwrap.dedent(block) for block in re.findall(r"(?:^    .*\n)+", section, re.M)]


@pytest.mark.ci
def test_two_releases_on_two_hosts_are_one_bug(symd, compiled, tmp_path):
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
            printed = symd.run("sh", "-ec", collect, env={"DEBUGINFOD_URLS": url}).stdout
    old, new = groups(symd)
    keys = "function", "total", "releases", "hosts"
    assert [tuple(bug[key] for key in keys) for bug in (old, new)] == [
        ("book", 2, ["1.3", "1.4"], ["web1", "web2"]), ("refund", 1, ["1.4"], ["web2"])]
    assert re.findall(r"SEGV in (\w+) .*  since (.*)  at (.*)  from", printed) == [
        ("book", "1.3", "web1, web2"), ("refund", "1.4", "web2"), ("refund", "1.4", "web2")]
    for entry in symd.list("--group", old["signature"]):
        line = marked_line(tmp_path / entry["release"] / "tickets.c", "book")
        assert places(symd.show(entry["id"])["stacks"][0])[0] == ("book", "tickets.c", line)
