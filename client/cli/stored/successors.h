/* What has become of the bugs whose reports were signed again when they gained names. */
#pragma once

#include "lib/store/catalog.h"

/* Names can show that the reports of one former signature are of several bugs. */
struct succession {
    const char **signatures;
    size_t count;
};

/* All zero is an empty one. */
struct successors {
    struct table by_former;
    struct arena arena;
};

#define AUTO_SUCCESSORS __attribute__((cleanup(successors_deinit)))

/* Returns what catalog_scan does. */
int successors_read(struct successors *successors, struct catalog *catalog);
void successors_deinit(struct successors *successors);

/* NULL if no report has left this signature. */
const struct succession *successors_find(const struct successors *successors, const char *former);

/* The one bug that all such reports have gone to, or else `signature` itself. */
const char *successors_follow(const struct successors *successors, const char *signature);

/* A counted or pruned report cannot be looked up again, so it goes where the stored ones of its bug
 * have gone. This gives the entry with that signature. */
struct catalog_entry successors_apply(const struct successors *successors,
                                      const struct catalog_entry *entry);
