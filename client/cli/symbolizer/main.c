/* symd-symbolizer: answers the LOOKUP requests of one sanitized process that cannot ask a daemon.
 * proto/places.h says how it is started. */
#include <argp.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "client/cli/common/local_cache.h"
#include "client/shim/transport.h"
#include "lib/base/cleanup.h"
#include "lib/base/incoming.h"
#include "lib/report/message.h"
#include "lib/report/resolve.h"
#include "lib/symbols/spelling.h"
#include "proto/places.h"

enum {
    IDLE_MS = 60 * 1000, /* the process starts another if it needs one later */
    REQUEST_SECONDS = 10,
};

struct query {
    uint8_t kind, flags;
    struct report_module *module;
    struct answer_style style;
    uint64_t address;
};

static bool read_query(struct report *modules, struct cursor fields, struct query *query)
{
    query->kind = cursor_u8(&fields);
    query->flags = cursor_u8(&fields);
    uint16_t number = cursor_u16(&fields);
    query->style = (struct answer_style){.no_inlines = query->flags & WIRE_QUERY_NO_INLINES,
                                         .no_demangle = query->flags & WIRE_QUERY_NO_DEMANGLE,
                                         .capacity = cursor_u32(&fields)};
    query->address = cursor_u64(&fields);
    if (fields.failed || query->kind > WIRE_QUERY_FRAME || number >= modules->module_count)
        return false;
    query->module = &modules->modules[number];
    return true;
}

static int answer(struct cache *cache, const struct query *query, struct buffer *out)
{
    struct report_module *module = query->module;
    if (query->kind == WIRE_QUERY_FRAME)
        module->file.kind = INDEX_WITH_LOCALS;
    int error = module->symbols ? 0 : cache_get(cache, &module->file, &module->symbols);
    if (error < 0)
        return error;
    cache_index_at(cache, module->symbols, query->address);
    buffer_clear(out);
    error = query->kind == WIRE_QUERY_FRAME
                ? symbols_answer_frame(module->symbols, query->address, &query->style, out)
                : spelling_answer(module->symbols, query->kind == WIRE_QUERY_CODE, query->address,
                                  query->flags, query->style, out);
    if (error != -EBADMSG)
        return error;
    report_discard_symbols(module, cache);
    return answer(cache, query, out);
}

static void add_record(struct buffer *out, enum wire_record_type type, struct bytes fields)
{
    uint8_t header[WIRE_RECORD_HEADER_SIZE];
    struct wire_writer writer = {header, sizeof header, 0};
    wire_put_integer(&writer, type, 2);
    wire_put_integer(&writer, fields.size, 4);
    buffer_add(out, header, sizeof header);
    buffer_add(out, fields.data, fields.size);
}

/* A request that cannot be answered gets no reply. */
static void serve(struct cache *cache, int connection)
{
    struct ucred peer;
    AUTO_INCOMING struct incoming request = {0};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){REQUEST_SECONDS, 0},
               sizeof(struct timeval));
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.uid != geteuid() || incoming_receive(&request, connection) < 0)
        return;
    AUTO_REPORT struct report modules;
    report_init(&modules);
    AUTO_BUFFER struct buffer records = {0};
    add_record(&records, WIRE_RESULT, (struct bytes){(uint8_t[6]){WIRE_OK}, 6});
    int error =
        report_from_records(&modules, incoming_records(&request), request.fds, request.fd_count);
    struct cursor rest = cursor_over(incoming_records(&request)), fields;
    for (uint16_t type; error == 0 && wire_next_record(&rest, &type, &fields);) {
        AUTO_BUFFER struct buffer text = {0};
        struct query query;
        if (type != WIRE_QUERY)
            continue;
        error = read_query(&modules, fields, &query) ? answer(cache, &query, &text) : -EINVAL;
        add_record(&records, WIRE_ANSWER, buffer_bytes(&text));
    }
    uint8_t header[WIRE_HEADER_SIZE];
    struct wire_writer writer = {header, SIZE_MAX, 0};
    wire_put_header(&writer, WIRE_REPLY, request.header.id);
    writer.size += records.size;
    wire_end_message(&writer);
    struct bytes pieces[] = {{header, sizeof header}, buffer_bytes(&records)};
    if (error == 0 && !records.failed)
        transport_send(connection, &(struct outgoing){.pieces = pieces, .piece_count = 2},
                       transport_deadline(REQUEST_SECONDS * 1000));
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .args_doc = "PID",
        .doc =
            "Answer the look-ups of a sanitized process that cannot ask a daemon, on the listening "
            "socket that is the standard input. The preload runs this by itself.\vExample:\n"
            "  symd-symbolizer 4711"};
    argp_program_version = "symd-symbolizer (symd) " SYMD_VERSION;
    int first;
    if (argp_parse(&parser, argc, argv, 0, &first, NULL) || first != argc - 1)
        return EXIT_FAILURE;

    /* It has inherited the process's descriptors, and its way with signals. */
    closefrom(STDERR_FILENO + 1);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    AUTO_CLOSE int host = pidfd_open((pid_t)strtol(argv[first], NULL, 10), 0);
    AUTO_CACHE struct cache *cache = NULL;
    if ((host < 0 && errno == ESRCH) || local_cache_open((struct cache_options){0}, &cache) < 0)
        return EXIT_FAILURE;
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = host, .events = POLLIN}};
    while (poll(watched, COUNT_OF(watched), IDLE_MS) > 0 && watched->revents) {
        AUTO_CLOSE int connection = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return EXIT_FAILURE;
        serve(cache, connection);
    }
    return EXIT_SUCCESS;
}
