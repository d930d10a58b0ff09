#include "client/preload/crash/jit_names.h"

#include "lib/raw/perf_map.h"
#include "lib/raw/system_call.h"
#include "lib/raw/task_status.h"

/* Goes through the frames of a message, which may grow meanwhile. */
struct frame_walk {
    struct cursor records, frames;
    uint32_t stack_count, frame_count; /* so far, and so far in that stack */
};

static struct frame_walk start_walk(const struct symd_report *report)
{
    struct bytes records = {report->message.data + WIRE_HEADER_SIZE,
                            report->message.size - WIRE_HEADER_SIZE};
    return (struct frame_walk){.records = cursor_over(records)};
}

static bool next_without_module(struct frame_walk *walk, uint64_t *address)
{
    for (uint16_t type;;) {
        while (cursor_left(&walk->frames)) {
            *address = cursor_u64(&walk->frames);
            *address -= cursor_u8(&walk->frames) == FRAME_RETURN;
            walk->frame_count++;
            if (cursor_u16(&walk->frames) == WIRE_ANY_MODULE)
                return true;
        }
        struct cursor fields;
        if (!wire_next_record(&walk->records, &type, &fields))
            return false;
        if (type == WIRE_FRAMES)
            walk->frames = fields;
        if (type == WIRE_STACK) {
            walk->stack_count++;
            walk->frame_count = 0;
        }
    }
}

void jit_names_add(struct symd_report *report)
{
    uint64_t address;
    struct task_status status;
    struct frame_walk walk = start_walk(report);
    struct perf_names *names;
    if (!next_without_module(&walk, &address) || !task_status_read((int)report->pid, &status) ||
        !(names = system_map(sizeof *names)))
        return;
    do
        perf_names_want(names, address);
    while (next_without_module(&walk, &address));
    perf_names_load(names, &(struct perf_owner){AT_FDCWD, (int)report->pid,
                                                (uid_t)SYSTEM_CALL(geteuid), status.start_ms});
    for (walk = start_walk(report); next_without_module(&walk, &address);) {
        struct wire_source source = {walk.stack_count - 1, walk.frame_count - 1,
                                     .function = perf_names_get(names, address)};
        struct wire_writer writer = report->message;
        if (source.function) {
            wire_put_source(&writer, &source);
            draft_keep(report, &writer, DRAFT_NAMES);
        }
    }
    SYSTEM_CALL(munmap, names, sizeof *names);
}
