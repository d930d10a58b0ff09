"""Small binaries on which symbolizers are known to go wrong.

A case's build.sh writes its queries. Its `expected` has a line for each, taken from the source:

    CODE    function@file:line < caller@file:line    (? for a place with no line)
    DATA    name size

A name that ends in * is a prefix.
"""
import os
import re
import shutil

import pytest

from coins import configure
from differential import parse_answers
from harness import FIXTURES, SYMBOLIZER, run

CASES = FIXTURES / "cases"


def summarize(query, answer):
    if query.startswith("DATA"):
        name, extent = answer.split("\n")[:2]
        return f"{name} {extent.split()[1]}"
    [frames] = parse_answers(answer + "\n\n")
    return " < ".join(f"{frame.function}@{os.path.basename(frame.path)}:{frame.line}"
                      for frame in frames)


def pattern_of(expected):
    return re.escape(expected).replace(r"\*", "[^@]*").replace(r"@\?", "@[^@]*:0")


@pytest.mark.parametrize("case", sorted(path.parent.name for path in CASES.glob("*/build.sh")))
def test_case(symd, tmp_path, case):
    run("sh", CASES / case / "build.sh", tmp_path / "out")
    queries = (tmp_path / "out" / "queries").read_text()
    answers = symd.run(SYMBOLIZER, input=queries).stdout.split("\n\n")[:-1]
    expected = (CASES / case / "expected").read_text().splitlines()
    for query, answer, wanted in zip(queries.splitlines(), answers, expected, strict=True):
        assert re.fullmatch(pattern_of(wanted), summarize(query, answer))

    configure(symd, small_module_size=1)
    for query, answer in zip(queries.splitlines(), answers):
        shutil.rmtree(symd.directory / "cache")
        assert symd.run(SYMBOLIZER, input=query).stdout == answer + "\n\n"
