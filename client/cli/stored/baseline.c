#include "client/cli/stored/baseline.h"

#include <ctype.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/json_pieces.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/finish/signature.h"
#include "lib/report/allocations.h"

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

/* Returns whether the list has any. */
static bool read_allocations(struct baseline *baseline, struct span list)
{
    const char *start = list.at;
    for (struct span allocation; allocations_take(&list, &allocation);)
        table_ensure(&baseline->allocations, &baseline->arena, allocation, 0, NULL);
    return list.at != start;
}

static bool read_line(struct baseline *baseline, struct span line,
                      char signature[REPORT_SIGNATURE_SIZE], bool *lists_allocations)
{
    if (!span_starts(line, "{")) {
        struct span list = line;
        *lists_allocations =
            span_skip_past(&list, GROUP_ALLOCATIONS_KEY) && read_allocations(baseline, list);
        return read_signature(line, signature);
    }
    struct json_fault fault;
    AUTO_JSON json_t *object = json_load_outline(line, &fault);
    const char *value = json_text_at(object, "signature");
    const char *list = json_text_at(object, "allocations");
    *lists_allocations = list && read_allocations(baseline, span_of(list));
    return value && read_signature(span_of(value), signature);
}

/* The last two are the headings of `groups` and of the summary. */
static bool is_comment(struct span line)
{
    return span_is_empty(line) || span_starts(line, "#") || span_starts(line, "SIGNATURE ") ||
           span_starts(line, "symctl: ");
}

/* NULL without memory. */
static struct baseline_bug *add_bug(struct baseline *baseline, const char *signature)
{
    const char *added = NULL;
    struct baseline_bug *bug =
        table_ensure(&baseline->bugs, &baseline->arena, span_of(signature), sizeof *bug, &added);
    if (added) {
        bug->signature = added;
        arena_append_text(&baseline->arena, &baseline->listed, &baseline->count, added);
    }
    return baseline->arena.failed ? NULL : bug;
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
    struct baseline_line **last = &baseline->lines;
    for (struct span line; span_take_line(&text, &line);) {
        char signature[REPORT_SIGNATURE_SIZE];
        number++;
        struct baseline_line *kept = *last = arena_allocate(&baseline->arena, 1, sizeof *kept);
        if (!kept)
            return log_error(-ENOMEM, "cannot read the baseline %s", baseline->path);
        kept->text = line;
        last = &kept->next;
        span_skip(&line, BYTE_ORDER_MARK);
        line = span_trim(span_without_colours(line, &scratch));
        if (span_find_char(line, '\r'))
            return refuse_line(baseline, number, line);
        if (is_comment(line))
            continue;
        if (!read_line(baseline, line, signature, &kept->lists_allocations))
            return refuse_line(baseline, number, line);
        has_other_version |=
            !text_starts(signature, SIGNATURE_VERSION) && !text_starts(signature, SIGNATURE_V1);
        if (!(kept->bug = add_bug(baseline, signature)))
            return log_error(-ENOMEM, "cannot read the baseline %s", baseline->path);
        kept->bug->lists_allocations |= kept->lists_allocations;
    }
    if (has_other_version)
        log_message("%s has signatures that do not start with " SIGNATURE_V1
                    " or " SIGNATURE_VERSION
                    ", so no new report will match them; write the baseline again",
                    baseline->path);
    return 0;
}

int baseline_load(struct baseline *baseline, const char *path)
{
    *baseline = (struct baseline){.path = path};
    if (!path)
        return 0;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? negative_errno() : file_read_all(fd, BASELINE_SIZE_MAX, &baseline->text);
    if (error < 0)
        return log_error(error, "cannot read the baseline %s", path);
    return read_lines(baseline, buffer_span(&baseline->text));
}

void baseline_deinit(struct baseline *baseline)
{
    buffer_deinit(&baseline->text);
    table_deinit(&baseline->bugs);
    table_deinit(&baseline->known);
    table_deinit(&baseline->unlisted);
    table_deinit(&baseline->allocations);
    arena_deinit(&baseline->arena);
}

bool baseline_has(const struct baseline *baseline, const char *signature)
{
    return table_get_text(&baseline->bugs, signature) ||
           table_get_text(&baseline->known, signature);
}

bool baseline_find_new_allocation(const struct baseline *baseline, const char *signature,
                                  struct span list, struct span *allocation)
{
    const struct baseline_bug *bug = table_get_text(&baseline->bugs, signature);
    if ((bug && !bug->lists_allocations) || table_get_text(&baseline->unlisted, signature))
        return false;
    while (allocations_take(&list, allocation))
        if (!table_get(&baseline->allocations, allocation->at, ALLOCATION_DIGITS))
            return true;
    return false;
}

bool baseline_accepts(const struct baseline *baseline, const char *signature, struct span list)
{
    struct span allocation;
    return baseline_has(baseline, signature) &&
           !baseline_find_new_allocation(baseline, signature, list, &allocation);
}
