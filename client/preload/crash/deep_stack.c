#include "client/preload/crash/deep_stack.h"

#include "lib/raw/recursion.h"
#include "lib/raw/startup.h"

enum {
    STEPS_MAX = 4 * 1000 * 1000
};

static void add_frame(struct open_stack *stack, const struct kept_frames *kept, size_t number)
{
    const struct kept_frame *frame = &kept->items[number];
    if (stacks_add_frame(stack, frame->pc, frame->kind) < 0 || !frame->left_out)
        return;
    struct wire_writer writer;
    draft_open(stack->report, WIRE_LEFT_OUT, &writer);
    wire_put_integer(&writer, number, 4);
    wire_put_integer(&writer, frame->left_out, 4);
    draft_close(stack->report, &writer, DRAFT_NOTES);
}

/* The inner frames are added as they are found, in case a later step faults. */
void deep_stack_add(struct symd_report *report, uint64_t thread, struct unwinder *unwinder)
{
    static STARTUP_LARGE struct kept_frame frames[2 * RECURSION_INNER_FRAMES];
    struct kept_frames kept = {frames, RECURSION_INNER_FRAMES,
                               .capacity = sizeof frames / sizeof *frames};
    struct open_stack stack;
    if (stacks_begin(report, NULL, thread, &stack) < 0)
        return;
    enum unwind_result result = unwinder->registers[REGISTER_SP] ? UNWIND_MOVED : UNWIND_LOST;
    for (size_t depth = 0; result == UNWIND_MOVED && depth < STEPS_MAX; depth++) {
        uintptr_t pc = unwinder->registers[REGISTER_PC];
        enum frame_kind kind;
        result = unwind_step(unwinder, &kind);
        if (!recursion_add_frame(&kept, pc, kind))
            result = UNWIND_LOST;
        else if (depth < kept.inner_count)
            add_frame(&stack, &kept, depth);
    }
    for (size_t i = kept.inner_count; i < kept.count; i++)
        add_frame(&stack, &kept, i);
    *stack.truncated = result != UNWIND_OUTERMOST || report->truncated;
}
