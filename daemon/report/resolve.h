/* From a raw report to a finished one: adjust, look up, fill. */
#pragma once

#include "daemon/report/report.h"

/* Gives each frame and placeholder that names no module the first one that covers its address.
 * Fails the report past REPORT_NAMES_MAX. */
void report_bind_modules(struct report *report);

/* Needs the `symbols` of each module; frames in one that has none get a reason. Returns 0,
 * -ENOMEM, or -EBADMSG after it has discarded a damaged index from `cache` and set that module's
 * `symbols` to NULL. It can then be called again. */
int report_resolve(struct report *report, struct cache *cache);

/* Lets go of a module's index, in which a look-up found damage, and has it built again. */
void report_discard_symbols(struct report_module *module, struct cache *cache);

/* Binds, gets the symbols, waiting for the indexer if need be, and resolves. For tools that work
 * without a daemon. */
int report_resolve_now(struct report *report, struct cache *cache);
