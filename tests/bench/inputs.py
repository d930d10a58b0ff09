"""Real modules from Debian's packages, and addresses to look up in them.

    python3 tests/bench/inputs.py build/bench/inputs glibc librados
"""
import fcntl
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# The packages of each input, and where its module lies in them.
SOURCES = {
    "python3.11d": (["python3.11-dbg"], "usr/bin/python3.11d"),
    "glibc": (["libc6", "libc6-dbg"], "lib/*/libc.so.6"),
    "librados": (["librados2", "librados2-dbg"], "usr/lib/*/librados.so.2"),
    "ceph-osd": (["ceph-osd", "ceph-osd-dbg"], "usr/bin/ceph-osd"),
}


@dataclass(frozen=True)
class Input:
    name: str
    module: Path
    debug_root: Path  # laid out like /usr/lib/debug
    debug_file: Path  # the module itself if it is not stripped


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def unpack(packages: list[str], root: Path) -> None:
    """The folder gets its name only when it is whole."""
    partial = root.with_name(root.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    print(f"downloading {' '.join(packages)}", file=sys.stderr)
    output_of("apt-get", "download", *packages, cwd=partial)
    for package in sorted(partial.glob("*.deb")):
        output_of("dpkg", "--extract", package, partial)
        package.unlink()
    partial.rename(root)


def describe(name: str, module: Path, debug_root: Path) -> Input:
    notes = output_of("readelf", "--notes", module)
    digits = "".join(re.findall(r"Build ID: (\w+)", notes)[:1])
    debug_file = debug_root / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    return Input(name, module, debug_root, debug_file if debug_file.exists() else module)


def unstripped(module: Path) -> Input:
    return Input(module.name, module, module.parent, module)


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def get(name: str, folder: Path) -> Input:
    """Downloads the input into `folder`, unless it is there."""
    packages, pattern = SOURCES[name]
    root = folder.resolve() / name
    if not root.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not root.exists():
                unpack(packages, root)
    [module] = root.glob(pattern)
    return describe(name, module, root / "usr/lib/debug")


def read_through(subject: Input) -> None:
    """Puts the files in the page cache, so that the first tool does not pay for the disk."""
    for path in subject.module, subject.debug_file:
        with open(path, "rb") as file:
            while file.read(1 << 20):
                pass


@cache
def list_functions(module: Path) -> list[tuple[int, int, str]]:
    """The start, size and one name of each."""
    lines = output_of("nm", "--print-size", "--defined-only", module).splitlines()
    names = {(int(fields[0], 16), int(fields[1], 16)): fields[3] for line in lines
             if len(fields := line.split()) == 4 and fields[2] in "TtWi"}
    return sorted((start, size, name) for (start, size), name in names.items())


def sample_addresses(module: Path, count: int, seed: int = 1) -> list[int]:
    """Addresses inside function symbols, each byte of code as likely as any other."""
    functions, generator = list_functions(module), random.Random(seed)
    chosen = generator.choices(functions, weights=[size for _, size, _ in functions], k=count)
    return [start + generator.randrange(size) for start, size, _ in chosen]


def sample_stack(module: Path, seed: int, names: Sequence[str] = ()) -> list[int]:
    """Four addresses in each of the named functions, or of four that are drawn by their size."""
    functions, generator = list_functions(module), random.Random(seed)
    chosen = ([function for function in functions if function[2] in names] if names else
              generator.choices(functions, weights=[size for _, size, _ in functions], k=4))
    return [start + generator.randrange(size) for start, size, _ in chosen for _ in range(4)]


def sample_variable(module: Path, name: str) -> int:
    [address] = re.findall(rf"(?m)^(\w+) . {name}$", output_of("nm", "--demangle", module))
    return int(address, 16)


if __name__ == "__main__":
    for wanted in sys.argv[2:] or SOURCES:
        print(get(wanted, Path(sys.argv[1])))
