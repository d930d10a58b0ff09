/* What the pipeline, the finisher and the publisher pass between them. */
#pragma once

#include "daemon/server/indexing.h"
#include "lib/base/hash.h"
#include "lib/store/folder.h"
#include "lib/store/journal.h"
#include "lib/store/run_record.h"

/* A report from its acknowledgement until it is stored. */
struct task {
    struct acquisition acquisition; /* first, so that its callback can find the task */
    TAILQ_ENTRY(task) link;
    STAILQ_ENTRY(task) queue_link; /* of the finisher, and then of the publisher */
    uint64_t serial;
    uint8_t id[WIRE_ID_SIZE];
    char run[RUN_ID_TEXT_SIZE]; /* as far as it fits */
    uint64_t received, started;
    struct journal_ticket ticket;
    bool recovered; /* from a journal or a spool, so it may be what ended an earlier server */
    int stalled;    /* the error for which it waits to be tried again, or 0 */
    struct connection *unanswered; /* its client, while the acknowledgement is held back */
    uint64_t flush;                /* which that waits for, or 0 */
    struct report report;
    bool is_prepared;
    bool may_be_counted;            /* so it is not rendered before its signature is known */
    uint8_t digest[HASH_WIDE_SIZE]; /* of the records of such a one */
    struct store_item item;         /* empty until the report is finished */
    int outcome;                    /* of store_publish */
};

/* Brackets work on a recovered report, so that the journal tells if the server dies of it. */
static inline void task_mark_in_hand(const struct task *task, bool in_hand)
{
    if (task->recovered)
        journal_set_attempts(&task->ticket, (uint8_t)(task->ticket.attempts + in_hand));
}
