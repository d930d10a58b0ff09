#include "proto/run.h"

void run_put_part(struct wire_writer *writer, const struct run_part *part)
{
    size_t mark = wire_begin_record(writer, WIRE_PART);
    wire_put_string(writer, part->key.data, part->key.size);
    wire_put_integer(writer, part->kind, 1);
    wire_put_integer(writer, part->detail, 1);
    wire_put_integer(writer, part->pid, 4);
    wire_put_string(writer, part->program.data, part->program.size);
    wire_end_record(writer, mark);
}

bool run_get_part(struct bytes records, struct run_part *part)
{
    struct cursor rest = cursor_over(records), fields;
    if (!wire_next_of_type(&rest, WIRE_PART, &fields))
        return false;
    part->key = wire_get_string(&fields);
    part->kind = cursor_u8(&fields);
    part->detail = cursor_u8(&fields);
    part->pid = cursor_u32(&fields);
    part->program = wire_get_string(&fields);
    return !fields.failed &&
           (part->kind < RUN_PART_UNCAPTURED ||
            (part->kind == RUN_PART_UNCAPTURED && part->detail < RUN_UNCAPTURED_REASON_COUNT));
}
