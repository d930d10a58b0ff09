"""Zig's inlined frames, from both of its back ends. Debian has no zig: put it in SYMD_TEST_PATH."""
import json
import os
import re

import pytest

from harness import SYMBOLIZER, run

SOURCES = {
    "root.zig": """const pond = @import("pond.zig");
pub const panic = @import("std").debug.no_panic;
pub export fn _start() noreturn {
    pond.swim(3);
    @trap();
}
""",
    "pond.zig": """const duck = @import("duck.zig");
pub noinline fn swim(strokes: u32) void {
    duck.Duck.paddle(strokes);
}
""",
    "duck.zig": """var ripples: u32 = 0;
noinline fn splash(strokes: u32) void {
    ripples +%= strokes;
}
inline fn kick(strokes: anytype) void {
    splash(strokes);
}
pub const Duck = struct {
    pub inline fn paddle(strokes: u32) void {
        kick(strokes);
    }
};
"""}


@pytest.mark.opt_in
@pytest.mark.parametrize("back_end, names", [
    ("-fllvm", ["duck.kick", "duck.Duck.paddle", "pond.swim"]),
    ("-fno-llvm", ["kick", "paddle", "pond.swim"])])
def test_calls_across_files(symd, tmp_path, back_end, names):
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    symd.run("zig", "build-exe", back_end, "-fno-ubsan-rt", "-fno-compiler-rt", "root.zig",
             cwd=tmp_path, env={"HOME": str(tmp_path)})
    [call] = re.findall(r"(\w+):.*call .*<duck.splash>",
                        run("objdump", "-d", "root", cwd=tmp_path).stdout)
    [reply] = json.loads(symd.run(SYMBOLIZER, "--output-style=JSON", "-e", tmp_path / "root",
                                  f"0x{call}").stdout)
    assert [frame["FunctionName"] for frame in reply["Symbol"]] == names
    assert [(os.path.basename(frame["FileName"]), frame["Line"], frame["StartLine"])
            for frame in reply["Symbol"]] == [("duck.zig", 6, 5), ("duck.zig", 10, 9),
                                              ("pond.zig", 3, 2)]
