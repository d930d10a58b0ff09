/* The thread that reads a run's mailbox. Processes wait for it, so it leaves the daemon and the
 * store to the collector's own thread. */
#pragma once

#include <pthread.h>

#include "client/cli/run/inbox.h"
#include "client/cli/run/streams.h"

struct reader {
    int event; /* readable when there are findings, or when the thread has ended */
    _Atomic bool is_stopping, is_done;
    /* The rest is private. */
    struct inbox inbox;
    struct streams streams;
    char *socket;
    pthread_t thread;
    pthread_mutex_t lock; /* of `findings` */
    struct finding_list findings;
};

/* `socket` is the daemon's. Logs its errors. */
int reader_start(struct reader *reader, struct run_mailbox *mailbox, const char *socket,
                 bool is_quiet);

/* The next finding, which the caller then owns, or NULL. */
struct finding *reader_take(struct reader *reader);

/* Has it wait a moment for reports that are being printed, close the mailbox, and end. */
void reader_stop(struct reader *reader);

/* Call it once the thread is done. Returns how many messages were lost. */
size_t reader_finish(struct reader *reader);

/* Writes to the run's stderr, in one piece as far as the two threads are concerned. */
void reader_print(struct bytes text);
