"""Tiny libraries for the tests of the cache, and the ways to ask about them."""
import json
import shutil

from harness import FIXTURES, INDEXER, SYMBOLIZER, SYMD, marked_line, run, symbol_address

SOURCE = FIXTURES / "cache" / "coin.c"
LINE = marked_line(SOURCE, "coin")
SHARED_ID = "c0ffee00c0ffee00"


class Coin:
    """A library with one function, whose body starts at `address`."""

    def __init__(self, compiled, name, value, build_id):
        self.name, self.build_id = name, build_id
        self.path = compiled(f"lib{name}.so", "gcc", "-g", "-O1", "-shared", "-fPIC", "-nostdlib",
                             f"-DCOIN={name}", f"-DVALUE={value}", f"-Wl,--build-id=0x{build_id}",
                             SOURCE)
        self.address = hex(symbol_address(self.path, name))
        self.with_lines, self.without_lines = (name, LINE), (name, 0)

    def copy(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copyfile(self.path, path)

    def strip(self, path, *options):
        run("objcopy", "--strip-debug", *options, self.path, path)
        return path

    def debug_file(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", self.path, path)
        return path

    def place_in(self, root):
        return root / ".build-id" / self.build_id[:2] / f"{self.build_id[2:]}.debug"

    def ask(self, symd, module, *options, program=SYMBOLIZER, **how):
        """The function and line that a drop-in gives. Its messages are left in `symd.said`."""
        request = f"{module} {self.address}"
        result = symd.run(program, "--output-style=JSON", *options, request, **how)
        [reply] = json.loads(result.stdout)
        symd.said = result.stderr
        if "Error" in reply:
            return reply["Error"]["Message"]
        return reply["Symbol"][0]["FunctionName"], reply["Symbol"][0]["Line"]

    def ask_as_text(self, symd, module, program=SYMBOLIZER, **how):
        """The same from the index that reports use, which the JSON does not."""
        result = symd.run(program, f"{module} {self.address}", **how)
        symd.said = result.stderr
        function, place = result.stdout.splitlines()[:2]
        return function, int(place.split(":")[-2])

    def report(self, module, **more):
        return {"title": "spent", "stacks": [{"frames": [{"pc": self.address, "kind": "exact"}]}],
                "modules": [{"path": str(module), "bias": "0x0", "start": "0x0", "end": "0x100000",
                             **more}]}

    def submit(self, symd, module, **more):
        """The same as `ask`, from the daemon."""
        return self.show(symd, symd.submit(self.report(module, **more)))

    def show(self, symd, report_id):
        [frame] = symd.show(report_id)["stacks"][0]["frames"]
        if not frame["source"]:
            return frame["reason"]
        return frame["source"][0]["function"], frame["source"][0]["line"] or 0


def mint(compiled):
    """The second has other code than the first, under one build-id, in a file of the same size."""
    return (Coin(compiled, "dime", 10, SHARED_ID), Coin(compiled, "fake", 18, SHARED_ID),
            Coin(compiled, "euro", 100, "e0e0e0e0e0e0e0e0"))


def indexes(symd):
    return sorted((symd.directory / "cache").glob("*.index"))


def install_with_indexer(folder, script):
    """Gives the bin folder of a copy of symd whose indexer is a shell script."""
    indexer = folder / "prefix" / "libexec" / "symd" / INDEXER.name
    indexer.parent.mkdir(parents=True)
    indexer.write_text(f"#!/bin/sh\n{script}\n")
    indexer.chmod(0o755)
    (folder / "prefix" / "bin").mkdir()
    for program in SYMD, SYMBOLIZER:
        shutil.copy(program, folder / "prefix" / "bin")
    return folder / "prefix" / "bin"


def configure(symd, **settings):
    symd.directory.mkdir(exist_ok=True)
    (symd.directory / "symd.conf").write_text(
        "".join(f"{key} = {value}\n" for key, value in settings.items()))
