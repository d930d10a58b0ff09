/* The journal: each report from its acknowledgement until it is stored.
 *
 * A server appends to segments of its own, which it keeps locked. A segment that nobody has locked
 * was left by a server that died, and any other adopts it. Entries are not synced to the disk: they
 * survive the death of the server, but not of the machine. */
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
};

struct journal_recovery {
    /* Takes over the ticket of a pending entry. `message` lasts only for the call. */
    void (*pending)(void *context, const struct journal_entry *entry);
    /* Is given bytes that are not a whole entry. Until it returns 0 they stay in the journal. */
    int (*damaged)(void *context, struct bytes bytes);
    void *context;
};

/* `state_directory` must outlive the journal. Logs its errors. */
int journal_create(const char *state_directory, struct journal **journal);
/* Entries that are still pending stay for the next server. */
void journal_destroy(struct journal *journal);

/* Adopts the segments that dead servers left. */
int journal_recover(struct journal *journal, const struct journal_recovery *recovery);

int journal_append(struct journal *journal, uint64_t received, struct bytes message,
                   struct journal_ticket *ticket);

/* Reads a pending entry's message again, into `size` bytes at `message`. */
int journal_read(const struct journal_ticket *ticket, void *message);

/* Records how many servers will have died while working on the entry, if this one does now. */
void journal_set_attempts(const struct journal_ticket *ticket, uint8_t attempts);

/* Ends an entry, once its report is stored or set aside. */
void journal_complete(struct journal *journal, struct journal_ticket *ticket);

/* Removes the current segment if it has nothing pending. */
void journal_trim(struct journal *journal);

/* How many entries are pending, whether their servers live or not. A server must not call this:
 * closing the files would end its locks on them. */
size_t journal_count_pending(const char *state_directory);
