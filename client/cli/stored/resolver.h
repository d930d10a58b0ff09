/* Gives names to reports that were finished without them, for `resolve`, `import` and `submit`. */
#pragma once

#include "lib/cache/builds.h"
#include "lib/store/replacements.h"

/* It must not move. */
struct resolver {
    struct builds builds;
    struct replacements batch;
    bool looks_up;   /* without this, it only takes the better of two copies */
    uint64_t failed; /* reports that could not be read or looked up; each has been logged */
    /* The builds that it has named, as those of the top frames that still have no line. */
    bool names_lacking;
    struct table lacking;
    struct arena arena;
};

/* Logs its errors. Call resolver_finish in either case. */
int resolver_init(struct resolver *resolver, struct store *store, bool looks_up);

/* Stores what has been resolved so far. Logs its errors. */
int resolver_flush(struct resolver *resolver);

/* The same, and it frees all but the counts. */
int resolver_finish(struct resolver *resolver);

/* For a report that is not stored yet, and was parsed from `item`. If it gains names, this changes
 * the item, and returns true. */
bool resolver_improve(struct resolver *resolver, struct report *report, struct store_item *item);

/* These two replace a stored report if it gains names. Their errors are the store's, and are
 * logged. */
int resolver_resolve(struct resolver *resolver, const char *id);

/* `offered` is a copy that was parsed from `item`, which has its text, and may have more names.
 * Returns 1, or 0 if the store has no whole report with its id. */
int resolver_offer(struct resolver *resolver, struct report *offered, struct store_item *item);
