/* A file of the signatures of known bugs.
 *
 * A line starts with a signature, or is a JSON object with one, so what `groups`, `list --format
 * json` and the summary of `run` print can be used as it is. # starts a comment. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/table.h"

/* All zero is no baseline, and knows no bug. */
struct baseline {
    const char *path;
    struct table signatures;
    const char **listed; /* the same, each once, in the file's order */
    size_t count;
    struct arena arena;
};

#define AUTO_BASELINE __attribute__((cleanup(baseline_deinit)))

/* Does nothing if `path` is NULL. Logs its errors, which name the line. */
int baseline_load(struct baseline *baseline, const char *path);
void baseline_deinit(struct baseline *baseline);

bool baseline_has(const struct baseline *baseline, const char *signature);
