/* Moving from a frame to its caller, by whatever tells how. */
#pragma once

#include "daemon/walker/go_table.h"
#include "daemon/walker/x86_frames.h"

enum {
    UNWIND_PLACES_KEPT = 1024
};

/* What is known of the code at one address. */
struct code_place {
    uint64_t pc;
    bool is_known, is_interrupted, is_signal_return;
    struct walked_module *module; /* NULL for none */
    Dwarf_Frame *rules;           /* NULL for none */
    enum go_role {
        NOT_GO,
        GO_PLAIN,
        GO_SWITCHES_STACKS,
        GO_CALLS_C, /* these two switch stacks too */
        GO_GROWS_STACK,
        GO_INTERRUPTS, /* a signal handler has made it look as if this was called */
        GO_OUTERMOST,
    } go_role;
    struct go_place go; /* unless it is NOT_GO */
    struct frame_layout layout;
};

/* Set `modules`, and leave the rest zero. */
struct unwinder {
    struct modules modules;
    struct code_place places[UNWIND_PLACES_KEPT];
    /* The thread in hand. */
    const struct snapshot_thread *thread;
    uint64_t registers[THREAD_REGISTERS_MAX];
    bool is_interrupted; /* the pc is not a return address */
    bool may_read_process;
    unsigned stack_switches;
    uint64_t signal_frame; /* its address, if the last step went through one; or 0 */
};

enum unwind_result {
    UNWIND_MOVED,
    UNWIND_OUTERMOST,
    UNWIND_LOST,
};

void unwind_start(struct unwinder *unwinder, const struct snapshot_thread *thread);

/* Tells the pc of the present frame and its kind, and moves to its caller. */
enum unwind_result unwind_step(struct unwinder *unwinder, uint64_t *pc, enum frame_kind *kind);
