/* The formats in which CI systems take bugs. Each prints one document, and logs its errors. */
#pragma once

#include "client/cli/stored/baseline.h"
#include "client/cli/stored/bug.h"

struct export_job {
    const struct store *store;
    const struct grouping *grouping;
    const struct baseline *baseline;
    struct checkout *checkout;
};

int export_sarif(const struct export_job *job, const char *source_root);
int export_junit(const struct export_job *job);

/* The words for `--sanitizer`, up to a NULL. */
extern const char *const suppression_runtimes[];

/* A suppression file for one of those, by its position. With -1 the bugs must all be one's. */
int export_suppressions(const struct export_job *job, int runtime);
