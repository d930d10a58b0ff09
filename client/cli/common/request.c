#include "client/cli/common/request.h"

#include "lib/base/cleanup.h"
#include "lib/raw/settings.h"
#include "lib/raw/transport.h"

enum {
    REPLY_MAX = 1024 * 1024,
    WAIT_SIZE_MAX = 256,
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

int request_status(const char *socket, json_t **status)
{
    uint8_t header[WIRE_HEADER_SIZE];
    wire_put_header(&(struct wire_writer){header, sizeof header, 0}, WIRE_STATUS,
                    (uint8_t[WIRE_ID_SIZE]){0});
    AUTO_BUFFER struct buffer text = {0};
    int result = request_send(socket, (struct bytes){header, sizeof header}, NULL, 0, &text);
    *status = result == WIRE_OK ? json_loads(buffer_text(&text), 0, NULL) : NULL;
    if (result != WIRE_OK)
        return result < 0 ? result : result == WIRE_DENIED ? -EACCES : -EBUSY;
    return *status ? 0 : -EBADMSG;
}

int request_wait(const char *socket, enum wire_selector_kind kind, const char *value,
                 struct buffer *text)
{
    uint8_t memory[WAIT_SIZE_MAX];
    struct wire_writer writer = {memory, sizeof memory, 0};
    wire_put_wait(&writer, kind, value);
    if (writer.size > writer.capacity)
        return -ENAMETOOLONG;
    for (;;) {
        int result = request_send(socket, (struct bytes){memory, writer.size}, NULL, 0, text);
        AUTO_JSON json_t *status = NULL;
        if (result != -ETIMEDOUT || request_status(socket, &status) < 0)
            return result;
    }
}
