/* Turns the lines of raw and deferred reports into those that the runtime prints when it has the
 * names. Everything else, and each line's prefix, colours and ending, is copied as it is. Names
 * are escaped. The memory in use does not grow with the log. */
#pragma once

#include "lib/log/editor.h"
#include "lib/log/names.h"
#include "lib/log/stacks.h"

enum {
    REBUILD_ACCESSES_MAX = 64
};

/* Set `names.find_module` and its context, and leave the rest zero. */
struct rebuilder {
    struct names names;
    struct stacks stacks;
    struct buffer scratch;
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

/* Takes one line, with its ending. A lack of memory sets `out->failed`. */
void rebuild_line(struct rebuilder *rebuilder, struct span line, struct buffer *out);

/* Appends the lines that were held back, at the end of the log. */
void rebuild_finish(struct rebuilder *rebuilder, struct buffer *out);

/* Between the files of the rebuilder: each edits the line if it is of its sort. */
bool rebuild_frame(struct rebuilder *rebuilder, struct editor *editor);
bool rebuild_summary(struct rebuilder *rebuilder, struct editor *editor);
void rebuild_placeholders(struct rebuilder *rebuilder, struct editor *editor);
