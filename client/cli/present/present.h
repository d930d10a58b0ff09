/* A report's text for a person to read: with colour, and with source lines. */
#pragma once

#include "client/cli/present/excerpt.h"
#include "lib/store/store.h"

struct presentation {
    struct excerpt_style style;
    bool as_json; /* only for a stored report: its one line of JSON, in place of all else */
    bool with_source;
    bool with_cause;            /* the test, the input and the command follow the text */
    const struct report *cause; /* whose those are, if not the report's own */
};

/* What suits the descriptor: colour and source on a terminal, and the cause on standard output. On
 * standard error a report stands where its process would have printed it. */
struct presentation present_default(int fd);

/* Appends `text`, which is that of the finished `report`. */
void present_report(struct buffer *out, const struct report *report, struct bytes text,
                    struct presentation how);

/* As present_report, for a stored report. Logs its errors. */
int present_stored(struct buffer *out, const struct store *store, const char *id,
                   struct presentation how);
