/* Keeps secrets out of messages, which are written to the spool and the journal as they are. */
#pragma once

#include "lib/raw/secret_search.h"

/* Overwrites the secrets in the records of a report. Records that are malformed do no harm. */
__attribute__((visibility("hidden"))) void secrets_overwrite_records(uint8_t *records, size_t size,
                                                                     secret_patterns *is_listed);
