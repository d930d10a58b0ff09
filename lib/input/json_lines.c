/* Logs that have an entry of JSON on each line. */

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/input/entry.h"
#include "lib/input/input.h"

/* Blanks, the record separator of `-o json-seq`, and the bytes of a byte order mark. */
#define BEFORE_ENTRY " \t\x1e\xef\xbb\xbf"

enum {
    READ_SIZE = 128 * 1024,
    OPENING_LINES = 16, /* a prompt, a hint of journalctl's or half an entry can come first */
    ENTRY_SIZE_MAX = 8 << 20,
    PREFIXED_LINES_MAX = 1 << 16, /* in one entry, so that its text stays near its own size */
    SPLIT_LINES_MAX = 32,
    SPLIT_LINE_SIZE_MAX = 1 << 20,
};

struct json_lines {
    struct input input;
    struct buffer unfinished; /* the start of a line that may be an entry */
    struct buffer text;
    struct span ready; /* the part of `text` that has not been given */
    bool at_end;
    int error; /* with which the raw input ended */

    uint64_t line_count;
    bool has_entries;
    bool in_copied_line;
    bool warned_of_line, warned_of_omission;
    struct entry entry;
    /* The lines that wait for their next piece, the oldest first, with room for one more. */
    struct entry split[SPLIT_LINES_MAX + 1];
    size_t split_count;
};

static void add_lines(struct buffer *text, struct entry *entry)
{
    buffer_add_char(&entry->message, '\n');
    text->failed |= entry->source.failed || entry->message.failed;
    struct span rest = buffer_span(&entry->message), line;
    for (size_t i = 0; i < PREFIXED_LINES_MAX && span_take_line(&rest, &line); i++) {
        buffer_add_text(text, entry->time);
        buffer_add_text(text, *entry->time ? " " : "");
        buffer_add_span(text, buffer_span(&entry->source));
        buffer_add_text(text, ": ");
        buffer_add_span(text, line);
    }
    buffer_add_span(text, rest);
}

static void end_split_line(struct json_lines *lines, struct entry *split)
{
    add_lines(&lines->text, split);
    entry_deinit(split);
    const struct entry *last = &lines->split[--lines->split_count];
    memmove(split, split + 1, (size_t)(last - split) * sizeof *split);
}

/* Other sources' entries can lie between the pieces of a line. */
static void add_entry(struct json_lines *lines, struct entry *entry)
{
    struct entry *split = lines->split, *end = split + lines->split_count;
    while (split < end && !span_equal(buffer_span(&split->source), buffer_span(&entry->source)))
        split++;
    if (split < end) {
        buffer_add_span(&split->message, buffer_span(&entry->message));
        split->message.failed |= entry->message.failed;
        if (!entry->goes_on || split->message.size > SPLIT_LINE_SIZE_MAX)
            end_split_line(lines, split);
    } else if (!entry->goes_on || entry->message.size > SPLIT_LINE_SIZE_MAX) {
        add_lines(&lines->text, entry);
    } else {
        *end = *entry;
        *entry = (struct entry){0};
        if (++lines->split_count > SPLIT_LINES_MAX)
            end_split_line(lines, lines->split);
    }
}

static bool is_plain(const struct json_lines *lines)
{
    return !lines->has_entries && lines->line_count >= OPENING_LINES;
}

/* Returns whether the line was an entry. */
static bool take_entry(struct json_lines *lines, struct span json, size_t line_size)
{
    if (line_size > ENTRY_SIZE_MAX || !entry_read(json, &lines->entry)) {
        if (lines->has_entries && !lines->warned_of_line)
            log_message("line %" PRIu64 " of %s is %s, and is copied, as are others like it",
                        lines->line_count + 1, lines->input.name,
                        line_size > ENTRY_SIZE_MAX ? "longer than an entry's limit of 8 MiB"
                                                   : "no whole entry of a journal or of Docker");
        lines->warned_of_line |= lines->has_entries;
        return false;
    }
    if (lines->entry.was_omitted && !lines->warned_of_omission)
        log_message("journalctl left the long messages out of %s, first in line %" PRIu64
                    "; run it with --all",
                    lines->input.name, lines->line_count + 1);
    lines->warned_of_omission |= lines->entry.was_omitted;
    lines->has_entries = true;
    add_entry(lines, &lines->entry);
    return true;
}

/* Takes a line, or as much of it as has come. False if it must wait for the rest. */
static bool take_line(struct json_lines *lines, struct span line)
{
    bool is_whole = span_ends(line, "\n");
    bool can_wait = !is_whole && !lines->at_end && span_size(line) <= ENTRY_SIZE_MAX;
    struct span json = line;
    while (!span_is_empty(json) && *json.at && strchr(BEFORE_ENTRY, *json.at))
        json.at++;
    bool is_object = !lines->in_copied_line && span_starts(json, "{");
    bool is_empty = !lines->in_copied_line && span_is_empty(span_trim(json));
    if (can_wait && (is_object || is_empty))
        return false;
    /* An empty line between entries is no process's, and would end a stack of theirs. */
    if (is_object ? !take_entry(lines, json, span_size(line)) : !(is_empty && lines->has_entries))
        buffer_add_span(&lines->text, line);
    lines->in_copied_line = !is_whole;
    lines->line_count += is_whole;
    return true;
}

static void convert(struct json_lines *lines)
{
    struct span rest = buffer_span(&lines->unfinished), line;
    while (!is_plain(lines) && span_take_line(&rest, &line)) {
        if (!take_line(lines, line)) {
            rest = line;
            break;
        }
    }
    if (is_plain(lines)) {
        buffer_add_span(&lines->text, rest);
        rest.at = rest.end;
    }
    if (!span_is_empty(rest))
        memmove(lines->unfinished.data, rest.at, span_size(rest));
    lines->unfinished.size = span_size(rest);
    while (lines->at_end && lines->split_count)
        end_split_line(lines, lines->split);
}

/* Reads once, and sets `ready`, which may stay empty. Returns 0, -ETIME or -ENOMEM. */
static int fill(struct json_lines *lines, int timeout)
{
    struct buffer *unfinished = &lines->unfinished;
    if (!buffer_reserve(unfinished, READ_SIZE))
        return -ENOMEM;
    char *fresh = unfinished->data + unfinished->size;
    ssize_t count = lines->input.source->read(lines->input.source, fresh, READ_SIZE, timeout);
    if (count == -ETIME)
        return -ETIME;
    lines->at_end = count <= 0;
    lines->error = count < 0 ? (int)count : 0;
    unfinished->size += count > 0 ? (size_t)count : 0;
    buffer_clear(&lines->text);
    /* A long line is not searched again each time that it grows. */
    if (lines->at_end || fresh - unfinished->data < READ_SIZE ||
        unfinished->size > ENTRY_SIZE_MAX || memchr(fresh, '\n', (size_t)count))
        convert(lines);
    lines->ready = buffer_span(&lines->text);
    return lines->text.failed ? -ENOMEM : 0;
}

static ssize_t read_text(struct input *input, char *data, size_t size, int timeout)
{
    struct json_lines *lines = (struct json_lines *)input;
    while (span_is_empty(lines->ready)) {
        if (lines->at_end)
            return lines->error;
        if (is_plain(lines))
            return input->source->read(input->source, data, size, timeout);
        int error = fill(lines, timeout);
        if (error < 0)
            return error == -ETIME ? error : log_error(error, "cannot read %s", input->name);
    }
    return input_hand_over(&lines->ready, data, size);
}

static void deinit(struct input *input)
{
    struct json_lines *lines = (struct json_lines *)input;
    for (size_t i = 0; i < lines->split_count; i++)
        entry_deinit(&lines->split[i]);
    entry_deinit(&lines->entry);
    buffer_deinit(&lines->unfinished);
    buffer_deinit(&lines->text);
}

int input_read_entries(struct input **input)
{
    return input_add_reader(input, sizeof(struct json_lines),
                            (struct input){.read = read_text, .deinit = deinit});
}
