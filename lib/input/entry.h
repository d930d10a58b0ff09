/* One line of JSON from `journalctl -o json`, or from Docker's json-file driver. */
#pragma once

#include "lib/base/span.h"
#include "lib/base/timestamp.h"

struct entry {
    char time[TIMESTAMP_SIZE]; /* or "" */
    struct buffer source;      /* who wrote it, as in "host app[77]" or "stderr"; escaped */
    struct buffer message;     /* without the line ending at its end */
    bool goes_on;              /* its last line goes on in the source's next entry */
    bool was_omitted;          /* journalctl left the message out for its length */
};

/* False if the line is no such entry. The buffers of `entry` are used again. */
bool entry_read(struct span line, struct entry *entry);
void entry_deinit(struct entry *entry);
