"""Which glibc a binary needs, by the versions of the symbols that it takes."""
import re

from harness import run

OLDEST_SUPPORTED = (2, 35)


def too_new_symbols(binaries):
    """The names that no glibc of the oldest supported version has in that form."""
    listing = run("readelf", "--wide", "--dyn-syms", *binaries).stdout
    needs = re.findall(r" UND (\w+)@GLIBC_(\d+)\.(\d+)", listing)
    assert needs
    return {name for name, *version in needs if tuple(map(int, version)) > OLDEST_SUPPORTED}


def old_functions():
    """The functions of this machine's glibc that the oldest supported one had too."""
    libraries = [run("gcc", f"-print-file-name={name}").stdout.strip()
                 for name in ("libc.so.6", "libm.so.6")]
    listing = run("readelf", "--wide", "--dyn-syms", *libraries).stdout
    return {name for name, *version in re.findall(r"\d (\w+)@@?GLIBC_(\d+)\.(\d+)", listing)
            if tuple(map(int, version)) <= OLDEST_SUPPORTED}
