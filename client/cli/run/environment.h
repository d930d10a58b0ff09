/* Executes the command of `symctl run`, with the variables that bring it under the run. */
#pragma once

#include "client/cli/run/collector.h"

struct sanitizer_options {
    const char *defer; /* NULL leaves the choice to the environment */
    bool keep_libraries;
};

struct environment {
    struct variable {
        const char *name, *value; /* a NULL value removes it */
    } *variables;
    size_t count;
    const char *preload;
    struct arena arena;
};

/* Works out the variables, and changes none yet. Logs its errors. */
int environment_init(struct environment *environment, const struct sanitizer_options *options,
                     struct collection *collection);
void environment_deinit(struct environment *environment);

/* Returns only with an error, which it logs. */
int environment_execute(const struct environment *environment, char **command);
