"""A small checkout with a dependency beside it, and readers for what symctl says of its bugs."""
import json
import re
import shutil
from xml.etree import ElementTree

from bug_programs import ASAN, groups, script
from harness import FIXTURES, marked_line, run
from test_large_outputs import finished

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


def annotations(symd, *options, **more):
    """(level, properties, message) for each line, decoded as GitHub's runner does."""
    def decode(text, codes):
        return re.sub(f"%({codes})", lambda match: chr(int(match[1], 16)), text)
    found = []
    for line in export(symd, "github", *options, **more).splitlines():
        level, properties, message = re.fullmatch(r"::(\w+) (.*?)::(.*)", line).groups()
        pairs = (each.split("=", 1) for each in properties.split(","))
        found.append((level, {key: decode(value, "25|0A|0D|3A|2C") for key, value in pairs},
                      decode(message, "25|0A|0D")))
    return found


def render(markdown):
    """The elements that GitHub's own parser makes of it."""
    html = run("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough",
               input=markdown).stdout
    return ElementTree.fromstring(f"<body>{html}</body>")


def text_of(element):
    return "".join(element.itertext())


def rows_of(table):
    return [list(map(text_of, row)) for row in table.findall("tbody/tr")]


def page_data(page):
    """With the tests and the frames in place of their positions."""
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1])
    for bug in data["bugs"]:
        for positions in (bug["tests"], *(stack["frames"] for stack in bug["details"]["stacks"])):
            positions[:] = [data["shared"][position] for position in positions]
    return data


def in_own_code(number, stacks, **more):
    """A finished report whose frames are all in the program."""
    for stack in stacks:
        for frame in stack["frames"]:
            frame["module"] = 0
    module = {"path": "/opt/app", "bias": "0x0", "start": "0x0", "end": "0x1000"}
    return finished(number, modules=[module], stacks=stacks, **more)


def multiply(symd, count, **changes):
    """Stores `count` more bugs like the first, each with a function of its own, over two days."""
    sample = export(symd, "jsonl").partition("\n")[0]
    function = groups(symd)[0]["function"]
    symd.ctl("import", "-", input="".join(json.dumps({
        **json.loads(sample.replace(function, f"{function}_{number}")), **changes,
        "id": f"{number:032x}", "signature": f"v1-{number:016x}",
        "received": f"2026-01-{1 + number % 2:02}T{number % 24:02}:00:00Z"}) + "\n"
        for number in range(count)))
