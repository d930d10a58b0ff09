/* The chosen reports, counted by their time, for the page's chart. */
#pragma once

#include <jansson.h>

#include "client/cli/export/export.h"

/* NULL if there are no reports, or if the catalog cannot be read. */
json_t *html_chart(const struct export_job *job);
