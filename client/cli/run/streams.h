/* Makes findings of the messages in a run's mailbox, and prints the text that is left to the run.
 * Each thread that prints has a stream, in which lib/log/stream.h finds the reports. */
#pragma once

#include "client/cli/run/finding.h"
#include "lib/base/table.h"

enum {
    STREAMS_PAUSE_MS = 300,    /* after which a report that is whole has ended */
    STREAMS_SILENCE_MS = 2000, /* after which one that is not has ended if its process has */
};

struct streams {
    void (*found)(void *context, struct finding *finding); /* which then owns it */
    void (*print)(struct bytes text);
    void *context;
    bool is_quiet;
    size_t lost; /* how many messages were damaged, or met with no memory */
    struct table by_id;
    size_t sweep_at; /* so many streams make it look for those whose process has ended */
    TAILQ_HEAD(, stream) timed;
};

/* Call it after setting the first four fields, with the rest zero. */
void streams_init(struct streams *streams);

/* Ends them all, and frees them. */
void streams_finish(struct streams *streams);

/* Takes a SUBMIT message, whose sender may still be waiting with the files that it lends. */
void streams_take(struct streams *streams, const uint8_t id[WIRE_ID_SIZE], struct bytes records,
                  uint64_t now_ms);

/* Ends the reports whose time has come. Returns the milliseconds until the next call, or -1. */
int streams_tend(struct streams *streams, uint64_t now_ms);

/* Whether a process that is still alive is in the middle of a report. */
bool streams_expect_more(const struct streams *streams);
