#include "lib/base/json.h"

#include <errno.h>
#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/timestamp.h"

json_t *json_text(const char *text)
{
    return json_shortened(ESCAPE_UTF8, text, SIZE_MAX / 4, "");
}

json_t *json_shortened(enum escape_style style, const char *text, size_t limit, const char *mark)
{
    AUTO_BUFFER struct buffer valid = {0};
    escape_shortened(&valid, style, text, limit, mark);
    const char *terminated = buffer_text(&valid);
    return valid.failed ? NULL : json_string_nocheck(terminated);
}

json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

json_t *json_time(uint64_t microseconds)
{
    char text[TIMESTAMP_SIZE];
    return json_string(timestamp_format(microseconds, text));
}

void json_add_dumped(struct buffer *out, const json_t *value, size_t flags)
{
    AUTO_FREE char *text = json_dumps(value, flags);
    buffer_add_text(out, text ?: "");
    out->failed |= !text;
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
