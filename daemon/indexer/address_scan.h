/* Ruling out, without decoding them, the units that cannot define a variable that starts in one of
 * some sorted, disjoint ranges. A definition has its address in .debug_addr, or after a DW_OP_addr.
 */
#pragma once

#include "daemon/indexer/module.h"

/* Adds an interval owned by each unit whose share of .debug_addr has such an address. */
void address_scan_table(struct module *module, const interval_vector *starts,
                        interval_vector *users);

/* Whether the unit's own bytes look as if they had one. Any thread may call this. */
bool address_scan_unit(const struct module *module, struct interval extent,
                       const interval_vector *starts);
