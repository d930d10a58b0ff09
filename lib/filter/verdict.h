/* Weighs what the frames of a trace say. */
#pragma once

#include "lib/filter/fit.h"

/* Completes the verdicts of `fit` from its witnesses. */
void verdicts_reach(struct fit *fit);

/* Whether the module's file was written after the log's. */
static inline bool verdict_is_newer(const struct verdict *verdict)
{
    const struct finder *finder = verdict->module->finder;
    return finder->log_modified_ns &&
           verdict->module->local.file.stamp.modified_ns > finder->log_modified_ns;
}
