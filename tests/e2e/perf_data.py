"""A perf.data file of one process, with samples at chosen addresses."""
import struct

HEADER_SIZE, ATTRIBUTE_SIZE, PID = 104, 64, 1000
SOFTWARE_EVENT, SAMPLE_IP_AND_TID = 1, 3
RECORD_MMAP, RECORD_SAMPLE, IN_USER_MODE = 1, 9, 2


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("=IHH", kind, IN_USER_MODE, 8 + len(body)) + body


def profile(program, base, addresses):
    attribute = struct.pack("=IIQQQ", SOFTWARE_EVENT, ATTRIBUTE_SIZE, 0, 1, SAMPLE_IP_AND_TID)
    attribute = attribute.ljust(ATTRIBUTE_SIZE + 16, b"\0")  # and an empty list of ids
    data = record(RECORD_MMAP, struct.pack("=IIQQQ", PID, PID, base, 0x100000, 0)
                  + bytes(program) + b"\0")
    data += b"".join(record(RECORD_SAMPLE, struct.pack("=QII", at, PID, PID)) for at in addresses)
    header = b"PERFILE2" + struct.pack("=6Q", HEADER_SIZE, len(attribute), HEADER_SIZE,
                                       len(attribute), HEADER_SIZE + len(attribute), len(data))
    return header.ljust(HEADER_SIZE, b"\0") + attribute + data
