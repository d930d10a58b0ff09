/* The files that `symctl triage` runs a command on. */
#pragma once

#include <stdint.h>

#include "lib/base/arena.h"

enum {
    INPUTS_MAX = 1000000
};

/* All zero is an empty list. */
struct inputs {
    const char **paths; /* absolute, and sorted */
    size_t count;
    struct arena arena;
};

/* Lists a folder's files, or those under `crashes` and `hangs` if it is AFL++'s output. Hidden
 * files and AFL++'s README.txt are no inputs. Logs its errors. */
int inputs_find(struct inputs *inputs, const char *folder);
