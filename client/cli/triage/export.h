/* The formats in which CI systems take bugs. Each prints one document, and logs its errors. */
#pragma once

#include "client/cli/triage/baseline.h"
#include "client/cli/triage/grouping.h"

struct export
{
    const struct store *store;
    const struct grouping *grouping;
    const struct baseline *baseline;
    const char *source_root; /* absolute, with no link in it */
};

int export_sarif(const struct export *export);
int export_junit(const struct export *export);
