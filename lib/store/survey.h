/* Making the catalog agree with the reports' folders. */
#pragma once

#include "lib/store/folder.h"

/* These are for within a transaction. Both set aside the damaged reports that they find. */

/* Adds the reports that have no entry, and marks the entries that have no report as pruned. A
 * report that cannot be read for another cause than damage is logged, and stays on disk unlisted.
 */
int survey_reports(struct store *store);

/* Finds the listed reports whose files a power cut has left empty or short, and marks their entries
 * as pruned. With `is_patient`, it spares those that may be in the middle of unpacking. */
int survey_check_reports(struct store *store, bool is_patient);
