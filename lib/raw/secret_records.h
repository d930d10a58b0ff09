/* Keeps secrets out of messages, which are written to the spool and the journal as they are. */
#pragma once

#include "lib/raw/secret_search.h"
#include "proto/wire.h"

#pragma GCC visibility push(hidden)

/* Overwrites the secrets in the records of a report. Records that are malformed do no harm. */
void secrets_overwrite_records(uint8_t *records, size_t size, secret_patterns *is_listed);

/* The same by the built-in rules, for a message with a header and the records written so far. */
void secrets_overwrite_written(const struct wire_writer *message);

#pragma GCC visibility pop
