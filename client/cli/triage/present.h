/* A report's text for a person to read: with colour, and with source lines. */
#pragma once

#include "client/cli/triage/excerpt.h"
#include "lib/store/store.h"

struct presentation {
    struct excerpt_style style;
    bool with_source;
};

/* What suits the descriptor: nothing but the text, unless it is a terminal. */
struct presentation present_default(int fd);

/* Appends `text`, which is that of the finished `report`. */
void present_report(struct buffer *out, const struct report *report, struct bytes text,
                    struct presentation how);

/* The same for a stored report. Logs its errors. */
int present_stored(struct buffer *out, const struct store *store, const char *id,
                   struct presentation how);

/* Appends a stored report's JSON, which is one line. Logs its errors. */
int present_stored_json(struct buffer *out, const struct store *store, const char *id);
