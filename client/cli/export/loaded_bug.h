/* A bug with its latest report, and its location in that. */
#pragma once

#include "client/cli/export/export.h"
#include "lib/report/origin.h"

struct loaded_bug {
    struct report
        report; /* if it cannot be read, one with only the catalog's position as its top */
    bool has_report;
    const char *file; /* from the checkout's root, or NULL if the location is outside */
    uint32_t line;
    const char *place; /* for people: "src/table.c:3", or else the position that is known, or "" */
};

#define AUTO_LOADED_BUG __attribute__((cleanup(loaded_bug_deinit)))

/* The bug is usable even after an error, which the job notes. The job's checkout answers for this
 * report until the next is loaded. */
void loaded_bug_init(struct loaded_bug *bug, const struct export_job *job,
                     const struct group *group);
void loaded_bug_deinit(struct loaded_bug *bug);

/* The name of the function where the walk is, without a C++ function's parameters, or "??". */
const char *loaded_bug_function(const struct stack_walk *walk);

/* Appends "FILE:LINE" for that place, from the checkout's root if it is there, or else
 * "MODULE+OFFSET". It is not escaped. */
void loaded_bug_add_place(struct buffer *out, struct checkout *checkout,
                          const struct stack_walk *walk);
