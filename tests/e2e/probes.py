"""Finding addresses in test programs without their debug info, and asking symd about them."""
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from differential import symbolize
from harness import COMPARE_PARTS, FIXTURES, INDEXER, SYMBOLIZER, marked_line, run, symbol_address

SOURCES = FIXTURES / "dwarf"
GARDEN_SOURCES = [SOURCES / "garden.cc", SOURCES / "shed.cc"]

# Frames are FUNCTION@PLACE, innermost first. A place is a probe or a mark, and * matches any text.
GARDEN = [
    "garden::Seed::soak(int)@soak < int garden::sow<garden::Seed>(garden::Seed)@sow soaks",
    "garden::Seed::soak(int)@soak < garden::dig*@dig soaks"
    " < garden::tend(garden::Seed, int)@tend digs",
    "int garden::sow<garden::Seed>(garden::Seed)@sow",
    "garden::(anonymous namespace)::weed(int)@weed",
    "garden::frost*@frost < garden::tend(garden::Seed, int)@tend frosts",
    "garden::tend(garden::Seed, int)@tend",
    "garden::prune(int)::Shears::snip(int)@snip",
    "garden::prune*::operator()*@gather < garden::prune(int)@prune gathers",
    "garden::prune(int)::*::operator()(int) const@burn",
    "garden::sharpen(int)@sharpen",
]


def find_probes(module):
    """(name, link-time address) of each probe in the module's code."""
    contents = Path(module).read_bytes()
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ [RW ]+E",
                          run("readelf", "--segments", "--wide", module).stdout)
    return [(match[1].decode(), int(address, 16) + match.start())
            for offset, address, size in segments
            for match in re.finditer(rb"<probe (\w+)>", contents[int(offset, 16):][:int(size, 16)])]


def place_of(frame):
    """The probe or mark on the frame's line of a file in SOURCES; otherwise FILE:LINE."""
    source = SOURCES / os.path.basename(frame.path)
    text = source.read_text().splitlines()[frame.line - 1] if frame.line else ""
    match = re.search(r"MARK: ([\w ]*\w)|PROBE\((\w+)\)", text)
    return (match[1] or match[2]) if match else f"{source.name}:{frame.line}"


def assert_parts_agree(module, count=30):
    result = run(COMPARE_PARTS, module, count, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def frames_at(symd, module, addresses, *flags):
    """These come from the whole index of a small module, so its parts are checked against that."""
    assert_parts_agree(module)
    return symbolize(symd.run, SYMBOLIZER, module, addresses, *flags)


def chains_at(symd, module, addresses, *flags):
    return [" < ".join(f"{frame.function}@{place_of(frame)}" for frame in frames)
            for frames in frames_at(symd, module, addresses, *flags)]


def probe_chains(symd, module, *flags):
    return chains_at(symd, module, [address for _, address in find_probes(module)], *flags)


def assert_chains(found, wanted):
    """Every chain fits a pattern, frame by frame, and every pattern is used."""
    def fits(chain, pattern):
        return chain.count(" < ") == pattern.count(" < ") and fnmatchcase(chain, pattern)
    assert [chain for chain in found if not any(fits(chain, each) for each in wanted)] == []
    assert [each for each in wanted if not any(fits(chain, each) for chain in found)] == []


def data_at(symd, module, address):
    """(name, start, size, FILE:LINE without folders)."""
    reply = symd.run(SYMBOLIZER, f"--obj={module}", f"DATA {address:#x}").stdout
    name, extent, place = reply.splitlines()[:3]
    return (name, *map(int, extent.split()), os.path.basename(place))


def assert_garden(symd, module, *flags):
    assert_chains(probe_chains(symd, module, *flags), GARDEN)


def assert_harvest(symd, module, symbols=None):
    start = symbol_address(symbols or module, "_ZN6garden7harvestE")
    line = marked_line(SOURCES / "garden.cc", "harvest")
    assert data_at(symd, module, start + 23) == ("garden::harvest", start, 24, f"garden.cc:{line}")


def code_addresses(module):
    """Every address inside a function symbol."""
    lines = run("llvm-nm-19", "--print-size", "--defined-only", module).stdout.splitlines()
    return sorted({int(fields[0], 16) + offset for fields in map(str.split, lines)
                   if fields[2] in "TtW" for offset in range(int(fields[1], 16))})


def build_garden(folder, compiler, *flags, link=(), name="garden.so"):
    """Compiles in `folder`, so that .o and .dwo files land there, and links a library."""
    run(compiler, "-g", "-O2", "-fPIC", *flags, "-c", *GARDEN_SOURCES, cwd=folder)
    run(compiler, "-g", "-O2", "-shared", "-nostdlib", *flags, *link, "garden.o", "shed.o",
        "-o", name, cwd=folder)
    return folder / name


def index_bytes(module, output, *flags):
    run(INDEXER, *flags, "--output", output, module)
    return output.read_bytes()
