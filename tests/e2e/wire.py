"""A client of the wire protocol, written from docs/formats.md."""
import array
import os
import socket
import struct

SUBMIT, LOOKUP, STATUS, WAIT, REPLY = range(1, 6)
(TITLE, PROCESS, MODULE, STACK, FRAMES, LOCATION, THREAD, NOTE, LOG, DESCRIPTORS, TRUNCATED, QUERY,
 SELECTOR, RESULT, ANSWER, PART) = range(1, 17)
OK, MALFORMED, TOO_LARGE, UNSUPPORTED, BUSY, NO_SPACE, DENIED, NOT_READY = range(8)
HEADER = struct.Struct("<4sHHI16s")
PACKET_MAX = 65536
ANY_MODULE = 0xffff
NO_THREAD = 2**64 - 1


def string(text):
    data = text if isinstance(text, bytes) else os.fsencode(text)
    return struct.pack("<I", len(data)) + data


def record(kind, fields=b""):
    return struct.pack("<H", kind) + string(fields)


def message(records, kind=SUBMIT, version=1, report_id=None):
    return HEADER.pack(b"SYMD", version, kind, len(records), report_id or os.urandom(16)) + records


def id_of(whole_message):
    return HEADER.unpack_from(whole_message)[4].hex()


def title(text, kind=""):
    return record(TITLE, string(text) + string(kind) + string(""))


def process(pid, program="", directory="", arguments=(), run=""):
    return record(PROCESS, struct.pack("<IH", pid, 62) + string(program) + string(directory)
                  + string("".join(word + "\0" for word in arguments)) + string(run))


def module(path, bias, size=0x100000, build_id=b""):
    return record(MODULE, struct.pack("<QQQI40x", bias, bias, bias + size, 0) + string(build_id)
                  + string(path))


def descriptors(*module_numbers):
    return record(DESCRIPTORS, struct.pack(f"<{len(module_numbers)}H", *module_numbers))


def stack(pcs, kind=0, name=""):
    return (record(STACK, struct.pack("<QB", NO_THREAD, 0) + string(name))
            + record(FRAMES, b"".join(struct.pack("<QBH", pc, kind, ANY_MODULE) for pc in pcs)))


def location(kind, address, size=0, thread=NO_THREAD, descriptor=0):
    return record(LOCATION, struct.pack("<BHQQQI", kind, ANY_MODULE, address, size, thread,
                                        descriptor) + string(""))


def thread(number, parent, name):
    return record(THREAD, struct.pack("<QQ", number, parent) + string(name))


def query(address, kind=0, flags=0, capacity=16384):
    return record(QUERY, struct.pack("<BBHIQ", kind, flags, 0, capacity, address))


def connect(path):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    connection.settimeout(60)
    return connection


def send(connection, data, fds=()):
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))] if fds else []
    for start in range(0, len(data), PACKET_MAX):
        connection.sendmsg([data[start:start + PACKET_MAX]], [] if start else rights)


def receive(connection):
    """The reply's result, its text and its answers."""
    try:
        data = connection.recv(PACKET_MAX)
    except ConnectionResetError:  # the daemon closed with input unread, maybe after a refusal
        data = connection.recv(PACKET_MAX)
    if not data:
        raise ConnectionResetError
    while len(data) < HEADER.size + HEADER.unpack_from(data)[3]:
        data += connection.recv(PACKET_MAX)
    fields, rest = [], data[HEADER.size:]
    while rest:
        _, size = struct.unpack_from("<HI", rest)
        fields.append(rest[6:6 + size])
        rest = rest[6 + size:]
    return fields[0][0], fields[0][6:].decode(), [answer.decode() for answer in fields[1:]]


def exchange(path, data, fds=()):
    with connect(path) as connection:
        try:
            send(connection, data, fds)
        except (BrokenPipeError, ConnectionResetError):
            pass
        return receive(connection)
