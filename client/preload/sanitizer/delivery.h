/* Gets a sanitizer's report out of the process. Under `symctl run` it goes there in parts, as it is
 * printed. Otherwise it goes to the daemon when it is whole. The caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/output.h"
#include "proto/run.h"

enum route {
    ROUTE_RUN,
    ROUTE_MAILBOX, /* the run's, for the rest of the report */
    ROUTE_DAEMON,
    ROUTE_DONE, /* the daemon has had the report, or nobody may have it */
};

struct delivery {
    enum route route;
    uint8_t id[WIRE_ID_SIZE];
    uint32_t serial; /* of the report, in this process */
    size_t parts, modules_sent, text_sent;
    bool is_truncated;
};

void delivery_begin(struct delivery *delivery);

/* Passes on the report, which is the first `size` bytes of `text` so far. `is_shown` tells that the
 * run's stderr is getting all of those from this process. The route may change. */
void delivery_send(struct delivery *delivery, struct runtime *runtime, const struct text *text,
                   size_t size, enum run_part_kind kind, bool is_shown);

/* Finds out whether the program is a fuzzer. It is for a process that has a runtime. */
void delivery_start(void);

/* libFuzzer saves the input before the report of a timeout, and after any other. So the run is told
 * of the last file that is written before a report, and of the reporting thread's first one after
 * it. The first of these needs no lock. */
bool delivery_watches_files(void);
void delivery_note_file(const char *path);

/* Has the run print `text` after the last report of this delivery. False if it cannot. */
bool delivery_send_text(const struct delivery *delivery, const struct text *text);
