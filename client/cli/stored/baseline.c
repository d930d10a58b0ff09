#include "client/cli/stored/baseline.h"

#include <ctype.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/json_pieces.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/finish/signature.h"

enum {
    BASELINE_SIZE_MAX = 256 * 1024 * 1024,
    SIGNATURE_DIGITS = 16,
    QUOTED_MAX = 60,
};

/* The signature that the text starts with, in lower case. */
static bool read_signature(struct span text, char signature[REPORT_SIGNATURE_SIZE])
{
    size_t length = 0;
    for (; text.at != text.end && (isalnum((unsigned char)*text.at) || *text.at == '-');
         text.at++) {
        if (length == REPORT_SIGNATURE_SIZE - 1)
            return false;
        signature[length++] = (char)tolower((unsigned char)*text.at);
    }
    signature[length] = '\0';
    struct span rest = span_of(signature);
    uint64_t number;
    return span_skip(&rest, "v") && span_take_decimal(&rest, &number) && span_skip(&rest, "-") &&
           strspn(rest.at, "0123456789abcdef") == SIGNATURE_DIGITS && !rest.at[SIGNATURE_DIGITS];
}

static bool read_line(struct span line, char signature[REPORT_SIGNATURE_SIZE])
{
    if (!span_starts(line, "{"))
        return read_signature(line, signature);
    struct json_fault fault;
    AUTO_JSON json_t *object = json_load_outline(line, &fault);
    const char *value = json_string_value(json_object_get(object, "signature"));
    return value && read_signature(span_of(value), signature);
}

/* The last two are the headings of `groups` and of the summary. */
static bool is_comment(struct span line)
{
    return span_is_empty(line) || span_starts(line, "#") || span_starts(line, "SIGNATURE ") ||
           span_starts(line, "symctl: ");
}

static int add(struct baseline *baseline, const char *signature)
{
    size_t size = strlen(signature);
    if (baseline_has(baseline, signature))
        return 0;
    const char *copy = arena_copy_text(&baseline->arena, signature, size);
    arena_append_text(&baseline->arena, &baseline->listed, &baseline->count, copy);
    if (baseline->arena.failed || table_put(&baseline->signatures, copy, size, baseline) < 0)
        return log_error(-ENOMEM, "cannot read the baseline %s", baseline->path);
    return 0;
}

static int refuse_line(const struct baseline *baseline, size_t number, struct span line)
{
    if (span_find_char(line, '\0'))
        log_message("%s:%zu: this is not UTF-8 text; if it is UTF-16, save it as UTF-8",
                    baseline->path, number);
    else if (span_find_char(line, '\r'))
        log_message("%s:%zu: lines must end with LF or CRLF, not with CR alone", baseline->path,
                    number);
    else if (span_starts(line, "{") || span_is(line, "["))
        log_message("%s:%zu: a line of JSON must be a whole, valid object with a \"signature\"",
                    baseline->path, number);
    else
        log_message("%s:%zu: '%.*s' does not start with a whole signature, or with # for a comment",
                    baseline->path, number,
                    span_size(line) < QUOTED_MAX ? (int)span_size(line) : QUOTED_MAX, line.at);
    return -EINVAL;
}

static int read_lines(struct baseline *baseline, struct span text)
{
    AUTO_BUFFER struct buffer scratch = {0};
    size_t number = 0;
    bool has_other_version = false;
    int error = 0;
    for (struct span line; error == 0 && span_take_line(&text, &line);) {
        char signature[REPORT_SIGNATURE_SIZE];
        number++;
        span_skip(&line, BYTE_ORDER_MARK);
        line = span_trim(span_without_colours(line, &scratch));
        if (span_find_char(line, '\r'))
            return refuse_line(baseline, number, line);
        if (is_comment(line))
            continue;
        if (!read_line(line, signature))
            return refuse_line(baseline, number, line);
        has_other_version |= !span_starts(span_of(signature), SIGNATURE_VERSION);
        error = add(baseline, signature);
    }
    if (has_other_version)
        log_message("%s has signatures that do not start with " SIGNATURE_VERSION
                    ", so no new report will match them; write the baseline again",
                    baseline->path);
    return error;
}

int baseline_load(struct baseline *baseline, const char *path)
{
    *baseline = (struct baseline){.path = path};
    if (!path)
        return 0;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = {0};
    int error = fd < 0 ? negative_errno() : file_read_all(fd, BASELINE_SIZE_MAX, &text);
    if (error < 0)
        return log_error(error, "cannot read the baseline %s", path);
    return read_lines(baseline, buffer_span(&text));
}

void baseline_deinit(struct baseline *baseline)
{
    table_deinit(&baseline->signatures);
    arena_deinit(&baseline->arena);
}

bool baseline_has(const struct baseline *baseline, const char *signature)
{
    return table_get(&baseline->signatures, signature, strlen(signature));
}
