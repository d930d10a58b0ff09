/* The layout of an x86-64 frame that has no unwind table, as in musl, found by following its code
 * and keeping count of the stack pointer and the frame pointer. */
#pragma once

#include "daemon/walker/modules.h"

struct frame_layout {
    bool is_known;
    bool
        is_from_frame_pointer; /* the offsets count from it, and otherwise from the stack pointer */
    bool has_saved_frame_pointer;
    int64_t return_offset, saved_offset;
};

/* Follows the code from `pc` to a return. `is_after_call` unless the function was interrupted. */
struct frame_layout x86_frame_to_return(struct modules modules, uint64_t pc, bool is_after_call,
                                        uint64_t stack_pointer);

/* Follows it from the start of a function to `pc`, for a function that may never return. */
struct frame_layout x86_frame_from_start(struct modules modules, uint64_t start, uint64_t pc);

/* Where the call before a return address went, if its bytes tell; or 0. */
uint64_t x86_called_before(struct modules modules, uint64_t return_address);
