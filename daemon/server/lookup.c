#include "daemon/server/lookup.h"

#include "daemon/server/server.h"
#include "lib/base/cleanup.h"
#include "lib/report/message.h"
#include "lib/report/resolve.h"
#include "lib/symbols/spelling.h"

enum {
    ANSWER_MAX = 64 * 1024
};

struct query {
    uint8_t kind, flags;
    uint16_t module;
    uint32_t capacity;
    uint64_t address;
};

struct lookup {
    struct acquisition acquisition; /* first, so that its callback can find the look-up */
    struct connection *connection;
    struct report modules; /* a report with nothing else */
    struct query *queries;
    size_t query_count;
    bool no_wait;
    struct buffer answers;
};

static void destroy_lookup(void *context)
{
    struct lookup *lookup = context;
    indexing_cancel(lookup->connection->server, &lookup->acquisition);
    report_deinit(&lookup->modules);
    buffer_deinit(&lookup->answers);
    free(lookup);
}

static int read_queries(struct lookup *lookup, struct bytes bytes)
{
    struct report *report = &lookup->modules;
    struct cursor records = cursor_over(bytes), fields;
    for (uint16_t type; wire_next_record(&records, &type, &fields);) {
        if (type != WIRE_QUERY)
            continue;
        if (lookup->query_count == WIRE_QUERIES_MAX)
            return report_fail(report, -E2BIG, "there are more than %d queries", WIRE_QUERIES_MAX);
        struct query *query =
            arena_append(&report->arena, &lookup->queries, &lookup->query_count, sizeof *query);
        if (!query)
            break;
        query->kind = cursor_u8(&fields);
        query->flags = cursor_u8(&fields);
        query->module = cursor_u16(&fields);
        query->capacity = cursor_u32(&fields);
        query->address = cursor_u64(&fields);
        if (fields.failed || query->kind > WIRE_QUERY_FRAME ||
            query->module >= report->module_count)
            return report_fail(report, -EINVAL, "a query record is malformed");
        report->modules[query->module].referenced = true;
        if (query->kind == WIRE_QUERY_FRAME)
            report->modules[query->module].file.kind = INDEX_WITH_LOCALS;
        lookup->no_wait |= query->flags & WIRE_QUERY_NO_WAIT;
    }
    return report_check(report);
}

static int add_answer(struct symbols *symbols, const struct query *query, struct buffer *out)
{
    struct answer_style style = {
        .no_inlines = query->flags & WIRE_QUERY_NO_INLINES,
        .no_demangle = query->flags & WIRE_QUERY_NO_DEMANGLE,
        .capacity = query->capacity && query->capacity < ANSWER_MAX ? query->capacity : ANSWER_MAX,
    };
    static const uint8_t room_for_header[WIRE_RECORD_HEADER_SIZE];
    size_t start = out->size;
    buffer_add(out, room_for_header, sizeof room_for_header);
    bool is_code = query->kind == WIRE_QUERY_CODE;
    int error = 0;
    if (query->kind == WIRE_QUERY_FRAME)
        error = symbols_answer_frame(symbols, query->address, &style, out);
    else if (!symbols)
        buffer_add_text(out, is_code ? "??\n??:0:0\n\n" : "??\n0 0\n\n");
    else
        error = spelling_answer(symbols, is_code, query->address, query->flags, style, out);
    if (out->failed)
        return -ENOMEM;
    struct wire_writer writer = {(uint8_t *)out->data, out->size, start};
    size_t mark = wire_begin_record(&writer, WIRE_ANSWER);
    writer.size = out->size;
    wire_end_record(&writer, mark);
    return error;
}

static int add_answers(struct server *server, struct acquisition *acquisition)
{
    struct lookup *lookup = (struct lookup *)acquisition;
    buffer_clear(&lookup->answers);
    for (size_t i = 0; i < lookup->query_count; i++) {
        struct report_module *module = &lookup->modules.modules[lookup->queries[i].module];
        int error = add_answer(module->symbols, &lookup->queries[i], &lookup->answers);
        if (error == -EBADMSG)
            report_discard_symbols(module, server->cache);
        if (error < 0)
            return error;
    }
    return report_check_misses(&lookup->modules);
}

static void advance(struct server *server, struct acquisition *acquisition)
{
    struct lookup *lookup = (struct lookup *)acquisition;
    struct connection *connection = lookup->connection;
    int error = indexing_run(server, acquisition, add_answers);
    if (error == -EAGAIN && !lookup->no_wait) {
        connection_put_off(connection, destroy_lookup, lookup);
        return;
    }

    server->statistics.lookups += error == 0 ? lookup->query_count : 0;
    AUTO_BUFFER struct buffer answers = lookup->answers;
    lookup->answers = (struct buffer){0};
    destroy_lookup(lookup);
    if (error == 0)
        connection_reply(connection, WIRE_OK, "", buffer_bytes(&answers));
    else if (error == -EAGAIN)
        connection_reply(connection, WIRE_NOT_READY, "the index is being built", (struct bytes){0});
    else
        connection_refuse(connection, WIRE_BUSY, "cannot look up: %s", strerror(-error));
}

void lookup_start(struct server *server, const struct request *request)
{
    struct connection *connection = request->connection;
    struct lookup *lookup = indexing_has_room(server) ? calloc(1, sizeof *lookup) : NULL;
    if (!lookup) {
        connection_refuse(connection, WIRE_BUSY, "the daemon has no room for a look-up");
        return;
    }
    lookup->connection = connection;
    lookup->acquisition = (struct acquisition){.report = &lookup->modules, .resume = advance};
    report_init(&lookup->modules);
    int error =
        report_from_records(&lookup->modules, request->records, request->fds, request->fd_count);
    if (error == 0)
        error = read_queries(lookup, request->records);
    if (error == 0) {
        advance(server, &lookup->acquisition);
        return;
    }
    connection_refuse(connection, report_refusal(&lookup->modules), "%s", lookup->modules.error);
    report_deinit(&lookup->modules);
    free(lookup);
}
