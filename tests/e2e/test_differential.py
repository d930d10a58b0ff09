"""A small run of `make differential`."""
import re
from pathlib import Path

import pytest

from differential import (Frame, build_rust, check_parts, compare, inflate, inputs,
                          kind_of_difference)
from distribution import DEBUG_PYTHON
from harness import run


@pytest.mark.parametrize("name", ["python", "rust",
                                  pytest.param("glibc", marks=pytest.mark.sanitized)])
def test_agrees_with_llvm_symbolizer(symd, tmp_path, name):
    module = {"python": Path(DEBUG_PYTHON), "rust": tmp_path / "census",
              "glibc": Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())}[name]
    if name == "rust":
        build_rust(module)
    debug_file = inputs.describe(name, module, Path("/usr/lib/debug")).debug_file
    assert re.search(r"\.debug_line", run("readelf", "--sections", debug_file).stdout)
    addresses = inputs.sample_addresses(debug_file, 10_000)
    assert compare(symd, module, addresses) == ([], [])
    differences, compared = check_parts(symd, inflate(debug_file, tmp_path), addresses[:120])
    assert differences == [] and compared > 1000


def test_differences_are_noticed():
    frame = Frame("main", "main.c", 3, 5)
    others = [[frame], [frame, frame], [frame._replace(path="other.c")], [frame._replace(line=4)],
              [frame._replace(column=6)]]
    assert [kind_of_difference([frame], other) for other in others] == [
        None, "depth", "path", "line", "column"]
