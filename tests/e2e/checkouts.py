"""A program of one source file, whose argument picks what it does, under a gate."""
from collections import defaultdict

from bug_programs import json_lines, script
from harness import run

OPTIONS = {"LSAN_OPTIONS": "use_stacks=0:use_registers=0", "TSAN_OPTIONS": "atexit_sleep_ms=0"}
HEAD = """#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void *volatile kept;
"""


class Checkout:
    def __init__(self, symd, folder):
        self.symd, self.folder = symd, folder

    def build(self, text, cases, *flags, compiler="gcc", name="a.c"):
        """`cases` are the statements that the arguments 0, 1 and so on run."""
        self.folder.mkdir(exist_ok=True)
        self.source, self.count = self.folder / name, len(cases)
        arms = "".join(f"    case {i}: {case}; break;\n" for i, case in enumerate(cases))
        self.source.write_text(f"{HEAD}{text}\nint main(int count, char **words) {{\n"
                               f"    switch (atoi(words[1])) {{\n{arms}    }}\n    kept = 0;\n}}\n")
        run(compiler, "-g", "-w", *flags, name, "-o", "a", cwd=self.folder)
        return self

    def run(self, *options, cases=None):
        commands = [(self.folder / "a", case) for case in cases or range(self.count)]
        return self.symd.ctl("run", "-q", *options, *script(commands), env=OPTIONS, check=False)

    def sign(self):
        """The set of signatures of each case."""
        self.run()
        found = defaultdict(set)
        for report in json_lines(self.symd.ctl("export", "--run", "last")):
            found[int(report["process"]["argv"][1])].add(report["signature"])
        return [found[case] for case in range(self.count)]

    def accept(self, cases=None):
        self.run(cases=cases)
        self.symd.ctl("baseline", self.folder / "known", "--add")

    def gate(self, *cases):
        return self.run("--baseline", self.folder / "known", cases=cases).returncode
