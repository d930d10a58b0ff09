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

__attribute__((format(printf, 2, 0))) static void print(int error, const char *format,
                                                        va_list arguments)
{
    AUTO_BUFFER struct buffer message = {0};
    buffer_vprintf(&message, format, arguments);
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
    va_list arguments;
    va_start(arguments, format);
    print(0, format, arguments);
    va_end(arguments);
}

int log_error(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print(error, format, arguments);
    va_end(arguments);
    return error;
}
