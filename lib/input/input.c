#include "lib/input/input.h"

#include <poll.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

enum {
    SAMPLE_SIZE = 1024,
    NUL_RUNS_MIN = 4,
};

static ssize_t read_file(struct input *input, char *data, size_t size, int timeout)
{
    struct pollfd file = {.fd = ((struct file_input *)input)->fd, .events = POLLIN};
    if (timeout != INPUT_NO_TIMEOUT && poll(&file, 1, timeout) == 0)
        return -ETIME;
    ssize_t count;
    while ((count = read(file.fd, data, size)) < 0) {
        if (errno != EINTR && errno != EAGAIN)
            return log_error(negative_errno(), "cannot read %s", input->name);
        poll(&file, 1, -1);
    }
    return count;
}

struct file_input input_from_file(const char *name, int fd)
{
    return (struct file_input){{name, .read = read_file}, fd};
}

int input_add_reader(struct input **input, size_t size, struct input reader)
{
    struct input *added = calloc(1, size);
    if (!added)
        return log_error(-ENOMEM, "cannot read %s", (*input)->name);
    *added = (struct input){(*input)->name, reader.read, *input, reader.deinit};
    *input = added;
    return 0;
}

void input_remove_readers(struct input **input)
{
    for (struct input *reader; (reader = *input)->source; free(reader)) {
        *input = reader->source;
        reader->deinit(reader);
    }
}

ssize_t input_hand_over(struct span *held, char *data, size_t size)
{
    size = size < span_size(*held) ? size : span_size(*held);
    if (!size)
        return 0;
    memcpy(data, held->at, size);
    held->at += size;
    return (ssize_t)size;
}

/* Text can have NUL bytes here and there, or a run of them where its file was truncated. */
static bool is_binary(struct span text)
{
    size_t size = span_size(text) < SAMPLE_SIZE ? span_size(text) : SAMPLE_SIZE, runs = 0;
    for (size_t i = 1; i < size; i++)
        runs += !text.at[i] && text.at[i - 1];
    return runs >= NUL_RUNS_MIN;
}

/* Entries as `journalctl -o json-pretty` or jq print them: over several lines, or in a list. */
static bool is_other_json(struct span text)
{
    return (span_skip(&text, "{") || span_skip(&text, "[")) &&
           (span_starts(text, "\n") || span_starts(text, "\r") || span_starts(text, "{\"")) &&
           (span_find(text, "\"__CURSOR\"") || span_find(text, "\"stream\""));
}

void input_warn_of_form(const struct input *input, struct span start)
{
    if (span_starts(start, "__CURSOR=") || is_other_json(start))
        log_message("%s does not have one JSON entry a line, so its frames are missed; use "
                    "journalctl --all -o json, or jq -c",
                    input->name);
    else if (is_binary(start))
        log_message("%s is not plain text, so frames may be missed; convert UTF-16 or UTF-32 that "
                    "has no byte order mark with iconv, unpack a zip archive with unzip -p, read a "
                    "journal with journalctl --all -o json --file, and a core with symctl core",
                    input->name);
    else if (!span_find_char(start, '\n') && span_skip_past(&start, "\r") &&
             (span_find(start, "0x") || span_find(start, "{{{") || span_find(start, "   #")))
        log_message("the lines of %s end in a carriage return alone, so most frames are missed; "
                    "convert it with tr '\\r' '\\n'",
                    input->name);
}
