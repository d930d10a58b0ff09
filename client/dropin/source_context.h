/* The lines of source around a frame, for --print-source-context-lines. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/table.h"
#include "lib/index/index.h"
#include "lib/input/source_files.h"

/* The caller sets `line_count`, and leaves the rest zero. */
struct source_context {
    uint32_t line_count; /* 0 if no source is wanted */
    struct source_files files;
};

/* Appends the numbered lines, not escaped; nothing if the frame's file cannot be read. */
void source_context_add(struct source_context *context, const struct source_frame *frame,
                        struct buffer *out);
