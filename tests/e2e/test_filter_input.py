"""symctl filter on logs as they are kept: compressed, in a journal, and by Docker."""
import bz2
import gzip
import io
import itertools
import json
import lzma
import os
import re
import select
import subprocess
import zipfile

import pytest

from harness import ADDR2LINE, SYMBOLIZER, SYMCTL, TIMEOUT, Symd, run
from sanitizer_logs import FINDINGS, decode, encode, frames, logs_fixture  # noqa: F401

TIME, MICROSECONDS = "2026-01-02T03:04:05.000007Z", 1767323045000007
JOURNAL_REMOTE = "/lib/systemd/systemd-journal-remote"


def zstd(data, *flags):
    return run("zstd", *flags, input=data, text=False).stdout


def docker(text, stream="stderr"):
    """As its json-file driver writes it, with Go's escapes for HTML."""
    line = json.dumps({"log": text, "stream": stream, "time": TIME}, separators=(",", ":"))
    return line.replace("<", "\\u003c").replace(">", "\\u003e") + "\n"


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


@pytest.fixture(scope="module")
def raw(logs):
    return logs.of(logs.build("gcc", "address"), "raw", "freed")


@pytest.fixture(scope="module")
def symbolized(logs, raw):
    text = logs.text(raw)
    assert frames(text, FINDINGS) and not frames(raw, FINDINGS)
    return text


@pytest.fixture
def journalctl(tmp_path):
    """Has systemd write a journal of (process id, message, more fields), and print it."""
    def export(number, pid, message, more=""):
        return (f"__REALTIME_TIMESTAMP={MICROSECONDS}\n__MONOTONIC_TIMESTAMP={number + 1}\n"
                f"_BOOT_ID={'ab' * 16}\n_HOSTNAME=box\nSYSLOG_IDENTIFIER=app\n_PID={pid}\n{more}"
                "MESSAGE\n").encode() + len(message).to_bytes(8, "little") + message + b"\n\n"

    def show(entries, *flags):
        path = tmp_path / "kept.journal"
        if not path.exists():
            run(JOURNAL_REMOTE, "-o", path, "-", text=False,
                input=b"".join(export(number, *entry) for number, entry in enumerate(entries)))
        return decode(run("journalctl", "--file", path, *flags, text=False).stdout)
    return show


@pytest.mark.sanitized
@pytest.mark.parametrize("pack", [
    gzip.compress, zstd, lambda data: run("pzstd", input=data, text=False).stdout,
    lambda data: gzip.compress(data[:99]) + gzip.compress(b"") + gzip.compress(data[99:]),
    lambda data: zstd(data[:99]) + zstd(data[99:]), lzma.compress, bz2.compress,
    lambda data: run("lz4", input=data, text=False).stdout,
], ids=["gzip", "zstd", "pzstd", "joined-gzip", "joined-zstd", "xz", "bzip2", "lz4"])
def test_compressed(logs, raw, symbolized, pack):
    filler = "".join(f"line {number * number}\n" for number in range(100_000))
    assert logs.filter(decode(pack(encode(raw + filler + raw)))) == (
        symbolized + filler + symbolized, "")


@pytest.mark.sanitized
@pytest.mark.parametrize("pack", [gzip.compress, zstd, lzma.compress])
def test_the_sound_blocks_of_a_damaged_file_are_filtered(logs, raw, symbolized, pack):
    first, second = pack(encode(raw + "filler\n" * 20_000)), pack(encode(raw * 2))
    for rest in second[:50], second[:20] + b"\xff" * 99, b"text that was appended\n":
        result = logs.symd.ctl("filter", input=first + rest, text=False, check=False)
        assert result.returncode == 1 and decode(result.stdout).startswith(symbolized)
        assert re.search("cannot unpack the rest of .* with zcat", decode(result.stderr))
    result = logs.symd.ctl("filter", input=second[:50], text=False, check=False)
    assert result.returncode == 1 and b"with zcat" in result.stderr


def test_an_empty_log(logs):
    for kept in b"", gzip.compress(b""), zstd(b""), "".encode("utf-16"):
        assert logs.filter(decode(kept)) == ("", "")


@pytest.mark.sanitized
@pytest.mark.ci
def test_a_journal_keeps_its_processes_apart(logs, journalctl, tmp_path):
    """Their lines alternate. Lines in colour are lists of bytes, and journald drops empty ones."""
    program = logs.build("gcc", "address")
    texts = [logs.of(program, "raw", "freed", options="color=always"),
             logs.of(program, "raw", "global")]
    own = [[(pid, encode(line)) for line in text.splitlines() if line]
           for pid, text in enumerate(texts, 77)]
    entries = [entry for pair in itertools.zip_longest(*own) for entry in pair if entry]
    journal = journalctl(entries, "-o", "json")
    assert '"MESSAGE":[27,' in journal
    output, messages = logs.filter(journal)
    for pid, text in enumerate(texts, 77):
        lines = re.findall(rf"(?m)^{TIME} box app\[{pid}\]: (.*)", output)
        assert lines == list(filter(None, logs.text(text).splitlines())) and not messages
    assert logs.text(journalctl(entries, "-o", "json-seq")) == output

    def bugs(name, log):
        return sorted((report["signature"], [len(stack["frames"]) for stack in report["stacks"]])
                      for report in logs.stored(Symd(tmp_path / name), log))
    expected = bugs("plain", "".join(texts))
    assert len(expected) == 2 and bugs("journal", decode(zstd(encode(journal)))) == expected


@pytest.mark.sanitized
@pytest.mark.ci
def test_long_messages_in_a_journal(logs, raw, symbolized, journalctl):
    entries = [(1, b"split ", "_LINE_BREAK=line-max\n"), (2, encode(raw * 3)), (1, b"line")]
    assert logs.filter(journalctl(entries, "--all", "-o", "json")) == (
        prefixed(f"{TIME} box app[2]: ", symbolized * 3) + f"{TIME} box app[1]: split line\n", "")
    assert "--all" in logs.filter(journalctl(entries, "-o", "json"))[1]
    for form in "json-pretty", "export":
        assert "journalctl --all -o json" in logs.filter(journalctl(entries, "-o", form))[1]


@pytest.mark.sanitized
def test_dockers_split_lines_are_joined(logs, raw, symbolized):
    log = "".join(docker(line[:20]) + docker("noise\n", "stdout") + docker(line[20:])
                  if len(line) > 20 else docker(line) for line in raw.splitlines(keepends=True))
    output, messages = logs.filter(log + docker("no end"))
    assert output.replace(f"{TIME} stdout: noise\n", "") == prefixed(
        f"{TIME} stderr: ", symbolized + "no end\n")
    assert output.count("noise") == log.count("noise") and not messages


@pytest.mark.sanitized
def test_json_as_it_is_really_saved(logs, raw, symbolized):
    log = "".join(map(docker, raw.splitlines(keepends=True)))
    text = prefixed(f"{TIME} stderr: ", symbolized)
    for saved in "\ufeff" + log, log.replace("\n", "\r\n"), log.replace("\n", "\n\n"), log[:-1]:
        assert logs.filter(saved) == (text, "")
    output, messages = logs.filter('of an entry"}\n' + log + '{"log":"cut')
    assert output == 'of an entry"}\n' + text + '{"log":"cut'
    assert f"line {len(raw.splitlines()) + 2} of standard input" in messages
    huge = docker("x" * (8 << 20))
    output, messages = logs.filter(log + huge + log)
    assert output == text + huge + text and "8 MiB" in messages


def test_other_json_is_copied(logs):
    for indent in None, 2:
        assert "jq -c" in logs.filter(json.dumps([json.loads(docker("a\n"))], indent=indent))[1]
    for log in '{"level":"info","log":"a"}\n{"MESSAGE":"b"}\n{', "text\n" * 16 + docker("late\n"):
        assert logs.filter(log) == (log, "")


@pytest.mark.sanitized
@pytest.mark.parametrize("form", ["utf-16le", "utf-16be", "utf-32le", "utf-32be"])
def test_wide_text(logs, raw, symbolized, form):
    filler = "größer \U0001f600\n" * 5000
    data = ("\ufeff" + filler + raw).encode(form)
    for kept in data, gzip.compress(data):
        assert logs.filter(decode(kept)) == (filler + symbolized, "")
    result = logs.symd.ctl("filter", input=data + b"x", text=False, check=False)
    assert (result.returncode, decode(result.stdout)) == (1, filler + symbolized)
    assert b"iconv -c" in result.stderr
    output, messages = logs.filter(decode(raw.encode(form)))
    assert encode(output) == raw.encode(form) and "no byte order mark with iconv" in messages


def test_a_zip_archive_is_copied_with_a_message(logs):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("ci.log", "text\n")
    output, messages = logs.filter(decode(data.getvalue()))
    assert encode(output) == data.getvalue() and "unzip -p" in messages


def follow(symd):
    return subprocess.Popen([SYMCTL, "filter"], env=symd.env, bufsize=0, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def next_output(pipe):
    assert select.select([pipe], [], [], TIMEOUT)[0]
    return os.read(pipe.fileno(), 999)


@pytest.mark.parametrize("pieces", [
    [(b"a\n", "a\n"), (b"b\n", "b\n")], [(b"$ ", "$ "), (b"ls\n", "ls\n")],
    [("a\n".encode("utf-16"), "a\n"), ("c\n".encode("utf-16")[2:], "c\n")],
    [(docker(f"{word}\n").encode(), f"{TIME} stderr: {word}\n") for word in ("one", "two")],
], ids=["short", "prompt", "utf-16", "docker"])
def test_a_growing_log_is_filtered_as_it_arrives(symd, pieces):
    with follow(symd) as process:
        for piece, text in pieces:
            process.stdin.write(piece)
            assert next_output(process.stdout) == text.encode()
    assert process.returncode == 0


def test_a_compressed_log_that_stalls_says_why_its_lines_wait(symd):
    with follow(symd) as process:
        with gzip.GzipFile(fileobj=process.stdin, mode="wb") as packed:
            packed.write(b"one\n")
            packed.flush()
            assert b"send it as text" in next_output(process.stderr)
        assert process.communicate()[0] == b"one\n"
    assert process.returncode == 0


def test_memory_does_not_grow_with_the_log(symd, tmp_path):
    """The log is one line, in 4,000 pieces of 16 KiB, and the limit is half of that."""
    (tmp_path / "log").write_bytes(gzip.compress(docker("x" * 16384).encode() * 100) * 40)
    size = symd.run("sh", "-c", 'ulimit -d 32768 && "$0" filter "$1" | tr -dc x | wc -c', SYMCTL,
                    tmp_path / "log").stdout
    assert int(size) == 4000 * 16384


def test_nothing_that_unpacks_is_loaded_at_the_start():
    for program in SYMCTL, SYMBOLIZER, ADDR2LINE:
        needed = re.findall(r"NEEDED.*\[lib(\w+)\.so", run("readelf", "-d", program).stdout)
        assert "c" in needed and not {"archive", "xml2", "z", "lzma", "bz2", "lz4"} & set(needed)
