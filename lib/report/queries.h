/* A LOOKUP request, as the server and a process's own symbolizer answer it. */
#pragma once

#include "lib/report/report.h"

struct queries {
    struct report modules; /* a report with nothing else */
    struct module_query {
        uint16_t module;
        struct wire_query query;
    } *items;
    size_t count;
    bool no_wait;
};

/* Takes descriptors as report_from_records does. Returns report_check(&queries->modules), and that
 * report needs report_deinit either way. */
int queries_init(struct queries *queries, struct bytes records, int *fds, size_t fd_count);

/* Replaces `out` with an ANSWER record for each. It needs and returns what report_resolve does. */
int queries_answer(struct queries *queries, struct cache *cache, struct buffer *out);
