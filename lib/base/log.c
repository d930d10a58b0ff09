#include "lib/base/log.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/raw/secret_search.h"

static void (*log_observer)(void *context, const char *message);
static void *log_context;

void log_observe(void (*observer)(void *context, const char *message), void *context)
{
    log_observer = observer;
    log_context = context;
}

/* Takes over the message. */
static void print(int error, struct buffer taken)
{
    AUTO_BUFFER struct buffer message = taken;
    if (message.size)
        secrets_overwrite(message.data, message.size, SECRETS_IN_PROSE, NULL);
    if (error)
        buffer_printf(&message, ": %s", strerror(-error));

    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s: ", program_invocation_short_name);
    size_t prefix = line.size;
    escape_bytes(&line, ESCAPE_LINE, message.data, message.size);
    if (log_observer && !line.failed)
        log_observer(log_context, buffer_text(&line) + prefix);
    buffer_add_char(&line, '\n');
    file_write_all(STDERR_FILENO, line.data, line.size);
}

void log_message(const char *format, ...)
{
    struct buffer message = {0};
    BUFFER_ADD_FORMATTED(&message, format);
    print(0, message);
}

int log_error(int error, const char *format, ...)
{
    struct buffer message = {0};
    BUFFER_ADD_FORMATTED(&message, format);
    print(error, message);
    return error;
}

int log_failure(int result, const char *format, ...)
{
    struct buffer message = {0};
    BUFFER_ADD_FORMATTED(&message, format);
    print(0, message);
    return result;
}
