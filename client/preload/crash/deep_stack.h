/* The stack of the thread that crashed, with both of its ends however deep it is. */
#pragma once

#include "client/shim/stacks.h"

/* For one thread at a time. */
void deep_stack_add(struct symd_report *report, uint64_t thread, struct unwinder *unwinder);
