/* The way of a report: journal, flush, acknowledge, get symbols, finish, store, checkpoint. */
#pragma once

#include "daemon/server/connection.h"
#include "daemon/server/repeats.h"
#include "daemon/server/task.h"

enum {
    UNJOURNALED_MAX = 64
};

/* A report that the journal had no room for. Its client's spool may have had none either. */
struct unjournaled {
    uint8_t id[WIRE_ID_SIZE];
    char run[RUN_ID_TEXT_SIZE];
    int error;
};

struct pipeline {
    TAILQ_HEAD(tasks, task) tasks; /* by serial */
    struct table by_id;
    struct repeats repeats;
    uint64_t last_serial, count, stalled_count;
    int store_error;                                 /* of the last attempt to store */
    struct unjournaled unjournaled[UNJOURNALED_MAX]; /* the latest */
    uint64_t unjournaled_count;
    double allowance, allowance_time;
    ev_timer retry, release;
};

void pipeline_init(struct server *server);
/* What is pending stays in the journal. */
void pipeline_deinit(struct server *server);

/* Journals the request's report, which must be new, and replies to it. */
void pipeline_submit(struct server *server, const struct request *request);

/* Takes over a journal entry that has no client. */
void pipeline_adopt(struct server *server, const struct journal_entry *entry);

/* Called by the publisher, in the loop, with the task's `outcome` set. */
void pipeline_published(struct server *server, struct task *task);

bool pipeline_is_full(const struct server *server);

/* Why the journal lately refused a report that has not come again, of this run or of one inside
 * it. Otherwise 0. */
int pipeline_loss(const struct server *server, const char *run);

/* Whether a report with this id is pending, or stored and whole. */
bool pipeline_knows(const struct server *server, const uint8_t id[WIRE_ID_SIZE]);
