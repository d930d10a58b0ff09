/* Mapping a file that someone else may truncate.
 *
 * Reading past the end of a mapped file raises SIGBUS. A handler then puts zeros in place of the
 * whole mapping, and the read goes on. So a reader must check that what it read is still there, as
 * index_is_intact does. Any other SIGBUS has the effect that it had before the first mapping. */
#pragma once

#include "proto/cursor.h"

/* Maps the first `size` bytes. The calling thread may read them, even if it had blocked SIGBUS. */
int mapping_create(int fd, size_t size, struct bytes *mapping);
void mapping_destroy(struct bytes mapping);
