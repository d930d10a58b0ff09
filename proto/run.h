/* What `symctl run` and the processes under it say to each other. docs/formats.md describes it.
 *
 * Each process maps the run's mailbox as it starts, and later copies wire messages into it. That
 * takes no descriptor and no system call, so it still works in a sandbox, in a jail and at any
 * limit. The run has all that a process printed before it was killed. */
#pragma once

#include "proto/wire.h"

/* The run sets these for its command. An empty folder takes a process out of the run. */
#define ENV_RUN_FOLDER "SYMD_RUN_FOLDER"
#define ENV_RUN_KEY "SYMD_RUN_KEY"       /* a public name, a secret, and the run's uid in decimal */
#define ENV_RUN_STDERR "SYMD_RUN_STDERR" /* "DEVICE:INODE" of the run's own, in hex */
#define ENV_DEFER "SYMD_DEFER"
#define ENV_KEEP_LIBRARIES "SYMD_KEEP_LIBRARIES"
/* How many seccomp filters are known to allow the preload's system calls. */
#define ENV_FILTERS "SYMD_FILTERS"

/* The mailbox is a file in the run's folder. A process that cannot open it, as another user or with
 * a /tmp of its own, asks at the door: it connects to the abstract address RUN_DOOR_PREFIX + the
 * public name, sends the key, and gets one byte with the mailbox's descriptor. */
#define RUN_MAILBOX_NAME "mailbox"
#define RUN_DOOR_PREFIX "symd-run-"

/* A report has this note if it went to the daemon or the spool, past a mailbox that was out of
 * reach, and its text is on the run's stderr already. */
#define PRINTED_NOTE "printed"

enum {
    RUN_NAME_LENGTH = 16,
    RUN_SECRET_LENGTH = 32,
    RUN_KEY_SIZE = RUN_NAME_LENGTH + RUN_SECRET_LENGTH + 12,
    RUN_STREAM_NAME_SIZE = 40,
    RUN_RING_SIZE = 1024 * 1024,
    RUN_MESSAGE_MAX = RUN_RING_SIZE / 2,
    RUN_REPLY_MAX = 20 * 1024,
};

/* A SUBMIT message in the mailbox has a PART record, which says what the others are. For the first
 * three kinds, the message's id names a stream: all that one thread's sanitizers print. */
enum run_part_kind {
    RUN_PART_TEXT = 0,   /* a LOG, and any MODULEs that the stream has not had yet */
    RUN_PART_END = 1,    /* nothing more belongs to the text so far */
    RUN_PART_FILE = 2,   /* an INPUT: a fuzzer is about to write this file */
    RUN_PART_REPORT = 3, /* a whole raw report, under the message's id */
    RUN_PART_BLIND = 4,  /* the run may miss a finding of `program`, whose file may be lent */
    RUN_PART_KIND_COUNT,
};

enum run_part_flag {
    /* The message describes the process anew: its PROCESS, NOTEs and MODULEs replace the stream's.
     */
    RUN_PART_DESCRIBES = 1 << 0,
    /* The text was meant for the run's stderr. With the first flag the process writes it there, and
     * with the second it leaves that to the run. */
    RUN_PART_WRITTEN = 1 << 1,
    RUN_PART_UNWRITTEN = 1 << 2,
    RUN_PART_LACKS_NAMES = 1 << 3, /* so the finished report is printed in its place */
    RUN_PART_FATAL = 1 << 4,       /* the runtime is ending the process */
    RUN_PART_FUZZER = 1 << 5,
    /* What the runtime's options say of the way in which its reports end. */
    RUN_PART_HAS_SUMMARY = 1 << 6,
    RUN_PART_UNDEFINED_HAS_SUMMARY = 1 << 7,
    RUN_PART_UNDEFINED_HAS_STACK = 1 << 8,
};

enum run_blind_reason {
    RUN_BLIND_PRIVATE = 0,
    RUN_BLIND_NO_MEMORY = 1,
    RUN_BLIND_UNKNOWN_RUNTIME = 2,
    RUN_BLIND_OUT_OF_REACH = 3,
    RUN_BLIND_NOT_STORED = 4,
    RUN_BLIND_BUSY = 5,
    RUN_BLIND_STARTS_CONFINED = 6,
    RUN_BLIND_CRASHED_CONFINED = 7,
    RUN_BLIND_ENVIRONMENT = 8,
    RUN_BLIND_NO_SIGNAL_STACK = 9,
    RUN_BLIND_OTHER_PRELOAD = 10,
    RUN_BLIND_LEAKS_OMITTED = 11,
    RUN_BLIND_INNER_RUN = 12,
    /* These take no preload, which matters only if the program has a sanitizer. */
    RUN_BLIND_STATIC = 13,
    RUN_BLIND_FOREIGN = 14,
    RUN_BLIND_SETUID = 15,
    RUN_BLIND_NO_PRELOAD = 16,
    RUN_BLIND_NOT_FOLLOWED = 17,
    RUN_BLIND_REASON_COUNT,
};

/* The fields of a PART record: u8 kind, u16 detail, u32 pid, u64 namespace, and two strings. */
struct run_part {
    enum run_part_kind kind;
    uint16_t detail;        /* an enum run_blind_reason for RUN_PART_BLIND, or else the flags */
    uint32_t pid;           /* as the process knows it */
    uint64_t pid_namespace; /* the inode of the process's, or 0 if it is not given */
    struct bytes program;
    /* A u32 for each descriptor that a socket would have passed. The process keeps them open until
     * the run has taken the message, and the run opens them through /proc. */
    struct bytes lent;
};

void run_put_part(struct wire_writer *writer, const struct run_part *part);

/* Finds the PART among the records. False if there is none, or if it is malformed. */
bool run_get_part(struct bytes records, struct run_part *part);

/* In the ring, each message follows one of these, and is padded to a multiple of its size. */
struct run_entry {
    uint64_t stamp; /* the entry's position, plus one of the two values below */
    uint64_t size;
};

enum {
    RUN_ENTRY_SIZED = 1, /* `size` is set, and the message is being copied */
    RUN_ENTRY_WHOLE = 2,
};

/* In `reserved`, once the run has ended. */
#define RUN_MAILBOX_CLOSED (UINT64_C(1) << 63)

/* Any number of processes write, and one thread of the run reads. A position counts the bytes that
 * have ever passed through the ring. Everything but `is_gate` is accessed atomically. */
struct run_mailbox {
    uint64_t reserved;   /* the position up to which writers have claimed room */
    uint64_t taken;      /* the position up to which the run has dealt with the messages */
    uint64_t stalled_at; /* `taken` + 1 when a process last gave up waiting for it to grow */
    uint32_t is_gate;
    uint32_t reader;      /* a robust futex, which the kernel marks when the reader has died */
    uint32_t is_asleep;   /* the futex on which the reader sleeps */
    uint32_t has_waiters; /* the futex on which writers wait for `taken` */
    uint32_t must_poll;   /* some process may make no system call, and so cannot wake the reader */
    uint32_t joined;      /* how many programs have named a stream */
    uint32_t lost;        /* how many messages found no room */
    uint32_t watched;     /* how many programs have started with a sanitizer that is heard */
    uint32_t reply_size;
    /* The reply to the LOOKUP message that ends at this position, which is 0 while it is written.
     */
    uint64_t reply_to;
    uint8_t reply[RUN_REPLY_MAX];
    struct run_entry ring[RUN_RING_SIZE / sizeof(struct run_entry)];
};

static inline struct run_entry *run_entry_at(struct run_mailbox *mailbox, uint64_t position)
{
    return &mailbox->ring[position % RUN_RING_SIZE / sizeof(struct run_entry)];
}

/* The room that a message takes in the ring. */
static inline uint64_t run_entry_span(uint64_t size)
{
    return sizeof(struct run_entry) + size + -size % sizeof(struct run_entry);
}
