"""The commands with which symd and its two fastest peers answer the same requests."""
from collections.abc import Sequence
from dataclasses import replace

from answers import GIMLI, LLVM
from inputs import Input, read_through
from model import SYMD, Bench, Command


def as_requests(addresses: Sequence[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def symbolizers(bench: Bench, subject: Input, requests: str) -> dict[str, Command]:
    """gimli cannot be told of a debug root, so it is handed the debug file."""
    read_through(subject)
    stdin = bench.scratch / f"{subject.name}.requests"
    stdin.write_text(requests)
    options = [f"--obj={subject.module}", f"--debug-file-directory={subject.debug_root}"]
    return {SYMD: Command([bench.build / "bin/llvm-symbolizer-symd", *options], stdin),
            GIMLI: Command([bench.build / "bench/gimli", subject.debug_file], stdin),
            LLVM: Command([bench.build / "bench/llvm-symbolizer", *options], stdin)}


def on_empty_cache(bench: Bench, commands: dict[str, Command]) -> dict[str, Command]:
    return {**commands, SYMD: replace(commands[SYMD], prepare=bench.empty_cache)}
