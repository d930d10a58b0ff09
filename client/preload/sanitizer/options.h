/* The sanitizers' options that tell how a report will look, and whether the process survives it. */
#pragma once

#include <stdbool.h>

enum {
    OPTION_TEXT_SIZE = 512
};

/* All zero is the runtimes' default. */
struct runtime_options {
    bool recovers; /* halt_on_error=0 */
    bool no_summary;
    bool no_symbolize;
    bool no_external_symbolizer;
    bool needs_names; /* its frames cannot be rebuilt from placeholders, or also go to syslog */
    bool undefined_prints_stack;
    char strip_path_prefix[OPTION_TEXT_SIZE];
};

/* Applies a text such as ASAN_OPTIONS, and the files that it includes. */
void options_parse(struct runtime_options *options, const char *text);
