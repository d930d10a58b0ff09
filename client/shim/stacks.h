/* Adding a stack to a report from any registers. */
#pragma once

#include "client/shim/draft.h"
#include "client/shim/unwind.h"

struct open_stack {
    struct symd_report *report;
    uint8_t *truncated;
    /* The last FRAMES record. A new module's record comes after it, and so ends it. */
    size_t frames_mark, frames_end;
};

#pragma GCC visibility push(hidden)

/* The stack counts as truncated until it is known to be whole. These two return as symd_add_stack.
 */
int stacks_begin(struct symd_report *report, const char *title, uint64_t thread,
                 struct open_stack *stack);
int stacks_add_frame(struct open_stack *stack, uint64_t pc, enum frame_kind kind);

/* Writes one frame of a FRAMES record. */
void stacks_put_frame(struct wire_writer *writer, uint64_t pc, enum frame_kind kind, int module);

#pragma GCC visibility pop
