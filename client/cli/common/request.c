#include "client/cli/common/request.h"

#include "client/shim/settings.h"
#include "client/shim/transport.h"
#include "lib/base/cleanup.h"

enum {
    REPLY_MAX = 1024 * 1024,
    SMALL_REQUEST_MAX = 256,
};

int request_send(const char *socket, struct bytes message, const int *fds, size_t fd_count,
                 struct buffer *text)
{
    uint64_t deadline = transport_deadline(settings_deadline_ms());
    AUTO_CLOSE int connection = transport_connect(socket, deadline);
    if (connection < 0)
        return connection;
    static uint8_t memory[REPLY_MAX];
    struct outgoing request = {&message, 1, fds, fd_count};
    struct reply reply;
    int error = transport_exchange(connection, &request, deadline, memory, sizeof memory, &reply);
    if (error < 0)
        return error;
    buffer_add(text, reply.text.data, reply.text.size);
    return (int)reply.result;
}

/* `value` is NULL for a request with no selector. */
static int ask(const char *socket, enum wire_message_type type, enum wire_selector_kind kind,
               const char *value, struct buffer *text)
{
    uint8_t id[WIRE_ID_SIZE], memory[SMALL_REQUEST_MAX];
    transport_make_id(id);
    struct wire_writer writer = {memory, sizeof memory, 0};
    wire_put_header(&writer, type, id);
    if (value) {
        size_t mark = wire_begin_record(&writer, WIRE_SELECTOR);
        wire_put_integer(&writer, kind, 1);
        wire_put_text(&writer, value);
        wire_end_record(&writer, mark);
    }
    wire_end_message(&writer);
    if (writer.size > writer.capacity)
        return -ENAMETOOLONG;
    return request_send(socket, (struct bytes){memory, writer.size}, NULL, 0, text);
}

int request_status(const char *socket, json_t **status)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = ask(socket, WIRE_STATUS, 0, NULL, &text);
    *status = result == WIRE_OK ? json_loads(buffer_text(&text), 0, NULL) : NULL;
    if (result != WIRE_OK)
        return result < 0 ? result : result == WIRE_DENIED ? -EACCES : -EBUSY;
    return *status ? 0 : -EBADMSG;
}

int request_wait(const char *socket, enum wire_selector_kind kind, const char *value,
                 struct buffer *text)
{
    for (;;) {
        int result = ask(socket, WIRE_WAIT, kind, value, text);
        AUTO_JSON json_t *status = NULL;
        if (result != -ETIMEDOUT || request_status(socket, &status) < 0)
            return result;
    }
}
