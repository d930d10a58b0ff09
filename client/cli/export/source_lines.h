/* Lines of source files, for a document that quotes many. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/span.h"
#include "lib/base/table.h"

/* Each file is read once. All zero is an empty one. */
struct source_lines {
    struct table files;
    size_t size; /* of all that it holds */
    struct arena arena;
};

struct source_text {
    const char **lines; /* where each starts, and then where the last ends */
    size_t count;
};

void source_lines_deinit(struct source_lines *sources);

/* It has no lines if the file cannot be read or is too large, or if too much has been read. */
const struct source_text *source_lines_get(struct source_lines *sources, const char *path);

/* Lines count from 1. It has no line ending. */
static inline struct span source_text_line(const struct source_text *text, size_t number)
{
    return span_without_line_ending(span_between(text->lines[number - 1], text->lines[number]));
}
