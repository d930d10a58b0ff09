#include "client/shim/stacks.h"

int stacks_begin(struct symd_report *report, const char *title, uint64_t thread,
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

void stacks_put_frame(struct wire_writer *writer, uint64_t pc, enum frame_kind kind, int module)
{
    wire_put_integer(writer, pc, 8);
    wire_put_integer(writer, kind, 1);
    wire_put_integer(writer, (uint64_t)module, 2);
}

int stacks_add_frame(struct open_stack *stack, uint64_t pc, enum frame_kind kind)
{
    struct symd_report *report = stack->report;
    int module = draft_module_at(report, kind == FRAME_RETURN ? pc - 1 : pc);
    if (module < 0)
        return module;
    report->has_homeless_frame |= module == WIRE_ANY_MODULE;
    struct wire_writer writer = report->message;
    if (writer.size != stack->frames_end)
        stack->frames_mark = wire_begin_record(&writer, WIRE_FRAMES);
    stacks_put_frame(&writer, pc, kind, module);
    int error = draft_keep(report, &writer, DRAFT_FRAMES);
    if (error == 0) {
        wire_end_record(&writer, stack->frames_mark);
        stack->frames_end = writer.size;
    }
    return error;
}
