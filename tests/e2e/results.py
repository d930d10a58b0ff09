"""A small checkout with a dependency beside it, and readers for what symctl says of its bugs."""
import json
import re
import shutil
from xml.etree import ElementTree

from bug_programs import ASAN, groups, script
from harness import FIXTURES, marked_line, run

RESULTS = FIXTURES / "results"
TABLE = RESULTS / "checkout" / "src" / "table.c"


def check_out(folder, *flags, compiler="gcc"):
    """Copies and builds the project in the folder, and returns its checkout."""
    shutil.copytree(RESULTS, folder)
    checkout = folder / "checkout"
    (checkout / "build").mkdir()
    run(compiler, "-g", ASAN, "-isystem", folder / "dependency", *flags, "../src/table.c",
        "-o", "table", cwd=checkout / "build")
    return checkout


def provoke(symd, checkout, *bugs, **options):
    """Returns the run's summary."""
    options.setdefault("cwd", checkout)
    commands = [(checkout / "build" / "table", bug) for bug in bugs]
    return symd.ctl("run", "-q", *script(commands), **options).stderr


def line_of(bug):
    return marked_line(TABLE, bug)


def export(symd, form, *options, **more):
    return symd.ctl("export", "--format", form, *options, **more).stdout


def sarif_results(symd, *options, **more):
    return json.loads(export(symd, "sarif", *options, **more))["runs"][0]["results"]


def sarif_place(result):
    place = result["locations"][0]["physicalLocation"]
    return place["artifactLocation"]["uri"], place["region"]["startLine"]


def junit_cases(symd, *options, **more):
    return ElementTree.fromstring(export(symd, "junit", *options, **more)).findall("*/testcase")


def signatures_in(text):
    """In the order in which they first appear."""
    return list(dict.fromkeys(re.findall(r"v\d+-[0-9a-f]{16}", text)))


def signature_at(symd, checkout, bug):
    [found] = [group["signature"] for group in groups(symd)
               if group["tests"] == [f"{checkout}/build/table {bug}"]]
    return found
