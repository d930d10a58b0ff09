#include "lib/report/queries.h"

#include <errno.h>

#include "lib/report/message.h"
#include "lib/report/resolve.h"

enum {
    ANSWER_MAX = 64 * 1024
};

static void read_query(struct queries *queries, struct cursor fields, struct module_query *item)
{
    struct wire_query *query = &item->query;
    query->kind = cursor_u8(&fields);
    query->flags = cursor_u8(&fields);
    item->module = cursor_u16(&fields);
    uint32_t capacity = cursor_u32(&fields);
    query->capacity = capacity && capacity < ANSWER_MAX ? capacity : ANSWER_MAX;
    query->address = cursor_u64(&fields);
    if (fields.failed || query->kind > WIRE_QUERY_FRAME ||
        item->module >= queries->modules.module_count) {
        report_fail(&queries->modules, -EINVAL, "a query record is malformed");
        return;
    }
    struct report_module *module = &queries->modules.modules[item->module];
    module->referenced = true;
    if (query->kind == WIRE_QUERY_FRAME)
        module->file.kind = INDEX_WITH_LOCALS;
    queries->no_wait |= query->flags & WIRE_QUERY_NO_WAIT;
}

int queries_init(struct queries *queries, struct bytes records, int *fds, size_t fd_count)
{
    *queries = (struct queries){0};
    struct report *report = &queries->modules;
    *report = report_empty();
    report_from_records(report, records, fds, fd_count);
    struct cursor rest = cursor_over(records), fields;
    while (report_check(report) == 0 && wire_next_of_type(&rest, WIRE_QUERY, &fields)) {
        if (queries->count == WIRE_QUERIES_MAX)
            return report_fail(report, -E2BIG, "there are more than %d queries", WIRE_QUERIES_MAX);
        struct module_query *item =
            arena_append(&report->arena, &queries->items, &queries->count, sizeof *item);
        if (item)
            read_query(queries, fields, item);
    }
    return report_check(report);
}

static int add_answer(struct symbols *symbols, const struct wire_query *query, struct buffer *out)
{
    static const uint8_t room_for_header[WIRE_RECORD_HEADER_SIZE];
    size_t start = out->size;
    buffer_add(out, room_for_header, sizeof room_for_header);
    int error = symbols_answer(symbols, query, out);
    if (out->failed)
        return -ENOMEM;
    struct wire_writer writer = {(uint8_t *)out->data, out->size, start};
    size_t mark = wire_begin_record(&writer, WIRE_ANSWER);
    writer.size = out->size;
    wire_end_record(&writer, mark);
    return error;
}

int queries_answer(struct queries *queries, struct cache *cache, struct buffer *out)
{
    buffer_clear(out);
    for (size_t i = 0; i < queries->count; i++) {
        const struct module_query *item = &queries->items[i];
        struct report_module *module = &queries->modules.modules[item->module];
        int error = add_answer(module->symbols, &item->query, out);
        if (error == -EBADMSG)
            report_discard_symbols(module, cache);
        if (error < 0)
            return error;
    }
    return report_check_misses(&queries->modules);
}
