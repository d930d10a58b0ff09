/* A file of the signatures of known bugs.
 *
 * A line starts with a signature, or is a JSON object with one, so what `groups`, `list --format
 * json` and the summary of `run` print can be used as it is. # starts a comment. */
#pragma once

#include "lib/base/span.h"
#include "lib/base/table.h"
#include "lib/store/store.h"

struct baseline_bug {
    const char *signature;
    /* The signatures that the store's reports of it have now, if not its own. */
    const char **successors;
    size_t successor_count;
    /* Of the reports with its stem, the newest has its own signature, or another. */
    bool is_current, is_outrun;
};

struct baseline_line {
    struct span text;         /* as it is in the file, with its line ending */
    struct baseline_bug *bug; /* NULL for a comment */
    struct baseline_line *next;
};

/* All zero is no baseline, and knows no bug. */
struct baseline {
    const char *path;
    struct buffer text;
    struct baseline_line *lines;
    struct table bugs;  /* of the file, by signature */
    struct table known; /* further signatures of those bugs */
    /* The file's signatures, each once, in its order. Successors stand for those that have any. */
    const char **listed;
    size_t count;
    struct arena arena;
};

#define AUTO_BASELINE __attribute__((cleanup(baseline_deinit)))

/* Does nothing if `path` is NULL. Logs its errors, which name the line. */
int baseline_load(struct baseline *baseline, const char *path);
void baseline_deinit(struct baseline *baseline);

/* Finds the stored bugs that the file knows under another signature: one of version 1, or one from
 * before a caller was renamed. Call it before baseline_has. Logs its errors. */
int baseline_match(struct baseline *baseline, struct store *store);

/* After that, names the command that brings the file up to date if there are any. */
void baseline_advise(const struct baseline *baseline);

bool baseline_has(const struct baseline *baseline, const char *signature);
