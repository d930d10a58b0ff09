/* The inside of a filter, shared by its files. */
#pragma once

#include "client/cli/filter/filter.h"
#include "client/cli/filter/markup.h"
#include "client/cli/filter/process.h"
#include "lib/log/rebuild.h"

/* llvm-symbolizer's one line for a module and the mappings that follow it. */
struct module_line {
    const struct markup_context *context; /* NULL if no line is open */
    size_t module, first_mapping;
    struct buffer start;
    const char *ending;
};

struct filter {
    struct filter_options options;
    struct processes processes;
    struct markup_contexts contexts;
    struct rebuilder rebuilder;
    struct names markup_names; /* for markup outside reports */
    struct module_line module_line;
    bool warned_of_markup;

    /* The line in hand, without colours, and its process once that was asked for. */
    struct span line;
    struct process *process;
    struct buffer plain, converted, converted_plain;

    size_t collected_size; /* of all processes' reports */
    int store_error;
};

/* The process of the line in hand. */
struct process *filter_process(struct filter *filter);

/* Makes it the process that has just this prefix. */
struct process *filter_enter_process(struct filter *filter, struct span prefix);

/* The module that a place names, or NULL. */
const struct found_module *filter_find_module(struct filter *filter, struct process *process,
                                              const struct place *place);

/* Appends the line with its elements replaced. Inside a sanitizer's report that gives the lines of
 * a raw report, unless the filter is `markup_only`. */
void present_markup(struct filter *filter, struct editor *editor);

/* Ends the open module line, if there is one. */
void present_module_line(struct filter *filter, struct buffer *out);

/* Takes a line without colours for the store. */
void filing_add_line(struct filter *filter, struct span line);

/* Files the process's report as far as it has come. */
void filing_finish(struct filter *filter, struct process *process);
