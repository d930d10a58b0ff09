/* What keeps an export within the limits of those who read it. */
#pragma once

#include "client/cli/export/export.h"
#include "lib/base/span.h"

/* Writes one bug's item to an empty buffer, or leaves that empty if the document is full. */
typedef void export_writer(void *context, const struct group *group, struct buffer *item);

struct export_body {
    struct buffer text;
    size_t new_left_out, known_left_out;
};

/* Offers the writer the new bugs and then the known ones, in the grouping's order, until it is
 * full. The body has its items in the order of the grouping, with `separator` between them. Logs
 * a lack of memory. */
int export_fit(const struct export_job *job, export_writer *write, void *context,
               const char *separator, struct export_body *body);
