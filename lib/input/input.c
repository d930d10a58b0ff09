#include "lib/input/input.h"

#include <poll.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

enum {
    SAMPLE_SIZE = 1024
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
    return (struct file_input){{name, read_file}, fd};
}

ssize_t input_hand_over(struct span *held, char *data, size_t size)
{
    size = size < span_size(*held) ? size : span_size(*held);
    memcpy(data, held->at, size);
    held->at += size;
    return (ssize_t)size;
}

/* The forms that their first bytes give away. */
static const struct {
    const char *start, *what, *remedy;
} foreign_forms[] = {
    {"\xff\xfe", "in UTF-16", "convert it with iconv -f utf-16"},
    {"\xfe\xff", "in UTF-16", "convert it with iconv -f utf-16"},
    {"\x1f\x8b\x08", "compressed with gzip", "unpack it with zcat"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it with zstdcat"},
    {"\3757zXZ", "compressed with xz", "unpack it with xzcat"},
    {"BZh9", "compressed with bzip2", "unpack it with bzcat"},
    {"\x04\x22\x4d\x18", "compressed with lz4", "unpack it with lz4cat"},
    {"PK\x03\x04", "a zip archive", "unpack it with unzip -p"},
    {"\177ELF", "a program or a core file", "give the program's output"},
    {"LPKSHHRH", "a binary journal", "read it with journalctl --all -o json --file"},
    {"__CURSOR=", "in the journal's export format", "use journalctl --all -o json"},
};

/* Whether a third of the units are ASCII, with the character at `position` among their bytes. */
static bool is_wide_text(struct span text, size_t width, size_t position)
{
    size_t units = (span_size(text) < SAMPLE_SIZE ? span_size(text) : SAMPLE_SIZE) / width;
    size_t ascii = 0;
    for (const char *unit = text.at; unit < text.at + units * width; unit += width) {
        size_t zeros = 0;
        for (size_t i = 0; i < width; i++)
            zeros += !unit[i];
        ascii += zeros == width - 1 && unit[position] >= '\t' && unit[position] <= '~';
    }
    return units >= 2 && ascii > units / 3;
}

/* Entries as `journalctl -o json-pretty` or jq print them: over several lines, or in a list. */
static bool is_other_json(struct span text)
{
    return (span_skip(&text, "{") || span_skip(&text, "[")) &&
           (span_starts(text, "\n") || span_starts(text, "\r") || span_starts(text, "{\"")) &&
           (span_find(text, "\"__CURSOR\"") || span_find(text, "\"stream\""));
}

static void warn(const struct input *input, const char *what, const char *remedy)
{
    log_message("%s is %s, which the filter does not decode; %s", input->name, what, remedy);
}

void input_warn_of_form(const struct input *input, struct span start)
{
    size_t form = 0;
    while (form < COUNT_OF(foreign_forms) && !span_starts(start, foreign_forms[form].start))
        form++;
    if (is_wide_text(start, 4, 0))
        warn(input, "in UTF-32", "convert it with iconv -f utf-32le");
    else if (is_wide_text(start, 4, 3))
        warn(input, "in UTF-32", "convert it with iconv -f utf-32be");
    else if (form < COUNT_OF(foreign_forms))
        warn(input, foreign_forms[form].what, foreign_forms[form].remedy);
    else if (is_other_json(start))
        warn(input, "JSON that does not have one entry a line",
             "use journalctl --all -o json, or jq -c");
    else if (is_wide_text(start, 2, 0))
        warn(input, "in UTF-16", "convert it with iconv -f utf-16le");
    else if (is_wide_text(start, 2, 1))
        warn(input, "in UTF-16", "convert it with iconv -f utf-16be");
    else if (!span_find_char(start, '\n') && span_skip_past(&start, "\r") &&
             (span_find(start, "0x") || span_find(start, "{{{") || span_find(start, "   #")))
        log_message("the lines of %s end in a carriage return alone, so most frames are missed; "
                    "convert it with tr '\\r' '\\n'",
                    input->name);
}
