#include "client/preload/sanitizer/lines.h"

#include "client/shim/system_call.h"

enum {
    CHUNK_SIZE = 4096
};

static bool contains(struct bytes line, const char *text)
{
    for (size_t start = 0; start < line.size; start++) {
        size_t i = 0;
        while (text[i] && start + i < line.size && line.data[start + i] == (uint8_t)text[i])
            i++;
        if (!text[i])
            return true;
    }
    return false;
}

static bool starts(struct bytes line, const char *text)
{
    size_t size = __builtin_strlen(text);
    return line.size >= size && contains((struct bytes){line.data, size}, text);
}

enum line_kind lines_classify(struct bytes line)
{
    if (!line.size)
        return LINE_BLANK;
    if (starts(line, "  "))
        return starts(line, "    #0 ") ? LINE_FIRST_FRAME : LINE_OTHER;
    if (contains(line, " runtime error: "))
        return LINE_UNDEFINED;
    if (!contains(line, "Sanitizer: "))
        return LINE_OTHER;
    if (contains(line, "SUMMARY: "))
        return LINE_SUMMARY;
    if (contains(line, "ERROR: "))
        return contains(line, "detected memory leaks") ? LINE_LEAKS : LINE_ERROR;
    if (contains(line, "WARNING: MemorySanitizer: use-of-"))
        return LINE_UNINITIALIZED;
    return contains(line, "WARNING: ThreadSanitizer: ") && contains(line, "(pid=") ? LINE_THREADS
                                                                                   : LINE_OTHER;
}

static void note_line(struct bytes line, struct landmark *last)
{
    enum line_kind kind = lines_classify(line);
    if (kind == LINE_FIRST_FRAME && last->kind == LINE_UNDEFINED)
        last->kind = LINE_SUMMARY;
    else if (kind != LINE_OTHER && kind != LINE_BLANK && kind != LINE_FIRST_FRAME)
        last->kind = kind;
}

void lines_follow(int log, uint64_t size, struct landmark *last)
{
    uint8_t chunk[CHUNK_SIZE];
    while (last->end < size) {
        SYSTEM_CALL(lseek, log, last->end, SEEK_SET);
        long got = SYSTEM_CALL(read, log, chunk, sizeof chunk), start = 0;
        for (long at = 0; at < got; at++) {
            /* A line that is longer than a chunk is taken in pieces. */
            if (chunk[at] == '\n' || at - start == CHUNK_SIZE - 1) {
                note_line((struct bytes){chunk + start, (size_t)(at - start)}, last);
                start = at + 1;
            }
        }
        if (!start)
            return;
        last->end += (uint64_t)start;
    }
}
