/* Which of a module's functions call which, as far as their bytes show. Addresses are link-time
 * addresses. */
#pragma once

#include "lib/filter/machine_code.h"

/* Whether the address is a function's first, or in one that sets up another stack. A stack can end
 * with such a frame, though nothing there has called. */
bool calls_is_entry(struct found_module *module, uint64_t address);

/* Whether the function at `caller` has a direct call or jump to the one at `callee`. */
bool calls_directly(struct found_module *module, uint64_t caller, uint64_t callee);

/* False only if it is certain that the call before `return_address` never leads to `address`. A
 * tail call leaves no frame, and unwinders skip some, so any chain of functions counts. */
bool calls_may_reach(struct found_module *module, uint64_t return_address, uint64_t address);
