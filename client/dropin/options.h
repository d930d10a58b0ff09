/* The command line of llvm-symbolizer-symd. */
#pragma once

#include "client/dropin/query.h"
#include "client/dropin/style.h"
#include "lib/base/arena.h"

struct symbolizer_options {
    struct style style;
    struct query preset; /* the module that all requests are about, if one was named */
    uint64_t adjustment;
    uint32_t context_lines;
    const char *debug_roots, *package_path; /* or NULL */
    bool filter_markup;
    char **addresses; /* NULL if there are none */
    struct arena arena;
};

/* Exits after --help, --version or an error. */
void symbolizer_parse_options(int argc, char **argv, struct symbolizer_options *options);
