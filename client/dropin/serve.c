#include "client/dropin/serve.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/input/input.h"
#include "proto/indexer.h"

enum {
    WRITE_SIZE = 60 * 1024, /* with one more reply, about what a pipe holds */
    PEEKED_MAX = 2 * INDEXER_ADDRESSES_MAX,
    INPUT_SIZE = 1 << 20,
    REFILL_MILLISECONDS = 1,
};

struct service {
    serve_reply *reply;
    void *context;
    struct buffer out;
    bool too_long; /* the start of the current line was dropped */
};

static int flush(struct buffer *out)
{
    int error = out->failed ? -ENOMEM : file_write_all(STDOUT_FILENO, out->data, out->size);
    buffer_clear(out);
    return error < 0 ? log_error(error, "cannot write to standard output") : 0;
}

char *serve_peek(struct upcoming *upcoming, struct buffer *request)
{
    const char *line = upcoming->arguments ? *upcoming->arguments : upcoming->lines;
    if (!line || upcoming->peeked++ == PEEKED_MAX)
        return NULL;
    const char *end = upcoming->arguments ? strchr(*upcoming->arguments++, '\0')
                                          : memchr(line, '\n', (size_t)(upcoming->end - line));
    if (!end)
        return NULL;
    upcoming->lines = end + 1;
    buffer_clear(request);
    buffer_add(request, line, (size_t)(end - line) - (end > line && end[-1] == '\r'));
    buffer_add_char(request, '\0');
    return request->failed ? NULL : request->data;
}

static int answer(struct service *service, char *line, char *end, struct upcoming upcoming)
{
    service->too_long |= end - line >= REQUEST_SIZE_MAX;
    while (end > line && end[-1] == '\r')
        end--;
    *end = '\0';
    if (*line == *BYTE_ORDER_MARK && text_starts(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    if (service->too_long)
        log_message("error: a request is longer than %d bytes", REQUEST_SIZE_MAX - 1);
    service->reply(service->context, service->too_long ? end : line, upcoming, &service->out);
    service->too_long = false;
    return service->out.size < WRITE_SIZE ? 0 : flush(&service->out);
}

/* Requests that are read together are indexed together. A pipe that was full has a writer with more
 * to say, so that gets a moment to fill it again. */
static ssize_t read_requests(struct input *input, char *data, size_t room)
{
    ssize_t size = input->read(input, data, room, INPUT_NO_TIMEOUT);
    while (size >= WRITE_SIZE && (size_t)size < room) {
        ssize_t more = input->read(input, data + size, room - (size_t)size, REFILL_MILLISECONDS);
        if (more <= 0)
            break;
        size += more;
    }
    return size;
}

static int serve_input(struct service *service)
{
    static char input[INPUT_SIZE + 1];
    struct file_input file = input_from_file("standard input", STDIN_FILENO);
    for (size_t kept = 0;;) {
        int error = flush(&service->out);
        ssize_t got =
            error < 0 ? error : read_requests(&file.input, input + kept, INPUT_SIZE - kept);
        if (got < 0)
            return (int)got;
        if (got == 0)
            return kept || service->too_long
                       ? answer(service, input, input + kept, (struct upcoming){0})
                       : 0;
        char *line = input, *end = input + kept + got;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1)
            if ((error = answer(service, line, newline,
                                (struct upcoming){.lines = newline + 1, .end = end})) < 0)
                return error;
        kept = (size_t)(end - line) % REQUEST_SIZE_MAX;
        service->too_long |= end - line >= REQUEST_SIZE_MAX;
        memmove(input, line, kept);
    }
}

int serve(char **arguments, serve_reply *reply, void *context)
{
    struct service service = {.reply = reply, .context = context};
    int error = arguments && *arguments ? 0 : serve_input(&service);
    for (; error == 0 && arguments && *arguments; arguments++)
        error = answer(&service, *arguments, strchr(*arguments, '\0'),
                       (struct upcoming){.arguments = arguments + 1});
    error = error ?: flush(&service.out);
    buffer_deinit(&service.out);
    return error;
}
