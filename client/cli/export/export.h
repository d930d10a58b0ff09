/* The formats in which CI systems take bugs. Each prints one document, and logs its errors. */
#pragma once

#include "client/cli/export/outcome.h"
#include "client/cli/stored/bug.h"

enum {
    EXPORT_ANY_RUNTIME = 4 /* the bugs must then all be one sanitizer's */
};

struct export_job {
    struct store *store;
    const struct selection *selection;
    const struct grouping *grouping;
    const struct baseline *baseline;
    struct checkout *checkout;
    const struct outcome *outcome;
    const char *source_root; /* as it was given, or NULL */
    unsigned runtime;        /* a position in `suppression_runtimes`, or EXPORT_ANY_RUNTIME */
    bool *has_failed;        /* on one report, which does not hold up the others */
};

/* Takes the result of reading a report, whose errors have been logged. */
static inline void export_note_result(const struct export_job *job, int error)
{
    *job->has_failed |= error < 0 && error != STORE_REMOVED;
}

static inline bool export_is_known(const struct export_job *job, const struct group *group)
{
    return baseline_knows(job->baseline, group);
}

int export_sarif(const struct export_job *job);
int export_junit(const struct export_job *job);
int export_github(const struct export_job *job);
int export_markdown(const struct export_job *job);
int export_html(const struct export_job *job);
int export_suppressions(const struct export_job *job);

/* The words for `--sanitizer`, up to a NULL. */
extern const char *const suppression_runtimes[];
