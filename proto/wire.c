#include "proto/wire.h"

/* Sanitizer hooks use this file from inside the runtime, where libc's string functions are
 * intercepted, so it copies and measures with plain loops. */

enum {
    MAGIC = 0x444d5953, /* "SYMD" */
    HEADER_SIZE_OFFSET = 8,
};

static void copy(uint8_t *to, const uint8_t *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = from[i];
}

bool wire_get_header(struct bytes message, struct wire_header *header)
{
    struct cursor cursor = cursor_over(message);
    uint32_t magic = cursor_u32(&cursor);
    header->version = cursor_u16(&cursor);
    header->type = cursor_u16(&cursor);
    header->size = cursor_u32(&cursor);
    struct bytes id = cursor_bytes(&cursor, WIRE_ID_SIZE);
    copy(header->id, id.data, id.size);
    return !cursor.failed && magic == MAGIC;
}

bool wire_next_record(struct cursor *records, uint16_t *type, struct cursor *fields)
{
    if (!cursor_left(records))
        return false;
    *type = cursor_u16(records);
    *fields = cursor_over(wire_get_string(records));
    return !records->failed;
}

bool wire_next_of_type(struct cursor *records, uint16_t wanted, struct cursor *fields)
{
    uint16_t type;
    while (wire_next_record(records, &type, fields))
        if (type == wanted)
            return true;
    return false;
}

struct bytes wire_get_string(struct cursor *fields)
{
    return cursor_bytes(fields, cursor_u32(fields));
}

void wire_get_module(struct cursor *fields, struct wire_module *module)
{
    module->bias = cursor_u64(fields);
    module->start = cursor_u64(fields);
    module->end = cursor_u64(fields);
    module->flags = cursor_u32(fields);
    module->stamp.device = cursor_u64(fields);
    module->stamp.inode = cursor_u64(fields);
    module->stamp.size = cursor_u64(fields);
    module->stamp.modified_ns = cursor_u64(fields);
    module->stamp.changed_ns = cursor_u64(fields);
    struct bytes build_id = wire_get_string(fields);
    if (build_id.size > BUILD_ID_MAX) {
        cursor_fail(fields);
        build_id.size = 0;
    }
    module->build_id.size = (uint8_t)build_id.size;
    copy(module->build_id.bytes, build_id.data, build_id.size);
    module->path = wire_get_string(fields);
}

static bool fits(const struct wire_writer *writer, size_t offset, size_t size)
{
    return offset <= writer->capacity && size <= writer->capacity - offset;
}

static void store_integer(struct wire_writer *writer, size_t offset, uint64_t value, size_t width)
{
    if (fits(writer, offset, width))
        for (size_t i = 0; i < width; i++)
            writer->data[offset + i] = (uint8_t)(value >> (8 * i));
}

void wire_put_integer(struct wire_writer *writer, uint64_t value, size_t width)
{
    store_integer(writer, writer->size, value, width);
    writer->size += width;
}

void wire_put_bytes(struct wire_writer *writer, const void *data, size_t size)
{
    if (size && fits(writer, writer->size, size))
        copy(writer->data + writer->size, data, size);
    writer->size += size;
}

void wire_put_string(struct wire_writer *writer, const void *data, size_t size)
{
    wire_put_integer(writer, size, 4);
    wire_put_bytes(writer, data, size);
}

void wire_put_text(struct wire_writer *writer, const char *text)
{
    size_t size = 0;
    while (text && size < WIRE_STRING_MAX && text[size])
        size++;
    wire_put_string(writer, text, size);
}

void wire_put_header(struct wire_writer *writer, enum wire_message_type type,
                     const uint8_t id[WIRE_ID_SIZE])
{
    wire_put_integer(writer, MAGIC, 4);
    wire_put_integer(writer, WIRE_VERSION, 2);
    wire_put_integer(writer, type, 2);
    wire_put_integer(writer, 0, 4);
    wire_put_bytes(writer, id, WIRE_ID_SIZE);
}

void wire_end_message(struct wire_writer *writer)
{
    store_integer(writer, HEADER_SIZE_OFFSET, writer->size - WIRE_HEADER_SIZE, 4);
}

size_t wire_begin_record(struct wire_writer *writer, enum wire_record_type type)
{
    wire_put_integer(writer, type, 2);
    wire_put_integer(writer, 0, 4);
    return writer->size;
}

void wire_end_record(struct wire_writer *writer, size_t mark)
{
    store_integer(writer, mark - 4, writer->size - mark, 4);
}

void wire_put_module(struct wire_writer *writer, const struct wire_module *module)
{
    size_t mark = wire_begin_record(writer, WIRE_MODULE);
    wire_put_integer(writer, module->bias, 8);
    wire_put_integer(writer, module->start, 8);
    wire_put_integer(writer, module->end, 8);
    wire_put_integer(writer, module->flags, 4);
    wire_put_integer(writer, module->stamp.device, 8);
    wire_put_integer(writer, module->stamp.inode, 8);
    wire_put_integer(writer, module->stamp.size, 8);
    wire_put_integer(writer, module->stamp.modified_ns, 8);
    wire_put_integer(writer, module->stamp.changed_ns, 8);
    wire_put_string(writer, module->build_id.bytes, module->build_id.size);
    wire_put_string(writer, module->path.data, module->path.size);
    wire_end_record(writer, mark);
}

void wire_put_thread(struct wire_writer *writer, const struct wire_thread *thread)
{
    size_t mark = wire_begin_record(writer, WIRE_THREAD);
    wire_put_integer(writer, thread->id, 8);
    wire_put_integer(writer, thread->parent, 8);
    wire_put_text(writer, thread->name);
    if (thread->state && *thread->state) {
        wire_put_text(writer, thread->state);
        wire_put_integer(writer, thread->mutex, 8);
        wire_put_integer(writer, thread->holder, 8);
    }
    wire_end_record(writer, mark);
}

void wire_put_source(struct wire_writer *writer, const struct wire_source *source)
{
    size_t mark = wire_begin_record(writer, WIRE_SOURCE);
    wire_put_integer(writer, source->stack, 4);
    wire_put_integer(writer, source->frame, 4);
    wire_put_text(writer, source->function);
    wire_put_text(writer, source->file);
    wire_put_integer(writer, source->line, 4);
    wire_put_integer(writer, source->column, 4);
    wire_end_record(writer, mark);
}

void wire_put_pair(struct wire_writer *writer, enum wire_record_type type, const char *first,
                   const char *second)
{
    size_t mark = wire_begin_record(writer, type);
    wire_put_text(writer, first);
    wire_put_text(writer, second);
    wire_end_record(writer, mark);
}

void wire_put_reply(struct wire_writer *writer, const uint8_t id[WIRE_ID_SIZE],
                    enum wire_result result, const char *text, size_t more)
{
    wire_put_header(writer, WIRE_REPLY, id);
    size_t mark = wire_begin_record(writer, WIRE_RESULT);
    wire_put_integer(writer, result, 2);
    wire_put_string(writer, text, __builtin_strlen(text));
    wire_end_record(writer, mark);
    store_integer(writer, HEADER_SIZE_OFFSET, writer->size + more - WIRE_HEADER_SIZE, 4);
}

void wire_put_wait(struct wire_writer *writer, enum wire_selector_kind kind, const char *value)
{
    wire_put_header(writer, WIRE_WAIT, (uint8_t[WIRE_ID_SIZE]){0});
    size_t mark = wire_begin_record(writer, WIRE_SELECTOR);
    wire_put_integer(writer, kind, 1);
    wire_put_text(writer, value);
    wire_end_record(writer, mark);
    wire_end_message(writer);
}

void wire_put_input(struct wire_writer *writer, const char *path, uint64_t size)
{
    size_t mark = wire_begin_record(writer, WIRE_INPUT);
    wire_put_integer(writer, size, 8);
    wire_put_text(writer, path);
    wire_end_record(writer, mark);
}
