#include "lib/raw/recursion.h"

enum {
    REPEATS_KEPT = 16
};

/* A cycle's frames are found soonest from the end. */
static bool has_come_before(const struct kept_frames *kept, uint64_t pc)
{
    for (size_t i = kept->count; i > 0; i--)
        if (kept->items[i - 1].pc == pc)
            return true;
    return false;
}

static void drop_first_repeat(struct kept_frames *kept)
{
    struct kept_frame *repeats = kept->items + kept->count - kept->repeats;
    uint32_t left_out = repeats->left_out + 1;
    kept->count--;
    kept->repeats--;
    for (size_t i = 0; i < kept->repeats; i++)
        repeats[i] = repeats[i + 1];
    repeats->left_out = left_out;
}

bool recursion_add_frame(struct kept_frames *kept, uint64_t pc, enum frame_kind kind)
{
    bool is_repeat = kept->count >= kept->inner_count && has_come_before(kept, pc);
    if (is_repeat && kept->repeats == REPEATS_KEPT)
        drop_first_repeat(kept);
    if (kept->count == kept->capacity)
        return false;
    kept->items[kept->count++] = (struct kept_frame){pc, kind, 0};
    kept->repeats = is_repeat ? kept->repeats + 1 : 0;
    return true;
}
