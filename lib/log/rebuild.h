/* Turns the lines of a sanitizer's raw or deferred report into those that it prints when it has the
 * names, and adds names to the frames of other dialects. Everything else, and each line's prefix,
 * colours and ending, is copied as it is. Names are escaped. The memory in use does not grow with
 * the log. */
#pragma once

#include "lib/log/editor.h"
#include "lib/log/names.h"
#include "lib/log/stacks.h"

enum {
    REBUILD_ACCESSES_MAX = 64
};

/* Set the look-ups of `names` and their context, and leave the rest zero. */
struct rebuilder {
    struct names names;
    struct stacks stacks;
    size_t dedup_token_length;
    bool drop_blank_line;
    /* The addresses of the latest racing accesses. A raw log tells a module's bias nowhere else. */
    struct rebuild_access {
        struct prefix_key key;
        uint64_t address;
    } accesses[REBUILD_ACCESSES_MAX];
    size_t access_count;
};

#define AUTO_REBUILDER __attribute__((cleanup(rebuild_deinit)))

void rebuild_deinit(struct rebuilder *rebuilder);

/* `editor` is at the start of the line's text. A lack of memory sets its `out->failed`. */
void rebuild_line(struct rebuilder *rebuilder, const struct log_line *line, struct editor *editor);

/* Appends the lines that were held back, at the end of the log. */
void rebuild_finish(struct rebuilder *rebuilder, struct buffer *out);
