/* UTF-16 and UTF-32. */

#include <iconv.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/input/input.h"

enum {
    WINDOW_SIZE = 16 * 1024
};

static const struct {
    const char *mark;
    size_t size;
    const char *name;
} encodings[] = {
    {"\xff\xfe\0\0", 4, "UTF-32"},
    {"\0\0\xfe\xff", 4, "UTF-32"},
    {"\xff\xfe", 2, "UTF-16"},
    {"\xfe\xff", 2, "UTF-16"},
};

struct decoder {
    struct input input;
    bool has_started, at_end;
    const char *encoding; /* NULL if there is nothing to convert */
    iconv_t converter;
    struct span unread, ready; /* in the window, and in the text */
    char window[WINDOW_SIZE], text[WINDOW_SIZE];
};

static int refill(struct decoder *decoder, int timeout)
{
    size_t kept = span_size(decoder->unread);
    char *end = (char *)memmove(decoder->window, decoder->unread.at, kept) + kept;
    struct input *encoded = decoder->input.source;
    ssize_t count = encoded->read(encoded, end, WINDOW_SIZE - kept, timeout);
    decoder->unread = span_between(decoder->window, end + (count > 0 ? count : 0));
    decoder->at_end = !count;
    return count < 0 ? (int)count : 0;
}

/* Reads only as long as the bytes could still become a mark, so a prompt is not held. */
static int start(struct decoder *decoder, int timeout)
{
    if (!decoder->unread.at)
        decoder->unread = span_between(decoder->window, decoder->window);
    for (size_t i = 0; i < COUNT_OF(encodings);) {
        size_t size = span_size(decoder->unread), needed = encodings[i].size;
        if (memcmp(decoder->window, encodings[i].mark, size < needed ? size : needed) != 0 ||
            (size < needed && decoder->at_end)) {
            i++;
        } else if (size < needed) {
            int error = refill(decoder, timeout);
            if (error < 0)
                return error;
        } else {
            decoder->converter = iconv_open("UTF-8", encodings[i].name);
            if ((intptr_t)decoder->converter == -1)
                return log_error(negative_errno(), "cannot convert %s from %s", decoder->input.name,
                                 encodings[i].name);
            decoder->encoding = encodings[i].name;
            break;
        }
    }
    decoder->has_started = true;
    return 0;
}

/* Sets `ready`, which stays empty at the end and if more had to be read. */
static int convert(struct decoder *decoder, int timeout)
{
    char *from = decoder->window + (decoder->unread.at - decoder->window), *to = decoder->text;
    size_t left = span_size(decoder->unread), room = sizeof decoder->text;
    bool is_invalid =
        iconv(decoder->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ;
    decoder->unread.at = from;
    decoder->ready = span_between(decoder->text, to);
    if (!span_is_empty(decoder->ready))
        return 0;
    if (is_invalid || (left && decoder->at_end))
        return log_failure(
            -EILSEQ, "the rest of %s is not valid %s; convert it with iconv -c -f %s -t UTF-8",
            decoder->input.name, decoder->encoding, decoder->encoding);
    return decoder->at_end ? 0 : refill(decoder, timeout);
}

static ssize_t read_decoded(struct input *input, char *data, size_t size, int timeout)
{
    struct decoder *decoder = (struct decoder *)input;
    int error = decoder->has_started ? 0 : start(decoder, timeout);
    if (error < 0)
        return error;
    if (!decoder->encoding)
        return span_is_empty(decoder->unread) && !decoder->at_end
                   ? input->source->read(input->source, data, size, timeout)
                   : input_hand_over(&decoder->unread, data, size);
    while (span_is_empty(decoder->ready) && !(decoder->at_end && span_is_empty(decoder->unread))) {
        error = convert(decoder, timeout);
        if (error < 0)
            return error;
    }
    return input_hand_over(&decoder->ready, data, size);
}

static void deinit(struct input *input)
{
    struct decoder *decoder = (struct decoder *)input;
    if (decoder->encoding)
        iconv_close(decoder->converter);
}

int input_decode(struct input **input)
{
    return input_add_reader(input, sizeof(struct decoder),
                            (struct input){.read = read_decoded, .deinit = deinit});
}
