"""libsymd, used by real programs."""
import errno
import os
import re
import shutil
import signal
import socket
import struct
import subprocess

import pytest

from hang_support import UNPRIVILEGED
from harness import BUILD, PRELOAD, ROOT, TIMEOUT, places, run, symbol_address, wait_until
from shim_support import (INCLUDE, NOBODY, SHARED, SOURCES, STATIC, at, example_of_the_manual,
                          functions, listening, needs_root, notes, plugin, privileged_copy, spooled)

SENT, SPOOLED = 0, 1
LIBRARY = BUILD / "lib" / "libsymd.so"
CAPTURE = at("capture", "api.c", "capture")
MAIN = at("main", "api.c", "main")


@pytest.fixture
def api(compiled):
    return compiled("api", "gcc", "-O2", "-g", INCLUDE, SOURCES / "api.c", *SHARED, "-Wl,-z,now")


def submit(symd, *command, **options):
    result = symd.run(*command, check=False, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    outcome, report_id = result.stdout.split()
    return int(outcome), report_id


def report_of(daemon, *command, **options):
    outcome, report_id = submit(daemon, *command, **options)
    assert outcome == SENT
    return daemon.show(report_id)


def symbols(*arguments):
    lines = run("nm", "--format=just-symbols", *arguments).stdout.split()
    return {line.partition("@")[0] for line in lines}


def test_code_is_at_most_31_kb():
    sizes = dict(line.split()[:2] for line in run("size", "-A", LIBRARY).stdout.splitlines()
                 if line.startswith("."))
    assert 1000 < int(sizes[".text"]) + int(sizes[".rodata"]) <= 31000


@pytest.mark.parametrize("library", [LIBRARY, PRELOAD], ids=["shim", "preload"])
def test_libc_is_the_only_dependency_and_is_bound_at_once(library):
    dynamic = run("readelf", "-d", library).stdout
    its_loader = {"ld-linux-x86-64.so.2"} if library == PRELOAD else set()
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) - its_loader == {"libc.so.6"}
    assert "BIND_NOW" in dynamic


def test_abi_is_the_pinned_one():
    """Its one structure is opaque, so SYMD_MEMORY_MIN is the only size that callers depend on."""
    def names(pattern, text):
        return set(re.findall(pattern, text, re.M))

    header, pinned = (BUILD / "include/symd.h").read_text(), (SOURCES / "abi_0.c").read_text()
    run("gcc", "-fsyntax-only", "-Werror", INCLUDE, SOURCES / "abi_0.c")
    assert not re.search(r"struct \w+ {", header)
    assert names(r"^(?:#define|   ) (SYMD_\w+) ", header) == names(r"^PIN\((SYMD_\w+)", pinned)
    function = r"^\w.*\b(symd_\w+)\("
    declared = names(function, pinned)
    assert names(function, header) == symbols("-g", "--defined-only", STATIC) == declared
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    versions = [names(function, part) for part in re.split(r"/\* Version SYMD_\d+ \*/", pinned)]
    assert set(exported) == {f"{name}SYMD_{number}" for number, added in enumerate(versions)
                             for name in ["", *(f"{name}@@" for name in added)]}
    assert "soname: [libsymd.so.0]" in run("readelf", "-d", LIBRARY).stdout


def test_imports_nothing_that_allocates_or_locks():
    harmless = {"_dl_find_object", "getauxval", "environ", "__errno_location", "__clone",
                "__sigaction", "_GLOBAL_OFFSET_TABLE_", "__ehdr_start"}
    assert "_dl_find_object" in symbols("-u", STATIC) <= harmless


@pytest.mark.parametrize("crash", [False, True], ids=["api", "crash"])
def test_reports_with_allocators_trapped_and_locks_held(symd, compiled, crash):
    program = compiled("no_locks", "gcc", "-O2", "-g", "-rdynamic", INCLUDE,
                       SOURCES / "no_locks.c", *SHARED)
    holder = compiled("holder.so", "gcc", "-shared", "-fPIC", SOURCES / "holder.c")
    command = [program, holder] + ["crash"] * crash
    options = {"env": {"LD_PRELOAD": str(PRELOAD)} if crash else {}, "check": False}
    assert symd.run(*command, **options).returncode == (-signal.SIGSEGV if crash else SPOOLED)
    symd.start()
    assert symd.run(*command, **options).returncode == (-signal.SIGSEGV if crash else SENT)
    wait_until(lambda: len(symd.list()) == 2, "both reports")
    assert [functions(report["stacks"][0])[0] for report in symd.reports()] == ["main", "main"]


def check_everything(report):
    here, skipped, given = report["stacks"]
    assert (report["title"], report["kind"]) == ("ledger out of balance", "imbalance")
    assert (here["title"], here["thread"], here.get("truncated")) == ("here", 7, None)
    assert places(here)[:3] == [CAPTURE, at("everything", "api.c", "everything"), MAIN]
    assert functions(here)[-1] == "_start"
    assert places(skipped)[0] == MAIN
    assert [frame["kind"] for frame in given["frames"]] == ["exact", "adjusted", "return"]
    assert [frame["source"][-1]["function"] for frame in given["frames"]] == [
        "capture", "submit", "main"]
    heap, counters, descriptor, _, _, in_bss = report["locations"]
    assert [location["kind"] for location in report["locations"]] == [
        "heap", "global", "fd", "unresolved", "tls", "global"]
    assert (heap["address"], heap["size"], descriptor["fd"]) == ("0x1000", 64, 5)
    assert (counters["name"], counters["size"], counters["offset"]) == ("counters", 64, 24)
    assert (in_bss["name"], in_bss["offset"]) == ("memory", 100)
    assert report["threads"] == [{"id": 7, "parent": 0, "name": "reader"}]
    assert notes(report) == {"shard": "12"}


def check_signal_stacks(report):
    context, current = report["stacks"]
    interrupted = [at("load", "api.c", "load"), at("in_handler", "api.c", "in_handler"), MAIN]
    assert places(context)[:3] == interrupted
    assert places(current)[0] == at("on_fault", "api.c", "handler")
    assert current["frames"][2:] == context["frames"]
    assert [frame["kind"] for frame in current["frames"][:4]] == [
        "return", "adjusted", "exact", "return"]


@pytest.mark.sanitized
def test_every_kind_of_item(daemon, api, tmp_path):
    report = report_of(daemon, api, "everything", "two words", cwd=tmp_path)
    check_everything(report)
    process = report["process"]
    assert (process["program"], process["cwd"]) == (str(api), str(tmp_path))
    assert process["argv"] == [str(api), "everything", "two words"]
    assert [os.path.basename(module["path"]) for module in report["modules"]] == [
        "api", "libc.so.6"]
    assert f"Build ID: {report['modules'][0]['build_id']}\n" in run("readelf", "-n", api).stdout


@pytest.mark.parametrize("build", [
    ("gcc", "-no-pie"), ("gcc", "-static", "-Wl,--eh-frame-hdr"), ("gcc", "-static-pie"),
    ("clang-19", "-fuse-ld=lld", "-Wl,-z,max-page-size=65536")], ids=" ".join)
def test_static_library(daemon, compiled, build):
    program = compiled("api", *build, "-O1", "-g", INCLUDE, SOURCES / "api.c", STATIC)
    check_everything(report_of(daemon, program, "everything"))
    check_signal_stacks(report_of(daemon, program, "in_handler"))


def test_started_through_the_loader(daemon, api):
    [loader] = re.findall(r"interpreter: (.*)\]", run("readelf", "-l", api).stdout)
    check_everything(report_of(daemon, loader, api, "everything"))


def test_from_cplusplus(daemon, compiled):
    daemon.run(compiled("api", "g++", "-O2", "-g", "-std=c++98", "-Wall", "-Wextra", "-pedantic",
                        "-Werror", INCLUDE, SOURCES / "api.cpp", STATIC))
    assert functions(daemon.show()["stacks"][0])[:3] == [
        "shop::Audit::~Audit()", "shop::sell(int&)", "main"]


def test_example_of_the_manual(daemon, compiled, tmp_path):
    source = tmp_path / "ledger.c"
    source.write_text(example_of_the_manual("c"))
    program = compiled("ledger", "gcc", "-g", "-std=c99", "-Wall", "-Wextra", "-pedantic",
                       "-Werror", INCLUDE, source, *SHARED)
    report = daemon.show(daemon.run(program).stdout.split()[-1])
    assert functions(report["stacks"][0])[:3] == ["report_overdraft", "withdraw", "main"]
    assert report["locations"][0]["name"] == "balances"


def test_unwinder_agrees_with_libgcc_at_every_instruction(compiled):
    shim = ROOT / "client" / "shim"
    program = compiled("steps", "gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", "-Wl,-z,lazy",
                       SOURCES / "every_instruction.c", shim / "unwind.c", shim / "frame_rules.c",
                       ROOT / "proto/call_site.c", "-lm")
    steps, differences = map(int, run(program).stdout.split())
    assert steps > 3000 and differences == 0


def test_stacks_in_a_signal_handler(daemon, api):
    check_signal_stacks(report_of(daemon, api, "in_handler"))


@pytest.mark.parametrize("use", ["bad_arguments", "noise", "stack_use", "closed_standard"])
def test_checks_that_the_program_makes_itself(symd, api, use):
    assert submit(symd, api, use)[0] == SPOOLED
    symd.start()
    assert report_of(symd, api, use)["kind"] == "imbalance"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_libraries_that_took_turns_at_one_address(daemon, api, compiled, tmp_path, build_id):
    for name in "red", "tan":
        shutil.copy(plugin(compiled, name, f"-Wl,--build-id={build_id}"), tmp_path)
    report = report_of(daemon, api, "unloaded", "./libred.so", "./libtan.so", "./libred.so",
                       cwd=tmp_path)
    assert [places(stack)[1] for stack in report["stacks"]] == [
        at(f"{name}_function", "plugin.c", "plugin") for name in ("red", "tan", "red")]
    assert [location["name"] for location in report["locations"]] == [
        "red_variable", "tan_variable", "red_variable"]
    assert [module["path"] for module in report["modules"] if str(tmp_path) in module["path"]] == [
        str(tmp_path / "libred.so"), str(tmp_path / "libtan.so")]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_replaced_library_keeps_its_own_names(daemon, api, compiled, tmp_path, build_id, when):
    red, tan = (shutil.copy(plugin(compiled, name, f"-Wl,--build-id={build_id}"), tmp_path)
                for name in ("red", "tan"))
    report = report_of(daemon, *UNPRIVILEGED, api, "replaced", red, tan, when)
    frame = report["stacks"][0]["frames"][1]
    assert report["modules"][frame["module"]]["path"] == red
    if (build_id, when) == ("none", "after"):
        assert frame["source"] == [] and frame["reason"]
    else:
        assert [source["function"] for source in frame["source"]] == ["red_function"]


def test_module_that_the_loader_does_not_know(daemon, api, compiled):
    library = plugin(compiled, "red")
    report = report_of(daemon, api, "own_module", library.name,
                       symbol_address(library, "red_function"),
                       symbol_address(library, "red_variable"), cwd=library.parent)
    assert functions(report["stacks"][0]) == ["red_function"]
    assert report["locations"][0]["name"] == "red_variable"


@pytest.mark.parametrize("size, title", [(2048, 5), (2048, 2999), (2051, 1200), (5000, 0)])
def test_report_that_outgrows_its_memory_is_sent(daemon, api, size, title):
    report = report_of(daemon, api, "little_memory", size, title)
    assert report["truncated"] and report["process"]["program"] == str(api)
    assert len(daemon.list()) == 1, "it was submitted twice, under one id"


def test_stops_at_the_limits_of_the_daemon(daemon, api):
    report = report_of(daemon, api, "too_many_notes")
    assert report["truncated"] and len(report["notes"]) == 4096


def test_report_of_many_packets(daemon, api):
    report = report_of(daemon, api, "large")
    assert len(report["stacks"]) == 10000 and "truncated" not in report
    assert places(report["stacks"][-1])[0] == CAPTURE


@pytest.mark.parametrize("free", [0, 1, 2])
def test_deleted_program_with_no_descriptors_to_spare(daemon, api, tmp_path, free):
    report = report_of(daemon, shutil.copy(api, tmp_path), "no_descriptors", free)
    assert places(report["stacks"][0])[0] == CAPTURE
    assert report["process"]["argv"][1] == "no_descriptors"


@pytest.mark.sanitized
def test_report_made_with_the_daemon_down_arrives_later(symd, api):
    outcome, report_id = submit(symd, api, "everything")
    assert (outcome, spooled(symd)) == (SPOOLED, [f"{report_id}.symd"])
    assert all(path.stat().st_mode & 0o077 == 0 for path in symd.directory.rglob("*"))
    symd.start()
    check_everything(symd.show(report_id))
    wait_until(lambda: not spooled(symd), "an empty spool")


def test_stuck_daemon_stores_the_report_once(daemon, api):
    daemon.daemon.send_signal(signal.SIGSTOP)
    results = [submit(daemon, api, "hurried"),
               submit(daemon, api, "large", env={"SYMD_DEADLINE_MS": "30"})]
    assert [outcome for outcome, _ in results] == [SPOOLED, SPOOLED]
    daemon.daemon.send_signal(signal.SIGCONT)
    for _, report_id in results:
        daemon.ctl("show", report_id)
    assert sorted(entry["id"] for entry in daemon.list()) == sorted(name for _, name in results)


def test_full_backlog(symd, api):
    with listening(symd, backlog=0), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as first:
        first.connect(str(symd.socket))
        assert submit(symd, api, "hurried")[0] == SPOOLED


def reply(request, result):
    record = struct.pack("<HIHI", 14, 6, result, 0)
    return b"SYMD" + struct.pack("<HHI", 1, 5, len(record)) + request[12:28] + record


@pytest.mark.parametrize("use", ["capture", "large"])
@pytest.mark.parametrize("answer, outcome", [
    (lambda request: [reply(request, 1)], -errno.EBADMSG),
    (lambda request: [reply(request, 2)[:30], reply(request, 2)[30:]], -errno.E2BIG),
    (lambda request: [reply(request, 3)], SPOOLED),
    (lambda request: [reply(request, 999)], SPOOLED),
    (lambda request: [reply(request, 0)[:-1]], SPOOLED),
    (lambda request: [b"HTTP/1.1 400 Bad Request\r\n\r\n\r\n"], SPOOLED),
    (lambda request: [], SPOOLED),
], ids=["malformed", "too-large", "unsupported", "unknown", "cut", "foreign", "silent"])
def test_daemon_that_answers_and_hangs_up(symd, api, use, answer, outcome):
    with listening(symd) as listener:
        client = subprocess.Popen([api, use], env=symd.env, stdout=subprocess.PIPE)
        with listener.accept()[0] as connection:
            for packet in answer(connection.recv(65536)):
                connection.send(packet)
        assert int(client.communicate(timeout=TIMEOUT)[0].split()[0]) == outcome
    assert len(spooled(symd)) == (outcome == SPOOLED)


def test_too_many_descriptors_in_flight(daemon, api, tmp_path):
    report = report_of(daemon, "strace", "-o", tmp_path / "trace", "-e", "trace=sendmsg",
                       "-e", "inject=sendmsg:error=ETOOMANYREFS:when=1", api, "capture")
    refused, accepted = (tmp_path / "trace").read_text().splitlines()[:2]
    assert "SCM_RIGHTS" in refused and "SCM_RIGHTS" not in accepted
    assert places(report["stacks"][0])[0] == CAPTURE


def test_socket_path_longer_than_an_address(daemon, api, tmp_path):
    link = tmp_path / ("long" * 50)
    link.symlink_to(daemon.directory)
    assert submit(daemon, api, "capture", env={"SYMD_SOCKET": f"{link}/symd.sock"})[0] == SENT


def test_file_size_limit_raises_no_signal(symd, api):
    assert submit(symd, api, "small_files")[0] == -errno.EFBIG
    assert not spooled(symd)


@pytest.mark.parametrize("flaw", ["shared", "link", "full"])
def test_spool_that_is_not_used(symd, api, tmp_path, flaw):
    spool = symd.directory / "spool"
    folder = tmp_path / "elsewhere" if flaw == "link" else spool
    symd.directory.mkdir()
    folder.mkdir(mode=0o700)
    if flaw == "link":
        spool.symlink_to(folder)
    elif flaw == "shared":
        spool.chmod(0o777)
    else:
        (spool / "0").touch()
        for number in range(1, 10000):
            os.link(spool / "0", spool / str(number))
    assert submit(symd, api, "capture")[0] < 0
    assert not list(folder.glob("*.symd"))


def test_program_that_is_not_dumpable_gives_nothing_away(daemon, api):
    assert submit(daemon, api, "not_dumpable")[0] == -errno.EPERM
    assert not daemon.list() and not spooled(daemon)


@needs_root
def test_spool_of_another_user_is_not_used(symd, api):
    (symd.directory / "spool").mkdir(parents=True, mode=0o700)
    os.chown(symd.directory / "spool", NOBODY, NOBODY)
    assert submit(symd, api, "capture")[0] == -errno.EACCES
    assert not spooled(symd)


@needs_root
@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=["setuid", "setgid"])
def test_privileged_program_gives_nothing_away(symd, compiled, mode):
    program = compiled("api", "gcc", "-no-pie", "-O1", "-g", INCLUDE, SOURCES / "api.c", STATIC)
    with privileged_copy(program, mode) as (copy, traced):
        assert submit(symd, *traced, copy, "secure")[0] == -errno.EPERM
    assert not symd.directory.exists()
