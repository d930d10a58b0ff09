/* Adding a stack to a report from any registers. */
#pragma once

#include "client/shim/draft.h"
#include "client/shim/unwind.h"

/* As symd_add_current_stack, from the frame of `unwinder`. With no stack pointer, the stack is
 * empty and marked as truncated. */
int stacks_add_unwound(struct symd_report *report, const char *title, uint64_t thread,
                       struct unwinder *unwinder, uint64_t skip);
