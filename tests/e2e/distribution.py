"""The programs whose versions differ among the distributions: see mk/packages-test.txt."""
import os

from harness import run

GCC_VERSION = int(run("gcc", "-dumpversion").stdout.split(".")[0])

# A large real program with its DWARF in place.
DEBUG_PYTHON = os.path.realpath("/usr/bin/python3-dbg")

# Beside clang 19, the tests take the oldest that Debian offers: 14 in Debian 12, and 17 in 13.
OLDER_LLVM = 14 if os.path.exists("/usr/bin/clang-14") else 17
OLDER_CLANG, OLDER_CLANGXX = f"clang-{OLDER_LLVM}", f"clang++-{OLDER_LLVM}"
