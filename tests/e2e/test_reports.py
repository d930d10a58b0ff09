"""From a raw report in JSON to its stored text and JSON."""
import json
import os
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SYMCTL, marked_line, places, run, wait_until
from raw_reports import ORCHARD_SOURCE, Gates

pytestmark = pytest.mark.sanitized


def mixed_report(orchard, seed):
    """A report with locations in a seeded order, and (kind, name) for each once it is filled."""
    apples, pears = orchard.apples, orchard.pears
    cases = [
        ({"kind": "pending", "address": hex(apples.variable + 8)}, ("global", "crates_of_apples")),
        ({"kind": "pending", "address": hex(pears.variable + 47)}, ("global", "crates_of_pears")),
        ({"kind": "pending", "address": "0x10"}, ("unresolved", None)),
        ({"kind": "pending", "address": hex(pears.bias + 0xfffff)}, ("unresolved", None)),
        ({"kind": "heap", "address": "0x602000000010", "size": 64}, ("heap", None)),
        ({"kind": "stack", "address": "0x7ffc00001000", "thread": 1}, ("stack", None)),
        ({"kind": "tls", "address": "0x7f1000000010", "thread": 2}, ("tls", None)),
        ({"kind": "fd", "fd": 7}, ("fd", None)),
    ] * 2
    random.Random(seed).shuffle(cases)
    report = {"title": "data race", "modules": [apples.module(), pears.module()],
              "stacks": [{"title": "Write of size 8",
                          "frames": [{"pc": hex(apples.entry), "kind": "exact"},
                                     {"pc": hex(pears.return_address), "kind": "return"}]}],
              "locations": [raw for raw, _ in cases]}
    return report, [filled for _, filled in cases]


def test_a_report_reads_like_a_sanitizers(symd, orchard):
    library = orchard.apples
    raw = library.report("data race")
    raw["stacks"][0]["title"] = "Write of size 8"
    raw["locations"] = [{"kind": "pending", "address": hex(library.variable + 16)}]
    report_id = symd.submit(raw)

    (_, _, inner), (_, _, outer) = library.call_chain
    source, pc = re.escape(str(ORCHARD_SOURCE)), hex(library.return_address - 1)
    assert re.fullmatch(
        f"==0==ERROR: symd: data race\nWrite of size 8:\n"
        rf"    #0 {pc} in sort {source}:{inner}:\d+\n"
        rf"    #1 {pc} in pick_apples {source}:{outer}:\d+\n\n"
        rf"  Location is global 'crates_of_apples' of size 48 at {hex(library.variable)} \(.*\)\n\n"
        rf"SUMMARY: symd: data race {source}:{inner}:\d+ in sort\n",
        symd.ctl("show", report_id).stdout)
    report = symd.show(report_id[:6])
    [location] = report["locations"]
    assert (location["size"], location["offset"]) == (48, 16)
    assert location["line"] == marked_line(ORCHARD_SOURCE, "global")
    assert report["modules"][0]["build_id"] == library.build_id
    assert [(e["id"], e["title"], e["signature"]) for e in symd.list()] == [
        (report_id, "data race", report["signature"])]


def test_only_a_return_address_is_moved(symd, orchard):
    library = orchard.apples
    raw = library.report()
    raw["stacks"][0]["frames"] = [{"pc": hex(library.entry), "kind": "exact"},
                                  {"pc": hex(library.return_address), "kind": "return"},
                                  {"pc": hex(library.return_address - 1), "kind": "adjusted"}]
    [stack] = symd.show(symd.submit(raw))["stacks"]
    assert [frame["pc"] for frame in stack["frames"]] == [
        frame["pc"] for frame in raw["stacks"][0]["frames"]]
    assert [int(frame["lookup_pc"], 16) for frame in stack["frames"]] == [
        library.entry, library.return_address - 1, library.return_address - 1]
    entry = ("pick_apples", "orchard.c", marked_line(ORCHARD_SOURCE, "entry"))
    assert places(stack) == [entry] + 2 * library.call_chain


@pytest.mark.parametrize("target, step", [
    ("x86_64", 1), ("i386", 1), ("s390x", 1), ("riscv64", 2), ("armv7a", 4), ("thumbv7a", 4),
    ("mips", 8), ("sparcv9", 8), ("aarch64", 4), ("powerpc64le", 4)])
def test_the_rule_is_that_of_the_modules_architecture(daemon, tmp_path, target, step):
    """Each function is one call that ends it, so its return address starts the next function."""
    source = tmp_path / "calls.c"
    source.write_text("__attribute__((noreturn)) void stop(void);\n"
                      "void first(void) {\n stop();\n}\n"
                      "void second(void) {}\n"
                      "void stop(void) { for (;;) ; }\n")
    run("clang-19", f"--target={target}-linux-gnu", "-g", "-O0", "-fno-pic", "-c", source, "-o",
        tmp_path / "calls.o", "-Wno-invalid-noreturn", "-falign-functions=2")
    module = tmp_path / "calls"
    run("ld.lld-19", "-e", "first", tmp_path / "calls.o", "-o", module)
    symbols = run("llvm-nm-19", "-S", module).stdout
    start, size = (int(n, 16) for n in re.search(r"(\w+) (\w+) T first", symbols).groups())
    pc = start + size
    frames = [{"pc": hex(pc), "kind": "return"}]
    raw = {"title": target, "stacks": [{"frames": frames}],
           "modules": [{"path": str(module), "bias": "0x0", "start": "0x0", "end": "0x20000000"}]}
    [stack] = daemon.show(daemon.submit(raw))["stacks"]
    assert int(stack["frames"][0]["lookup_pc"], 16) == pc - step
    assert places(stack) == [("first", "calls.c", 3)]


@pytest.mark.parametrize("first", ["apples", "pears"])
def test_locations_keep_their_order_whichever_index_comes_first(symd, orchard, tmp_path, first):
    gates = Gates(tmp_path / "gates")
    symd.start(program=gates.program)
    cases = [mixed_report(orchard, seed) for seed in range(4)]
    ids = [symd.submit(raw) for raw, _ in cases]
    gates.open(getattr(orchard, first))
    wait_until(lambda: symd.status()["cache"]["built"] == 1, "one index")
    assert symd.list() == []
    gates.open(orchard.apples)
    gates.open(orchard.pears)

    words = {"heap": "heap", "stack": "stack", "tls": "TLS", "fd": "file", "global": "global"}
    for report_id, (_, filled) in zip(ids, cases):
        locations = symd.show(report_id)["locations"]
        assert [(location["kind"], location.get("name")) for location in locations] == filled
        text = symd.ctl("show", report_id).stdout
        assert re.findall(r"Location is (\w+)(?: '(\w+)')?", text) == [
            (words[kind], name or "") for kind, name in filled if kind != "unresolved"]
    assert symd.status()["cache"]["built"] == 2


def stored_bytes(symd, report_id):
    text = symd.ctl("show", report_id).stdout
    stored = (symd.directory / "reports" / report_id / "report.json").read_text()
    return text, re.sub(r'"id":"\w+","received":"[^"]+"', "", stored)


def test_the_same_bytes_cold_warm_and_at_once(symd, orchard):
    raw, _ = mixed_report(orchard, 1)
    with ThreadPoolExecutor(6) as pool:
        ids = list(pool.map(symd.submit, [raw] * 6))  # six private daemons on one empty cache
        shutil.rmtree(symd.directory / "cache")
        symd.start()
        ids += [symd.submit(raw)] + list(pool.map(symd.submit, [raw] * 8))
    assert len({stored_bytes(symd, report_id) for report_id in ids}) == 1
    assert sorted(entry["id"] for entry in symd.list()) == sorted(set(ids))
    assert len(ids) == len(set(ids))


def test_the_raw_form_can_be_submitted_again(daemon, orchard):
    raw, _ = mixed_report(orchard, 2)
    raw.update(threads=[{"id": 1, "parent": 0, "name": "picker"}],
               notes=[{"key": "row", "value": "7"}],
               process={"pid": 42, "program": "/srv/app", "cwd": "/srv", "argv": ["app", "", "-x"]})
    first = daemon.submit(raw)
    again = json.loads(daemon.ctl("show", "--format", "raw", first).stdout)
    assert "source" not in again["stacks"][0]["frames"][0]
    assert [place["kind"] for place in again["locations"]] == [
        place["kind"] for place in raw["locations"]]
    assert again.pop("id") == first
    assert stored_bytes(daemon, daemon.submit(again)) == stored_bytes(daemon, first)
    report = daemon.show(first)
    assert (report["threads"], report["notes"]) == (raw["threads"], raw["notes"])
    assert report["process"]["argv"] == ["app", "", "-x"]


def test_a_module_that_cannot_be_used_costs_only_its_own_frames(daemon, orchard, tmp_path):
    apples, pears = orchard.apples, orchard.pears
    (tmp_path / "text").write_text("not ELF\n")
    (tmp_path / "cut").write_bytes(apples.path.read_bytes()[:300])
    os.mkfifo(tmp_path / "fifo")
    modules = [apples.module(tmp_path / name) for name in ("absent", "text", "cut", "fifo", ".")]
    modules += [apples.module("/dev/zero"), apples.module(build_id="00112233")]
    for module in modules:
        raw = pears.report()
        raw["modules"].append(module)
        raw["stacks"][0]["frames"] += [{"pc": hex(apples.entry), "kind": "exact"},
                                       {"pc": "0x1234", "kind": "exact"}]
        report_id = daemon.submit(raw)
        [stack] = daemon.show(report_id)["stacks"]
        assert places(stack) == pears.call_chain
        assert all(frame["reason"] for frame in stack["frames"][1:])
        text = daemon.ctl("show", report_id).stdout
        offset = hex(apples.entry - apples.bias)
        assert f"#2 {hex(apples.entry)}  ({module['path']}+{offset})" in text
        assert f"NOTE: {module['path']}: {stack['frames'][1]['reason']}\n" in text
        assert "#3 0x1234  (<unknown module>)" in text
    assert "(BuildId: 00112233)" in text


def test_a_rebuilt_module_is_not_stale(daemon, orchard, tmp_path):
    module = tmp_path / "lib.so"
    for library in (orchard.apples, orchard.pears):
        shutil.copyfile(library.path, module)
        [stack] = daemon.show(daemon.submit(library.report(path=module)))["stacks"]
        assert places(stack) == library.call_chain


def test_a_damaged_index_is_built_again(daemon, orchard):
    library = orchard.apples
    daemon.show(daemon.submit(library.report()))
    [index] = [path for path in (daemon.directory / "cache").iterdir() if path.suffix == ".index"]
    whole = index.read_bytes()
    for damaged in (whole[:len(whole) // 2], whole.replace(b"pick_apples", b"kick_apples")):
        assert damaged != whole
        index.chmod(0o600)
        index.write_bytes(damaged)
        [stack] = daemon.show(daemon.submit(library.report()))["stacks"]
        assert places(stack) == library.call_chain
        assert index.read_bytes() == whole


def frame_report(**frame):
    return json.dumps({"title": "t", "stacks": [{"frames": [frame]}]})


@pytest.mark.parametrize("text, cause", [
    ("", "not valid JSON"),
    ('{"title": "t",\n "stacks": [}', "line 2"),
    ("[" * 100000, "not valid JSON"),
    ("[]", "the report must be an object"),
    ("{}", 'no "title"'),
    ('{"title": 7}', "title must be a string"),
    ('{"title": "t", "version": 2}', "a later symd"),
    ('{"title": "t", "stacks": {}}', "stacks must be a list"),
    (json.dumps({"title": "x" * 200000}), "the limit is 131072"),
    (frame_report(pc=4096, kind="exact"), "stacks[0].frames[0].pc must be a hex string"),
    (frame_report(pc="0x" + "f" * 17, kind="exact"), "pc must be a hex string"),
    (frame_report(pc="0x1"), "kind is missing: it must be return, exact or adjusted"),
    (frame_report(pc="0x1", kind="exact", module=3), "module 3 is used"),
    ('{"locations": [{"kind": "heap", "address": "0x1", "size": -1}]}', "size must be a whole"),
    ('{"title": "t", "modules": [{"path": "/x", "build_id": "abc"}]}', "build_id must be"),
], ids=lambda value: value[:20])
def test_bad_json_is_refused_with_its_cause(symd, text, cause):
    result = symd.ctl("submit", "-", input=text, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def test_json_as_windows_saves_it(daemon, orchard, tmp_path):
    path = tmp_path / "raw.json"
    path.write_text(json.dumps(orchard.apples.report(), indent=1) + "\n\n", "utf-8-sig",
                    newline="\r\n")
    [stack] = daemon.show(daemon.ctl("submit", path).stdout.strip())["stacks"]
    assert places(stack) == orchard.apples.call_chain


def test_show_waits_for_a_pending_report(symd, orchard, tmp_path):
    gates = Gates(tmp_path / "gates")
    symd.start(program=gates.program)
    symd.show(symd.submit({"title": "earlier"}))
    report_id = symd.submit(orchard.apples.report("later"))
    shows = [subprocess.Popen([SYMCTL, "show", *which], env=symd.env, stdout=subprocess.PIPE)
             for which in ([], [report_id[:8]])]
    wait_until(lambda: symd.status()["connections"] == 3, "both to wait")
    gates.open(orchard.apples)
    for show in shows:
        assert b"in pick_apples" in show.communicate()[0]
    missing = symd.ctl("show", "0" * 32, check=False)
    assert missing.returncode == 1 and "there is no report" in missing.stderr


def test_a_return_address_at_the_very_end_of_its_module(daemon, orchard):
    library = orchard.apples
    raw = library.report(end=hex(library.return_address))
    raw["modules"].insert(0, orchard.pears.module(start=hex(library.return_address),
                                                  end=hex(library.return_address + 9)))
    assert places(daemon.show(daemon.submit(raw))["stacks"][0]) == library.call_chain
