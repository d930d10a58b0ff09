"""Large programs as a build tree has them, with uncompressed DWARF. They are made once, and kept.

    python3 tests/bench/programs.py build/bench/inputs
"""
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inputs import get, output_of

UNITS, TYPES_PER_UNIT, LIBRARIES = 120, 7, 200
RUST_MODULES = 250
COMPILERS = ("g++", "clang++-19")

UNIT = """#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>
namespace part{unit} {{
int calls;
template <int N> struct Item {{
    std::string name;
    std::vector<int> sizes;
    bool operator<(const Item &other) const {{ return name < other.name; }}
}};
template <int N> int work(int count)
{{
    std::vector<Item<N>> items(count);
    std::sort(items.begin(), items.end());
    std::map<int, std::shared_ptr<Item<N>>> ordered;
    std::unordered_map<std::string, Item<N>> named;
    for (auto &item : items)
        named[item.name] = *(ordered[count] = std::make_shared<Item<N>>(item));
    return std::function<int()>([&] {{ return int(named.size() + ordered.size()); }})();
}}
int run(int count) {{ return calls++ + {calls}; }}
void pass_on(const std::function<void()> &next) {{ next(); }}
std::vector<int> *make() {{ return new std::vector<int>(4); }}
int first(const std::vector<int> &numbers) {{ return numbers[0]; }}
}}
"""

# The stack of its report goes through four units of every tenth, and through inline functions.
MAIN = """#include <functional>
#include <vector>
namespace part10 { std::vector<int> *make(); }
namespace part40 { void pass_on(const std::function<void()> &); }
namespace part70 { void pass_on(const std::function<void()> &); }
namespace part110 { int first(const std::vector<int> &); }
int main()
{
    std::vector<int> *numbers = part10::make();
    delete numbers;
    part40::pass_on([&] { part70::pass_on([&] { part110::first(*numbers); }); });
}
"""

RUST_MODULE = """pub mod part{number} {{
    use std::collections::{{BTreeMap, HashMap}};
    #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Item {{ name: String, sizes: Vec<u32> }}
    pub fn run(count: usize) -> usize {{
        let mut items = vec![Item::default(); count];
        items.sort();
        let ordered: BTreeMap<usize, Item> = items.iter().cloned().enumerate().collect();
        let named: HashMap<Item, usize> = items.into_iter().zip(0..).collect();
        format!("{{:?}}{{:?}}", ordered, named).len()
    }}
}}
"""


def made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    """The folder keeps its name while it is made, since debug info refers to it."""
    folder = folder.resolve()
    if not (folder / "done").exists():
        print(f"making {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        (folder / "done").touch()
    return folder


def run_all(commands: Iterable[Sequence[str | Path]], folder: Path) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda command: output_of(*command, cwd=folder), commands))


def make_test(folder: Path, compiler: str, *flags: str) -> None:
    """`test` has all units, and `tenth` every tenth."""
    calls = " + ".join(f"work<{number}>(count)" for number in range(TYPES_PER_UNIT))
    names = [f"part{unit}" for unit in range(UNITS)]
    for unit, name in enumerate(names):
        (folder / f"{name}.cpp").write_text(UNIT.format(unit=unit, calls=calls))
    (folder / "main.cpp").write_text(MAIN)
    run_all(([compiler, "-g", *flags, "-c", f"{name}.cpp"] for name in [*names, "main"]), folder)
    run_all(([compiler, *flags, *(f"{name}.o" for name in names[::step]), "main.o", "-o", program]
             for program, step in (("test", 1), ("tenth", 10))), folder)
    for path in folder.glob("*.o"):
        path.unlink()


def failing_test(inputs: Path, compiler: str) -> Path:
    """A C++ program that ASan stops at a use after free."""
    return made_once(inputs / f"asan-{compiler}",
                     lambda folder: make_test(folder, compiler, "-fsanitize=address")) / "test"


def split_program(inputs: Path) -> Path:
    return made_once(inputs / "split",
                     lambda folder: make_test(folder, "clang++-19", "-gsplit-dwarf")) / "test"


def rust_program(inputs: Path) -> Path:
    def make(folder: Path) -> None:
        numbers = range(RUST_MODULES)
        calls = " + ".join(f"part{number}::run(3)" for number in numbers)
        (folder / "main.rs").write_text("".join(RUST_MODULE.format(number=n) for n in numbers) +
                                        f'fn main() {{ println!("{{}}", {calls}); }}\n')
        output_of("rustc", "-g", "-Ccodegen-units=256", "main.rs", "-o", "program", cwd=folder)
    return made_once(inputs / "rust-program", make) / "program"


def one_function(inputs: Path) -> Path:
    def make(folder: Path) -> None:
        (folder / "one.c").write_text("int main(void) { return 0; }\n")
        run_all([["gcc", "-g", "one.c", "-o", "one"]], folder)
    return made_once(inputs / "one-function", make) / "one"


def uncompressed(inputs: Path, name: str, with_aranges: bool) -> Path:
    """A module of Debian's, joined with its debug info as it was when it had just been linked."""
    def make(folder: Path) -> None:
        subject = get(name, inputs)
        output_of("objcopy", "--decompress-debug-sections", subject.debug_file, folder / "debug")
        output_of("eu-unstrip", subject.module, folder / "debug", "-o", folder / "with-aranges")
        output_of("objcopy", "-R", ".debug_aranges", folder / "with-aranges", folder / "without")
        (folder / "debug").unlink()
    folder = made_once(inputs / f"{name}-uncompressed", make)
    return folder / ("with-aranges" if with_aranges else "without")


def chain_of_libraries(inputs: Path, compiler: str) -> Path:
    """A C program that ASan stops at the end of a call through each of its many libraries."""
    def make(folder: Path) -> None:
        for number in range(LIBRARIES):
            body = f"step{number + 1}(at) + 1" if number + 1 < LIBRARIES else "*at"
            (folder / f"step{number}.c").write_text(
                f"int step{number + 1}(int *);\nint step{number}(int *at) {{ return {body}; }}\n")
        (folder / "main.c").write_text("#include <stdlib.h>\nint step0(int *);\n"
                                       "int main(void) { return step0((int *)malloc(4) + 1); }\n")
        build = [compiler, "-g", "-fsanitize=address"]
        run_all(([*build, "-shared", "-fPIC", f"step{number}.c", "-o", f"libstep{number}.so"]
                 for number in range(LIBRARIES)), folder)
        output_of(*build, "main.c", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.",
                  *(f"-lstep{number}" for number in range(LIBRARIES)), "-o", "chain", cwd=folder)
    return made_once(inputs / f"chain-{compiler}", make) / "chain"


if __name__ == "__main__":
    for program in (*(uncompressed(Path(sys.argv[1]), name, True)
                      for name in ("librados", "ceph-osd")),
                    *(failing_test(Path(sys.argv[1]), compiler) for compiler in COMPILERS),
                    *(chain_of_libraries(Path(sys.argv[1]), c) for c in ("gcc", "clang-19")),
                    split_program(Path(sys.argv[1])), rust_program(Path(sys.argv[1]))):
        print(program, program.stat().st_size >> 20, "MB")
