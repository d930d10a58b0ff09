"""Stacks reach their start, however the program was built and wherever its code and stacks are."""
import os
import re
import resource
import shutil

import pytest

from hang_support import (UNWINDING, allow_cores, core_of, dump, frames_of_gdb, hanging,
                          needs_kernel_cores, split_debug_file, stack, ways_program)
from harness import PRELOAD, places
from shim_support import functions, notes

pytestmark = [needs_kernel_cores, pytest.mark.sanitized]

CALLERS = ["third", "second", "first", "main"]
NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
BUILDS = {
    "debug_frame": ("gcc", "-g", *NO_EH_FRAME),
    "frame_pointers": ("gcc", "-fno-omit-frame-pointer", *NO_EH_FRAME),
    "no_tables": ("gcc", *NO_EH_FRAME),
    "static": ("gcc", "-g", "-static"),
    "musl": ("musl-gcc", "-g"),
    "static_musl": ("musl-gcc", "-g", "-static"),
}


def build(compiled, name):
    compiler, *flags = BUILDS[name]
    return ways_program(compiled, *flags, compiler=compiler)


def own_functions(found):
    names = [(name or "").removesuffix(".cold") for name in functions(found)]
    return [name for name in names if name in ("stay", "give_up", *CALLERS)]


def addresses(found):
    return [frame["pc"] for frame in found["frames"]]


@pytest.mark.parametrize("name", BUILDS)
def test_each_build_live_and_in_a_core(daemon, compiled, tmp_path, name):
    program = build(compiled, name)
    with hanging(program, "wait_in_handler") as process:
        [live] = stack(daemon, process.pid)["stacks"]
    assert own_functions(live) == ["stay", *CALLERS]
    [dumped] = core_of(daemon, dump(daemon, tmp_path / "cores", program, "assert"))["stacks"]
    assert own_functions(dumped) == CALLERS
    # What calls main in a stripped musl has no name, never returns, and is reached by a pointer.
    assert name == "musl" or "truncated" not in {**live, **dumped}


@pytest.mark.parametrize("name", ["debug_frame", "static"])
def test_frames_are_those_of_gdb(symd, compiled, tmp_path, name):
    program = build(compiled, name)
    core = dump(symd, tmp_path / "cores", program, "abort_in_handler")
    [found], [expected] = core_of(symd, core)["stacks"], frames_of_gdb(program, core).values()
    assert addresses(found) == list(dict.fromkeys(pc for pc, *_ in expected))


def test_code_alone_gives_the_frames_that_gdb_finds_with_tables(symd, compiled, tmp_path):
    whole = build(compiled, "static")
    symd.run("objcopy", "--strip-all", "-R.eh_frame", whole, tmp_path / "bare")
    core = dump(symd, tmp_path / "cores", whole, "assert")
    [expected] = frames_of_gdb(whole, core).values()
    (tmp_path / f"root{whole}").parent.mkdir(parents=True)
    shutil.copy(tmp_path / "bare", tmp_path / f"root{whole}")
    [found] = core_of(symd, core, "--sysroot", tmp_path / "root")["stacks"]
    assert not functions(found)
    assert addresses(found) == list(dict.fromkeys(pc for pc, *_ in expected))


@pytest.mark.parametrize("is_linked", [False, True], ids=["build-id", "debug link"])
def test_tables_in_a_debug_file_alone(symd, compiled, tmp_path, is_linked):
    flags = ("-g", *NO_EH_FRAME, *["-Wl,--build-id=none"] * is_linked)
    program = shutil.copy(ways_program(compiled, *flags), tmp_path)
    if is_linked:
        symd.run("objcopy", "--only-keep-debug", program, tmp_path / "ways.debug")
        symd.run("objcopy", "-S", f"--add-gnu-debuglink={tmp_path}/ways.debug", program)
    else:
        split_debug_file(program, tmp_path / "debug", "--compress-debug-sections")
        symd.env["SYMD_DEBUG_DIRS"] = str(tmp_path / "debug")
    core = dump(symd, tmp_path / "cores", program, "assert")
    if not is_linked:
        os.unlink(program)  # and with it the code, so only tables can help
    assert own_functions(core_of(symd, core, "--trust-files")["stacks"][0]) == CALLERS


def test_running_thread_on_an_alternate_stack(symd, compiled):
    with hanging(ways_program(compiled, "-g"), "spin_in_handler", settles=False) as process:
        [found] = stack(symd, process.pid)["stacks"]
    assert own_functions(found) == ["stay", *CALLERS]


@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_code_on_anonymous_memory(daemon, compiled, tmp_path, layout):
    program = ways_program(compiled, "-g", f"-Wl,-z,{layout}")
    with hanging(program, "wait", "move") as process:
        assert own_functions(stack(daemon, process.pid)["stacks"][0]) == ["stay", *CALLERS]
    report = core_of(daemon, dump(daemon, tmp_path / "cores", program, "fault", "move"))
    assert own_functions(report["stacks"][0]) == CALLERS
    assert report["process"]["program"] == str(program)


def test_overflow_keeps_both_ends_and_folds_the_rest(symd, compiled, tmp_path):
    def limit():
        allow_cores()
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))
    program = ways_program(compiled, "-g")
    symd.run(program, "overflow", check=False, cwd=tmp_path, preexec_fn=limit,
             env={"LD_PRELOAD": str(PRELOAD)})
    [core], other = tmp_path.glob("core*"), {"SYMD_DIR": str(tmp_path / "other")}
    seen, dumped = symd.show(), core_of(symd, core, env=other)
    assert seen["stacks"][0]["frames"] == [
        {**frame, "module": theirs["module"]}
        for frame, theirs in zip(dumped["stacks"][0]["frames"], seen["stacks"][0]["frames"])]
    assert seen["signature"] == dumped["signature"]
    [found] = dumped["stacks"]
    assert own_functions(found) == CALLERS and "truncated" not in found
    # Each call takes 16 bytes, and the rest of the stack is short.
    depth = len(found["frames"]) + sum(frame.get("left_out", 0) for frame in found["frames"])
    assert 60000 < depth <= (1 << 20) // 16 and len(found["frames"]) < 300
    for text in (symd.text(), symd.ctl("show", env=other).stdout):
        lines = re.findall(r"^ +#(\d+) \S+ in (\w+)", text, re.M)
        assert len(lines) < 20 and lines[-1] == (str(depth - 1), "_start")
        assert re.search(r"<\d+ frames that repeat those above>\n(.* in p[io]ng .*\n)+.* in third ",
                         text)


@pytest.fixture(scope="module", params=["", "-buildmode=pie -ldflags=-s"],
                ids=["whole", "stripped"])
def orders(compiled, tmp_path_factory, request):
    cache = tmp_path_factory.getbasetemp() / "go"
    script = f'GOCACHE={cache} go build {request.param} "$1" "$2" "$0"'
    return compiled("orders", "sh", "-c", script, UNWINDING / "orders.go")


def in_orders(function, mark):
    source = UNWINDING / "orders.go"
    [line] = [number for number, text in enumerate(source.read_text().splitlines(), 1)
              if text.endswith(f"// {mark}")]
    return function, source.name, line


@pytest.mark.ci
@pytest.mark.parametrize("way", ["wait", "spin"])
def test_go_in_a_call_to_c(symd, orders, way):
    with hanging(orders, way, settles=False) as process:
        stacks = stack(symd, process.pid)["stacks"]
    [found] = [each for each in stacks if in_orders("main.serve", way) in places(each)]
    assert "runtime.cgocall" in functions(found) and "truncated" not in found
    assert functions(found)[-3:] == ["main.main", "runtime.main", "runtime.goexit"]


@pytest.mark.ci
def test_each_panic_of_go_is_a_bug_of_its_own(symd, orders, tmp_path):
    signatures = []
    for way in ["index", "map", "library", "nil", "overflow", "index"]:
        core = dump(symd, tmp_path / "cores", orders, way, env={"GOTRACEBACK": "crash"})
        report = core_of(symd, core)
        core.unlink()
        found = report["stacks"][0]
        function = "main.(*order).charge" if way == "nil" else "main.serve"
        assert in_orders(function, way) in places(found) and "main.main" in functions(found)
        assert notes(report)["signal"] == "SIGABRT"
        signatures.append(report["signature"])
    assert len(set(signatures)) == 5 and signatures[0] == signatures[-1]
