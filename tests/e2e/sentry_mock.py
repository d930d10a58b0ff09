"""A server on loopback that takes Sentry's envelopes, and answers as a test tells it to."""
import contextlib
import json
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from harness import SYMCTL, TIMEOUT

KEY = "5ca1ab1e0ddba11f00dfacade0c0ffee"
HANG_UP = 0
RAISE_LOOPBACK = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
"""
SEND_LISTENER = """
listener = socket.create_server(("127.0.0.1", 0))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
"""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        head, item, payload, rest = body.split(b"\n")
        event = json.loads(payload)
        assert json.loads(item) == {"type": "event", "length": len(payload)} and rest == b""
        assert json.loads(head)["event_id"] == event["event_id"]
        request = SimpleNamespace(path=self.path, headers=self.headers, body=body, event=event,
                                  id=event["event_id"], time=time.time())
        self.server.requests.append(request)
        answer = self.server.answer(request)
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status == HANG_UP:
            self.close_connection = True
            return
        if status == 200:
            self.server.events.append(event)
        # A careless server quotes the key.
        text = json.dumps({"detail": self.headers["X-Sentry-Auth"]}).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(text)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text)

    def log_message(self, *arguments):
        pass


class Sentry(ThreadingHTTPServer):
    """`answer` gets each request, and gives a status, or a status and headers."""

    def __init__(self, listener=None, tls=None):
        super().__init__(None, Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener or socket.create_server(("127.0.0.1", 0))
        self.port = self.socket.getsockname()[1]
        self.dsn = f"{'https' if tls else 'http'}://{KEY}@127.0.0.1:{self.port}/42"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.requests, self.events = [], []
        self.answer = lambda request: 200
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.socket.close()

    def answer_first(self, *answers):
        rest = iter(answers)
        self.answer = lambda request: next(rest, 200)

    def ids(self):
        return [event["event_id"] for event in self.events]

    def forward(self, symd, status=0, dsn=None, env=None):
        """Returns what the command said, which must never have the key."""
        result = symd.ctl("forward", env={"SYMD_SENTRY_DSN": dsn or self.dsn, **(env or {})},
                          check=False)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert KEY not in result.stderr
        return result.stderr

    @contextlib.contextmanager
    def forwarding(self, symd, *options):
        with subprocess.Popen([SYMCTL, "forward", *options], stdin=subprocess.DEVNULL,
                              env={**symd.env, "SYMD_SENTRY_DSN": self.dsn}) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait(TIMEOUT)


def sentry_in(machine):
    """A mock that listens on the loopback of a machine in private namespaces."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        machine.run(0, "python3", "-IS", "-c", RAISE_LOOPBACK + SEND_LISTENER, stdin=theirs)
        return Sentry(socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]))


def frames(owner):
    """Of an exception or a thread, innermost first."""
    return owner["stacktrace"]["frames"][::-1]


def exception(event):
    [value] = event["exception"]["values"]
    return value
