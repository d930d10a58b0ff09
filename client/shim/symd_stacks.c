/* The functions of the C API that add stacks. */
#include "client/shim/stacks.h"
#include "client/shim/symd.h"

_Static_assert((int)SYMD_FRAME_RETURN == FRAME_RETURN && (int)SYMD_FRAME_EXACT == FRAME_EXACT &&
                   (int)SYMD_FRAME_ADJUSTED == FRAME_ADJUSTED,
               "the API's kinds go on the wire as they are");

/* With no stack pointer, the stack is empty and marked as truncated. */
static int add_unwound(struct symd_report *report, const char *title, uint64_t thread,
                       struct unwinder *unwinder, uint64_t skip)
{
    struct open_stack stack;
    int error = stacks_begin(report, title, thread, &stack);
    enum unwind_result result = unwinder->registers[REGISTER_SP] ? UNWIND_MOVED : UNWIND_LOST;
    for (uint64_t depth = 0; !error && result == UNWIND_MOVED && depth < skip + SYMD_CAPTURE_MAX;
         depth++) {
        uintptr_t pc = unwinder->registers[REGISTER_PC];
        enum frame_kind kind;
        result = unwind_step(unwinder, &kind);
        if (depth >= skip)
            error = stacks_add_frame(&stack, pc, kind);
    }
    if (error == 0)
        *stack.truncated = result != UNWIND_OUTERMOST;
    return error;
}

int symd_add_current_stack(struct symd_report *report, const char *title, uint64_t thread,
                           unsigned skip)
{
    struct unwinder unwinder = {0};
    unwind_start_here(&unwinder);
    return add_unwound(report, title, thread, &unwinder, (uint64_t)skip + 1);
}

int symd_add_context_stack(struct symd_report *report, const char *title, uint64_t thread,
                           const void *context)
{
    if (!context)
        return -EINVAL;
    struct unwinder unwinder = {0};
    unwind_start_at(&unwinder, context);
    return add_unwound(report, title, thread, &unwinder, 0);
}

size_t symd_capture(uint64_t *pcs, uint8_t *kinds, size_t capacity, unsigned skip)
{
    struct unwinder unwinder = {0};
    unwind_start_here(&unwinder);
    size_t count = 0;
    enum unwind_result result = pcs && unwinder.registers[REGISTER_SP] ? UNWIND_MOVED : UNWIND_LOST;
    for (uint64_t depth = 0; result == UNWIND_MOVED && count < capacity; depth++) {
        uintptr_t pc = unwinder.registers[REGISTER_PC];
        enum frame_kind kind;
        result = unwind_step(&unwinder, &kind);
        if (depth <= skip)
            continue;
        if (kinds)
            kinds[count] = (uint8_t)kind;
        /* With no kinds, the caller takes each address for a return address. */
        pcs[count++] = kinds || kind == FRAME_RETURN ? pc : pc + CALL_SITE_STEP;
    }
    return count;
}

static bool are_valid(const uint64_t *pcs, const uint8_t *kinds, size_t count)
{
    for (size_t i = 0; kinds && i < count; i++)
        if (kinds[i] >= FRAME_KIND_COUNT)
            return false;
    return pcs || !count;
}

static int check_open_stack(const struct symd_report *report)
{
    return !report ? -EINVAL : report->has_open_stack ? 0 : report->truncated ? -ENOSPC : -EINVAL;
}

int symd_add_frames(struct symd_report *report, const uint64_t *pcs, const uint8_t *kinds,
                    size_t count)
{
    int error = are_valid(pcs, kinds, count) ? check_open_stack(report) : -EINVAL;
    if (error < 0)
        return error;
    struct open_stack stack = {.report = report};
    report->call++;
    for (size_t i = 0; error == 0 && i < count; i++)
        error = stacks_add_frame(&stack, pcs[i], kinds ? kinds[i] : FRAME_RETURN);
    report->has_open_stack = error == 0;
    return error;
}

int symd_add_stack(struct symd_report *report, const char *title, uint64_t thread,
                   const uint64_t *pcs, const uint8_t *kinds, size_t count)
{
    struct open_stack stack;
    int error =
        are_valid(pcs, kinds, count) ? stacks_begin(report, title, thread, &stack) : -EINVAL;
    if (error == 0 && (error = symd_add_frames(report, pcs, kinds, count)) == 0)
        *stack.truncated = false;
    return error;
}

int symd_add_named_frame(struct symd_report *report, const char *function, const char *file,
                         unsigned line)
{
    int error = check_open_stack(report);
    if (error < 0)
        return error;
    struct wire_writer writer = report->message;
    size_t mark = wire_begin_record(&writer, WIRE_FRAMES);
    stacks_put_frame(&writer, 0, FRAME_EXACT, WIRE_ANY_MODULE);
    wire_end_record(&writer, mark);
    wire_put_source(
        &writer, &(struct wire_source){report->counts[DRAFT_STACKS] - 1,
                                       report->counts[DRAFT_FRAMES] - report->frames_before_stack,
                                       function, file, line, 0});
    error = draft_keep(report, &writer, DRAFT_FRAMES);
    report->has_open_stack = error == 0;
    return error;
}
