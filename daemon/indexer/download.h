/* Getting debug files from debuginfod servers, through a program of its own. */
#pragma once

#include "daemon/indexer/settings.h"

/* True if the file with `id` is now under the request's `fetched_root`. Nothing has read it yet. */
bool download_debug_file(const struct indexer_settings *settings, const char *label,
                         const struct build_id *id);

/* Downloads what `index` lacks. True if a new build would find more. */
bool download_wanted(const struct indexer_settings *settings, const char *label,
                     struct index *index);
