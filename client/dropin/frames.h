/* The frames that answer a CODE request of llvm-symbolizer's, whatever their layout. */
#pragma once

#include "client/dropin/reply.h"

struct reply_frame {
    const struct source_frame *source;
    const struct source_start *start; /* all zero unless the style prints starts */
    bool is_caller;                   /* the frame before it was inlined into it */
    bool is_approximate; /* its place is that of earlier code, since its own line is 0 */
};

/* Calls `visit` for each, and returns how many there were. An address has at least one. A symbol
 * has one for each of its name whose file is known. */
size_t frames_visit(const struct question *question,
                    void (*visit)(const struct question *, struct reply_frame, void *out),
                    void *out);
