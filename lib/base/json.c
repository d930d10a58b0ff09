#include "lib/base/json.h"

#include <errno.h>

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"

json_t *json_text(const char *text)
{
    AUTO_BUFFER struct buffer valid = {0};
    escape_text(&valid, ESCAPE_UTF8, text);
    const char *terminated = buffer_text(&valid);
    return valid.failed ? NULL : json_string_nocheck(terminated);
}

int json_print_line(json_t *value)
{
    AUTO_FREE char *line = json_dumps(value, JSON_ENSURE_ASCII);
    json_decref(value);
    if (!line)
        return -ENOMEM;
    puts(line);
    return 0;
}
