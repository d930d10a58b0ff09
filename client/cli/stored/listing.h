/* A report as one line, and the options of the commands that print such lines. */
#pragma once

#include <jansson.h>

#include "client/cli/stored/view.h"

struct listing_options {
    bool json, wait;
    uint64_t limit;
    struct selection selection;
};

struct option_row listing_format_option(bool *json);
struct option_row listing_limit_option(uint64_t *limit, const char *help);
struct option_row listing_wait_option(bool *wait);

/* Reads the reports that the options ask for. The view must be ended even after an error. */
int listing_open(struct view *view, const struct listing_options *options);

/* Appends "2026-01-31T23:59:59Z". */
void listing_add_time(struct buffer *out, uint64_t microseconds);

/* Appends the base name of a program, or "-". */
void listing_add_program(struct buffer *out, const char *program);

/* Prints the report's line. Logs its errors. */
int listing_print(const struct catalog_entry *entry, bool json);
