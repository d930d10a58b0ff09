"""Traces in the forms of producers that Debian lacks, written as their sources write them, for the
real stack of a run of tests/fixtures/filter/traces.c."""
import re
from collections import namedtuple
from pathlib import Path

from harness import run

Frame = namedtuple("Frame", "pc bias path")


class Stack:
    """`frames` are return addresses, but with `fault` they start at the faulting instruction."""

    def __init__(self, program, fault=False, emulator=()):
        self.step_back = 4 if emulator else 1
        text = run(*emulator, program, "facts", *["fault"] * fault).stdout
        self.program = str(program)
        self.all = [Frame(int(pc, 16), int(bias, 16), "" if path == "-" else path)
                    for pc, bias, path in re.findall(r"(?m)^frame (\S+) (\S+) (.*)", text)]
        self.frames = self.all[2:] if fault else self.all
        self.maps = [(int(start, 16), int(end, 16), int(offset, 16), path) for start, end, offset,
                     path
                     in re.findall(r"(?m)^map (\w+)-(\w+) \S+ (\w+) \S+ \S+ +(/.*)", text)]

    def mapping(self, pc):
        return next(entry for entry in self.maps if entry[0] <= pc < entry[1])


def seastar(stack, separator="\n  "):
    places = [f"{frame.path}{'+' * bool(frame.path)}{frame.pc - 1 - frame.bias:#x}"
              for frame in stack.all]
    cause = ("Reactor stalled for 66 ms on shard 0. " if separator == " "
             else "Segmentation fault on shard 0.\n")
    return f"{cause}Backtrace:{separator}{separator.join(places)}\n"


def tombstone(stack):
    """libunwindstack moves each frame but the first back by one byte on x86."""
    lines = ["*** " * 15 + "***", "pid: 77, tid: 78, name: till  >>> /system/bin/shop <<<",
             "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0",
             "    rax 0000000000000000  rbx 00007ffd2f7320e0", "", "backtrace:"]
    for number, frame in enumerate(stack.frames):
        path = frame.path or stack.program
        [build_id] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)
        device = f"/data/app/base.apk!{Path(path).name} (offset 0x4000)" if number % 2 else (
            f"/system/lib64/{Path(path).name} (some+12)")
        lines.append(f"      #{number:02} pc {frame.pc - frame.bias - bool(number):016x}  {device} "
                     f"(BuildId: {build_id})")
    return "\n".join(lines) + "\n"


def kernel(stack, with_offset, trap=False):
    pc = stack.frames[0].pc
    start, end, offset, path = stack.mapping(pc)
    inside = f"{pc - start + offset:x}," * with_offset + f"{start:x}+{end - start:x}"
    place = f"in {Path(path).name}[{inside}]"
    if trap:
        return f"traps: shop[77] general protection fault ip:{pc:x} sp:7ffd2f73 error:0 {place}\n"
    return (f"shop[77]: segfault at 0 ip {pc:016x} sp 00007ffd2f7320e0 error 4 {place}"
            f"{' likely on CPU 1 (core 1, socket 0)' * with_offset}\n")


def ceph(stack):
    """Of a signal, as glibc's frames that have no symbol are printed."""
    lines = ["2026-01-02T03:04:05.678+0000 7f32a140 -1 *** Caught signal (Segmentation fault) **",
             " in thread 7f32a1400000 thread_name:shop", "",
             " ceph version 16.2.15 pacific (stable)"]
    lines += [f" {number}: {frame.path or stack.program}(+{frame.pc - frame.bias:#x}) "
              f"[{frame.pc:#x}]"
              for number, frame in enumerate(stack.all, 1)]
    return "\n".join(lines) + "\n NOTE: a copy of the executable is needed to interpret this.\n"


def bare_tombstone(stack):
    """As before Android 10, which added the build-ids."""
    return "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0\nbacktrace:\n" + "".join(
        f"    #{number:02} pc {frame.pc - frame.bias - stack.step_back * bool(number):016x}  "
        f"{frame.path or stack.program}\n" for number, frame in enumerate(stack.frames))


def glibc(stack):
    return "".join(f"{frame.path or stack.program}(+{frame.pc - frame.bias:#x}) [{frame.pc:#x}]\n"
                   for frame in stack.all)


def glog(stack):
    """As it prints the frames for which it finds no symbol."""
    lines = ["*** SIGSEGV (@0x0) received by PID 77 (TID 0x7f) from PID 0; stack trace: ***\n"]
    for frame in stack.all:
        place = f"{frame.path or stack.program}+{frame.pc - 1 - frame.bias:#x}"
        lines.append(f"    @ {frame.pc:#18x} ({'unknown' if 'vdso' in place else place})\n")
    return "".join(lines)


def coredump(stack):
    """Of a position-independent program, whose first page is at its bias."""
    return "Process 77 (shop) of user 1000 dumped core.\n\nStack trace of thread 77:\n" + "".join(
        f"#{number:<2} {frame.pc:#018x} n/a ({Path(frame.path or stack.program).name} + "
        f"{frame.pc - frame.bias:#x})\n" for number, frame in enumerate(stack.frames))


def jvm(stack):
    return ("#  SIGSEGV (0xb) at pc=0x0000000000001000, pid=77, tid=78\n\n"
            "Native frames: (J=compiled Java code, j=interpreted, Vv=VM code, C=native code)\n"
            + "".join(f"C  [{Path(frame.path or stack.program).name}+{frame.pc - frame.bias:#x}]\n"
                      for frame in stack.frames))


def sanitizer(stack):
    """As gcc 12's runtimes print it, with no build-ids."""
    lines = ["==77==ERROR: AddressSanitizer: SEGV on unknown address 0x0 (pc 0x1 bp 0x2 sp 0x3 T0)"]
    places = []
    for number, frame in enumerate(stack.frames):
        pc = frame.pc - stack.step_back * bool(number)
        places.append(f"({frame.path or stack.program}+{pc - frame.bias:#x})")
        lines.append(f"    #{number} {pc:#x}  {places[-1]}")
    return "\n".join(lines) + f"\n\nSUMMARY: AddressSanitizer: SEGV {places[0]} \n==77==ABORTING\n"


# The dialects that can tell a fault's whole stack without a build-id.
WITHOUT_BUILD_IDS = [bare_tombstone, ceph, coredump, glibc, glog, jvm, sanitizer, seastar]
