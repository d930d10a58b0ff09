/* What the catalog knows of one report. */
#pragma once

#include "lib/report/report.h"

enum catalog_field {
    CATALOG_ID,
    CATALOG_SIGNATURE,
    CATALOG_RUN,
    CATALOG_KIND,
    CATALOG_TOOL,
    CATALOG_PROGRAM,
    CATALOG_TITLE,
    CATALOG_FUNCTION, /* of the top frame, as is the next */
    CATALOG_POSITION,
    CATALOG_TEST,
    CATALOG_INPUT,
    /* A catalog of version 2 has only the fields above. */
    CATALOG_RELEASE,
    CATALOG_HOST,
    CATALOG_STARTED_AS, /* a script, or the command's first word unless that is the program */
    CATALOG_FORMERLY,
    /* One of version 3 has only those above. */
    CATALOG_ALLOCATIONS,
    CATALOG_FIELD_COUNT,
};

enum {
    CATALOG_FIELD_MAX =
        1024 /* longer fields are cut, but for the input; the report has them whole */
};

/* The values are those in the catalog's file. */
enum catalog_state {
    CATALOG_STORED = 0,
    CATALOG_COUNTED = 1, /* never written, since its bug had enough reports */
    CATALOG_PRUNED = 2,
};

struct catalog_entry {
    uint64_t sequence; /* grows with each entry that is added to one catalog */
    enum catalog_state state;
    uint64_t received, bytes, input_size;
    const char *fields[CATALOG_FIELD_COUNT];
};

/* Each field's name as a column, and as a key in JSON. */
extern const char *const catalog_field_names[CATALOG_FIELD_COUNT];

/* Copies the fields into `memory`, cut to their limits, and points them there. They are all empty
 * after -ENOMEM. */
int catalog_entry_keep(struct catalog_entry *entry, struct buffer *memory);

/* The same for the entry of a finished report, all but its `bytes`. */
int catalog_entry_describe(struct catalog_entry *entry, const struct report *report,
                           struct buffer *memory);

/* An id becomes a folder's name, so one from elsewhere must be nothing but an id. */
bool catalog_is_id(const char *text);
