/* Keeping both ends of a stack that is too deep to keep whole. Async-signal-safe.
 *
 * The innermost frames are all kept. After them, a long run of frames whose addresses have all come
 * before is cut down to its last few, which show how the recursion was entered. */
#pragma once

#include <stddef.h>

#include "proto/call_site.h"

enum {
    RECURSION_INNER_FRAMES = 256, /* the signature of a stack overflow is made from these */
};

struct kept_frame {
    uint64_t pc;
    enum frame_kind kind;
    uint32_t left_out; /* so many frames came between the one before and this */
};

/* Set the first three, and leave the rest zero. */
struct kept_frames {
    struct kept_frame *items;
    size_t inner_count, capacity;
    size_t count, repeats;
};

/* Takes the next frame outwards. False if there is no room for it. */
bool recursion_add_frame(struct kept_frames *kept, uint64_t pc, enum frame_kind kind);
