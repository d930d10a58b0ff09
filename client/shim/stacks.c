/* The functions of the C API that add stacks. */
#include "client/shim/stacks.h"

#include "client/shim/symd.h"

_Static_assert((int)SYMD_FRAME_RETURN == FRAME_RETURN && (int)SYMD_FRAME_EXACT == FRAME_EXACT &&
                   (int)SYMD_FRAME_ADJUSTED == FRAME_ADJUSTED,
               "the API's kinds go on the wire as they are");

struct open_stack {
    struct symd_report *report;
    uint8_t *truncated;
    /* The last FRAMES record. A new module's record comes after it, and so ends it. */
    size_t frames_mark, frames_end;
};

/* The stack counts as truncated until it is known to be whole. */
static int begin_stack(struct symd_report *report, const char *title, uint64_t thread,
                       struct open_stack *stack)
{
    if (!report)
        return -EINVAL;
    struct wire_writer writer;
    draft_open(report, WIRE_STACK, &writer);
    wire_put_integer(&writer, thread, 8);
    *stack = (struct open_stack){.report = report, .truncated = writer.data + writer.size};
    wire_put_integer(&writer, true, 1);
    wire_put_text(&writer, title);
    report->call++;
    report->frames_before_stack = report->counts[DRAFT_FRAMES];
    int error = draft_close(report, &writer, DRAFT_STACKS);
    report->has_open_stack = error == 0;
    return error;
}

static void put_frame(struct wire_writer *writer, uint64_t pc, enum frame_kind kind, int module)
{
    wire_put_integer(writer, pc, 8);
    wire_put_integer(writer, kind, 1);
    wire_put_integer(writer, (uint64_t)module, 2);
}

static int add_frame(struct open_stack *stack, uint64_t pc, enum frame_kind kind)
{
    struct symd_report *report = stack->report;
    int module = draft_module_at(report, kind == FRAME_RETURN ? pc - 1 : pc);
    if (module < 0)
        return module;
    struct wire_writer writer = report->message;
    if (writer.size != stack->frames_end)
        stack->frames_mark = wire_begin_record(&writer, WIRE_FRAMES);
    put_frame(&writer, pc, kind, module);
    int error = draft_keep(report, &writer, DRAFT_FRAMES);
    if (error == 0) {
        wire_end_record(&writer, stack->frames_mark);
        stack->frames_end = writer.size;
    }
    return error;
}

int stacks_add_unwound(struct symd_report *report, const char *title, uint64_t thread,
                       struct unwinder *unwinder, uint64_t skip)
{
    struct open_stack stack;
    int error = begin_stack(report, title, thread, &stack);
    enum unwind_result result = unwinder->registers[REGISTER_SP] ? UNWIND_MOVED : UNWIND_LOST;
    for (uint64_t depth = 0; !error && result == UNWIND_MOVED && depth < skip + SYMD_CAPTURE_MAX;
         depth++) {
        uintptr_t pc = unwinder->registers[REGISTER_PC];
        enum frame_kind kind;
        result = unwind_step(unwinder, &kind);
        if (depth >= skip)
            error = add_frame(&stack, pc, kind);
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
    return stacks_add_unwound(report, title, thread, &unwinder, (uint64_t)skip + 1);
}

int symd_add_context_stack(struct symd_report *report, const char *title, uint64_t thread,
                           const void *context)
{
    if (!context)
        return -EINVAL;
    struct unwinder unwinder = {0};
    unwind_start_at(&unwinder, context);
    return stacks_add_unwound(report, title, thread, &unwinder, 0);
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
        error = add_frame(&stack, pcs[i], kinds ? kinds[i] : FRAME_RETURN);
    report->has_open_stack = error == 0;
    return error;
}

int symd_add_stack(struct symd_report *report, const char *title, uint64_t thread,
                   const uint64_t *pcs, const uint8_t *kinds, size_t count)
{
    struct open_stack stack;
    int error = are_valid(pcs, kinds, count) ? begin_stack(report, title, thread, &stack) : -EINVAL;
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
    put_frame(&writer, 0, FRAME_EXACT, WIRE_ANY_MODULE);
    wire_end_record(&writer, mark);
    wire_put_source(
        &writer, &(struct wire_source){report->counts[DRAFT_STACKS] - 1,
                                       report->counts[DRAFT_FRAMES] - report->frames_before_stack,
                                       function, file, line, 0});
    error = draft_keep(report, &writer, DRAFT_FRAMES);
    report->has_open_stack = error == 0;
    return error;
}
