"""--help, --version, the man pages and the completions, each against the others."""
import os
import pty
import re
import select
import subprocess

import pytest

from harness import BUILD, CLEAN_ENV, ROOT, SYMCTL, TIMEOUT, run

PROGRAMS = sorted([*BUILD.glob("bin/*"), *BUILD.glob("libexec/symd/*")])
COMPLETION = ROOT / "packaging" / "completion"


def page(name):
    """As man shows it, with no line broken. It must format without a warning."""
    [path] = BUILD.glob(f"share/man/man?/{name}.?")
    result = run("man", "--warnings", "-E", "ascii", "-l", path,
                 env={**CLEAN_ENV, "MANWIDTH": "2000", "MAN_DISABLE_SECCOMP": "1"})
    assert result.stderr == ""
    return re.sub(r"(?<=\S) +", " ", result.stdout)


def section(text, title):
    return re.search(rf"^ {{0,3}}{title}\n(.*?)^ {{0,3}}\S", text, re.M | re.S)[1]


def flags_of(*command):
    """The flags that --help lists. It must have an example, and --version must work."""
    version = re.search(r'SYMD_VERSION "(.*)"', (ROOT / "proto/places.h").read_text())[1]
    assert run(*command, "--version").stdout.splitlines()[0].endswith(f" {version}")
    text = run(*command, "--help").stdout
    assert re.search(r"^Examples?:\n  \S", text, re.M)
    rows = re.findall(r"^  (?:(-[^-]),?|   ) (--[a-z-]+)?", text, re.M)
    flags = {flag for row in rows for flag in row if flag}
    assert {"--help", "--version"} <= flags
    return flags


def described(text):
    """The flags that head a paragraph."""
    heads = " ".join(re.findall(r"^ {7}(-.*)\n {11}\S", text, re.M))
    return set(re.findall(r"(?<!\S)(--[a-z-]+|-[^-])", heads))


def commands():
    return re.findall(r"^  (\w+) ", re.search(r"Commands:\n(.*?)\n\n",
                                              run(SYMCTL, "--help").stdout, re.S)[1], re.M)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_page_has_the_flags_of_its_program(program):
    name = program.name if "sym" in program.name else f"symd-{program.name}"
    for_root = {"--user", "--all-users"} if program == SYMCTL else set()
    assert described(section(page(name), "OPTIONS")) == flags_of(program) | for_root


def test_page_of_symctl_has_the_flags_of_each_command():
    text = page("symctl")
    assert re.findall(r"^   (\w+)$", text, re.M) == commands() != []
    for command in commands():
        own = section(text, command)
        if "CHOOSING REPORTS" in own:
            own += section(text, "CHOOSING REPORTS")
        assert described(own) == flags_of(SYMCTL, command) - flags_of(SYMCTL), command


def test_page_of_the_configuration_has_each_setting_and_default():
    sample = re.findall(r"^#(\w+) = ?(\w*)$", (ROOT / "systemd/symd.conf").read_text(), re.M)
    listed = page("symd.conf").partition("EXAMPLES")[0].partition("\nREPORTS")[2]
    assert sorted(re.findall(r"(\w+) = ?(\w*)", listed)) == sorted(sample) != []


def test_page_of_the_library_agrees_with_the_header():
    text, header = page("libsymd"), (BUILD / "include/symd.h").read_text()
    declarations = re.findall(r"^\w[^;{}]*\(.*?\);", header, re.M | re.S)
    synopsis = " ".join(section(text, "SYNOPSIS").split())
    assert len(declarations) == synopsis.count(";") > 0
    assert all(" ".join(declaration.split()) in synopsis for declaration in declarations)
    assert all(name in text for name in re.findall(r"^(?:#define|   ) (SYMD_\w+) ", header, re.M))


def test_pages_refer_to_what_exists():
    names = {path.name.removesuffix(".scd") for path in ROOT.glob("docs/man/*.scd")}
    for name in names:
        text = page(name[:-2])
        links = re.findall(r"([\w.-]*sym(?:d|ctl)[\w.-]*)\((\d)\)", text)
        assert {".".join(link) for link in links} <= names
        assert all((ROOT / path).exists() for path in re.findall(r"docs/\S+\.md", text))


def complete(shell, set_up, lines, env, folder):
    """Types each line and a tab at a terminal, and gives the lines that result."""
    terminal, device = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", "--wait", *shell], env=env, cwd=folder,
                          stdin=device, stdout=device, stderr=device) as process:
        os.close(device)

        def type_keys(keys):
            os.write(terminal, keys.encode())
            seen = b""
            while not (found := re.search(rb"<<([^%]*)>>.*ready> ", seen, re.S)):
                assert select.select([terminal], [], [], TIMEOUT)[0], seen
                seen += os.read(terminal, 4096)
            return found[1].decode()
        try:
            type_keys(f"{set_up}; PS1='ready> '; say() {{ printf '<<%s>>' \"$*\"; }}; say\n")
            return [type_keys(f"{line}\t\x01say \n") for line in lines]
        finally:
            os.close(terminal)
            process.kill()


@pytest.mark.parametrize("shell, set_up", [
    (("bash", "--norc"), f". '{COMPLETION}/symd.bash'"),
    (("zsh", "-f"), "bindkey -e; fpath=($PWD $fpath); autoload compinit; compinit -u -D"),
], ids=["bash", "zsh"])
def test_completion(symd, tmp_path, shell, set_up):
    report_id = symd.submit({"title": "to be completed"})
    signature = symd.show(report_id)["signature"]
    (tmp_path / "_symd").symlink_to(COMPLETION / "symd.zsh")
    (tmp_path / "known-bugs.txt").touch()
    lines = ["symctl gro|ups", "symctl --ver|sion", "symctl list --si|nce", "symctl list --wa|it",
             "symctl status --format p|rometheus", "symctl export --format=sa|rif",
             "symctl show -f r|aw", "symctl groups -f j|son", "symctl run --defer al|ways",
             "symctl run --baseline kno|wn-bugs.txt", "symctl run --baseline=kno|wn-bugs.txt",
             "symctl groups --by f|rame", "symctl export --sanitizer th|read",
             "symctl triage . -- llvm-symbolizer-sy|md",
             "symctl run -q -- llvm-symbolizer-sy|md", "symctl filter kno|wn-bugs.txt",
             f"symctl show {report_id[:4]}|{report_id[4:]}",
             f"symctl prune --group v|{signature[1:]}", "symd --check|-config",
             "llvm-symbolizer-symd --output-style=J|SON"]
    env = {**symd.env, "PATH": f"{BUILD}/bin:/usr/bin:/bin", "TERM": "xterm", "HOME": str(tmp_path)}
    assert complete(shell, set_up, [line.partition("|")[0] for line in lines], env, tmp_path) == [
        line.replace("|", "") for line in lines]
