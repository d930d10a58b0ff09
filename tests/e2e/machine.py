"""A machine in private namespaces, with several users and symd installed in /usr/local.

The service has fixed places under /run and /var. Here they are in memory, and gone afterwards."""
import io
import json
import os
import pwd
import re
import signal
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import BUILD, CLEAN_ENV, run, wait_until
from namespaces import require_namespaces

ROOT_UID, ALICE, BOB, STRANGER = 0, 1001, 1002, 4242  # the stranger has no account
TEAM = 2000  # a group of Alice's
SOCKET = "/run/symd/symd.sock"
ID_COUNT = 65535
NAMESPACES = ("--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup")
ENV = {**CLEAN_ENV, "PATH": "/usr/local/bin:" + CLEAN_ENV["PATH"]}
ACCOUNTS = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"
                  f"alice:x:{ALICE}:{ALICE}::/home/{ALICE}:/bin/sh\n"
                  f"bob:x:{BOB}:{BOB}::/home/{BOB}:/bin/sh\n",
    "etc/group": f"root:x:0:\nnogroup:x:65534:\nalice:x:{ALICE}:\nbob:x:{BOB}:\n"
                 f"team:x:{TEAM}:alice\n",
}
PROGRAMS = ("bin/symd", "bin/symctl", "libexec/symd/symd-broker", "libexec/symd/symd-indexer")

SEND_SOCKETS = """
import socket, sys
kind, verb, path, count = sys.argv[1:]
out = socket.socket(fileno=0)
for _ in range(int(count)):
    with socket.socket(socket.AF_UNIX, int(kind)) as one:
        getattr(one, verb)(path)
        socket.send_fds(out, [b"."], [one.fileno()])
"""


def built_programs():
    return {f"usr/local/{name}": BUILD / name for name in PROGRAMS}


def first_subordinate_id(table):
    path = Path(table)
    uid = os.getuid()
    names = {str(uid), *(account.pw_name for account in pwd.getpwall() if account.pw_uid == uid)}
    text = path.read_text() if path.exists() else ""
    for owner, first, count in re.findall(r"^(.+):(\d+):(\d+)$", text, re.M):
        if owner in names and int(count) >= ID_COUNT:
            return int(first)
    pytest.skip(f"acting as several users takes root, or a range in {table}")


def id_maps():
    """For uids and for gids, rows of (inside, outside, count). Root inside is never the host's."""
    if os.geteuid() == 0:
        return [[(0, 1 << 28, ID_COUNT)]] * 2
    return [[(0, own, 1), (1, first_subordinate_id(table), ID_COUNT - 1)]
            for own, table in ((os.getuid(), "/etc/subuid"), (os.getgid(), "/etc/subgid"))]


def archive(files):
    """`files` maps a path in the machine to its text, or to a file or folder of the host's."""
    def readable(member):
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        for name, content in files.items():
            if isinstance(content, Path):
                tar.add(content, name, filter=readable)
            else:
                member = tarfile.TarInfo(name)
                member.size = len(content.encode())
                tar.addfile(member, io.BytesIO(content.encode()))
    return data.getvalue()


class Machine:
    def __init__(self, folder, files, init=("sh", "-c", "sleep infinity & wait"), env=None,
                 prepare=None):
        """`prepare` is given a pid from which the machine will start, and root's uid outside."""
        require_namespaces(*NAMESPACES, "--fork", "--mount-proc")
        maps = id_maps()
        self.log = folder / "machine.log"
        self.children = []
        holder = subprocess.Popen(["unshare", "--user", "cat"], stdin=subprocess.PIPE, env=ENV)
        with holder:
            self._map_ids(holder.pid, maps)
            script = Path(__file__).with_name("machine.sh").read_text()
            command = ["nsenter", "--user", f"--target={holder.pid}", "unshare", *NAMESPACES,
                       "--kill-child", "sh", "-c", script, "machine", *init]
            with self.log.open("ab") as log:
                self.outer = subprocess.Popen(
                    command, env={**ENV, **(env or {})}, cwd="/", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, stderr=log, start_new_session=True, umask=0o022,
                    preexec_fn=prepare and (lambda: prepare(os.getpid(), maps[0][0][1])))
            with self.outer.stdin as stream:
                stream.write(archive({**ACCOUNTS, **files}))
            with self.outer.stdout as said:
                assert said.readline() == b"ready\n", self.log.read_text()
        self.pid = int(run("pgrep", "-P", self.outer.pid).stdout)

    @staticmethod
    def _map_ids(pid, maps):
        own = os.readlink("/proc/self/ns/user")
        wait_until(lambda: os.readlink(f"/proc/{pid}/ns/user") != own, "a user namespace")
        for kind, rows in zip(("uid", "gid"), maps):
            if os.geteuid() == 0:
                result = run("tee", f"/proc/{pid}/{kind}_map", input="%d %d %d" % rows[0],
                             check=False)
            else:
                result = run(f"new{kind}map", pid, *(number for row in rows for number in row),
                             check=False)
            if result.returncode:
                pytest.skip(f"this host has no {kind}s to spare for several users")

    def close(self):
        """All processes of a pid namespace die with its first."""
        if self.outer.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
        for child in self.children:
            child.wait()
        self.outer.wait()

    def command(self, uid, words):
        return ["nsenter", "--user", *NAMESPACES, f"--target={self.pid}", f"--setuid={uid}",
                f"--setgid={uid}", *map(str, words)]

    def run(self, uid, *words, env=None, **options):
        return run(*self.command(uid, words), env={**ENV, "HOME": f"/home/{uid}", **(env or {})},
                   umask=0o022, **options)

    def shell(self, uid, script, **options):
        return self.run(uid, "sh", "-ec", script, **options).stdout

    def spawn(self, uid, *words):
        with self.log.open("ab") as log:
            self.children.append(subprocess.Popen(self.command(uid, words), env=ENV, stderr=log,
                                                  stdin=subprocess.DEVNULL))
        return self.children[-1]

    def write(self, path, text, uid=ROOT_UID):
        self.shell(uid, f"mkdir -p {os.path.dirname(path)}; cat >{path}", input=text,
                   text=isinstance(text, str))

    def put(self, uid, source, path):
        self.write(path, source.read_bytes(), uid)
        self.run(uid, "chmod", "755", path)

    def make_home(self, uid):
        self.run(ROOT_UID, "install", "-d", "-m700", f"-o{uid}", f"-g{uid}", f"/home/{uid}")

    def sockets(self, uid, count=1, path=SOCKET, kind=socket.SOCK_SEQPACKET, verb="connect"):
        """Sockets that a process of the user's has connected, or bound, and handed out."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        words = ("python3", "-IS", "-c", SEND_SOCKETS, int(kind), verb, path, count)
        with ours, subprocess.Popen(self.command(uid, words), env=ENV, stdin=theirs):
            theirs.close()
            made = [socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) for _ in range(count)]
        for one in made:
            one.settimeout(60)
        return made

    def ctl(self, uid, *arguments, env=None, **options):
        """With a deadline that a loaded host can keep."""
        return self.run(uid, "symctl", *arguments,
                        env={"SYMD_DEADLINE_MS": "30000", **(env or {})}, **options)

    def json(self, uid, *arguments):
        lines = self.ctl(uid, *arguments, "--format", "json").stdout.splitlines()
        return [json.loads(line) for line in lines]

    def status(self, uid):
        return self.json(uid, "status")[0]

    def submit(self, uid, raw_report):
        """A daemon that stalls or refuses must not pass because symctl made up for it."""
        result = self.ctl(uid, "submit", "-", input=json.dumps(raw_report))
        assert result.stderr == ""
        return result.stdout.strip()

    def is_stored(self, uid, report_id):
        """Asks no daemon, and so starts none."""
        path = f"/var/lib/symd/{uid}/reports/{report_id}"
        return self.run(uid, "test", "-d", path, check=False).returncode == 0

    def servers(self):
        """The uid of each running server."""
        table = self.run(ROOT_UID, "ps", "-o", "uid=", "-C", "symd", check=False).stdout
        return sorted(map(int, table.split()))

    def process_status(self, pid):
        lines = self.run(ROOT_UID, "cat", f"/proc/{pid}/status").stdout.splitlines()
        return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
