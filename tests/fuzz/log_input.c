/* The readers of compressed logs, UTF-16 and JSON. The text must not depend on the pieces in
 * which the bytes arrive or are asked for, nor on pauses between them. Only a pause among the
 * first bytes counts, since it shows a prompt. */
#include "lib/base/cleanup.h"
#include "lib/input/input.h"

enum {
    TEXT_SIZE_MAX = 1 << 20 /* a few bytes can unpack to gigabytes */
};

struct pieces {
    struct input input;
    struct span rest;
    size_t size;
    bool paused;
};

static ssize_t read_piece(struct input *input, char *data, size_t size, int timeout)
{
    struct pieces *pieces = (struct pieces *)input;
    pieces->paused = !pieces->paused && timeout == 0;
    if (pieces->paused)
        return -ETIME;
    return input_hand_over(&pieces->rest, data, size < pieces->size ? size : pieces->size);
}

/* Returns whether all of it could be read. */
static bool read_in_pieces(struct span bytes, size_t size, struct buffer *text)
{
    struct pieces pieces = {{"the log", .read = read_piece}, bytes, size, false};
    AUTO_INPUT struct input *lines = &pieces.input;
    if (input_unpack(&lines) < 0 || input_decode(&lines) < 0 || input_read_entries(&lines) < 0)
        abort();
    ssize_t count;
    do {
        if (!buffer_reserve(text, size))
            abort();
        count = lines->read(lines, text->data + text->size, size, 0);
        text->size += count > 0 ? (size_t)count : 0;
    } while ((count > 0 || count == -ETIME) && text->size < TEXT_SIZE_MAX);
    input_warn_of_form(lines, buffer_span(text));
    return !count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = span_over((struct bytes){data, size});
    AUTO_BUFFER struct buffer whole = {0}, pieced = {0};
    if (read_in_pieces(bytes, 1 << 16, &whole) && read_in_pieces(bytes, 1 + size % 23, &pieced) &&
        !span_equal(buffer_span(&whole), buffer_span(&pieced)))
        abort();
    return 0;
}
