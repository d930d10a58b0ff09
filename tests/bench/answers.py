"""Reads each tool's output, and checks that the tools agree."""
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from model import SYMD, Cost

LLVM, GIMLI, GSYMUTIL = "llvm-symbolizer", "gimli", "llvm-gsymutil"

# llvm-symbolizer must give the same frames, paths, lines and columns. The others have faults of
# their own in paths and inlining, so only their innermost line is compared.
AGREEMENT_MIN = {LLVM: 0.999, GIMLI: 0.9, GSYMUTIL: 0.9}


def read_places(tool: str, output: Path) -> list[list[str]]:
    """The places of each address's frames, innermost first."""
    text = output.read_text(errors="replace")
    if tool == GSYMUTIL:
        return [re.findall(r" @ (\S+)", answer) for answer in re.split(r"(?m)^0x", text)[1:]]
    return [answer.split("\n")[1::2] for answer in text.split("\n\n")[:-1]]


def whole(places: list[str]) -> list[str]:
    return [os.path.normpath(place) for place in places if not place.endswith(":0:0")]


def innermost_line(places: list[str]) -> list[str]:
    """Line 0 is no line, whatever its column."""
    lines = re.findall(r":(\d+)", places[0])[:1] if places else []
    return [line for line in lines if line != "0"]


def check_agreement(costs: Mapping[str, Cost]) -> str:
    """Ends the run if a peer disagrees with symd too often. Gives the shares that agree."""
    ours = read_places(SYMD, costs[SYMD].output)
    if sum(1 for places in ours if innermost_line(places)) < len(ours) / 2 or not ours:
        sys.exit(f"most answers in {costs[SYMD].output} have no line")
    shares = []
    for tool in sorted(costs.keys() - {SYMD}):
        essence = whole if tool == LLVM else innermost_line
        theirs = read_places(tool, costs[tool].output)
        share = sum(essence(a) == essence(b) for a, b in zip(ours, theirs)) / len(ours)
        if len(theirs) != len(ours) or share < AGREEMENT_MIN[tool]:
            sys.exit(f"only {share:.2%} of {costs[tool].output} agrees with {costs[SYMD].output}")
        shares.append(f"{tool} {100 * share:.5g}%")
    return "agreement: " + ", ".join(shares)
