#include "client/preload/sanitizer/lines.h"

#include "client/shim/system_call.h"

enum {
    CHUNK_SIZE = 4096,
    SCAN_SIZE_MAX = 1024 * 1024,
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

enum line_kind lines_last_landmark(int log, uint64_t size)
{
    uint8_t chunk[CHUNK_SIZE];
    bool after_stack = false;
    for (uint64_t end = size; end && size - end < SCAN_SIZE_MAX;) {
        uint64_t start = end > CHUNK_SIZE ? end - CHUNK_SIZE : 0;
        size_t line_end = (size_t)(end - start);
        SYSTEM_CALL(lseek, log, start, SEEK_SET);
        if (SYSTEM_CALL(read, log, chunk, line_end) != (long)line_end)
            break;
        for (size_t at = line_end; at-- > 0;) {
            if (at ? chunk[at - 1] != '\n' : start != 0)
                continue;
            enum line_kind kind = lines_classify((struct bytes){chunk + at, line_end - at});
            if (kind != LINE_OTHER && kind != LINE_BLANK && kind != LINE_FIRST_FRAME)
                return kind == LINE_UNDEFINED && after_stack ? LINE_SUMMARY : kind;
            after_stack |= kind == LINE_FIRST_FRAME;
            line_end = at ? at - 1 : 0;
        }
        /* The line that the chunk cut is read again, unless it is longer than a chunk. */
        end = start + line_end < end ? start + line_end : start;
    }
    return LINE_OTHER;
}
