/* Turning an open module into an index.
 *
 * Each writes to `output_fd`, an empty regular file. A module that is damaged, or is not ELF, still
 * gives an index, whose `problem` says so. They return a negative errno only if the index could not
 * be made or written. If memory runs out, they may instead log that and end the process. */
#pragma once

#include "daemon/indexer/module.h"

/* Afterwards the module can only be closed. */
int build_whole(struct module *module, int output_fd);

/* Covers `addresses`, of which there may be none, and the code near them that comes at no further
 * cost. Returns -ERANGE, with nothing written, if only the whole index can answer. */
int build_part(struct module *module, const uint64_t *addresses, size_t count, int output_fd);

/* Covers `addresses` alone, with the fields that they lie in. */
int build_fields(struct module *module, const uint64_t *addresses, size_t count, int output_fd);
