#include "proto/run.h"

void run_put_part(struct wire_writer *writer, const struct run_part *part)
{
    size_t mark = wire_begin_record(writer, WIRE_PART);
    wire_put_integer(writer, part->kind, 1);
    wire_put_integer(writer, part->detail, 2);
    wire_put_integer(writer, part->pid, 4);
    wire_put_integer(writer, part->pid_namespace, 8);
    wire_put_string(writer, part->program.data, part->program.size);
    wire_put_string(writer, part->lent.data, part->lent.size);
    wire_end_record(writer, mark);
}

bool run_get_part(struct bytes records, struct run_part *part)
{
    struct cursor rest = cursor_over(records), fields;
    if (!wire_next_of_type(&rest, WIRE_PART, &fields))
        return false;
    part->kind = cursor_u8(&fields);
    part->detail = cursor_u16(&fields);
    part->pid = cursor_u32(&fields);
    part->pid_namespace = cursor_u64(&fields);
    part->program = wire_get_string(&fields);
    part->lent = wire_get_string(&fields);
    return !fields.failed && part->kind < RUN_PART_KIND_COUNT &&
           (part->kind != RUN_PART_BLIND || part->detail < RUN_BLIND_REASON_COUNT);
}
