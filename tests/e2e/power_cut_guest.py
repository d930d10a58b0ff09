"""The inside of test_power_cuts.py: shows what the disk has, and then loads it until the cut.

The line of a report goes to the host as soon as symd has promised to keep that report."""
import itertools
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing
from pathlib import Path

import wire
from harness import Symd
from stores import CRASH, export_of

STORES = {name: Symd(Path("/disk") / name) for name in ("all", "counting", "commands")}
LOG = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n    #0 0x10 in main a.c:1\n\n"
plan = json.loads(Path("/job/plan").read_text())
promises = os.open("/job/promises", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
sources_heard = set()


def promise(store, source, name):
    os.write(promises, f"{store} {source} {name}\n".encode())
    sources_heard.add(source)


def describe(symd):
    """The first look is without a daemon, which would take in the journal."""
    first_look = symd.ctl("list", "--format", "json")
    export = symd.ctl("export")
    verdicts, known = [], []
    for path in symd.directory.glob("catalog4-*.db"):
        with closing(sqlite3.connect(path)) as catalog:
            verdicts += catalog.execute("PRAGMA integrity_check").fetchone()
            known += [row[0] for row in catalog.execute("SELECT id FROM reports")]
    return {"first look": first_look.stdout, "export": export.stdout, "known": known,
            "verdicts": verdicts, "damaged": (symd.directory / "catalog.damaged").exists()}


def submit(store):
    while True:
        message = wire.message(bytes.fromhex(plan["records"]))
        if wire.exchange(STORES[store].socket, message)[0] == wire.OK:
            promise(store, f"socket-{store}", wire.id_of(message))


def spool():
    """Each file is on the disk before the daemon can see it."""
    folder = STORES["all"].directory / "spool"
    names = os.open(folder, os.O_RDONLY)
    while True:
        message = wire.message(bytes.fromhex(plan["records"]))
        with open(folder / "next", "wb", buffering=0) as file:
            file.write(message)
            os.fsync(file.fileno())
        (folder / "next").rename(folder / f"{wire.id_of(message)}.symd")
        os.fsync(names)
        promise("all", "spool", wire.id_of(message))
        time.sleep(0.1)


def run_commands():
    symd = STORES["commands"]
    for number in itertools.count(plan["round"] * 1000):
        name = f"test-{number}"
        imported = json.dumps({**json.loads(export_of([number])), "test": name})
        command, text = [(("run", *CRASH), ""), (("import", "-"), imported),
                         (("submit", "-"), '{"title": "t"}'), (("filter", "--store"), LOG)
                         ][(number + plan["round"]) % 4]
        symd.ctl(*command, input=text, env={"SYMD_TEST": name})
        threading.Timer(1, promise, ["commands", command[0], name]).start()


def fail(problem):
    traceback.print_exception(problem.exc_value)
    sys.stderr.flush()
    os._exit(1)


def main():
    found = {name: describe(symd) for name, symd in STORES.items()}
    Path("/job/found").write_text(json.dumps(found))
    if plan["seconds"] is None:
        return
    threading.excepthook = fail
    STORES["counting"].directory.mkdir(exist_ok=True)
    Path("/run/counting.conf").write_text("store_reports_per_bug = 3\n")
    STORES["counting"].start("--config", "/run/counting.conf")
    STORES["all"].start()
    for work, *arguments in [[submit, "all"]] * 3 + [[submit, "counting"], [spool], [run_commands]]:
        threading.Thread(target=work, args=arguments, daemon=True).start()
    while len(sources_heard) < 4:
        time.sleep(0.01)
    time.sleep(plan["seconds"])
    subprocess.run(["cut-power"])


if __name__ == "__main__":
    main()
