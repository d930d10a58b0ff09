/* Making the catalog agree with the reports' folders. */
#pragma once

#include "lib/store/folder.h"

/* Within a transaction: adds the reports that have no entry, and marks the entries that have no
 * report as pruned. A report that cannot be read is logged, and stays on disk unlisted. */
int survey_reports(struct store *store);
