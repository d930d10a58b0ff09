/* The inside of a filter, shared by its files. They call each other in this order only: filter.c,
 * then fit.c, markup_output.c and collect.c, then label.c and verdict.c, then locate.c, then
 * process.c. */
#pragma once

#include "lib/filter/filter.h"
#include "lib/filter/fit.h"
#include "lib/filter/markup.h"
#include "lib/filter/process.h"
#include "lib/log/dialect/reader.h"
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
    struct log_reader reader;
    struct processes processes;
    struct markup_contexts contexts;
    struct rebuilder rebuilder;
    struct module_line module_line;
    struct fit fit;
    uint64_t line_count;
    unsigned patience; /* for filter_patience */
    bool warned_of_markup;
    /* Frames that have an address alone: how many in a row had no module, and whether any had one.
     */
    unsigned unplaced_count;
    bool has_placed, warned_of_unplaced;

    /* The line in hand without colours, the lines that it has become, and one of those. */
    struct buffer plain, converted, converted_plain;

    size_t collected_size; /* of all processes' reports */
    int store_error;
};
