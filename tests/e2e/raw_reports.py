"""Raw reports on two small libraries, and a daemon whose indexers wait to be let through."""
import re

import wire
from coins import install_with_indexer
from harness import FIXTURES, INDEXER, SYMD, marked_line, run, symbol_address, wait_until

ORCHARD_SOURCE = FIXTURES / "server" / "orchard.c"


class Library:
    """Its addresses come from nm and objdump, and its lines from the source."""

    def __init__(self, path, fruit, bias):
        self.path, self.bias = path, bias
        self.entry = bias + symbol_address(path, f"pick_{fruit}")
        self.variable = bias + symbol_address(path, f"crates_of_{fruit}")
        after_call = re.search(r"call .*<weigh@plt>\n *(\w+):", run("objdump", "-d", path).stdout)
        self.return_address = bias + int(after_call[1], 16)
        self.build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]
        self.call_chain = [("sort", "orchard.c", marked_line(ORCHARD_SOURCE, "inlined")),
                           (f"pick_{fruit}", "orchard.c", marked_line(ORCHARD_SOURCE, "call"))]

    def module(self, path=None, **more):
        return {"path": str(path or self.path), "bias": hex(self.bias), "start": hex(self.bias),
                "end": hex(self.bias + 0x100000), **more}

    def report(self, title="bruised", **module):
        return {"title": title, "modules": [self.module(**module)],
                "stacks": [{"frames": [{"pc": hex(self.return_address), "kind": "return"}]}]}

    def records(self, title="bruised", frames=1):
        """For the wire. The build-id lets the path stand in for a descriptor."""
        return (wire.title(title)
                + wire.module(self.path, self.bias, build_id=bytes.fromhex(self.build_id))
                + wire.descriptors(0) + wire.stack([self.return_address] * frames))


class Orchard:
    def __init__(self, apples, pears):
        self.apples = Library(apples, "apples", 0x7f0000000000)
        self.pears = Library(pears, "pears", 0x550000000000)


class Gates:
    """A copy of the daemon whose indexer starts on a module only once its gate is open. With
    `at_exit` it builds the index first, and waits to reply."""

    def __init__(self, folder, at_exit=False):
        self.folder = folder
        gate = folder / "gate.so"
        self.program = (install_with_indexer(
            folder, f"GATES='{folder}' {'GATE_AT_REPLY=1' if at_exit else ''} LD_PRELOAD='{gate}' "
                    f"ASAN_OPTIONS=verify_asan_link_order=0 exec '{INDEXER}' \"$@\"") / SYMD.name,)
        run("gcc", "-shared", "-fPIC", FIXTURES / "server" / "gate.c", "-o", gate)

    def open(self, library):
        (self.folder / library.path.name).touch()


def wait_until_idle(symd):
    wait_until(lambda: symd.status()["queue"]["pending"] == 0, "an empty queue")
