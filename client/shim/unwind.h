/* Walks a stack by its unwind tables, or else by frame pointer. Async-signal-safe, and never faults
 * on a damaged stack.
 *
 * libgcc's unwinder would not do: it links a lock and malloc, is as big as the rest of the shim,
 * faults on an overwritten return address, and stops at a call through null. */
#pragma once

#include "client/shim/registers.h"
#include "proto/call_site.h"

/* A frame. Start with all zero, then use unwind_start_here or unwind_start_at. */
struct unwinder {
    uintptr_t registers[REGISTER_COUNT];
    uintptr_t readable_page;
    uintptr_t readable_start, readable_end; /* memory that is read without asking the kernel */
    const ucontext_t *context; /* the last that the walk has started at or passed through */
    bool interrupted;          /* the pc is not a return address */
    bool never_executed;       /* the fault was in fetching the instruction at the pc */
};

enum unwind_result {
    UNWIND_MOVED,
    UNWIND_OUTERMOST,
    UNWIND_LOST, /* neither a table nor a frame pointer, or a damaged stack */
};

/* Starts at the calling function, which must not return while the walk goes on. */
static inline __attribute__((always_inline)) void unwind_start_here(struct unwinder *unwinder)
{
    registers_here(unwinder->registers);
    unwinder->interrupted = true;
}

void unwind_start_at(struct unwinder *unwinder, const ucontext_t *context);

/* Tells the kind of the present frame's pc, and moves to its caller. */
enum unwind_result unwind_step(struct unwinder *unwinder, enum frame_kind *kind);
