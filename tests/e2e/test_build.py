"""What the build needs, and what it says when that is missing."""
import os
import shutil

from glibc_versions import old_functions, too_new_symbols
from harness import BUILD, CLEAN_ENV, ROOT, run


def test_nothing_needs_a_newer_glibc_than_the_readme_says():
    """A newer glibc's headers choose its own edition of some old functions, such as strtol. Built
    on the older one, the same source gets the older edition."""
    assert "glibc 2.35 or later" in (ROOT / "README.md").read_text()
    binaries = [*BUILD.glob("bin/*"), *BUILD.glob("libexec/symd/*"), *BUILD.glob("lib/*.so")]
    assert {name.removeprefix("__isoc23_") for name in too_new_symbols(binaries)} <= old_functions()


def test_a_newer_symbol_would_be_noticed(tmp_path):
    run("gcc", "-xc", "-", "-o", tmp_path / "random",
        input="#include <stdlib.h>\nint main(void) { return (int)arc4random(); }")
    assert too_new_symbols([tmp_path / "random"]) - old_functions() == {"arc4random"}


def test_missing_libraries_are_all_named_before_anything_compiles(tmp_path):
    modules = tmp_path / "modules"
    modules.mkdir()
    for folder in run("pkg-config", "--variable=pc_path", "pkg-config").stdout.strip().split(":"):
        if os.path.isdir(folder):
            shutil.copytree(folder, modules, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    for module in "jansson", "libisal":
        (modules / f"{module}.pc").unlink()
    result = run("make", "-C", ROOT, f"BUILD={tmp_path}/build", "LLVM_CONFIG=false", check=False,
                 env={**CLEAN_ENV, "PKG_CONFIG_LIBDIR": str(modules)})
    named = [line for line in result.stderr.splitlines() if line.startswith("  lib")]
    assert result.returncode and [line.split()[0] for line in named] == [
        "libjansson,", "libisal,", "libLLVMDemangle.a"]
    assert "libjansson-dev" in named[0]
    assert not list(tmp_path.glob("build/**/*.o"))
