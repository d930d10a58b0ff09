/* Where a runtime's text goes, and text that waits to go there. */
#pragma once

#include "client/preload/sanitizer/runtime.h"

/* Where a runtime's output leads. */
enum destination {
    TO_ANYONE,  /* a parent's pipe, a file, a terminal: anyone may read it */
    TO_RUN,     /* the stderr of `symctl run` itself */
    TO_NOWHERE, /* closed, or /dev/null */
};

enum destination output_destination(const struct runtime *runtime);

enum {
    TEXT_SIZE_MAX = 64 * 1024 * 1024
};

/* It grows in a mapping of its own, and has a NUL after it. All zero is empty. */
struct text {
    char *data;
    size_t size, capacity;
};

/* False, and nothing is added, without memory or past TEXT_SIZE_MAX. */
bool text_add(struct text *text, const char *more, size_t size);

/* Removes the first `size` bytes. */
void text_drop(struct text *text, size_t size);

/* Leaves the frames that symbolize=0 would have given. */
void text_remove_placeholders(struct text *text);

/* Has the runtime write the first `size` bytes, in one piece, and removes them. */
void output_release(const struct runtime *runtime, enum destination destination, struct text *text,
                    size_t size);
