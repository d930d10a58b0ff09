"""The programs of tests/fixtures/triage, and what symctl makes of their reports."""
import json
import re
import shlex
from collections import defaultdict

import wire
from harness import FIXTURES, run

SOURCES = FIXTURES / "triage"
BUGS = SOURCES / "bugs.c"
ASAN = "-fsanitize=address"
# docs/triage.md gives these flags.
UNMERGED_CALLS = {
    "gcc": "-fno-crossjumping -fno-tree-tail-merge",
    "clang-19": "-mllvm -simplifycfg-sink-common=false -mllvm -enable-tail-merge=false"}


def build(compiled, compiler, *flags, source=BUGS):
    return compiled(source.stem, compiler, "-g", "-w", "-fno-omit-frame-pointer", source, *flags)


def names_in(source):
    return re.findall(r"BUG\((\w+)\),", source.read_text())


def script(commands):
    """A command that runs them all, and succeeds whatever they do."""
    lines = (shlex.join(map(str, command)) for command in commands)
    return "--", "sh", "-c", "ulimit -c 0\n" + "\n".join(lines) + "\nexit 0"


def json_lines(result):
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


def groups(symd, *filters):
    return json_lines(symd.ctl("groups", "--format", "json", *filters))


def signatures_by_bug(symd, commands, **options):
    """Runs the commands, whose first argument names a bug. Each must give one report."""
    symd.ctl("run", "--quiet", *script(commands), **options)
    reports = json_lines(symd.ctl("export"))
    assert len(reports) == len(commands)
    found = defaultdict(set)
    for report in reports:
        found[report["process"]["argv"][1]].add(report["signature"])
    return found


def push(symd, kind, program="/opt/app", run="", report_id=None, title=None):
    """Stores a report with no frames, whose kind and program decide its signature."""
    message = wire.message(wire.title(title or f"a {kind}", kind)
                           + wire.process(1, program, run=run), report_id=report_id)
    assert wire.exchange(symd.socket, message)[0] == wire.OK
    return symd.show(wire.id_of(message))


def rerun(symd, *which, shell="sh"):
    """Runs the command that `show` prints, without symd."""
    [command] = re.findall(r"^Rerun:  (.*)", symd.ctl("show", *which).stdout, re.M)
    return run(shell, "-c", f"ulimit -c 0; {command}", check=False)


def configure(symd, settings):
    symd.directory.mkdir(exist_ok=True)
    (symd.directory / "symd.conf").write_text(settings)
