/* Keeps secrets out of messages, which are written to the spool and the journal as they are. */
#pragma once

#include "lib/raw/secret_search.h"
#include "proto/wire.h"

#pragma GCC visibility push(hidden)

/* Overwrites the secrets in the records of a report. Records that are malformed do no harm. */
void secrets_overwrite_records(uint8_t *records, size_t size, secret_patterns *is_listed);

#pragma GCC visibility pop
