"""What the crash handler tells beside the stack of the fault: other threads, and why it died."""
import json
import errno
import shutil
import socket
from pathlib import Path
from signal import SIGABRT, SIGSEGV

import pytest

import shim_support
from hang_support import (SOURCES, UNPRIVILEGED, at, by_name, check_deadlock, hanging, library,
                          threads_program)
from harness import PRELOAD, TIMEOUT, places
from shim_support import INCLUDE, SHARED, functions, listening, needs_root, notes

PRELOADED = {"LD_PRELOAD": str(PRELOAD)}


@pytest.fixture
def threads(compiled):
    return threads_program(compiled)


def crash(daemon, fatal, *command, env=None):
    result = daemon.run(*command, env={**PRELOADED, **(env or {})}, check=False)
    assert result.returncode == -fatal, result.stderr
    return daemon.show()


def top_function(daemon):
    [line] = [line for line in daemon.ctl("show").stdout.splitlines() if line.startswith("SUMMARY")]
    return line.split()[-1]


@pytest.mark.sanitized
@pytest.mark.parametrize("way", ["deadlock", "relock"])
def test_watchdog_aborts_a_deadlock(daemon, threads, way):
    with hanging(threads, way, env={**daemon.env, **PRELOADED}) as process:
        daemon.ctl("stack", process.pid)
        live = daemon.show()
        process.send_signal(SIGABRT)
        assert process.wait(TIMEOUT) == -SIGABRT
    report = daemon.show()
    assert (report["kind"], report["signature"]) == ("ABRT", live["signature"])
    if way == "deadlock":
        check_deadlock(report)
        assert "5 threads with the same stack" in daemon.ctl("show").stdout


@pytest.mark.parametrize("count", [300, pytest.param(10000, marks=[pytest.mark.opt_in,
                                                                   pytest.mark.ci])])
def test_many_threads(daemon, threads, count):
    with hanging(threads, "many", count, env={**daemon.env, **PRELOADED}) as process:
        process.send_signal(SIGABRT)
        assert process.wait(TIMEOUT) == -SIGABRT
    idle = at("idle", "idle")
    assert [idle in places(stack) for stack in daemon.show()["stacks"]] == [True] * count


def test_fault_has_the_registers_and_the_other_threads_do_not_sign_it(daemon, threads):
    with hanging(threads, "fault_beside_deadlock",
                 env={**daemon.env, **PRELOADED, "SYMD_RELEASE": "4.1"}) as process:
        process.stdin.close()
        assert process.wait(TIMEOUT) == -SIGSEGV
    report = daemon.show()
    check_deadlock(report)
    registers = dict(word.split("=") for word in notes(report)["registers"].split())
    assert registers["r12"] == "0x5eed"
    assert registers["rip"] == report["stacks"][0]["frames"][0]["pc"]
    assert (report["host"], report["release"]) == (socket.gethostname(), "4.1")
    assert by_name(report)["threads"]["state"] == "signalled" and top_function(daemon) == "fault"
    alone = daemon.submit({**report, "stacks": report["stacks"][:1], "threads": []})
    assert daemon.show(alone)["signature"] == report["signature"]


@pytest.mark.parametrize("jail", [("strace", "-f", "-o/dev/null", "-e", "trace=none"),
                                  ("python3", SOURCES / "forbid_ptrace.py")],
                         ids=["traced", "seccomp"])
def test_threads_that_cannot_be_stopped_cost_only_their_stacks(daemon, threads, jail):
    result = daemon.run(*jail, "env", f"LD_PRELOAD={PRELOAD}", threads, "fault_beside_deadlock",
                        check=False)
    report = daemon.show()
    assert result.returncode == -SIGSEGV and "could not be stopped" in notes(report)["threads"]
    assert [places(stack)[0] for stack in report["stacks"]] == [at("fault", "fault")]


@pytest.mark.parametrize("handler, cause, fatal", [
    ("raise", "fault", SIGSEGV), ("abort", "fault", SIGABRT), ("raise", "fail", SIGABRT)])
def test_own_handler_does_not_hide_the_fault(daemon, threads, handler, cause, fatal):
    report = crash(daemon, fatal, threads, "handled", handler, cause)
    assert top_function(daemon) == cause
    if handler == "raise":
        unhandled = crash(daemon, fatal, threads, "handled", "none", cause)
        assert report["signature"] == unhandled["signature"]


def test_thread_that_has_ended_lacks_no_frames(daemon, threads):
    with hanging(threads, "first_thread_ends", env={**daemon.env, **PRELOADED}) as process:
        process.send_signal(SIGABRT)
        assert process.wait(TIMEOUT) == -SIGABRT
    [stack] = [stack for stack in daemon.show()["stacks"] if stack["thread"] == process.pid]
    assert not stack["frames"] and "truncated" not in stack


def test_one_shot_handlers_and_those_that_kill_the_process(daemon, compiled):
    program = compiled("own_handler", "gcc", "-g", SOURCES / "own_handler.c")
    reports = []
    for traits in ["", "once", "once raise", "once nodefer raise", "kill", "kill pause",
                   "once nodefer kill exit", "alone kill"]:
        reports.append(crash(daemon, SIGSEGV, program, traits))
        assert (reports[-1]["process"]["argv"][1], top_function(daemon)) == (traits, "parse")
    assert len({report["signature"] for report in reports}) == 1
    # The only thread blocks the signal, so the handler goes on to its end.
    assert daemon.run(program, "alone kill exit", env=PRELOADED, check=False).returncode == 3


def test_a_program_that_kills_itself_shows_the_c_library(daemon):
    report = crash(daemon, SIGSEGV, "sh", "-c", "kill -SEGV $$")
    modules = [report["modules"][frame["module"]]["path"]
               for frame in report["stacks"][0]["frames"]]
    assert "/libc.so" in modules[0] and "libsymd" not in str(modules)


def test_handler_of_another_signal_answers_for_its_own_abort(daemon, threads):
    assert "handler" not in notes(crash(daemon, SIGABRT, threads, "handled", "abort", "usr1"))
    assert top_function(daemon) == "give_up"


@pytest.mark.parametrize("flags", [("-D_GLIBCXX_ASSERTIONS",), ("-static-libstdc++",)],
                         ids=["shared", "static"])
def test_uncaught_exceptions(daemon, compiled, flags):
    program = compiled("dying", "g++", *flags, SOURCES / "dying.cpp")
    for way, expected in [("plain", ("std::runtime_error", "bad port in config")),
                          ("derived", ("config::Missing", "no key 'port'")),
                          ("again", ("std::out_of_range", "kept for later")),
                          ("number", ("int", None)), ("faulty", ("config::Faulty", None)),
                          ("none", (None, None))]:
        found = notes(crash(daemon, SIGABRT, program, way))
        assert (found.get("exception"), found.get("what")) == expected


def test_assertion_of_the_standard_library(daemon, compiled):
    program = compiled("dying", "g++", "-D_GLIBCXX_ASSERTIONS", SOURCES / "dying.cpp")
    said = daemon.run(program, "index", check=False).stderr
    assert daemon.run(program, "index", env=PRELOADED, check=False).stderr.startswith(said)
    note = notes(daemon.show())["assertion"]
    assert note == f"{said.split(': ')[0]}: '__n < this->size()' failed"


def test_rust_panic(daemon, compiled):
    program = compiled("panic", "rustc", "-g", "-Cpanic=abort", shim_support.SOURCES / "panic.rs")
    said = daemon.run(program, check=False).stderr.partition("\nnote: ")[0].strip()
    assert "panicked at" in said and notes(crash(daemon, SIGABRT, program))["panic"] == said


def test_compiled_code_is_passed_by_frame_pointer_and_named_by_its_map(daemon, threads):
    report = crash(daemon, SIGSEGV, threads, "compiled", "crash")
    Path(f"/tmp/perf-{report['process']['pid']}.map").unlink()
    assert places(report["stacks"][0])[2:4] == [("JS:*plan query.js:7", "", 0),
                                                at("compiled", "compiled")]
    assert "truncated" not in report["stacks"][0]


def test_vdso_is_indexed_once(daemon, threads):
    for _ in range(2):
        built = daemon.status()["cache"]
        [stack] = crash(daemon, SIGSEGV, threads, "in_vdso", "crash")["stacks"]
        assert "time" in functions(stack)[0]
    assert daemon.status()["cache"]["indexes"] == built["indexes"]


@pytest.mark.parametrize("way, prefix, has_lines", [
    ("replaced", UNPRIVILEGED, False), pytest.param("replaced", (), True, marks=needs_root),
    ("kept", UNPRIVILEGED, True), ("closed", UNPRIVILEGED, False)])
def test_library_that_has_no_file(daemon, threads, compiled, tmp_path, way, prefix, has_lines):
    def place_of_serve():
        old = shutil.copy(library(compiled), tmp_path)
        new = shutil.copy(library(compiled, "innocent"), tmp_path / "new")
        words = {"replaced": ("replaced", "crash", old, new), "kept": ("from_memfd", "crash", old),
                 "closed": ("from_memfd", "crash", old, "close")}[way]
        return places(crash(daemon, SIGSEGV, *prefix, threads, *words)["stacks"][0])[2]
    with_line = at("serve", "serve", "library.c")
    assert place_of_serve() == (with_line if has_lines else ("serve", "", 0))
    daemon.ctl("index", library(compiled))
    assert place_of_serve() == with_line, "an index of the same build is better than the memory"


@pytest.fixture
def embedder(compiled):
    return compiled("embedder", "gcc", "-O2", "-g", INCLUDE, shim_support.SOURCES / "embedder.c",
                    *SHARED)


def text_of(symd, *command):
    result, _, text = symd.run(*command).stdout.partition("\n")
    return int(result), text


@pytest.mark.sanitized
def test_embedder_captures_names_frames_and_gets_the_text(daemon, embedder):
    length, text = text_of(daemon, embedder, 8192, 30000)
    assert length == len(text) and daemon.list("--wait") == []
    _, text = text_of(daemon, embedder, 8192, 30000, "submit")
    assert daemon.ctl("show").stdout.startswith(text) and "\033" not in text
    allocate = shim_support.at("allocate", "embedder.c", "allocate")
    captured, script = daemon.show()["stacks"]
    assert places(captured) == [allocate, shim_support.at("main", "embedder.c", "main")]
    assert places(script) == [("render\033[2J", "page.lua", 12), allocate, ("main", "", 0)]
    result, start = text_of(daemon, embedder, 256, 30000)
    assert result == -errno.ENOSPC and "Allocated here" in start and start.endswith("\n")


def test_text_has_a_deadline_and_needs_a_daemon(symd, embedder):
    assert text_of(symd, embedder, 8192, 30000) == (-errno.ENOENT, "")
    assert text_of(symd, embedder, 255, 30000) == (-errno.EINVAL, "")
    with listening(symd):
        assert text_of(symd, embedder, 8192, 20) == (-errno.ETIMEDOUT, "")


@pytest.mark.sanitized
def test_submit_keeps_named_frames_and_signs_by_them(daemon):
    def submit(function):
        frames = [{"source": [{"function": function, "file": "a.lua", "line": 3}]},
                  {"pc": "0x1000", "kind": "exact", "source": [{"function": "main"}]}]
        return daemon.show(daemon.submit({"title": "error", "stacks": [{"frames": frames}]}))
    report = submit("parse")
    assert places(report["stacks"][0]) == [("parse", "a.lua", 3), ("main", "", 0)]
    assert report["signature"] != submit("render")["signature"]
    for form in ("raw", "json"):
        shown = json.loads(daemon.ctl("show", "-f", form, report["id"]).stdout)
        assert daemon.show(daemon.submit({**shown, "id": None}))["stacks"] == report["stacks"]
