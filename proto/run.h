/* What `symctl run` and the processes under it say to each other. docs/formats.md describes it.
 *
 * A process sends SUBMIT messages that have a PART record, and gets no reply. The parts with one id
 * make one report, so the run has all that a process printed before it was killed. */
#pragma once

#include "proto/wire.h"

/* The run sets these for its command. An empty folder takes a process out of the run. */
#define ENV_RUN_FOLDER "SYMD_RUN_FOLDER"
#define ENV_RUN_KEY "SYMD_RUN_KEY"       /* a public name, a secret, and the run's uid in decimal */
#define ENV_RUN_STDERR "SYMD_RUN_STDERR" /* "DEVICE:INODE" of the run's own, in hex */
#define ENV_RUN_QUIET "SYMD_RUN_QUIET"
#define ENV_DEFER "SYMD_DEFER"
#define ENV_KEEP_LIBRARIES "SYMD_KEEP_LIBRARIES"

/* In the run's folder. The run also listens on the abstract address RUN_ADDRESS_PREFIX + the public
 * name, which a process can reach after it has changed its root, its mounts or its user. */
#define RUN_SOCKET_NAME "socket"
#define RUN_MAILBOX_NAME "mailbox"
#define RUN_ADDRESS_PREFIX "symd-run-"

enum {
    RUN_NAME_LENGTH = 16,
    RUN_SECRET_LENGTH = 32,
    RUN_KEY_SIZE = RUN_NAME_LENGTH + RUN_SECRET_LENGTH + 12,
    RUN_STREAM_NAME_SIZE = 40,
    /* A report's id ends in this many zeros if its process has printed it on the run's stderr. */
    RUN_SHOWN_MARK_SIZE = 7,
    RUN_MAILBOX_SIZE = 1024 * 1024,
};

enum run_part_kind {
    RUN_PART_OPEN = 0,  /* more of the report will follow */
    RUN_PART_WHOLE = 1, /* the report is whole, but the runtime may still add to it */
    RUN_PART_LAST = 2,  /* the report has ended */
    RUN_PART_TEXT = 3,  /* a LOG that is no report, to be printed after the report with this id */
    RUN_PART_UNCAPTURED = 4, /* a program's output is out of reach. Its file may come along */
};

enum run_part_flag {
    RUN_PART_FIRST = 1,
    RUN_PART_SHOWN = 2, /* the process prints the text so far on the run's stderr */
    /* The process is a fuzzer. An INPUT is then only a file that it wrote near the report. */
    RUN_PART_FUZZER = 4,
};

enum run_uncaptured_reason {
    RUN_UNCAPTURED_PRIVATE = 0,         /* it has a finding, but is not dumpable */
    RUN_UNCAPTURED_NO_MEMORY = 1,       /* it has a finding, but no memory for the text */
    RUN_UNCAPTURED_UNKNOWN_RUNTIME = 2, /* the place where its runtime prints was not found */
    RUN_UNCAPTURED_OUT_OF_REACH = 3, /* it starts where neither the run nor a daemon is in reach */
    RUN_UNCAPTURED_NOT_STORED = 4,   /* an inner run could not have its report stored */
    /* These take no preload, which matters only if the program has a sanitizer. */
    RUN_UNCAPTURED_STATIC = 5,
    RUN_UNCAPTURED_FOREIGN = 6,
    RUN_UNCAPTURED_SETUID = 7,
    RUN_UNCAPTURED_NO_PRELOAD = 8,
    RUN_UNCAPTURED_REASON_COUNT,
};

/* The fields of a PART record: string key, u8 kind, u8 detail, u32 pid, string program. */
struct run_part {
    struct bytes key;
    enum run_part_kind kind;
    uint8_t detail; /* an enum run_uncaptured_reason for RUN_PART_UNCAPTURED, or else the flags */
    uint32_t pid;
    struct bytes program; /* only for RUN_PART_UNCAPTURED */
};

void run_put_part(struct wire_writer *writer, const struct run_part *part);

/* Finds the PART among the records. False if there is none, or if it is malformed. */
bool run_get_part(struct bytes records, struct run_part *part);

/* A file that each process maps as it starts, for the messages that it later cannot send: a sandbox
 * or a limit can take its sockets away, but not a mapping. The run reads it when it ends. */
struct run_mailbox {
    uint32_t used;      /* grows past the room once a message has not fitted */
    uint32_t is_closed; /* the run has ended */
    /* Each entry is a u32 size and a message, padded to four bytes. The message's first byte is
     * written last, so the entry of a process that was killed meanwhile has no magic. */
    uint8_t entries[RUN_MAILBOX_SIZE - 2 * sizeof(uint32_t)];
};
