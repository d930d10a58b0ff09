/* The journal: each report from its acknowledgement until the store has it on the disk.
 *
 * A server appends to segments of its own, which it keeps locked. A segment that nobody has locked
 * was left by a server that died, and any other adopts it. An entry survives the death of its
 * server at once, and that of the machine after the next flush. */
#pragma once

#include "proto/cursor.h"

struct journal;
struct journal_segment;

/* Stands for one pending entry. */
struct journal_ticket {
    struct journal_segment *segment; /* NULL for none */
    uint64_t offset;
    uint32_t size;
    uint8_t attempts;
};

struct journal_entry {
    struct journal_ticket ticket;
    uint64_t received;
    struct bytes message;
    bool was_stored; /* see journal_mark_stored */
};

struct journal_recovery {
    /* Takes over the ticket of a pending entry. `message` lasts only for the call. */
    void (*pending)(void *context, const struct journal_entry *entry);
    /* Is given bytes that are not a whole entry. Until it returns 0 they stay in the journal. */
    int (*damaged)(void *context, struct bytes bytes);
    void *context;
    /* If it is set, it is asked before each segment. */
    bool (*is_full)(void *context);
};

/* `state_directory` must outlive the journal. Logs its errors. */
int journal_create(const char *state_directory, struct journal **journal);
/* Entries that are still pending stay for the next server. */
void journal_destroy(struct journal *journal);

/* Adopts the segments that dead servers left. -EBUSY if some were left for lack of room. */
int journal_recover(struct journal *journal, const struct journal_recovery *recovery);

int journal_append(struct journal *journal, uint64_t received, struct bytes message,
                   struct journal_ticket *ticket);

/* Reads a pending entry's message again, into `size` bytes at `message`. */
int journal_read(const struct journal_ticket *ticket, void *message);

/* Records how many servers will have died while working on the entry, if this one does now. */
void journal_set_attempts(const struct journal_ticket *ticket, uint8_t attempts);

/* Notes that the entry's report is in the store. It is still recovered, since a power cut can take
 * the report from there. */
void journal_mark_stored(const struct journal_ticket *ticket);

/* Ends entries, once their reports are on the disk: stored or set aside. */
void journal_complete(struct journal *journal, const struct journal_ticket *tickets, size_t count);

/* A flush gets onto the disk all that was appended or adopted before it began. There is one at a
 * time. The second call does the waiting, and can be made by another thread while the journal is in
 * use. The third is given its result. */
void journal_begin_flush(struct journal *journal);
int journal_flush(const struct journal *journal);
void journal_end_flush(struct journal *journal, int error);

/* Removes the current segment if it has nothing pending. */
void journal_trim(struct journal *journal);

/* How many entries have reports that the store lacks, whether their servers live or not. A server
 * must not call this: closing the files would end its locks on them. */
size_t journal_count_pending(const char *state_directory);
