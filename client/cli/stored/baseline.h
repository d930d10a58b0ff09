/* A file of the signatures of known bugs.
 *
 * A line starts with a signature, or is a JSON object with one, so what `groups`, `list --format
 * json` and the summary of `run` print can be used as it is. # starts a comment. A leak's
 * line can list its allocations: see allocations.h. */
#pragma once

#include "client/cli/stored/grouping.h"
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
    bool lists_allocations; /* in any of its lines. Otherwise it is known with all that it has */
};

struct baseline_line {
    struct span text;         /* as it is in the file, with its line ending */
    struct baseline_bug *bug; /* NULL for a comment */
    bool lists_allocations;
    struct baseline_line *next;
};

/* All zero is no baseline, and knows no bug. */
struct baseline {
    const char *path;
    struct buffer text;
    struct baseline_line *lines;
    struct table bugs;     /* of the file, by signature */
    struct table known;    /* further signatures of those bugs */
    struct table unlisted; /* of those, the ones whose bugs list no allocations */
    /* Of all lines together, since blocks can move to another leak when theirs is fixed. */
    struct table allocations;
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
 * before a caller was renamed. Call it before the functions below. Logs its errors. */
int baseline_match(struct baseline *baseline, struct store *store);

/* Names the command that brings the file up to date if there are any. */
void baseline_advise(const struct baseline *baseline);

/* Whether a line matches the signature. That is not enough for a leak. */
bool baseline_has(const struct baseline *baseline, const char *signature);

/* Finds the first of a list's allocations that the line of this signature does not accept. */
bool baseline_find_new_allocation(const struct baseline *baseline, const char *signature,
                                  struct span list, struct span *allocation);

/* Whether the bug with this signature, and this list of allocations, passes the gate. */
bool baseline_accepts(const struct baseline *baseline, const char *signature, struct span list);

static inline bool baseline_knows(const struct baseline *baseline, const struct group *group)
{
    return baseline_accepts(baseline, group->signature, buffer_span(&group->allocations));
}

/* Logs a line for each leak that the file has, but not with all its allocations. */
void baseline_explain_growth(const struct baseline *baseline, const struct grouping *bugs,
                             struct store *store);
